# Portions Copyright (c) 2026, the pgundo contributors

# The commit log is kept for a pending rollback, and for no longer.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main');
$node->safe_psql('postgres',
	'CREATE EXTENSION xid_wraparound; ALTER DATABASE template0 ALLOW_CONNECTIONS true'
);
create_twins($node);

# Leave the first file of the commit log behind.
sub has_first_file_after_freezing
{
	$node->safe_psql('postgres',
		'SELECT consume_xids(1100000); SELECT pg_current_xact_id()');
	$node->safe_psql($_, 'VACUUM FREEZE')
	  for qw(template0 template1);
	$node->safe_psql(
		'postgres', q(
SELECT format('VACUUM (FREEZE, SKIP_DATABASE_STATS) %s', oid::regclass)
FROM pg_class WHERE relkind = 'r' AND relname <> 'zheap_twin' \gexec
VACUUM (ONLY_DATABASE_STATS);
));
	return -e $node->data_dir . '/pg_xact/0000';
}

owe_rollback($node,
		'BEGIN; SAVEPOINT s; UPDATE zheap_twin SET n = 0; ROLLBACK TO s;'
	  . twins('INSERT INTO twin VALUES (0)')
	  . 'COMMIT');
ok(has_first_file_after_freezing(), 'a pending rollback keeps it');
crash($node);
settled_twins_match($node, 'and can be found again after a crash');
ok(!has_first_file_after_freezing(), 'a table that was never vacuumed does not');
twins_match($node, 'and reads well without it');

# The horizon has stood still behind the start of the commit log.
$node->safe_psql('postgres', aborted_changes(1));
crash($node);
settled_twins_match($node, 'undo resumes');

done_testing();

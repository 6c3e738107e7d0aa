# Portions Copyright (c) 2026, the pgundo contributors

# Undo that does not outlive a crash, or a session.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node('main', conf => 'temp_buffers = 800kB');

sub undo_files
{
	my ($prefix) = @_;

	return scalar grep { /^$prefix/ && $_ ne 'u000000000001' }
	  slurp_dir($node->data_dir . '/base/undo');
}

create_twins($node, persistence => 'UNLOGGED');
$node->safe_psql('postgres',
	'BEGIN;' . changes(1) . "PREPARE TRANSACTION 'p'");
$node->restart;
ok(undo_files('u'), 'unlogged undo survives a clean restart');
$node->safe_psql('postgres', "ROLLBACK PREPARED 'p'");
settled_twins_match($node, 'and serves for a rollback');

$node->safe_psql('postgres',
	'BEGIN;' . changes(2) . "PREPARE TRANSACTION 'p'; CHECKPOINT");
crash($node);
is(undo_files('u'), 0, 'a crash removes unlogged undo');
is($node->safe_psql('postgres', 'SELECT count(*) FROM zheap_twin'),
	0, 'and empties the table');
$node->safe_psql('postgres',
	"ROLLBACK PREPARED 'p'; BEGIN;" . changes(3) . 'COMMIT');
settled_twins_match($node, 'which is usable again');
misses_no_undo($node);
$node->safe_psql('postgres', twins('DROP TABLE twin'));

my $session = $node->background_psql('postgres');
$session->query_safe(create_twins(undef, persistence => 'TEMPORARY'));
$session->query_safe(aborted_changes(4));
$node->safe_psql('postgres',
	'CREATE TABLE other USING zheap AS SELECT 1 n; UPDATE other SET n = 2');
wait_for_discard($node);
twins_match($session, 'an idle session sees no aborted row return');
$session->query_safe('BEGIN;' . changes(5) . 'COMMIT');
twins_match($session, 'a subtransaction is rolled back at commit');
ok(undo_files('t'), 'temporary undo has files');
crash($node, $session);
is(undo_files('t'), 0, 'a crash removes them');

# Each rollback leaves 3 MB of undo.
$session = $node->background_psql('postgres', on_error_stop => 0);
my $rewrite = "UPDATE wide SET note = translate(note, 'ab', 'ba')";
$session->query_safe(
	"CREATE TEMPORARY TABLE wide USING zheap AS SELECT repeat('a', 1000) note FROM generate_series(1, 3000)"
);
$session->query_safe("BEGIN; $rewrite");
is( $node->safe_psql(
		'postgres', q(
SELECT segments >= 2, segments + 1 = (SELECT count(*) FROM pg_stat_undo_logs WHERE persistence = 'temporary')
FROM pg_stat_undo)),
	't|t',
	'the views show temporary undo');
$session->query_safe('ROLLBACK');
is(undo_files('t'), 1, 'an idle session keeps one file after a rollback');

reconfigure($node, 'undo_max_size', '6MB');
$session->query_safe(
	"DO \$\$ BEGIN FOR i IN 1 .. 10 LOOP $rewrite; ROLLBACK; END LOOP; END \$\$");
is($session->query_safe("SELECT count(*) FROM wide WHERE note LIKE 'a%'"),
	3000, 'rollbacks with no commit between them stay within the limit');
$session->query("BEGIN; $rewrite; $rewrite; $rewrite; ROLLBACK");
like($session->{stderr}, qr/undo has reached "undo_max_size"/, 'which holds for temporary undo');
$session->quit;
reconfigure($node, 'undo_max_size', '-1');

# The session ends with more to roll back than its buffers hold.
my $log_start = -s $node->logfile;
$node->safe_psql(
	'postgres', q(
DISCARD TEMP;
CREATE TEMPORARY TABLE wide (note text) USING zheap;
INSERT INTO wide SELECT repeat('a', 1000) FROM generate_series(1, 3000);
BEGIN;
UPDATE wide SET note = repeat('b', 1000)));
wait_until($node,
	"count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
);
is( $node->safe_psql(
		'postgres', "SELECT count(*) FROM pg_class WHERE relname = 'wide'"),
	0,
	'a session that ends in a transaction drops its tables');
$node->stop;
is(undo_files('t'), 0, 'and its undo');
unlike(
	slurp_file($node->logfile, $log_start),
	qr/ERROR|FATAL:  could not/,
	'without an error');

done_testing();

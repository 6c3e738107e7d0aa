# Portions Copyright (c) 2026, the pgundo contributors

# A zheap table is left alone for more than 2^32 transactions.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

plan skip_all => 'test xid_wraparound not enabled in PG_TEST_EXTRA'
  if ($ENV{PG_TEST_EXTRA} // '') !~ /\bxid_wraparound\b/;

my $node = start_node('main', conf => 'autovacuum_freeze_max_age = 2000000000');
$node->safe_psql('postgres',
	'CREATE EXTENSION xid_wraparound; ALTER DATABASE template0 ALLOW_CONNECTIONS true'
);
create_twins($node);
$node->safe_psql('postgres',
	'BEGIN;' . changes(1) . 'COMMIT;' . aborted_changes(2));
my $digest = twins_match($node, 'at the start');
wait_for_discard($node);

sub next_xid
{
	return $node->safe_psql('postgres', 'SELECT pg_current_xact_id()');
}

sub freeze_all_but_zheap
{
	$node->safe_psql($_, 'VACUUM FREEZE') for qw(template0 template1);
	$node->safe_psql(
		'postgres', q(
SELECT format('VACUUM (FREEZE, SKIP_DATABASE_STATS) %s', oid::regclass)
FROM pg_class WHERE relkind IN ('r', 't') AND relname <> 'zheap_twin' \gexec
VACUUM (ONLY_DATABASE_STATS)));
	return;
}

# Checkpoints keep pg_subtrans small.
my $goal = next_xid() + 2**32;
for (my $step = 1; next_xid() <= $goal; $step++)
{
	$node->safe_psql('postgres',
		'SELECT consume_xids(100000000); CHECKPOINT');
	freeze_all_but_zheap() if $step % 10 == 0;
}

is(twins_match($node, '2^32 transactions later'), $digest, 'the rows are there');
my $reader = open_transaction($node);
$node->safe_psql('postgres',
	'BEGIN;' . changes(3) . 'COMMIT;' . aborted_changes(4));
is(twins_match($reader, 'an old snapshot'), $digest, 'sees past new changes');
twins_match($node, 'which a new one sees');
is( $node->safe_psql(
		'postgres', q(
SELECT vacuum_count + autovacuum_count FROM pg_stat_user_tables
WHERE relname = 'zheap_twin')),
	0,
	'the table was never vacuumed');
crash($node, $reader);
settled_twins_match($node, 'recovery and rollback work');
misses_no_undo($node);

done_testing();

# Portions Copyright (c) 2026, the pgundo contributors

# The undo workers: they roll back, discard, and come back when killed.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main',
	conf => "max_undo_workers = 1\nrestart_after_crash = on");
create_twins($node);

sub pid_of
{
	my ($type) = @_;
	my $from = "FROM pg_stat_activity WHERE backend_type = '$type'";

	wait_until($node, "count(*) = 1 $from");
	return $node->safe_psql('postgres', "SELECT pid $from");
}

sub terminate
{
	my ($pid) = @_;

	system_or_bail('pg_ctl', 'kill', 'TERM', $pid);
	wait_until($node, "count(*) = 0 FROM pg_stat_activity WHERE pid = $pid");
	return;
}

sub stall_rollback
{
	my ($round, $type) = @_;

	attach($node, 'undo-before-revert', 'wait');
	$node->safe_psql('postgres', aborted_changes($round));
	$node->wait_for_event($type, 'undo-before-revert');
	detach($node, 'undo-before-revert');
	return pid_of($type);
}

wait_for_discard($node);
is_deeply(
	[ sort grep { !/^\./ } slurp_dir($node->data_dir . '/base/undo') ],
	[ '000000000001', 'u000000000001' ],
	'only the first segments outlive a discard');

my $reader = open_transaction($node);
my $before = twins_match($reader, 'a snapshot sees the load');
$node->safe_psql('postgres', 'BEGIN;' . changes(1) . 'COMMIT');
$node->safe_psql('postgres', aborted_changes(2));
twins_match($node, 'a new snapshot sees only what committed');
is(twins_match($reader, 'the old snapshot reads undo'),
	$before, 'and finds the rows as they were');
$reader->quit;
settled_twins_match($node, 'the rollback is done in the background');

my $pid = stall_rollback(3, 'undo apply worker');
twins_match($node, 'readers see past a pending rollback');
$node->safe_psql('postgres', twins('UPDATE twin SET n = 0 WHERE id < 500'));
twins_match($node, 'writers do not wait for it');
terminate($pid);
settled_twins_match($node, 'a second apply worker finishes for the first');

$pid = stall_rollback(4, 'undo apply worker');
terminate(pid_of('undo discard worker'));
terminate($pid);
settled_twins_match($node, 'a new discard worker finds the rollback again');

my $round = 5;
for my $type ('undo apply worker', 'undo discard worker')
{
	my $log_start = -s $node->logfile;

	stall_rollback(++$round, 'undo apply worker');
	system_or_bail('pg_ctl', 'kill', 'KILL', pid_of($type));
	$node->wait_for_log(qr/ready to accept connections/, $log_start);
	settled_twins_match($node, "SIGKILL of the $type in mid-rollback");
}
misses_no_undo($node);

$node->append_conf('postgresql.conf', 'max_undo_workers = 0');
$node->restart;
terminate(stall_rollback(5, 'undo discard worker'));
settled_twins_match($node, 'the discard worker can roll back alone');

$node->append_conf('postgresql.conf', "max_undo_workers = 2\nmax_worker_processes = 0");
$node->restart;
terminate(stall_rollback(8, 'undo apply worker'));
settled_twins_match($node, 'the workers need none of max_worker_processes');

# The launcher takes one slot, and parallel workers get the other two.
$node->append_conf('postgresql.conf', 'max_worker_processes = 3');
$node->restart;
$pid = stall_rollback(9, 'undo apply worker');
like(
	$node->safe_psql(
		'postgres', q(
ALTER TABLE heap_twin SET (parallel_workers = 8);
SET max_parallel_workers_per_gather = 8;
SET parallel_setup_cost = 0;
EXPLAIN (ANALYZE) SELECT count(*) FROM heap_twin)),
	qr/Workers Launched: 2/,
	'others get as many slots as the setting says, and no more');
terminate($pid);

# Only the abort can have started this rollback.
settled_twins_match($node, 'that rollback ends too');
reconfigure($node, 'undo_discard_delay', '1h');
$node->safe_psql('postgres', 'BEGIN; UPDATE zheap_twin SET n = 0; ROLLBACK');
ok($node->poll_query_until('postgres', 'SELECT NOT binary_upgrade_rollback_is_pending()'),
	'a large rollback does not wait for the next round');

done_testing();

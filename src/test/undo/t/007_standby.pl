# Portions Copyright (c) 2026, the pgundo contributors

# Standbys keep the undo that their queries need, and can take over rollbacks.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $primary = start_node(
	'primary',
	allows_streaming => 1,
	conf => q(
zheap_cleaner = off
max_standby_streaming_delay = 0
wal_receiver_status_interval = 1s
wal_keep_size = 1GB
));
create_twins($primary);
wait_for_discard($primary);
my $standby = start_standby('standby', $primary);
my $cascade = start_standby('cascade', $standby);

sub catch_up
{
	$primary->wait_for_replay_catchup($standby);
	$standby->wait_for_replay_catchup($cascade, $primary);
	return;
}

sub segments
{
	my ($node) = @_;

	return $node->safe_psql('postgres', 'SELECT segments FROM pg_stat_undo');
}

# Only zheap changes, and in place: pruning would cancel queries, as on heap.
my $update = 'UPDATE zheap_twin SET n = n + 1;';
my @readers = map { open_transaction($_) } $standby, $cascade;
for (1 .. 3)
{
	$primary->safe_psql('postgres', "$update BEGIN; $update ROLLBACK");
	wait_for_discard($primary);
}
catch_up();
twins_match($_, "an old snapshot outlives the primary's discard") for @readers;
cmp_ok(segments($standby), '>=', 3, 'the standby has kept the undo');
$_->quit for @readers;
$primary->safe_psql('postgres', 'UPDATE heap_twin SET n = n + 3');
catch_up();
settled_twins_match($_, $_->name . ' discards once it may')
  for $standby, $cascade;

my $writer = open_transaction($primary, changes(1));
$primary->safe_psql('postgres', 'CHECKPOINT');
catch_up();
$standby->safe_psql('postgres', 'CHECKPOINT');
$standby->restart;
twins_match($standby, 'a restarted standby sees past a running transaction');
$writer->query_safe('COMMIT');
$writer->quit;
catch_up();
settled_twins_match($_, $_->name . ' sees it commit') for $standby, $cascade;

# Redo starts before the discard, and meets segments that are gone.
$standby->stop('immediate');
$standby->start;
catch_up();
settled_twins_match($standby, 'a standby recovers from a crash after a discard');

reconfigure($standby, 'undo_max_size', '2MB');
my $reader = open_transaction($standby);
my $log_start = -s $standby->logfile;
for (1 .. 3)
{
	$primary->safe_psql('postgres', $update);
	wait_for_discard($primary);
}
$standby->wait_for_log(qr/due to conflict with recovery/, $log_start);
$reader->quit;
$primary->safe_psql('postgres', 'UPDATE heap_twin SET n = n + 3');
catch_up();
settled_twins_match($standby, 'undo_max_size cancels what holds undo back');
reconfigure($standby, 'undo_max_size', '-1');

reconfigure($standby, 'hot_standby_feedback', 'on');
$reader = open_transaction($standby);
wait_until($primary, 'backend_xmin IS NOT NULL FROM pg_stat_replication');
my $before = twins_match($reader, 'a snapshot with feedback');
$primary->safe_psql('postgres',
	'BEGIN;' . changes(2) . 'COMMIT;' . twins('VACUUM (TRUNCATE off) twin'));
catch_up();
wait_until($primary,
	'holder_pid = (SELECT pid FROM pg_stat_replication) FROM pg_stat_undo');
is(twins_match($reader, 'feedback holds undo on the primary'),
	$before, 'and the deleted rows');
$reader->quit;

# One rollback is pending at the promotion, and another begins with it.
owe_rollback($primary, aborted_changes(3));
$writer = open_transaction($primary,
	'INSERT INTO zheap_twin SELECT generate_series(900001, 901000)');
$primary->safe_psql('postgres', 'CHECKPOINT');
catch_up();
twins_match($standby, 'a standby sees past a pending rollback');
$reader = open_transaction($standby);
$before = twins_match($reader, 'before the promotion');
$primary->stop('immediate');
$writer->quit;
$standby->promote;
$standby->safe_psql('postgres', 'BEGIN;' . changes(4) . 'COMMIT');
is(twins_match($reader, 'a snapshot outlives the promotion'),
	$before, 'unchanged');
$reader->quit;
my $digest = settled_twins_match($standby, 'the new primary rolls back');

# Only this tells a standby that the lost transaction is over.
$standby->safe_psql('postgres', 'SELECT pg_log_standby_snapshot()');
$standby->wait_for_replay_catchup($cascade);
is(settled_twins_match($cascade, 'its standby follows'),
	$digest, 'to the same rows');
misses_no_undo($_) for $standby, $cascade;

done_testing();

# Copyright (c) 2026, the pgundo contributors

# Keys that change in place: on a standby, after a crash, and on a subscriber.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $plans = "enable_seqscan = off\nenable_bitmapscan = off";
my $primary = start_node('primary', allows_streaming => 'logical', conf => "$plans\nzheap_cleaner = off");
my $standby = start_standby('standby', $primary, 'max_standby_streaming_delay = 0');
my $query = 'SELECT count(*), sum(id) FROM t WHERE k = ';

sub replay
{
	$primary->safe_psql('postgres', shift);
	$primary->wait_for_replay_catchup($standby);
	return;
}

sub set_up
{
	replay(
		'DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, k int) USING zheap WITH (autovacuum_enabled = off);
		INSERT INTO t SELECT g, 1 FROM generate_series(1, 100) g;
		CREATE INDEX ON t (k) WITH (deduplicate_items = off);
		VACUUM');
	return $standby->background_psql('postgres', on_error_stop => 0);
}

for my $case ([ 'VACUUM', 'VACUUM t' ],
	[ 'deleting marked entries', "$query 1; INSERT INTO t SELECT 0, 3 FROM generate_series(1, 1000)" ])
{
	my ($name, $command) = @$case;
	my $old = set_up();
	my $holder = open_transaction($primary);
	my $log_start = -s $standby->logfile;

	$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	replay('UPDATE t SET k = 2');
	is($old->query_safe("$query 1; $query 2"), "100|5050\n0|", 'an old snapshot has the old keys');
	is($standby->safe_psql('postgres', "$query 1; $query 2"), "0|\n100|5050", 'a new one the new');

	$holder->quit;
	wait_for_discard($primary);
	replay($command);
	ok($standby->log_contains(qr/terminating connection due to conflict with recovery/, $log_start),
		"$name ends the old snapshot");
	$old->{run}->finish;
}

my $scan = set_up();
replay('UPDATE t SET k = 2 WHERE id > 1');
$scan->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT * FROM t WHERE k = 1; MOVE 1 IN c');
replay('VACUUM t');
is($scan->query_safe('FETCH ALL FROM c'), '', 'a scan holds entries whose removal is replayed');
$scan->quit;

# The mark is on disk, and only the revival's record takes it off.
replay("UPDATE t SET k = 3; $query 2; CHECKPOINT; UPDATE t SET k = 2");
crash($primary);
$primary->wait_for_replay_catchup($standby);
is($_->safe_psql('postgres', "$query 2; $query 3"), "100|5050\n0|", $_->name . ' has the revived entries')
  for $primary, $standby;

# The subscriber finds each row through the index whose key it is about to change.
my $subscriber = start_node('subscriber', conf => $plans);
$subscriber->safe_psql('postgres', 'CREATE TABLE t (id int, k int) USING zheap; CREATE INDEX ON t (k)');
$primary->safe_psql('postgres', 'ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t');
$subscriber->safe_psql('postgres',
	"CREATE SUBSCRIPTION s CONNECTION '${\$primary->connstr} dbname=postgres' PUBLICATION p");
$subscriber->wait_for_subscription_sync($primary, 's');
$primary->safe_psql('postgres', 'UPDATE t SET k = 4; UPDATE t SET k = 2 WHERE id <= 10; DELETE FROM t WHERE id = 1');
$primary->wait_for_catchup('s');
is($subscriber->safe_psql('postgres', "$query 2; $query 4"), "9|54\n90|4995", 'a subscriber has the new keys');
wait_until($subscriber, '(SELECT n_tup_rekeyed = 110 FROM pg_stat_zheap_indexes)');

done_testing();

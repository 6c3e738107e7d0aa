# Copyright (c) 2026, the pgundo contributors

# A standby's old snapshots, without feedback, and what the primary builds meanwhile.
# They get their rows, or a conflict.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $primary = start_node('primary', allows_streaming => 'logical', conf => 'zheap_cleaner = off');
my $standby = start_standby('standby', $primary,
	"max_standby_streaming_delay = 0\nenable_seqscan = off");

# Pruning of the catalogs would bring conflicts of its own.
$primary->safe_psql('postgres', "SELECT pg_create_logical_replication_slot('keep_catalogs', 'pgoutput')");

sub replay
{
	$primary->safe_psql('postgres', shift);
	$primary->wait_for_replay_catchup($standby);
	return;
}

# Returns a snapshot that sees v = 1 in every row, where the primary's see 2.
sub left_behind
{
	my ($setup) = @_;

	replay(
		qq(DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, v int) USING zheap; $setup;
		INSERT INTO t SELECT g, 1 FROM generate_series(1, 5000) g));
	my $old = $standby->background_psql('postgres', on_error_stop => 0);
	$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	replay('UPDATE t SET v = 2');
	wait_for_discard($primary);
	return $old;
}

for my $build (
	'CREATE INDEX i ON t (v)',
	'CREATE INDEX CONCURRENTLY i ON t (v)',
	'CREATE INDEX i ON t (id) WHERE v = 1',
	'CREATE INDEX i ON t USING brin (v)',
	'CREATE INDEX i ON t (v); REINDEX INDEX i')
{
	my $old = left_behind('');
	my $query = 'SELECT count(*) FROM t WHERE v = 1 AND id > 0';

	replay($build);
	is($old->query_safe($query), 5000, "$build: the old snapshot gets its rows");
	like($standby->safe_psql('postgres', "EXPLAIN $query"), qr/Index.* (on|using) i\b/, "$build: a new one uses the index");
	$old->quit;
}

for my $case (
	[ 'CREATE INDEX i ON t USING brin (v) WITH (pages_per_range = 1)', "SELECT brin_summarize_new_values('i')" ],
	[ '', 'VACUUM FULL t' ])
{
	my ($setup, $command) = @$case;
	my $old = left_behind($setup);
	my $log_start = -s $standby->logfile;

	replay($command);
	ok($standby->log_contains(qr/terminating connection due to conflict with recovery/, $log_start),
		"$command ends the old snapshot");
	$old->{run}->finish;
}

done_testing();

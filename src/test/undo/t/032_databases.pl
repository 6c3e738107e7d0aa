# Copyright (c) 2026, the pgundo contributors

# Each database has a horizon of its own.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $primary = start_node('primary', allows_streaming => 1, conf => 'max_connections = 30');
$primary->safe_psql('postgres', 'CREATE DATABASE quiet');
create_twins($primary);
create_twins($primary, database => 'quiet');
my $standby = start_standby('standby', $primary, 'max_standby_streaming_delay = -1');
wait_for_discard($primary);

sub idle_in
{
	my ($node, $database, $sql) = @_;
	my $session = $node->background_psql($database);

	$session->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; $sql");
	return $session;
}

sub newest_segment
{
	return $primary->safe_psql('postgres', 'SELECT coalesce(max(segment), 0) FROM pg_stat_undo_logs');
}

# Write undo in "postgres", and see all of it go from both servers.
my $round = 0;
sub undo_goes
{
	my ($name) = @_;
	my $kept = newest_segment();

	$primary->safe_psql('postgres', 'BEGIN;' . changes(++$round) . 'COMMIT;' . aborted_changes(++$round));
	for my $node ($primary, $standby)
	{
		$primary->wait_for_replay_catchup($standby);
		ok($node->poll_query_until('postgres', "SELECT count(*) = 0 FROM pg_stat_undo_logs WHERE segment > $kept"),
			"$name: undo goes on the " . $node->name);
	}
	twins_match($primary, "$name: the tables agree");
	return;
}

my $reader = idle_in($primary, 'quiet', '');
my $standby_reader = idle_in($standby, 'quiet', '');
my $digest = twins_match($reader, 'the quiet database');
undo_goes('behind a snapshot elsewhere');

my $writer = idle_in($primary, 'quiet', 'SELECT pg_current_xact_id()');
undo_goes('behind an xid elsewhere');

# Every snapshot's xmin is now that xid, and there is always one.
my $older = idle_in($primary, 'postgres', '');
$primary->safe_psql('postgres', twins('UPDATE twin SET n = n + 1'));
$primary->safe_psql('postgres', 'SELECT pg_sleep(0.5)');
my $newer = idle_in($primary, 'postgres', '');
$older->quit;
ok($primary->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo'),
	'a snapshot keeps no undo that it sees, whatever its xmin');

# An imported snapshot is older than its transaction.
my $exported = $newer->query_safe('SELECT pg_export_snapshot()');
my $as_exported = twins_match($newer, 'the exporter');
$primary->safe_psql('postgres', twins('UPDATE twin SET n = n + 1') . 'SELECT pg_sleep(0.5)');
my $importer = $primary->background_psql('postgres');
$importer->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$exported'");
$newer->quit;
$primary->safe_psql('postgres', 'SELECT pg_sleep(0.5)');
is(twins_match($importer, 'the importer'), $as_exported, 'keeps its undo');
$importer->quit;
wait_for_discard($primary);

# The other horizon has long passed this xid.
$writer->query_safe(changes(++$round));
is(twins_match($primary, 'an old xid writes at last', 'quiet'), $digest, 'and is not taken for committed');
$writer->query_safe('ROLLBACK');
$primary->safe_psql('quiet', twins('UPDATE twin SET n = 0'));
undo_goes('beside undo that must stay');
is(twins_match($reader, 'the old snapshot'), $digest, 'still reads the past');
is(twins_match($standby_reader, "the standby's"), $digest, 'too');
is( $primary->safe_psql('postgres', 'SELECT holder_pid FROM pg_stat_undo'),
	$reader->query_safe('SELECT pg_backend_pid()'),
	'the view names it');

# A copy links to its template's undo, which goes while the copy's horizon lags.
$primary->safe_psql('postgres', 'CREATE DATABASE origin');
$writer->query_safe('BEGIN; SELECT pg_current_xact_id()');
reconfigure($primary, 'undo_discard_delay', '1h');
my $segment = newest_segment();
create_twins($primary, database => 'origin');
$primary->safe_psql('postgres', 'CREATE DATABASE copy TEMPLATE origin');
my $in_copy = idle_in($primary, 'copy', '');
reconfigure($primary, 'undo_discard_delay', '20ms');
wait_until($primary, "max(segment) = $segment FROM pg_stat_undo_logs");
is($in_copy->query_safe('SELECT count(DISTINCT xmin::text) FROM zheap_twin'), 1, 'the copy does without it');

$_->quit for $in_copy, $standby_reader;
crash($primary, $reader, $writer);
settled_twins_match($primary, 'after a crash', $_) for 'postgres', 'quiet', 'copy';
misses_no_undo($primary);

done_testing();

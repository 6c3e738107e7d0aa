# Copyright (c) 2026, the pgundo contributors

# That a segment is not in the ledger does not always mean that it was discarded.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $primary = start_node('primary', allows_streaming => 1, conf => 'checkpoint_timeout = 1d');
my $standby = start_standby('standby', $primary, 'shared_buffers = 128MB');

sub sql { return $primary->safe_psql('postgres', shift); }

# None of this undo reaches the standby's disk, but its files do.
create_twins($primary);
sql('BEGIN;' . join('', map { changes($_) } 1 .. 12) . "PREPARE TRANSACTION 'p'");
$primary->wait_for_replay_catchup($standby);
for my $round (1 .. 3)
{
	$standby->stop('immediate');
	$standby->start;
	$primary->wait_for_replay_catchup($standby);
	twins_match($standby, "a standby keeps the files that it is about to fill again, round $round");
}
$standby->stop;

$primary->stop;
overwrite($primary, 'base/undo/000000000001', 8192, "\0" x 8192);
$primary->append_conf('postgresql.conf', 'ignore_damaged_undo = on');
$primary->start;
twins_match($primary, 'a lost page of the ledger takes no undo with it');
sql("ROLLBACK PREPARED 'p'");
settled_twins_match($primary, 'and the rollback is done');

# A copy that lags has no undo of its own to keep the worker going.
reconfigure($primary, 'undo_discard_delay', '1h');
sql('CREATE DATABASE template');
my $writer = open_transaction($primary, 'SELECT pg_current_xact_id()');
my $filler = $primary->safe_psql('template',
	'BEGIN; CREATE TABLE t USING zheap AS SELECT 1; SELECT pg_current_xact_id(); COMMIT');
sql('CREATE DATABASE copy TEMPLATE template');
my $reader = $primary->background_psql('copy');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
reconfigure($primary, 'undo_discard_delay', '20ms');
wait_for_discard($primary);
is($reader->query_safe('SELECT count(*) FROM t'), 1, "a copy does without its template's undo");
$_->quit for $reader, $writer;
ok($primary->poll_query_until('postgres', "SELECT horizon > '$filler' FROM pg_stat_undo"),
	'and its horizon catches up');

done_testing();

# Portions Copyright (c) 2026, the pgundo contributors

# History survives VACUUM, a restart, a crash and a promotion, and holds on a standby.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use HistoryTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = use_node(
	start_node(
		'main',
		allows_streaming => 1,
		conf => "wal_consistency_checking = 'zheap,undo'\nwal_keep_size = 1GB"));
my @notes;

create_history_twins(rows => 600);
my $standby = start_standby('standby', $node);
my $earliest = 'SELECT earliest FROM pg_history_tables';
my $start = sql($earliest);

sub change
{
	my ($round) = @_;

	sql('BEGIN;' . changes($round) . 'COMMIT;' . aborted_changes($round + 50));
	push @notes, note_rows();
	return;
}

push @notes, note_rows();
change($_) for 1 .. 3;
all_read_back(\@notes, 'each time has its rows');

sql('VACUUM (FREEZE); CREATE EXTENSION amcheck');
all_read_back(\@notes, 'after VACUUM');
is(sql("SELECT count(*) FROM verify_heapam('heap_twin'); SELECT count(*) FROM verify_zheap('zheap_twin')"),
	"0\n0", 'which leaves the table sound');

# A prepared transaction counts from its commit, even across a restart.
sql('BEGIN; SAVEPOINT s;' . changes(4) . "PREPARE TRANSACTION 'p'");
push @notes, note_rows();
$node->restart;
push @notes, note_rows();
sql("COMMIT PREPARED 'p'");
push @notes, note_rows();
all_read_back(\@notes, 'after a restart');

change(5);
my $session = open_transaction($node, changes(6));
crash($node, $session);
change(7);
all_read_back(\@notes, 'after a crash');
is(sql($earliest), $start, 'the earliest time is the same');

$node->wait_for_catchup($standby);
all_read_back(\@notes, 'on a standby', $standby);
is(sql($earliest, $standby), $start, 'there too');
all_read_back([ note_rows() ], 'which hears of the time from an idle primary', $standby);

sql('SELECT pg_wal_replay_pause()', $standby);
wait_until($standby, "pg_get_wal_replay_pause_state() = 'paused'");
change(8);
refused($notes[-1][0], 'SELECT FROM zheap_twin @t', qr/has not replayed that far/,
	'and refuses what it has not replayed', $standby);
sql('SELECT pg_wal_replay_resume()', $standby);

$node->wait_for_catchup($standby);
$standby->promote;
$node->stop;
use_node($standby);
change(9);
all_read_back(\@notes, 'after a promotion');

my $last = sql('SELECT pg_current_xact_id(); UPDATE zheap_twin SET n = n WHERE id = 1');
wait_until($standby, "horizon > '$last' FROM pg_stat_undo");
$standby->stop;
for my $file (glob $standby->data_dir . '/pg_history/*')
{
	rename $file, "$file.away" or die "$file: $!";
}
$standby->start;
$standby->wait_for_log(qr/commit times are missing/);
wait_for_discard($standby);
refused($notes[0][0], 'SELECT FROM zheap_twin @t', qr/earliest time/, 'lost times end history');
@notes = (note_rows());
change(11);
all_read_back(\@notes, 'which then goes on');

# pg_upgrade takes no undo along.
$node->start;
$node->stop;
my $new = new_node('new');
command_ok(upgrade_command($node, $new, '--copy'), 'pg_upgrade');
use_node($new)->start;
refused($notes[0][0], 'SELECT FROM zheap_twin @t', qr/earliest time/, 'history ends with it');
@notes = (note_rows());
change(10);
all_read_back(\@notes, 'and starts anew');

done_testing();

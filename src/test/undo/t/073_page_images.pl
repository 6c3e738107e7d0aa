# Portions Copyright (c) 2026, the pgundo contributors

# Which changes are logged as bytes, and what tools make of those.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

my $node = start_with_twins('main');
my $one_row = twins('UPDATE twin SET n = n + 1 WHERE id = 1');

# The table's records for the statements, with repetitions as "*".
sub logged
{
	my ($sql) = @_;
	my $start = insert_lsn($node);

	$node->safe_psql('postgres', $sql);
	return join(' ', records_since($node, $start), '') =~ s/(\S+) (?:\1 )+/$1* /gr =~ s/ $//r;
}

is(logged("CHECKPOINT; $one_row"), 'CHANGE+BYTES', 'a small change has no image');
is(logged($one_row x 200), 'CHANGE+BYTES* image CHANGE*', 'a hot page gets one');
is(logged("CHECKPOINT; $one_row" x 40 . $one_row x 20), 'CHANGE+BYTES*',
	'a page that is changed now and then never does');
like(
	logged(
		'CHECKPOINT;'
		  . twins('UPDATE twin SET note = md5(note) WHERE id + 0 < 125')
		  . $one_row),
	qr/^(CHANGE\+BYTES\*? )?image CHANGE\*?$/,
	'so does a large change');

reconfigure($node, 'zheap_full_page_images', 'on');
is(logged("CHECKPOINT; $one_row $one_row"), 'image CHANGE', 'the setting brings images back');
reconfigure($node, 'zheap_full_page_images', 'off');

reconfigure($node, 'full_page_writes', 'off');
is(logged("CHECKPOINT; $one_row"), 'CHANGE', 'without full_page_writes, neither is needed');
reconfigure($node, 'full_page_writes', 'on');

$node->safe_psql('postgres', 'CHECKPOINT');
my $start = insert_lsn($node);
$node->safe_psql('postgres', $one_row);
my $end = insert_lsn($node);
my @range = ('--path' => $node->data_dir, '--rmgr' => 'ZHeap',
	'--start' => $start, '--end' => $end,
	map { $node->safe_psql('postgres', "SELECT pg_walfile_name('$_')") } $start, $end);
command_like([ 'pg_waldump', @range ], qr/desc: CHANGE\+BYTES slot: \d+, undo: .*entries: \[patch 1\]/,
	'pg_waldump describes the change');
command_like([ 'pg_waldump', '--stats=record', @range ], qr{ZHeap/CHANGE\+BYTES +1 }, 'and counts it');

# Once the page has had its image, the same change takes no more than on heap.  The
# first ones after a discard are longer, so none may come in between.
reconfigure($node, 'undo_discard_delay', '1min');
$node->safe_psql('postgres', $one_row x 200);
$start = insert_lsn($node);
$node->safe_psql('postgres', $one_row x 9);
$end = insert_lsn($node);
my ($heap, $zheap) = split /\n/, $node->safe_psql(
	'postgres', qq(
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY (record_length + 7) / 8 * 8)
FROM pg_get_wal_records_info('$start', '$end')
WHERE record_type IN ('HOT_UPDATE', 'CHANGE') GROUP BY resource_manager ORDER BY resource_manager));
note "a one-row UPDATE logs $heap bytes on heap, and $zheap on zheap";
cmp_ok($zheap, '<=', $heap, 'a one-row UPDATE logs no more than on heap');
reconfigure($node, 'undo_discard_delay', '20ms');

# Crash recovery visits each page once, unless it runs out of memory or meets a change of files.
my $all_over = twins('UPDATE twin SET n = n + 1 WHERE id % 97 = 0');
my $one_by_one = "DO 'BEGIN FOR i IN 1 .. 3 LOOP $all_over END LOOP; END';";
foreach my $case (
	[ 1, 'once', $one_by_one, '' ],
	[ 2, 'before a table is dropped', "CREATE TABLE gone (); $all_over DROP TABLE gone; $all_over", '' ],
	[ 'several', 'when memory is short', $one_by_one, 'maintenance_work_mem = 64kB' ])
{
	my ($expected, $name, $sql, $setting) = @$case;

	$node->safe_psql('postgres', "CHECKPOINT; $sql");
	append_to_file($node->data_dir . '/postgresql.auto.conf', "log_min_messages = debug2\n$setting\n");
	my $logged = -s $node->logfile;
	crash($node);
	my $batches = () = slurp_file($node->logfile, $logged) =~ /replaying the postponed bytes/g;
	is($batches > 2 ? 'several' : $batches, $expected, "postponed bytes are replayed $name");
	twins_match($node, 'and rightly');
	$node->safe_psql('postgres', 'ALTER SYSTEM RESET ALL');
}
$node->restart;

# A standby reads ahead where it finds the table's pages dense, if the cache has room.
my $standby = start_standby('standby', $node);
foreach my $case (
	[ 1, 'all over the table', $all_over, '' ],
	[ 0, 'of a few pages', twins('UPDATE twin SET n = n + 1 WHERE id % 1999 = 0'), '' ],
	[ 0, 'with a small cache', $all_over, 'effective_cache_size = 8MB' ],
	[ 0, 'without prefetching', $all_over, 'recovery_prefetch = off' ])
{
	my ($expected, $name, $sql, $setting) = @$case;

	$node->safe_psql('postgres', 'CHECKPOINT');
	$node->wait_for_replay_catchup($standby);
	$standby->safe_psql('postgres', 'ALTER SYSTEM RESET ALL');
	append_to_file($standby->data_dir . '/postgresql.auto.conf', "log_min_messages = debug2\n$setting\n");
	$standby->restart;
	my $logged = -s $standby->logfile;
	$node->safe_psql('postgres', $sql);
	$node->wait_for_replay_catchup($standby);
	is(scalar(() = slurp_file($standby->logfile, $logged) =~ /reading ahead \d+ blocks from block 0 /g),
		$expected, "reads ahead in redo $name");
}
$standby->stop;

# The check compares whole pages, and so has to wait until they are.
$node->safe_psql('postgres', 'CHECKPOINT');
reconfigure($node, 'wal_consistency_checking', 'ZHeap');
my @states = states_through($node, small_changes(1));
$node->stop('immediate');
tear($node->data_dir, @states);
$node->start;
settled_twins_match($node, 'wal_consistency_checking lets torn pages be mended');

$standby = start_standby('checked', $node);
$node->safe_psql('postgres', join '', small_changes(2));
$node->wait_for_replay_catchup($standby);
twins_match($standby, 'and finds the pages of a standby right');

done_testing();

# Portions Copyright (c) 2026, the pgundo contributors

# On a full disk a writer is told what holds undo back, and nothing is lost.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

use File::Copy qw(move);
use File::Temp qw(tempdir);

my $small = $ENV{UNDO_TEST_SMALL_FS};
need_injection_points() if !$small;

my $node = start_node('main');
my $ballast;
if ($small)
{
	my $directory = $node->data_dir . '/base/undo';
	my $target = tempdir(DIR => $small, CLEANUP => 1);

	$node->stop;
	move($_, $target) or die "$_: $!" for glob "$directory/*";
	rmdir $directory or die "$directory: $!";
	dir_symlink($target, $directory);

	# Leave 5 MB.
	$ballast = "$target/ballast";
	open my $file, '>:raw', $ballast or die "$ballast: $!";
	1 while syswrite $file, 'x' x 65536;
	truncate $file, (-s $file) - 5 * 1024 * 1024 or die "$ballast: $!";
	close $file or die "$ballast: $!";
	$node->start;
}
$node->safe_psql(
	'postgres', q(
CREATE TABLE wide (id int, note text) USING zheap;
INSERT INTO wide SELECT g, repeat('a', 1000) FROM generate_series(1, 500) g));
wait_for_discard($node);

# Half a megabyte of undo, which a second run takes back.
my $update = "UPDATE wide SET note = translate(note, 'ab', 'ba');\n";
my $rows = twins_digest('wide');
my $before = $node->safe_psql('postgres', $rows);

sub fill_disk
{
	my ($writer) = @_;

	$writer->query_safe("BEGIN; $update SAVEPOINT s");
	attach($node, 'undo-disk-full', 'notice') if !$small;
	$writer->query("DO \$\$ BEGIN FOR i IN 1 .. 200 LOOP $update END LOOP; END \$\$");
	my $error = $writer->{stderr};
	$writer->{stderr} = '';
	return $error;
}

sub make_room
{
	wait_for_discard($node);
	detach($node, 'undo-disk-full') if !$small;
	return;
}

my $reader = open_transaction($node);
my $pid = $reader->query_safe('SELECT pg_backend_pid()');
my $writer = $node->background_psql('postgres', on_error_stop => 0);
$node->safe_psql('postgres', 'SELECT pg_current_xact_id()');
like(
	fill_disk($writer),
	qr/could not extend file "base\/undo\/.*\nDETAIL:  Undo is held back by process $pid\./,
	'the error names the holder');
is( $node->safe_psql(
		'postgres', 'SELECT min(disk_bytes) FROM pg_stat_undo_logs'),
	1024 * 1024,
	'no part of a file is left');
is($reader->query_safe($rows), $before, 'reads go on');
$node->safe_psql('postgres', 'CHECKPOINT');
$writer->query_safe('ROLLBACK');
$reader->quit;
make_room();
is($node->safe_psql('postgres', $rows),
	$before, 'the rollback and the discard need no room');

like(fill_disk($writer), qr/held back by the current transaction/,
	'writes resume, until the disk is full again');
$writer->query_safe('ROLLBACK TO s; COMMIT');
make_room();
$node->safe_psql('postgres', $update);
is($node->safe_psql('postgres', $rows),
	$before, 'a transaction can commit what it did before');

fill_disk($writer);
$node->stop('immediate');
$writer->quit;
if ($small)
{
	# Redo makes the segments again that were discarded since the checkpoint.
	my $log_start = -s $node->logfile;

	$node->start(fail_ok => 1);
	ok( $node->log_contains(
			qr/FATAL:  could not extend file "base\/undo\//, $log_start),
		'recovery says when it lacks room');
	unlink $ballast or die "$ballast: $!";
}
$node->start;
misses_no_undo($node);
is($node->safe_psql('postgres', $rows),
	$before, 'a crash on a full disk loses nothing');
$node->stop;

done_testing();

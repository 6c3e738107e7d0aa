# Portions Copyright (c) 2026, the pgundo contributors

# Undo that is deleted, cut short or zeroed stops the horizon, and is named.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main', conf => 'zheap_cleaner = off');
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');
my $directory = $node->data_dir;
$node->safe_psql('postgres',
	'CREATE EXTENSION pg_buffercache; CREATE TABLE other (n int) USING zheap');
create_twins($node);
$node->safe_psql('postgres', 'CREATE DATABASE with_zheap');
$node->safe_psql('with_zheap', 'CREATE TABLE t () USING zheap');

# Some pages of undo, in one segment.
my $aborted = 'BEGIN; UPDATE zheap_twin SET note = upper(note); ROLLBACK';

sub undo_file
{
	return $node->safe_psql('postgres',
		'SELECT min(path) FROM pg_stat_undo_logs');
}

sub read_file
{
	my ($path) = @_;

	open my $file, '<:raw', "$directory/$path" or die "$path: $!";
	my $content = do { local $/ = undef; <$file> };
	close $file or die "$path: $!";
	return $content;
}

# Without content, only remove it.
sub replace_file
{
	my ($path, $content) = @_;

	unlink "$directory/$path";
	return if !defined $content;
	open my $file, '>:raw', "$directory/$path" or die "$path: $!";
	print $file $content;
	close $file or die "$path: $!";
	return;
}

sub zeroed_from
{
	my ($content, $block) = @_;

	return pack 'a' . length $content, substr $content, 0,
	  $block * $block_size;
}

sub error_of
{
	my ($sql) = @_;

	return ($node->psql('postgres', "\\set VERBOSITY verbose\n$sql"))[2];
}

# $lose gets the content of the stopped server's file, and returns what is left.
sub is_noticed
{
	my ($name, $path, $lose) = @_;
	my $content = read_file($path);
	my $log_start = -s $node->logfile;

	replace_file($path, scalar $lose->($content));
	$node->start;
	$node->wait_for_log(qr/WARNING: .*"$path"/, $log_start);
	wait_until($node, "holder_type = 'damaged file' FROM pg_stat_undo");
	my $holder = 'SELECT horizon, holder_name FROM pg_stat_undo';
	my ($horizon) = split /\|/, $node->safe_psql('postgres', $holder);

	# A later rollback shows that the worker has made another round.
	$node->safe_psql('postgres',
		'BEGIN; INSERT INTO other SELECT generate_series(1, 1000); ROLLBACK');
	$node->safe_psql('postgres', 'INSERT INTO other VALUES (1)');
	wait_until($node,
		"count(*) = 0 FROM pg_stat_undo_logs WHERE state <> 'closed'");
	is($node->safe_psql('postgres', $holder),
		"$horizon|$path", "$name: the file holds the horizon");
	like(error_of($_), qr/XX001: .*"$path"/, "$name: $_ fails")
	  for 'SELECT max(note) FROM zheap_twin', 'CREATE DATABASE copy TEMPLATE with_zheap';
	is(error_of('CREATE DATABASE plain TEMPLATE template0; DROP DATABASE plain'),
		'', "$name: a database of heap tables can be copied");

	$node->stop;
	replace_file($path, $content);
	$node->start;
	settled_twins_match($node, "$name: the file can be put back");
	return;
}

sub stop_with_rollback_owed
{
	owe_rollback($node, $aborted);
	my $path = undo_file();
	$node->stop;
	return $path;
}

my $delete = sub { return };
is_noticed($_->[0], stop_with_rollback_owed(), $_->[1])
  for [ 'deleted', $delete ],
  [ 'emptied', sub { '' } ],
  [ 'truncated', sub { substr shift, 0, 2 * $block_size } ],
  [ 'zeroed', sub { zeroed_from(shift, 0) } ],
  [ 'zeroed at its end', sub { zeroed_from(shift, 2) } ];

# Redo makes the file again, but only what came after the checkpoint.
my $writer =
  open_transaction($node, 'UPDATE zheap_twin SET note = upper(note)');
my $path = undo_file();
$node->safe_psql('postgres', 'CHECKPOINT');
$writer->query_safe('UPDATE zheap_twin SET n = 0');
$node->safe_psql('postgres',
	"SELECT pg_logical_emit_message(false, 'flush', '', true)");
$node->stop('immediate');
$writer->quit;
my $log_start = -s $node->logfile;
replace_file($path, undef);
$node->start;
$node->wait_for_log(qr/WARNING:  invalid undo in block 0 of file "$path"/,
	$log_start);
wait_until($node, "holder_name = '$path' FROM pg_stat_undo");
like(error_of('TABLE zheap_twin'), qr/XX001: .*"$path"/, 'lost in a crash');

# The manual's last resort.
reconfigure($node, 'ignore_damaged_undo', 'on');
wait_for_discard($node);
ok($node->log_contains(qr/ignoring damage in undo file "$path"/, $log_start),
	'ignore_damaged_undo warns');
reconfigure($node, 'ignore_damaged_undo', 'off');
$node->restart;
is( $node->safe_psql(
		'postgres', q(
SELECT count(*) FROM zheap_twin JOIN heap_twin h USING (id)
WHERE lower(zheap_twin.note) = h.note;
SELECT holder_type IS NULL FROM pg_stat_undo)),
	"3000\nt",
	'and makes the table readable, with aborted changes in it');

$node->safe_psql('postgres', twins('DROP TABLE twin'));
create_twins($node, persistence => 'UNLOGGED');
is_noticed('unlogged', stop_with_rollback_owed(), $delete);

# The loss comes between the survey and the rollback.
owe_rollback($node, $aborted);
$path = undo_file();
wait_until($node, 'buffers_skipped = 0 FROM pg_buffercache_evict_all()');
my $page = overwrite($node, $path, 2 * $block_size, "\0" x $block_size);
wait_until($node, 'buffers_skipped = 0 FROM pg_buffercache_evict_all()');
detach($node, 'undo-before-revert');
wait_until($node,
	"last_error LIKE '%block 2 of file \"$path\"' FROM pg_stat_progress_rollback"
);
$node->stop;
overwrite($node, $path, 2 * $block_size, $page);
$node->start;
settled_twins_match($node, 'a rollback does not pass over a zeroed page');

for my $case (
	[ '000000000001', 0, $delete ],
	[ '000000000001', 1, sub { zeroed_from(shift, 1) } ],
	[ 'u000000000001', 0, $delete ])
{
	my ($name, $block, $lose) = @$case;

	$path = "base/undo/$name";
	$node->stop;
	$log_start = -s $node->logfile;
	replace_file($path, scalar $lose->(read_file($path)));
	ok(!$node->start(fail_ok => 1), "no start without block $block of $name");
	ok( $node->log_contains(
			qr/FATAL:  block $block of undo file "$path" is lost/, $log_start),
		'which is named');

	$node->append_conf('postgresql.conf', 'ignore_damaged_undo = on');
	$node->start;
	reconfigure($node, 'ignore_damaged_undo', 'off');
	$node->safe_psql('postgres', $aborted);
	settled_twins_match($node, 'ignore_damaged_undo makes it anew');
}

done_testing();

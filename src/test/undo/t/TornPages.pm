# Portions Copyright (c) 2026, the pgundo contributors

# Tears the pages of zheap_twin.  A "state" is the content of its file at some
# time, and a torn page has each sector from any of several states.

package TornPages;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

our @EXPORT = qw(
  start_with_twins table_file use_file page_size read_state write_state flushed_state
  small_changes states_through tear broken_blocks insert_lsn records_since
);

my $SECTOR = 512;
my ($path, $page_size);

srand($ENV{UNDO_TEST_SEED} // 1);

sub start_with_twins
{
	my ($name, %options) = @_;

	$options{conf} = "checkpoint_timeout = 1h\nmax_wal_size = 1GB\nzheap_cleaner = off\n"
	  . "wal_keep_size = 1GB\n" . ($options{conf} // '');
	my $node = start_node($name, allows_streaming => 1, %options);

	$node->safe_psql('postgres',
		'CREATE EXTENSION pg_buffercache; CREATE EXTENSION pg_walinspect');
	create_twins($node, rows => 0);

	# With room on each page, rows can grow without moving the others.
	$node->safe_psql(
		'postgres', twins(
			q(
ALTER TABLE twin SET (fillfactor = 80);
INSERT INTO twin SELECT g, g, md5(g::text) FROM generate_series(1, 20000) g)));
	wait_for_discard($node);
	($path, $page_size) = split /\|/,
	  $node->safe_psql('postgres',
		"SELECT pg_relation_filepath('zheap_twin'), current_setting('block_size')");
	return $node;
}

# These two are of the latest start_with_twins().
sub table_file { return $path; }
sub page_size { return $page_size; }

# Read, write and tear this file from now on, in place of zheap_twin's.
sub use_file
{
	($path) = @_;
	return;
}

sub read_state
{
	my ($directory) = @_;

	open my $file, '<:raw', "$directory/$path" or die "$path: $!";
	local $/ = undef;
	my $state = <$file>;
	close $file or die "$path: $!";
	return $state;
}

sub write_state
{
	my ($directory, $state) = @_;

	open my $file, '>:raw', "$directory/$path" or die "$path: $!";
	print $file $state or die "$path: $!";
	close $file or die "$path: $!";
	return;
}

# Write the table out, without a checkpoint.
sub flushed_state
{
	my ($node) = @_;

	$node->safe_psql('postgres',
		"SELECT pg_buffercache_evict_relation('zheap_twin')");
	return read_state($node->data_dir);
}

# Statements that change a row or two of each page, in every way.
sub small_changes
{
	my ($round) = @_;
	my $some = sub { 'id % 97 = ' . ($round * 7 + $_[0]) % 97 };

	return map { twins($_) } (
		"UPDATE twin SET n = n + 1234567 * $round WHERE " . $some->(0),
		"UPDATE twin SET note = note || 'longer' WHERE " . $some->(1),
		'UPDATE twin SET note = left(note, 5) WHERE ' . $some->(2),
		'DELETE FROM twin WHERE ' . $some->(3),
		'SELECT FROM twin WHERE ' . $some->(4) . ' FOR SHARE',
		'VACUUM (TRUNCATE off) twin',
		"INSERT INTO twin SELECT id, 0, 'new' FROM generate_series(1, 20000) id WHERE "
		  . $some->(3) . ' ON CONFLICT DO NOTHING',
		"BEGIN; UPDATE twin SET n = 0, note = 'no' WHERE " . $some->(5) . '; ROLLBACK',
		'UPDATE twin SET id = -id WHERE ' . $some->(6));
}

# The state before the statements, and after each.
sub states_through
{
	my ($node, @statements) = @_;
	my @states = flushed_state($node);

	foreach my $sql (@statements)
	{
		$node->safe_psql('postgres', $sql);
		push @states, flushed_state($node);
	}
	return @states;
}

# Mix the file in this data directory with the states.
sub tear
{
	my ($directory, @states) = @_;
	my $current = read_state($directory);
	my ($result, $torn) = ('', 0);

	@states = map { pack 'a' . length $current, $_ } @states, $current;
	for (my $start = 0; $start < length $current; $start += $page_size)
	{
		my $page = join '',
		  map { substr $states[ rand @states ], $start + $_ * $SECTOR, $SECTOR }
		  0 .. $page_size / $SECTOR - 1;

		$torn++ unless grep { $page eq substr $_, $start, $page_size } @states;
		$result .= $page;
	}
	write_state($directory, $result);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	cmp_ok($torn, '>=', 10, 'pages are torn');
	return;
}

# Those that have PD_BROKEN, and no checksum.
sub broken_blocks
{
	my ($state) = @_;

	return grep {
		my ($checksum, $flags) = unpack 'x8 S S', substr $state, $_ * $page_size, 12;
		$checksum == 0 && ($flags & 0xFFF8) == 0xBAD0
	} 0 .. length($state) / $page_size - 1;
}

sub insert_lsn
{
	my ($node) = @_;

	return $node->safe_psql('postgres',
		"SELECT pg_logical_emit_message(false, 'flush', '', true)");
}

# The table's records in order: each one's type, or "image".
sub records_since
{
	my ($node, $lsn, $table) = @_;
	my $end = insert_lsn($node);

	$table //= 'zheap_twin';
	return split /\n/, $node->safe_psql(
		'postgres', qq(
SELECT CASE WHEN 'APPLY' = ANY (block_fpi_info) THEN 'image' ELSE record_type END
FROM pg_get_wal_block_info('$lsn', '$end', false)
WHERE relfilenode = pg_relation_filenode('$table') AND relforknumber = 0
ORDER BY start_lsn));
}

1;

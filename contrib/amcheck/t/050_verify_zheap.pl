# Copyright (c) 2026, the pgundo contributors

# Damage zheap tables and their undo, each in one way, and see that
# verify_zheap() reports it.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init(no_data_checksums => 1);
$node->append_conf('postgresql.conf',
	"autovacuum = off\nzheap_cleaner = off\nmax_prepared_transactions = 1");
$node->start;

my $block_size = $node->safe_psql('postgres', 'SHOW block_size');
my $meta = $block_size - 8;

# A place is a file and a position in it.
sub plus { return [ $_[0][0], $_[0][1] + $_[1] ]; }

sub peek
{
	my ($place, $format) = @_;
	open my $file, '<:raw', $place->[0] or die "$place->[0]: $!";
	sysseek $file, $place->[1], 0 or die "could not seek: $!";
	sysread $file, my $bytes, length pack($format, 0) or die "short read";
	close $file;
	return unpack $format, $bytes;
}

sub poke
{
	my ($place, $format, @values) = @_;
	open my $file, '+<:raw', $place->[0] or die "$place->[0]: $!";
	sysseek $file, $place->[1], 0 or die "could not seek: $!";
	syswrite $file, pack($format, @values) or die "short write";
	close $file;
	return;
}

sub flip
{
	my ($place, $format, $bits) = @_;
	return poke($place, $format, peek($place, $format) ^ $bits);
}

# The table being damaged, and the places of its parts.
my $table;
my $big_endian = pack('S', 1) eq pack('n', 1);

sub page { return [ $table, $_[0] ]; }
sub item { return page(20 + 4 * $_[0]); }

sub row
{
	my ($offset, $byte) = @_;
	my $item = peek(item($offset), 'L');
	return page(($big_endian ? $item >> 17 : $item & 0x7FFF) + $byte);
}

sub set_item
{
	my ($offset, $position, $flags, $length) = @_;
	return poke(item($offset), 'L',
		  $big_endian
		? $position << 17 | $flags << 15 | $length
		: $length << 17 | $flags << 15 | $position);
}

# The slot of a row, and the undo record at its head.
sub slot { return page($meta - 16 * (peek(row($_[0], 0), 'C') & 0x3F)); }

sub record
{
	my ($offset, $byte) = @_;
	my $address = peek(plus(slot($offset), 8), 'Q');
	return [
		sprintf('%s/base/undo/%012X', $node->data_dir, $address >> 20),
		($address & 0xFFFFF) + $byte
	];
}

# Row 1 is updated in place, row 2 is plain, row 3 has a toast pointer at byte
# 11, and row 4 has a compressed value there.
my $create = q(
	CREATE TABLE @ (id int, v text, big text) USING zheap;
	INSERT INTO @ VALUES (1, 'one', ''), (2, 'two', ''),
		(3, 'ext', (SELECT string_agg(sha256(g::text::bytea)::text, '')
			FROM generate_series(1, 200) g)),
		(4, 'zip', repeat('compressed', 500)););
my $update = q(UPDATE @ SET v = 'ONE' WHERE id = 1;);
my $delete = q(DELETE FROM @ WHERE id = 1;);
my $sixteen_updates = 'BEGIN;' . $update x 16 . 'COMMIT;';

# Each case: the damage, the report's "offnum|attnum|msg", and what to do
# instead of $update.  Those marked "unfinished" stay in a prepared transaction.
#<<<
my @cases = (
	[ 'no damage', sub { }, qr/\A\z/ ],
	[ 'no damage with a summary', sub { }, qr/\A\z/, $sixteen_updates ],
	[ 'no damage, unfinished', sub { }, qr/\A\z/ ],

	[ 'page header', sub { poke(page(12), 'S', 0xFFFF) }, qr/^\|\|invalid page in block 0/ ],
	[ 'special space', sub { poke(page(16), 'S', $block_size) }, qr/^\|\|special space/ ],
	[ 'format version', sub { poke(page($meta + 7), 'C', 9) }, qr/^\|\|page has format version 9/ ],
	[ 'huge holes', sub { poke(page($meta + 4), 'S', 30000) }, qr/^\|\|page bounds are inconsistent/ ],
	[ 'wrong holes', sub { poke(page($meta + 4), 'S', 1) }, qr/^\|\|rows and 1 bytes of holes/ ],
	[ 'page sequence', sub { poke(page($meta), 'L', 0) }, qr/^\|\|page has line pointers, but counts no change/ ],
	[ 'all-visible flag', sub { flip(page(10), 'S', 4) }, qr/^1\|\|row is deleted on an all-visible page/, $delete ],

	[ 'item past the rows', sub { set_item(2, $block_size - 4, 1, 12) }, qr/^2\|\|line pointer to 12 bytes/ ],
	[ 'item too short', sub { set_item(2, row(2, 0)->[1], 1, 2) }, qr/^2\|\|line pointer to 2 bytes/ ],
	[ 'items overlap', sub { set_item(2, row(1, 0)->[1], 1, 12) }, qr/^2\|\|row overlaps row 1/ ],
	[ 'redirect', sub { set_item(2, 1, 2, 0) }, qr/^2\|\|line pointer is a redirect/ ],
	[ 'dead item with storage', sub { set_item(2, 0, 3, 12) }, qr/^2\|\|dead or unused line pointer has length 12/ ],
	[ 'dead item', sub { set_item(2, 0, 3, 0) }, qr/^2\|\|line pointer is dead, but/ ],
	[ 'lost row, unfinished', sub { set_item(1, 0, 0, 0) }, qr/^1\|\|row is missing/m ],

	[ 'row slot', sub { poke(row(2, 0), 'C', 50) }, qr/^2\|\|row names slot 50/ ],
	[ 'row slot, unfinished', sub { poke(row(1, 0), 'C', 0) }, qr/^1\|\|row's slot does not lead/ ],
	[ 'deleted flag set', sub { flip(row(1, 0), 'C', 0x40) }, qr/^1\|\|row is deleted, which contradicts undo/ ],
	[ 'deleted flag lost', sub { flip(row(1, 0), 'C', 0x40) }, qr/^1\|\|row is not deleted, which contradicts undo/, $delete ],
	[ 'deleted without a slot', sub { poke(row(2, 0), 'C', 0x40) }, qr/^2\|\|row is deleted, but names no slot/ ],
	[ 'rekeyed flag', sub { flip(row(2, 1), 'S', 0x8000) }, qr/^2\|\|row is rekeyed, but the page's flags say none is/ ],
	[ 'too many attributes', sub { poke(row(2, 1), 'S', 9) }, qr/^2\|\|row has 9 attributes, but the table has 3/ ],
	[ 'too few attributes', sub { poke(row(2, 1), 'S', 2) }, qr/^2\|\|row has 12 bytes, but its values end at 11/ ],
	[ 'value length', sub { poke(row(2, 7), 'C', 0xFF) }, qr/^2\|1\|value at byte 7 is malformed/ ],
	[ 'external flag', sub { flip(row(3, 1), 'S', 0x1000) }, qr/^3\|\|row's flag for external values/ ],

	[ 'toast tag', sub { poke(row(3, 12), 'C', 1) }, qr/^3\|2\|value at byte 11 is malformed/ ],
	[ 'toast raw size', sub { poke(row(3, 13), 'l', -1) }, qr/^3\|2\|toast value \d+ has impossible sizes/ ],
	[ 'toast stored size', sub { poke(row(3, 17), 'L', 100) }, qr/^3\|2\|unexpected chunk size/ ],
	[ 'toast method', sub { flip(row(3, 17), 'L', 0xC0000000) }, qr/^3\|2\|toast value \d+ has invalid compression method/ ],
	[ 'toast value', sub { poke(row(3, 21), 'L', 1) }, qr/^3\|2\|missing chunk number 0 for toast value 1 / ],
	[ 'toast relation', sub { poke(row(3, 25), 'L', 1259) }, qr/^3\|2\|toast value \d+ is said to be in relation 1259/ ],
	[ 'compressed data', sub { poke(row(4, 19), 'L', 0xFFFFFFFF) }, qr/^4\|2\|compressed \w+ data is corrupt/ ],

	[ 'slot xid in the future', sub { poke(slot(1), 'Q', 1 << 40) }, qr/^\|\|slot \d.* is in the future/ ],
	[ 'slot xid invalid', sub { poke(slot(1), 'Q', 0) }, qr/^\|\|slot \d.* no valid transaction ID/ ],
	[ 'slot xid of another', sub { poke(slot(1), 'Q', peek(slot(1), 'Q') - 1) }, qr/^\|\|slot \d.* but its link has/ ],
	[ 'slot without address', sub { poke(plus(slot(1), 8), 'Q', 0) }, qr/^\|\|slot \d.* but no address/ ],
	[ 'slot in unlogged undo', sub { flip(plus(slot(1), 8), 'Q', 1 << 62) }, qr/^\|\|slot \d.* persistence/ ],
	[ 'slot in a missing file', sub { flip(plus(slot(1), 8), 'Q', 1 << 40) }, qr/^\|\|could not open file "base.undo/ ],
	[ 'slot between records', sub { flip(plus(slot(1), 8), 'Q', 1) }, qr/^\|\|invalid undo in block .* no valid record/ ],

	[ 'record top xid', sub { poke(record(1, 8), 'L', peek(record(1, 8), 'L') + 1) }, qr/impossible top-level transaction ID/ ],
	[ 'record flags', sub { flip(record(1, 14), 'C', 0x10) }, qr/another kind of chain/ ],
	[ 'record owner', sub { poke(record(1, 15), 'C', 0) }, qr/not a well-formed zheap record/ ],
	[ 'record block', sub { poke(record(1, 28), 'L', 7) }, qr/record belongs to block 7/ ],
	[ 'chain loops', sub { poke(record(1, 32), 'QQ', peek(slot(1), 'Q'), peek(plus(slot(1), 8), 'Q')) }, qr/record is not older/ ],
	[ 'record sequence', sub { poke(record(1, 48), 'L', 1000) }, qr/record is not older/ ],
	[ 'record depth', sub { poke(record(1, 56), 'L', 32) }, qr/does not continue the transaction/, $sixteen_updates ],
	[ 'entry size', sub { poke(record(1, 67), 'C', 100) }, qr/malformed entry/ ],
	[ 'entry slot', sub { poke(record(1, 66), 'C', 50) }, qr/entry for row 1 names slot 50/ ],
	[ 'patch beyond the row', sub { poke(record(1, 68), 'C', 100) }, qr/^1\|\|invalid undo in block .* malformed/ ],
	[ 'patch of a length', sub { poke(record(1, 68), 'CCC', 7, 3, 0x70) }, qr/^1\|1\|value .* beyond the older version/ ],
	[ 'summary link', sub { flip(record(1, 64 + peek(record(1, 62), 'S')), 'Q', 1) }, qr/does not link past/, $sixteen_updates ],
	[ 'summary bitmap', sub { poke(record(1, 85 + peek(record(1, 62), 'S')), 'C', 0) }, qr/row 1 is missing from the summary/, $sixteen_updates ]);
#>>>

# The prepared transaction is older than all undo, and so keeps it.
my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; SELECT pg_current_xact_id()');

my ($finished, $unfinished) = ('CREATE EXTENSION amcheck;', '');
for my $i (0 .. $#cases)
{
	my ($name, undef, undef, $change) = @{ $cases[$i] };
	$change = ($change // $update) =~ s/@/t$i/gr;

	$finished .= $create =~ s/@/t$i/gr;
	($name =~ /unfinished/ ? $unfinished : $finished) .= $change;
}
$node->safe_psql('postgres', $finished);
$holder->query_safe("$unfinished PREPARE TRANSACTION 'holder'");
$holder->quit;

my @paths = split /\n/,
  $node->safe_psql('postgres',
	"SELECT pg_relation_filepath('t' || i) FROM generate_series(0, $#cases) i"
  );

$node->stop;
for my $i (0 .. $#cases)
{
	$table = $node->data_dir . "/$paths[$i]";
	$cases[$i][1]->();
}
$node->start;

my $session = $node->background_psql('postgres');
for my $i (0 .. $#cases)
{
	like(
		$session->query_safe(
			"SELECT offnum, attnum, msg FROM verify_zheap('t$i', check_toast => true)"
		),
		$cases[$i][2],
		$cases[$i][0]);
}
$session->quit;

$node->stop;
done_testing();

# Portions Copyright (c) 2026, the pgundo contributors

# Undo's rows in pg_stat_io, whose counters have no place of their own.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node('main', conf => "track_io_timing = on\nzheap_cleaner = off");
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');
my $backends = "FROM pg_stat_io WHERE backend_type = 'client backend'";
create_twins($node);

is( $node->safe_psql(
		'postgres', q(
SELECT DISTINCT object, context FROM pg_stat_io
WHERE object IN ('undo', 'temp relation') ORDER BY 1)),
	"temp relation|normal\nundo|normal",
	'undo has one context, and the counters that it borrows are not shown');

# An open transaction makes readers go through its undo.
my $writer =
  open_transaction($node, 'UPDATE zheap_twin SET note = upper(note)');
$node->safe_psql('postgres',
	'CREATE EXTENSION pg_buffercache; SELECT pg_buffercache_evict_all()');

my $counters = 'SELECT reads, read_bytes, read_time, hits';
my $scan = twins_digest('zheap_twin');
my (undef, undef, undef, $own, $all) = split /\n/, $node->safe_psql(
	'postgres', qq($scan; $scan;
SELECT pg_stat_force_next_flush();
$counters FROM pg_stat_get_backend_io(pg_backend_pid()) WHERE object = 'undo';
$counters $backends AND object = 'undo'));
my ($reads, $bytes, undef, $hits) = split /\|/, $own;

cmp_ok($reads, '>', 0, "a backend's reads are counted");
is($bytes, $reads * $block_size, 'with their bytes');
cmp_ok($hits, '>', 0, 'and its hits');
is( $all =~ s/\|\d+$//r,
	$own =~ s/\|\d+$//r,
	'pg_stat_io has the same reads');
is( $node->safe_psql(
		'postgres',
		"SELECT reads + hits $backends AND object = 'temp relation'"),
	0,
	'temporary tables have none of it');

$writer->quit;
$node->restart;
is( $node->safe_psql(
		'postgres', qq(
SELECT sum(writes) > 0, sum(write_bytes) = sum(writes) * $block_size
FROM pg_stat_io WHERE object = 'undo')),
	't|t',
	'writes are counted, and outlive a restart');

done_testing();

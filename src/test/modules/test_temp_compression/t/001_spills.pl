# Portions Copyright (c) 2026, the pgundo contributors

# Every kind of spill gives the same answer with each method, from smaller files.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
log_temp_files = 0
work_mem = 64kB
maintenance_work_mem = 1MB
max_parallel_workers_per_gather = 0
max_parallel_maintenance_workers = 0
parallel_setup_cost = 0
parallel_tuple_cost = 0
autovacuum = off
});
$node->start;
$node->safe_psql(
	'postgres', q{
CREATE EXTENSION test_temp_compression;
CREATE EXTENSION amcheck;
CREATE TABLE t WITH (parallel_workers = 2) AS
  SELECT id, repeat(hashint4(id)::text, 8) AS body, point(id % 211, id % 97) AS spot
  FROM generate_series(1, 20000) id;
CREATE TABLE numbers AS SELECT generate_series(1, 100000) id;
CREATE TABLE noise AS
  SELECT id, (SELECT string_agg(sha512(int4send(id * 16 + i)), '')
              FROM generate_series(0, 15) i) AS body
  FROM generate_series(1, 3000) id;
ANALYZE;
});
my @methods = split /\n/, $node->safe_psql('postgres', 'TABLE temp_methods');

my $join = q{SET enable_mergejoin = off;
  SELECT sum(hashtext(a.body || b.body)) FROM t a JOIN t b USING (id)};
my $parallel_build = 'SET max_parallel_maintenance_workers = 2;';
my $use_index = 'SET enable_seqscan = off;';
my $find_spots =
  "$use_index SELECT sum(id) FROM t WHERE spot <@ box '(9,9),(99,50)'";
my $btree = q{CREATE INDEX i ON t (body); SELECT bt_index_check('i', true)};

my %spills = (
	'hash join' => $join,
	'parallel hash join' => "SET max_parallel_workers_per_gather = 2; $join",
	'sort' => q{SELECT hashtext(string_agg(body, '' ORDER BY body)) FROM t},
	'scrolling sort' => q{DECLARE c SCROLL CURSOR FOR TABLE t ORDER BY body;
		FETCH LAST c; MOVE -15000 c; FETCH -3 c; FETCH FIRST c},
	'hash aggregate' => q{SET enable_sort = off;
		SELECT sum(hashtext(m)) FROM (SELECT max(body) m FROM t GROUP BY id % 9000)},
	'CTE' => q{WITH c AS MATERIALIZED (TABLE t)
		SELECT sum(hashtext((SELECT a.body || b.body FROM c b LIMIT 1))) FROM c a},
	'window' => q{SELECT sum(hashtext(a || b)) FROM
		(SELECT lead(body, 3000) OVER () a, lag(body, 700) OVER () b FROM t)},
	'held cursor' => q{DECLARE c SCROLL CURSOR WITH HOLD FOR TABLE t; COMMIT;
		SET temp_file_compression = none;
		BEGIN; FETCH LAST c; MOVE -15000 c; FETCH -3 c; CLOSE c},
	'function' => 'SELECT sum(g) FROM generate_series(1, 50000) g',
	'B-tree' => $btree,
	'parallel B-tree' => "$parallel_build $btree",
	'hash index' => qq{CREATE INDEX ON numbers USING hash (id); $use_index
		SELECT count(*) FROM numbers WHERE id IN (1, 777, 99999)},
	'parallel GIN' => qq{$parallel_build
		CREATE INDEX ON t USING gin ((ARRAY[id, id % 50])); $use_index
		SELECT sum(id) FROM t WHERE ARRAY[id, id % 50] @> '{7}'},
	'parallel BRIN' => qq{$parallel_build
		CREATE INDEX ON t USING brin (id) WITH (pages_per_range = 1); $use_index
		SELECT count(*) FROM t WHERE id BETWEEN 500 AND 900},
	'sorted GiST' => "CREATE INDEX ON t USING gist (spot); $find_spots",
	'buffered GiST' => qq{SET effective_cache_size = '8MB';
		CREATE INDEX ON t USING gist (spot) WITH (buffering = on, fillfactor = 15);
		$find_spots},
	'CLUSTER' => q{CREATE INDEX i ON t (body); SET enable_indexscan = off;
		CLUSTER t USING i; SELECT hashtext(string_agg(body, '')) FROM t});

# Returns the output, and the stored and logical sizes of the files logged.
sub run_spill
{
	my ($method, $sql) = @_;
	my $log_start = -s $node->logfile;
	my $output = $node->safe_psql('postgres',
		"SET temp_file_compression = $method; BEGIN; $sql; ROLLBACK");
	my $log = slurp_file($node->logfile, $log_start);
	my ($stored, $logical) = (0, 0);

	while ($log =~ /temporary file: .*?, size (\d+)(?:, logical size (\d+))?$/mg)
	{
		$stored += $1;
		$logical += $2 // 0;
	}
	return ($output, $stored, $logical);
}

for my $kind (sort keys %spills)
{
	my ($expected, $plain, $no_logical) = run_spill('none', $spills{$kind});

	ok($plain > 0 && $no_logical == 0, "$kind spills uncompressed");
	for my $method (@methods)
	{
		my ($output, $stored, $logical) = run_spill($method, $spills{$kind});

		is($output, $expected, "$kind, $method: same answer");
		cmp_ok($stored, '<', 0.8 * $logical, "$kind, $method: smaller files");

		# Chance decides how workers divide the rows, and how GiST breaks ties.
		is($logical, $plain, "$kind, $method: logical size is logged")
		  unless $kind =~ /parallel|buffered/;
	}
}

for my $method (@methods)
{
	for my $sql (
		'SELECT sum(length(body)) FROM (TABLE noise ORDER BY body OFFSET 0)',
		q{SET enable_mergejoin = off;
		  SELECT count(a.body || b.body) FROM noise a JOIN noise b USING (id)})
	{
		my (undef, $stored, $logical) = run_spill($method, $sql);

		cmp_ok($stored, '<', 1.03 * $logical, "$method: noise hardly grows");
	}

	# Compression must resume after a stretch that made it give up.
	my (undef, $stored, $logical) = run_spill(
		$method, q{
		WITH c AS MATERIALIZED (
		  SELECT body FROM noise UNION ALL SELECT repeat(body, 9)::bytea FROM t)
		SELECT count(body) FROM c});
	cmp_ok($stored, '<', 0.4 * $logical, "$method: resumes after noise");
}

if (grep { $_ eq 'zstd' } @methods)
{
	my ($fast, $small) = map {
		(run_spill('zstd', "SET temp_file_compression_level = $_; $join"))[1]
	} (-50, 6);

	cmp_ok($small, '<', $fast, 'a higher zstd level gives smaller files');

	# A join this large and repetitive is mostly compressed with dictionaries.
	my $large_join = q{SET work_mem = '1MB'; SET enable_mergejoin = off;
		WITH c AS NOT MATERIALIZED
		  (SELECT id, repeat(body, 12) AS body FROM t OFFSET 0)
		SELECT sum(hashtext(a.body || b.body)) FROM c a JOIN c b USING (id)};
	is( (run_spill('zstd', $large_join))[0],
		(run_spill('none', $large_join))[0],
		'zstd with dictionaries: same answer');
}

done_testing();

# Copyright (c) 2026, the pgundo contributors

# Rows that are inserted in batches, with their index entries and triggers, end as heap's do:
# alone, with errors in mid-batch, amid other transactions, and after a crash.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;
use LikeHeap qw(is_like_heap);
use Races;
use Test::More;

my $node = start_race_node("wal_consistency_checking = 'btree,zheap,undo'\nautovacuum = off");
my @methods = qw(heap zheap);

for my $method (@methods)
{
	$node->safe_psql('postgres',
		"CREATE DATABASE $method; ALTER DATABASE $method SET default_table_access_method = $method");
	$node->safe_psql(
		$method, q{
CREATE EXTENSION amcheck;
CREATE EXTENSION injection_points;
CREATE TABLE parent (id int PRIMARY KEY, v int);
INSERT INTO parent SELECT g, 0 FROM generate_series(1, 50) g;
CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES parent, s text CHECK (s <> 'bad'),
  twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE INDEX ON t (parent DESC NULLS LAST);
CREATE INDEX ON t (s) INCLUDE (id) WHERE id % 2 = 0;
CREATE INDEX ON t ((100 / (id - 777777)));
CREATE TABLE pairs (a int, b text, n int GENERATED ALWAYS AS IDENTITY, UNIQUE NULLS NOT DISTINCT (a, b));
CREATE TABLE parts (id int PRIMARY KEY, v int NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (2000);
CREATE TABLE part2 PARTITION OF parts FOR VALUES FROM (2000) TO (4000) USING heap;
CREATE TABLE part3 (v int NOT NULL, id int NOT NULL);
ALTER TABLE parts ATTACH PARTITION part3 FOR VALUES FROM (4000) TO (9000);
CREATE TABLE log (n serial, what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO log (what) VALUES (TG_NAME || NEW::text); RETURN NULL; END $$;
CREATE TRIGGER a AFTER INSERT ON parts FOR EACH ROW EXECUTE FUNCTION note();
CREATE CONSTRAINT TRIGGER b AFTER INSERT ON parts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
});
}

my $digest = join '', (
	map { "SELECT count(*), md5(string_agg(r::text, '' ORDER BY r::text COLLATE \"C\")) FROM $_ r;" }
	  qw(parent t pairs parts log)),
  q{SELECT count(bt_index_parent_check(indexrelid, true, true, true)) FROM pg_index JOIN pg_class c
    ON c.oid = indexrelid WHERE relnamespace = 'public'::regnamespace AND relkind = 'i';};

# Each runs alike on both methods, and says what the pattern expects.
sub runs_alike
{
	my ($name, $sql, $pattern) = @_;
	my ($heap, $zheap) = map { join "\n", $node->psql($_, "$sql;\n\\echo :ROW_COUNT rows\n$digest", on_error_stop => 0) } @methods;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_like_heap($zheap, $heap, $name);
	return like($zheap, $pattern, "$name: the outcome");
}

sub load
{
	my ($from, $to, $step, $id, $parent, $text) = @_;

	return sprintf 'INSERT INTO t SELECT %s, %s, %s FROM generate_series(%d, %d, %d) g', $id // 'g',
	  $parent // 'nullif(g % 51, 0)', $text // 'md5(g::text)', $from, $to, $step;
}

runs_alike('rising keys', load(10, 40000, 10), qr/^4000 rows/m);
runs_alike('keys between others', load(5, 20000, 10), qr/^2000 rows/m);
runs_alike('falling keys', load(9001, 1, -10), qr/^901 rows/m);
runs_alike('scattered keys', load(1, 1000, 1, '(g * 7919 % 1009) * 10 + 2'), qr/^1000 rows/m);
runs_alike('a key that is there', load(39001, 39999, 1, 'CASE g WHEN 39500 THEN 40000 ELSE g + 2000 END'),
	qr/Key \(id\)=\(40000\) already exists/);
runs_alike('a key at the end of a gap', load(1, 100, 1, 'CASE WHEN g < 100 THEN g - 200 ELSE 1 END'),
	qr/Key \(id\)=\(1\) already exists/);
runs_alike('a key twice, before a row that fails its check',
	load(50001, 50100, 1, 'least(g, 50050)', undef, "CASE g WHEN 50052 THEN 'bad' ELSE '' END"),
	qr/Key \(id\)=\(50050\) already exists/);
runs_alike('the keys of aborted rows', load(50001, 50100, 1), qr/^100 rows/m);
runs_alike('an expression that fails', load(777700, 777800, 1), qr/division by zero/);
runs_alike('two missing parents', load(60001, 62000, 1, undef, 'CASE WHEN g > 61500 THEN g ELSE 1 END'),
	qr/Key \(parent\)=\(61501\) is not present/);
runs_alike(
	'an entry that is too long',
	"\\set VERBOSITY terse\n" . load(
		70001, 70100, 1, undef, undef,
		"(SELECT string_agg(md5(i::text), '') FROM generate_series(1, CASE g WHEN 70050 THEN 100 ELSE 1 END) i)"),
	qr/index row size \d+ exceeds/);
runs_alike('long values',
	load(80001, 80199, 2, undef, undef, "(SELECT string_agg(md5((i + g)::text), '') FROM generate_series(1, 200) i)"),
	qr/^100 rows/m);
runs_alike('two columns, with nulls',
	'INSERT INTO pairs SELECT g / 3, nullif(g % 3, 2)::text FROM generate_series(0, 5000) g', qr/^5001 rows/m);
runs_alike('a null twice', 'INSERT INTO pairs SELECT g, NULL FROM generate_series(-50, 50) g',
	qr/Key \(a, b\)=\(0, null\) already exists/);
runs_alike('partitions in turn, with triggers', 'INSERT INTO parts SELECT g, g FROM generate_series(0, 8000, 2) g',
	qr/^4001 rows/m);
runs_alike('partitions by turns', 'INSERT INTO parts SELECT g % 3 * 2000 + g * 2 + 1, g FROM generate_series(0, 600) g',
	qr/^601 rows/m);
runs_alike('a null in a partition', 'INSERT INTO parts SELECT g, nullif(g, 8100) FROM generate_series(8001, 8200) g',
	qr/null value in column "v" of relation "part3"/);
runs_alike('an update that leaves the foreign key', "UPDATE t SET s = s || '.' WHERE id < 70000", qr/^8001 rows/m);
runs_alike('one that breaks it', 'UPDATE t SET parent = CASE id WHEN 30000 THEN 99 ELSE parent END',
	qr/Key \(parent\)=\(99\) is not present/);
runs_alike('one that takes a parent away', 'UPDATE parent SET v = 1, id = CASE id WHEN 40 THEN 99 ELSE id END',
	qr/Key \(id\)=\(40\) is still referenced/);
runs_alike(
	'an update of our own rows, whose check is still due',
	'BEGIN; ALTER TABLE t ALTER CONSTRAINT t_parent_fkey INITIALLY DEFERRED;'
	  . load(90001, 90100, 1, undef, 'CASE g WHEN 90050 THEN 99 END')
	  . "; UPDATE t SET s = '' WHERE id > 90000; COMMIT",
	qr/Key \(parent\)=\(99\) is not present/);

sub wal_records
{
	my ($method, $sql) = @_;
	my $plan = $node->safe_psql($method, "EXPLAIN (ANALYZE, WAL) $sql");

	return $plan =~ /WAL: records=(\d+)/ ? $1 : die "no WAL in $plan";
}

for my $sql (
	load(100001, 103000, 1, undef, 'NULL', "''"),
	'INSERT INTO parts SELECT g, g FROM generate_series(8001, 8999) g',
	"UPDATE t SET s = lpad(id::text, 33, '0') WHERE id BETWEEN 10000 AND 40000")
{
	my ($heap, $zheap) = map { wal_records($_, $sql) } @methods;

	cmp_ok($zheap * 10, '<', $heap, "goes a page at a time: $sql");
}

# Another transaction takes a key that waits in our batch.
my ($loader, $rival) = map { $node->background_psql('zheap', on_error_stop => 0) } 1 .. 2;
my $point = 'zheap-load-before-flush';

for my $end ('COMMIT', 'ROLLBACK')
{
	my $first = $end eq 'COMMIT' ? 200000 : 300000;
	my $key = $first + 50;

	start($loader, load($first, $first + 99, 1), $point);
	await($point);
	$rival->query_safe("BEGIN; INSERT INTO t VALUES ($key)");
	resume($point);
	await('transactionid');
	$rival->query_safe($end);
	is( scalar $loader->query("SELECT :'SQLSTATE', count(*) FROM t WHERE id BETWEEN $first AND $first + 99"),
		$end eq 'COMMIT' ? '23505|1' : '00000|100',
		"a load waits for a rival's $end");
	$loader->{stderr} = '';
}

# A load that waits has its keys in the index.
for my $case (
	[ 'SELECT pg_advisory_xact_lock(1)', 'advisory', '(g < 1100 OR pg_advisory_xact_lock(1) IS NULL)' ],
	[ 'LOCK part3', 'relation', 'true' ])
{
	my ($block, $event, $condition) = @$case;

	$rival->query_safe("BEGIN; $block");
	start($loader,
		"BEGIN; INSERT INTO parts SELECT CASE WHEN g < 1100 THEN g * 2 - 701 ELSE 7999 END, 0
		 FROM generate_series(1000, 1100) g WHERE $condition");
	await($event);
	like(($node->psql('zheap', "SET lock_timeout = '10ms'; INSERT INTO part1 VALUES (1497, 0)"))[2],
		qr/lock timeout/, "a load that waits for a lock ($event) holds its keys");
	$rival->query_safe('COMMIT');
	$loader->query_safe('ROLLBACK');
}

my $committed = $node->safe_psql('zheap', $digest);
$loader->query_safe('BEGIN;' . load(400001, 403000, 1));
$rival->quit;
$node->safe_psql('postgres', 'SELECT pg_switch_wal()');
$node->stop('immediate');
$loader->{run}->finish;
$node->start;
is($node->safe_psql('zheap', $digest), $committed, 'a crash leaves the committed rows, and sound indexes');

done_testing();

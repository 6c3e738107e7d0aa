# Portions Copyright (c) 2026, the pgundo contributors

# FOR SYSTEM_TIME AS OF in every kind of query.  The planner must assume nothing of the
# past that is known only of today.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use HistoryTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = use_node(start_node('main', conf => 'default_table_access_method = zheap'));

sql(q(
CREATE TABLE t (id int PRIMARY KEY, v int) WITH (keep_history);
INSERT INTO t SELECT g, g FROM generate_series(1, 5000) g;
CREATE TABLE marks (at timestamptz);
ANALYZE t));
my $first = now();
sql("INSERT INTO marks VALUES ($first); UPDATE t SET v = -v; DELETE FROM t WHERE id > 4000");
my $second = now();
sql('UPDATE t SET v = 0; INSERT INTO t VALUES (4500, 0); VACUUM t');

my $ago = "now() - (now() - ${first}::timestamptz)";
for my $case (
	[ 'an expression', "SELECT v FROM t FOR SYSTEM_TIME AS OF $ago AS old WHERE id = 7" ],
	[ 'a bare alias', 'SELECT old.v FROM t @t old WHERE old.id = 7' ],
	[ 'column aliases', 'SELECT b FROM ONLY t @t x (a, b) WHERE a = 7' ],
	[ 'an alias first', 'SELECT x.v FROM t AS x @t WHERE id = 7' ],
	[ 'a comment', "SELECT v FROM t for /* c */ System_Time\n-- c\nas of $first WHERE id = 7" ],
	[ 'a subquery', 'SELECT v FROM t FOR SYSTEM_TIME AS OF (SELECT at FROM marks) WHERE id = 7' ],
	[   'a hashed subquery',
		"SELECT v FROM t FOR SYSTEM_TIME AS OF CASE WHEN $first IN (TABLE marks) THEN ${first}::timestamptz END
		 WHERE id = 7"
	],
	[   'WITH',
		'WITH m AS MATERIALIZED (TABLE marks) SELECT v FROM t FOR SYSTEM_TIME AS OF (TABLE m) WHERE id = 7'
	],
	[   'a correlated subquery',
		'SELECT (SELECT v FROM t FOR SYSTEM_TIME AS OF (TABLE marks) o WHERE o.id = t.id) FROM t WHERE id = 7'
	],
	[ 'a self-join', 'SELECT o.v - t.v FROM t JOIN t @t o USING (id) WHERE id = 7' ],
	[   'two times',
		"SELECT (a.v - b.v) / 2 FROM t \@t a JOIN t FOR SYSTEM_TIME AS OF $second b USING (id) WHERE id = 7"
	],
	[ 'UNION ALL', 'SELECT sum(v) FROM (TABLE t UNION ALL SELECT * FROM t @t) u WHERE id = 7' ],
	[ 'max()', 'SELECT max(id) - 4993 FROM t FOR SYSTEM_TIME AS OF (TABLE marks)' ],
	[ 'ctid', q(SELECT v FROM t @t WHERE ctid = '(0,7)') ],
	[ 'COPY', 'COPY (SELECT v FROM t @t WHERE id = 7) TO STDOUT' ],
	[ 'our own changes', 'BEGIN; DELETE FROM t; SELECT v FROM t @t WHERE id = 7; ROLLBACK' ],
	[   'a cursor that goes back',
		'BEGIN; DECLARE c SCROLL CURSOR FOR SELECT v FROM t @t; MOVE 900 c; MOVE BACKWARD 892 c;
		 FETCH PRIOR c'
	],
	[   'PL/pgSQL',
		"CREATE FUNCTION pl(at timestamptz) RETURNS int LANGUAGE plpgsql AS
		 'DECLARE r record; BEGIN
			FOR r IN SELECT v FROM t FOR SYSTEM_TIME AS OF at WHERE id = 7 LOOP RETURN r.v; END LOOP;
		  END';
		 SELECT max(pl($first)) FROM generate_series(1, 9)"
	])
{
	is(as_of($first, $case->[1]), 7, $case->[0]);
}

is( sql(qq(
SET plan_cache_mode = force_generic_plan;
PREPARE p AS SELECT v FROM t FOR SYSTEM_TIME AS OF \$1 WHERE id = 7;
EXECUTE p($second); EXECUTE p($first); EXECUTE p(now());
EXPLAIN (COSTS OFF) EXECUTE p($first))),
	"-7\n7\n0\nIndex Scan using t_pkey on t\n  As Of: \$1\n  Index Cond: (id = 7)",
	'a cached plan is a lookup, for any time');
is( sql(qq(
CREATE FUNCTION t_at(at timestamptz) RETURNS SETOF t STABLE
	BEGIN ATOMIC SELECT * FROM t FOR SYSTEM_TIME AS OF at; END;
SELECT v FROM (VALUES (${first}::timestamptz), ($second)) times (at), t_at(at) WHERE id = 7)),
	"7\n-7", 'a function can be given a time for each row');
is( as_of(
		$first, 'SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT count(*) FROM t @t'),
	5000, 'the visibility map is not trusted');

my $parallel = 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0;
SET parallel_leader_participation = off;
SET enable_seqscan = off; SET enable_indexscan = off; SET enable_bitmapscan = off;';
for my $time ($first, '(TABLE marks)')
{
	for my $kind ('Seq', 'Index', 'Bitmap Heap')
	{
		my $setup = "$parallel SET enable_" . lc($kind =~ s/ .*//r) . 'scan = on;';
		my $query = 'SELECT count(*), sum(v) FROM t @t WHERE id > 0';

		like(as_of($time, "$setup EXPLAIN $query; $query"),
			qr/Parallel $kind Scan.*\n5000\|12502500$/s, "a parallel $kind scan");
	}
}

# Views
as_of($first, q(CREATE VIEW was AS SELECT "year".* FROM t @t AS "year"));
is(sql('SELECT v FROM was WHERE id = 7'), 7, 'a view');
refused('', 'DELETE FROM was', qr/FOR SYSTEM_TIME are not automatically updatable/, 'is read-only');
my ($dump) = run_command([ 'pg_dump', '--table=was', '--dbname' => $node->connstr('postgres') ]);
is(sql('DROP VIEW was;' . $dump . 'SELECT v FROM public.was WHERE id = 7'), "\n7", 'and can be dumped');

is( sql(q(
CREATE TABLE system_time AS SELECT 2 AS system_time;
SELECT substring('abc' FROM 1 FOR system_time), overlay('abc' PLACING '' FROM 1 FOR system_time::int),
	substring('abc' FOR system_time + 1), quote_ident('system_time')
FROM system_time system_time FOR UPDATE)),
	'ab|c|abc|system_time', 'system_time is still a name');

for my $case (
	[ "now() + interval '1 hour'", qr/in the future/ ],
	[ "'infinity'", qr/in the future/ ],
	[ "'-infinity'", qr/earliest time that can be read is \d.*began to keep history.*HINT/s ],
	[ 'NULL', qr/must not be null/ ],
	[ '(SELECT at FROM marks WHERE false)', qr/must not be null/ ],
	[ '1', qr/must be type timestamp with time zone/ ],
	[ 'clock_timestamp()', qr/must not be volatile/ ],
	[ 'max(now())', qr/aggregate functions are not allowed/ ],
	[ "generate_series(now(), now(), '1 s')", qr/must not return a set/ ],
	[ 'o.at', qr/must be constant/ ],
	[ '(SELECT o.at)', qr/must be constant/ ],
	[ '(TABLE c)', qr/must be constant/ ])
{
	refused($case->[0], 'SELECT (WITH c AS (SELECT o.at) SELECT count(*) FROM t @t) FROM marks o',
		$case->[1], "AS OF $case->[0] is refused");
}
is(as_of('(SELECT clock_timestamp())', 'SELECT count(*) FROM t @t'), 4001, 'a subquery may be volatile');
refused($first, 'SELECT FROM was @t', qr/can only be applied to tables/, 'a view has no past');
refused($first, "SELECT FROM $_ FOR UPDATE", qr/cannot lock rows/, "$_ cannot be locked")
  for 't @t', 'was';
is(as_of($first, 'SELECT o.v FROM t JOIN t @t o USING (id) WHERE id = 7 FOR UPDATE OF t'),
	7, 'the present beside it can');
refused(
	$first,
	'BEGIN; DECLARE c CURSOR FOR SELECT FROM t @t; MOVE c; DELETE FROM t WHERE CURRENT OF c',
	qr/not a simply updatable scan/, 'a cursor on the past names no present row');

# Constraints and indexes that are younger than the time
sql(q(
CREATE TABLE loose (id int, k varchar(9), parent int) WITH (keep_history);
INSERT INTO loose VALUES (1, 'x', 9999), (1, '5', 1), (NULL, '6', 1);
INSERT INTO loose SELECT g, g, 1 FROM generate_series(10, 3000) g));
my $loose = now();
sql(q(
DELETE FROM loose WHERE k = 'x' OR id IS NULL;
UPDATE loose SET k = '7' WHERE k = '5';
ALTER TABLE loose ADD PRIMARY KEY (id), ADD CHECK (k <> 'x'), ADD FOREIGN KEY (parent) REFERENCES t;
CREATE INDEX ON loose ((k::int));
CREATE INDEX loose_k ON loose (k);
ANALYZE loose));
my $young = q(
SET constraint_exclusion = on; SET enable_seqscan = off;
SELECT count(*) FROM loose @t WHERE id IS NULL;
SELECT count(*) FROM loose @t WHERE k = 'x';
SELECT count(*) FROM loose @t WHERE k = '5';
SELECT count(*) FROM t LEFT JOIN loose @t l USING (id) WHERE t.id = 1;
SELECT count(*) FROM loose @t l WHERE NOT EXISTS (SELECT FROM t WHERE t.id = l.parent););
is(as_of($loose, $young), "1\n1\n1\n2\n1", 'young constraints and indexes are not trusted');
refused($loose, 'SELECT k FROM loose @t GROUP BY id', qr/must appear in the GROUP BY/,
	'nor for grouping');
for my $command (
	'REINDEX TABLE loose',
	'REINDEX TABLE CONCURRENTLY loose',
	'DROP INDEX loose_k_idx; ALTER TABLE loose ALTER k TYPE varchar(20)')
{
	is(as_of($loose, "$command; $young"), "1\n1\n1\n2\n1", "nor after $command");
}
like(as_of('now()', q(EXPLAIN SELECT FROM loose @t WHERE k = '7')),
	qr/loose_k/, 'a young index serves later times');
is( sql(qq(
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
PREPARE p AS SELECT count(*) FROM loose FOR SYSTEM_TIME AS OF \$1 WHERE k = '5';
EXECUTE p(now()); EXECUTE p($loose))),
	"0\n1", 'but no plan that may be run for an earlier one');

sql(q(
CREATE TABLE loaded (id int, v int) WITH (keep_history);
INSERT INTO loaded SELECT g, g FROM generate_series(1, 5000) g));
my $loaded = now();
like(as_of($loaded, 'ALTER TABLE loaded ADD PRIMARY KEY (id); EXPLAIN SELECT FROM loaded @t WHERE id = 1'),
	qr/loaded_pkey/, 'an index on rows that were only inserted lacks nothing');

like(($node->psql('postgres', 'SELECT FROM loaded TABLESAMPLE pg_system_time (now())'))[2],
	qr/FOR SYSTEM_TIME is not supported here/, "what a module's own deparser makes of the clause is refused");

# Tools that rebuild an index online swap its file with a copy's.
my $swap = q(UPDATE pg_class
	SET relfilenode = CASE relname WHEN 'swapped_id' THEN :copy ELSE :original END WHERE relname);
for my $updates (
	"$swap IN ('swapped_id', 'swapped_copy')",
	"$swap = 'swapped_id'; $swap = 'swapped_copy'",
	"$swap = 'swapped_copy'; $swap = 'swapped_id'")
{
	sql('CREATE TABLE swapped (id int) WITH (keep_history); CREATE INDEX swapped_id ON swapped (id);
		INSERT INTO swapped SELECT generate_series(1, 100)');
	my $whole = now();
	my $query = 'SET enable_seqscan = off; SELECT count(*) FROM swapped @t WHERE id > 0';

	sql(qq(DELETE FROM swapped WHERE id > 10; CREATE INDEX CONCURRENTLY swapped_copy ON swapped (id);
		SELECT pg_relation_filenode('swapped_id') original, pg_relation_filenode('swapped_copy') copy \\gset
		BEGIN; LOCK swapped; $updates; COMMIT; DROP INDEX swapped_copy));
	is(as_of($whole, $query), 100, 'an index that got a young file is not trusted');
	like(as_of('now()', $query =~ s/SELECT/EXPLAIN SELECT/r), qr/swapped_id/, 'but serves later times');
	sql('DROP TABLE swapped');
}

# A row that has changed a key in place, and then a column that is indexed only later
sql('CREATE TABLE late (j int, k int) WITH (keep_history); CREATE INDEX ON late (j);
	INSERT INTO late VALUES (1, 1), (1, 1); UPDATE late SET j = 2; UPDATE late SET k = 2;
	BEGIN; UPDATE late SET k = 9; ROLLBACK;
	CREATE INDEX late_k ON late (k)');
my $indexed = now();
is( as_of(
		$indexed, q(UPDATE late SET k = 3 WHERE ctid IN (SELECT min(ctid) FROM late);
		VACUUM (INDEX_CLEANUP on) late; SET enable_seqscan = off;
		SELECT count(*) FROM late @t WHERE k = 2; SELECT count(*) FROM late WHERE k = 2)),
	"2\n1", 'VACUUM keeps the entries that a young index was built with');

sql('CREATE TABLE ranged (v int) WITH (keep_history); CREATE INDEX ON ranged USING brin (v)');
sql('INSERT INTO ranged SELECT generate_series(1, 200000)');
my $ranged = now();
is( as_of(
		$ranged, 'UPDATE ranged SET v = 0 WHERE v > 199000; VACUUM ranged; SET enable_seqscan = off;
		SELECT count(*) FROM ranged @t WHERE v > 199990'),
	10, 'a later summary covers the past');

is( as_of(
		$loaded, q(ALTER TABLE loaded DROP v, ADD w text DEFAULT 'new';
		UPDATE loaded SET w = 'newer'; SELECT * FROM loaded @t WHERE id = 3)),
	'3|new', "old rows have today's columns");

# Privileges and row security
sql('CREATE ROLE reader');
my $versions = q(SELECT operation, version FROM pg_row_versions(NULL::t, '{"id": 7}'));
refused($first, "SET ROLE reader; $_", qr/permission denied for table t/, 'privileges apply')
  for 'SELECT FROM t @t', $versions;
sql('GRANT SELECT ON t TO reader; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
	CREATE POLICY p ON t USING (v BETWEEN 0 AND 10)');
is(as_of($first, 'SET ROLE reader; SELECT count(*) FROM t @t'), 10, 'policies apply to old rows');
is( sql("SET ROLE reader; $versions"),
	"INSERT|(7,7)\nDELETE|(7,7)\nINSERT|(7,0)",
	'and to their list');
sql(q(
CREATE TABLE tenants (tenant name, id int, v int) WITH (keep_history);
GRANT SELECT ON tenants TO reader; ALTER TABLE tenants ENABLE ROW LEVEL SECURITY;
CREATE POLICY p ON tenants USING (tenant = current_user);
INSERT INTO tenants VALUES ('reader', 1, 1); INSERT INTO tenants VALUES ('other', 1, 1);
UPDATE tenants SET v = 2 WHERE tenant = 'other'; UPDATE tenants SET v = 3));
is( sql(q(SET ROLE reader; SELECT operation, version FROM pg_row_versions(NULL::tenants, '{"id": 1}'))),
	"INSERT|(reader,1,1)\nUPDATE|(reader,1,3)",
	'which does not tell of a hidden row with the same key');

# The list of versions
is(sql($versions), "INSERT|(7,7)\nUPDATE|(7,-7)\nUPDATE|(7,0)", 'versions are listed');
my $xid = sql('BEGIN; SAVEPOINT s; UPDATE t SET v = 1 WHERE id = 4500; UPDATE t SET v = 2 WHERE id = 4500;
	SELECT pg_current_xact_id(); COMMIT;
	BEGIN; DELETE FROM t WHERE id = 4500; ROLLBACK; UPDATE t SET id = 4501 WHERE id = 4500');
is( sql(qq(SELECT operation, version, xid = '$xid' FROM pg_row_versions(NULL::t, '{"id": 4500}', $first))),
	"|(4500,4500)|\nUPDATE|(4500,-4500)|f\nDELETE|(4500,-4500)|f\nINSERT|(4500,0)|f\n"
	  . "UPDATE|(4500,2)|t\nDELETE|(4500,2)|f",
	'one for each transaction that committed');
is( sql(qq(
SELECT a.v, b.v
FROM (SELECT * FROM pg_row_versions(NULL::t, '{"id": "7"}', $first, $second) OFFSET 1) r,
	t_at(committed_at - interval '1 us') a, t_at(committed_at) b
WHERE a.id = 7 AND b.id = 7)),
	'7|-7', 'their times are exact');
for my $case (
	[ q(NULL::t, '{"v": 0}'), qr/more than one row/ ],
	[ q(NULL::t, '{"x; --": 0}'), qr/column "x; --" of relation "t" does not exist/ ],
	[ q(NULL::t, '{"id": "x"}'), qr/invalid input syntax/ ],
	[ q(NULL::t, '{"id": null}'), qr/must be a string/ ],
	[ q(NULL::t, '7'), qr/must be a JSON object/ ],
	[ q(NULL::t, '{"id": 7}', '2020-01-01'), qr/earliest time/ ],
	[ q(NULL::t, '{"id": 7}', now(), '2020-01-01'), qr/must not end before/ ],
	[ q(NULL::marks, '{"at": "now"}'), qr/does not keep history/ ],
	[ q(1, '{"id": 7}'), qr/row type of a table/ ])
{
	refused('', "SELECT FROM pg_row_versions($case->[0])", $case->[1], "$case->[0] is refused");
}

# The manual's examples, whose ten minutes end at the mistake.
my ($section) = slurp_file("$FindBin::RealBin/../../../../doc/src/sgml/zheap-history.sgml") =~
  /<title>Undoing a Mistake(.*?)<\/sect2>/s;
my ($setup, $mistake, $search, $repair) = $section =~ /<programlisting>(.*?)<\/programlisting>/sg;
my $prices = sql("$setup; TABLE price ORDER BY id");
my $before = now();
like(sql($mistake . $search), qr/^\|\|2\|12.00\n.*\|UPDATE\|2\|0\n.*\|DELETE\|2\|0$/,
	'the manual finds the mistake');
is(sql(($repair =~ s/interval '10 minutes'/(now() - ${before}::timestamptz)/gr) . 'TABLE price ORDER BY id'),
	$prices, 'and undoes it');

done_testing();

# Portions Copyright (c) 2026, the pgundo contributors

# Where a table's history starts, and what makes it start anew.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use HistoryTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = use_node(start_node('main', conf => 'allow_in_place_tablespaces = on'));
my $count = 'SELECT count(*) FROM t @t';
my $long = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)";

sub earliest
{
	my ($table) = @_;

	return sql("SELECT quote_literal(earliest) FROM pg_history_tables WHERE tablename = '$table'");
}

# Each error names the next step.
sql('CREATE TABLE t (id int) USING heap; INSERT INTO t SELECT generate_series(1, 100)');
refused('now()', $_, qr/HINT: .*SET ACCESS METHOD zheap, SET \(keep_history = on\)/, 'heap is refused')
  for $count, 'ALTER TABLE t SET (keep_history)';
sql('ALTER TABLE t SET ACCESS METHOD zheap');
refused('now()', $count, qr/does not keep history.*HINT: .*SET \(keep_history = on\)/s,
	'so is a table without the parameter');
refused('', "CREATE $_ TABLE u () USING zheap WITH (keep_history)", qr/cannot keep history/,
	"$_ tables cannot have it")
  for qw(TEMP UNLOGGED);
refused('', 'CREATE MATERIALIZED VIEW u USING zheap WITH (keep_history) AS SELECT',
	qr/cannot keep history/, 'nor can materialized views');

my $within = sql('BEGIN; DELETE FROM t WHERE id > 90; ALTER TABLE t SET (keep_history);
	SELECT quote_literal(clock_timestamp()); COMMIT');
refused($within, $count, qr/began to keep history/, 'history starts with the commit');
my $start = earliest('t');
is(as_of($start, $count), 90, 'the earliest time can be read');
refused("${start}::timestamptz - interval '1 us'", $count, qr/can be read is \Q${\ substr $start, 1, -1}/,
	'and is named for an earlier one');
refused('', 'ALTER TABLE t SET UNLOGGED', qr/cannot keep history/, 'the table must stay logged');

sql("CREATE TABLESPACE other LOCATION ''; DELETE FROM t WHERE id > 80");
for my $command (
	'ALTER TABLE t SET (keep_history = on, fillfactor = 80)',
	'ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME TO t; GRANT SELECT ON t TO PUBLIC',
	'ALTER TABLE t ADD note text',
	'ALTER TABLE t SET TABLESPACE other',
	'BEGIN; TRUNCATE t; ROLLBACK',
	'BEGIN; ALTER TABLE t RESET (keep_history); UPDATE t SET id = 0; ROLLBACK',
	'VACUUM (FREEZE) t')
{
	is(as_of($start, "$command; $count"), 90, "history outlasts $command");
}

sql("UPDATE t SET note = $long");
my $toasted = now();
sql('UPDATE t SET note = NULL; VACUUM t');
is(as_of($toasted, 'SELECT sum(length(md5(note) || note)) FROM t @t'),
	80 * 12832, 'a TOAST table that came later keeps history too');
is( sql(q(SELECT operation, length((version).note) FROM pg_row_versions(NULL::t, '{"id": 1}'))),
	"|\nUPDATE|12800\nUPDATE|", 'for the list of versions as well');
for my $how ('', 'CONCURRENTLY')
{
	is(as_of($toasted, "REINDEX TABLE $how t; VACUUM t; SELECT count(md5(note)) FROM t \@t"),
		80, "and after REINDEX $how");
}
refused(
	'', "BEGIN; ALTER TABLE t SET TABLESPACE pg_default; COPY t (id) FROM STDIN (FREEZE);\n1\n\\.\n",
	qr/cannot perform COPY FREEZE/, 'no frozen rows are added to the past');
refused('', 'VACUUM (FULL, PROCESS_MAIN off) t', qr/cannot change TOAST table/,
	'and is not rewritten alone');

sql('CREATE DATABASE copy TEMPLATE postgres');
is($node->safe_psql('copy', "SELECT count(*) FROM t FOR SYSTEM_TIME AS OF $start"),
	90, 'a copied database has the past');
$node->safe_psql('copy', 'DELETE FROM t');
sql('CREATE DATABASE second TEMPLATE copy; DROP DATABASE copy');
my $dropped = sql('SELECT pg_current_xact_id()');
wait_until($node, "horizon > '$dropped' FROM pg_stat_undo");
is($node->safe_psql('second', "VACUUM t; SELECT count(*) FROM t FOR SYSTEM_TIME AS OF $start"),
	90, 'even when its template is gone');

for my $command (
	'VACUUM FULL t',
	'CREATE INDEX ON t (id); UPDATE t SET id = -id; SET enable_sort = off; CLUSTER t USING t_id_idx',
	'ALTER TABLE t ALTER id TYPE bigint',
	'TRUNCATE t; INSERT INTO t SELECT generate_series(1, 80)',
	'BEGIN; ALTER TABLE t SET TABLESPACE pg_default; TRUNCATE t;
	 INSERT INTO t SELECT generate_series(1, 80); COMMIT',
	"BEGIN; TRUNCATE t; COPY t (id) FROM STDIN (FREEZE);\n" . "1\n" x 80 . "\\.\nCOMMIT",
	'ALTER TABLE t SET (keep_history = off); ALTER TABLE t SET (keep_history = on)',
	'ALTER TABLE t SET ACCESS METHOD heap; ALTER TABLE t SET ACCESS METHOD zheap, SET (keep_history)')
{
	my $before = now();

	sql("$command; UPDATE t SET note = $long");
	refused($before, $count, qr/earliest time/, "history ends with $command" =~ s/\n.*//sr);
	my $after = now();
	is(as_of($after, 'UPDATE t SET note = NULL; VACUUM t; SELECT count(md5(note)) FROM t @t'),
		80, 'and starts anew');
}
refused('now()', "BEGIN; TRUNCATE t; $count", qr/when the current transaction commits/,
	'but not before the commit');

# Partitions
sql(q(
SET default_table_access_method = zheap;
CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (40) PARTITION BY RANGE (id);
CREATE TABLE p21 PARTITION OF p2 FOR VALUES FROM (10) TO (20) WITH (keep_history);
CREATE TABLE p22 (v int, id int NOT NULL) WITH (keep_history);
ALTER TABLE p2 ATTACH PARTITION p22 FOR VALUES FROM (20) TO (30);
INSERT INTO p SELECT g, g FROM generate_series(1, 29) g));
refused('now()', 'SELECT FROM p @t', qr/"p1" does not keep history/, 'each partition needs history');
is(earliest('p'), '', 'or the parent has no earliest time');

sql('ALTER TABLE p1 SET (keep_history)');
my $whole = now();
sql('UPDATE p SET id = 0 WHERE id = 25; UPDATE p SET v = 0');
is(as_of($_, 'SELECT sum(v), count(*) FILTER (WHERE id = 25) FROM p @t'), '435|1', "a parent as of $_")
  for earliest('p'), "(SELECT ${whole}::timestamptz)";
is( as_of(
		$whole, 'SET enable_partitionwise_join = on; SELECT sum(o.v - p.v) FROM p JOIN p @t o USING (id)'),
	410, 'joined by partitions');
unlike(as_of($whole, 'EXPLAIN SELECT FROM p @t WHERE id = 25'), qr/p1|p21/, 'they are pruned');
is(sql(q(SELECT operation, version FROM pg_row_versions(NULL::p, '{"id": 25}'))),
	"|(25,25)\nDELETE|(25,25)", 'versions are found in them');
is(sql(q(SELECT operation, version FROM pg_row_versions(NULL::p, '{"id": 24}'))),
	"|(24,24)\nUPDATE|(24,0)", "and have the parent's columns");

for my $command (
	'ALTER TABLE p2 DETACH PARTITION p22',
	'ALTER TABLE p2 ATTACH PARTITION p22 FOR VALUES FROM (20) TO (30)',
	'ALTER TABLE p2 DETACH PARTITION p22 CONCURRENTLY',
	'CREATE TABLE p23 PARTITION OF p2 FOR VALUES FROM (30) TO (40) USING zheap WITH (keep_history)',
	'DROP TABLE p23')
{
	my $before = now();

	sql($command);
	refused($_, 'SELECT FROM p @t WHERE id = 24', qr/gained or lost a partition/,
		"the past is unknown after $command")
	  for $before, "(SELECT ${before}::timestamptz)";
}
refused(
	'$1', "SET plan_cache_mode = force_generic_plan;
	PREPARE q AS SELECT FROM (SELECT * FROM p \@t OFFSET 0) s WHERE id = 24; EXECUTE q($whole)",
	qr/gained or lost a partition/, 'also to a cached plan');
is(as_of($whole, 'SELECT sum(v) FROM p22 @t'), 245, 'a partition keeps its own');
sql('DROP TABLE p21');
refused("(SELECT ${whole}::timestamptz)", 'SELECT FROM p2 @t', qr/does not keep history/,
	'a parent without partitions is not taken for empty');

sql(q(
CREATE TABLE late (id int NOT NULL, v int) PARTITION BY RANGE (id);
CREATE TABLE late1 PARTITION OF late DEFAULT USING zheap WITH (keep_history);
INSERT INTO late VALUES (500, 1)));
my $unbounded = now();
is( as_of(
		$unbounded, 'DELETE FROM late; ALTER TABLE p ATTACH PARTITION late FOR VALUES FROM (40) TO (50);
		SELECT count(*) FROM late @t WHERE id = 500'),
	1, 'the bounds of a table that has been attached are not trusted');
is(sql('SELECT pg_history_earliest(0) IS NULL'), 't', 'a table that is gone has no earliest time');

sql('CREATE TABLE heir () INHERITS (t) USING zheap WITH (keep_history); INSERT INTO heir VALUES (1)');
my $inherited = now();
is(as_of($inherited, "DELETE FROM t; $count"), 81, 'a child is read with its parent');
refused($inherited, "ALTER TABLE heir NO INHERIT t; $count", qr/gained or lost/, 'until it leaves');

is(sql('DROP TABLE t, heir, p, p22; SELECT count(*) FROM pg_history_start'), 0,
	'nothing is left in the catalog');

done_testing();

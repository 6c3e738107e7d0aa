# Copyright (c) 2026, the pgundo contributors

# Rows that hashing has scattered are changed in the order of their pages, with
# the same outcome, and only where the order cannot show.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf',
	"autovacuum = off\nzheap_cleaner = off\nwork_mem = 64kB\nhash_mem_multiplier = 1\n"
	  . "enable_mergejoin = off\nenable_nestloop = off");
$node->start;

# Statements name the table as TBL.  A limit on temporary files rules out the sort.
my %settings = (sorted => '', hashed => "SET temp_file_limit = '10GB';");
my @tables = sort keys %settings;
$node->safe_psql(
	'postgres', q{
CREATE TABLE source AS SELECT g id, g * 2 v, 'a' || g tag FROM generate_series(1, 42000) g;
CREATE TABLE seen (n serial, id int);
CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO seen (id) VALUES (OLD.id); RETURN NULL; END';
CREATE FUNCTION allowed(int) RETURNS bool STABLE LANGUAGE sql RETURN $1 >= 0;
ANALYZE source});

sub on_table
{
	my ($sql, $table) = @_;
	return $settings{$table} . $sql =~ s/\bTBL\b/$table/gr;
}

sub on_both
{
	my ($sql) = @_;
	return map { $node->safe_psql('postgres', on_table($sql, $_)) } @tables;
}

sub fill
{
	return on_both(
		q{DROP TABLE IF EXISTS TBL;
		CREATE TABLE TBL (id int PRIMARY KEY, v int CONSTRAINT positive CHECK (v >= 0), tag text) USING zheap;
		INSERT INTO TBL SELECT g, 0, repeat('b', 200) FROM generate_series(1, 40000) g; ANALYZE TBL});
}

sub agree
{
	my ($sql, $name) = @_;
	my ($hashed, $sorted) = on_both($sql);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($sorted, $hashed, $name);
}

my $digest = "SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM TBL t";
my $update = 'UPDATE TBL t SET v = t.v + s.v, tag = rpad(s.tag, 200) FROM source s WHERE s.id = t.id';
my $merge = 'MERGE INTO TBL t USING source s ON s.id = t.id';
my $insert = 'WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1)';

# Each has whether it is to be sorted.
for my $case (
	[ 1, 'a join', $update ],
	[   1, 'two matches for a row',
		'UPDATE TBL t SET v = s.v FROM source s WHERE s.id - (s.id % 100 = 1)::int = t.id' ],
	[ 1, 'a subquery', 'DELETE FROM TBL WHERE id IN (SELECT v / 2 FROM source WHERE id % 5 > 0)' ],
	[   1, 'a hashed subquery',
		"DELETE FROM TBL WHERE id IN (SELECT v / 2 FROM source WHERE id % 2 = 0)",
		'SET enable_hashjoin = off; SET enable_nestloop = on; SET enable_sort = off;' ],
	[ 1, 'MERGE', "$merge WHEN MATCHED AND s.id % 7 > 0 THEN UPDATE SET v = s.v $insert" ],
	[ 0, 'MERGE that frees keys and takes them', "$merge WHEN MATCHED THEN DELETE $insert" ],
	[ 0, 'a new key', 'UPDATE TBL t SET id = -s.id FROM source s WHERE s.id = t.id' ],
	[ 0, 'dice', "$merge WHEN MATCHED THEN UPDATE SET v = random(1, 99)", 'SELECT setseed(0);' ],
	[ 0, 'an index on the whole row', $update, 'CREATE INDEX ON TBL ((TBL IS NULL));' ],
	[ 0, 'a check that calls a function', $update, 'ALTER TABLE TBL ADD CHECK (allowed(v));' ],
	[   0, 'MERGE with a trigger on its inserts',
		"$merge WHEN MATCHED THEN UPDATE SET v = s.v $insert",
		'CREATE TRIGGER see AFTER INSERT ON TBL FOR EACH ROW EXECUTE FUNCTION see();' ],
	[ 0, 'a foreign key', $update, 'ALTER TABLE TBL ADD FOREIGN KEY (id) REFERENCES TBL;' ],
	[   1, 'MERGE whose actions set different columns',
		"$merge WHEN MATCHED AND s.id % 2 = 0 THEN UPDATE SET v = s.v WHEN MATCHED THEN UPDATE SET tag = rpad(s.tag, 200)",
		'ALTER TABLE TBL DROP CONSTRAINT positive, ALTER v SET NOT NULL;' ],
	[ 0, 'RETURNING', "$update RETURNING t.id" ])
{
	my ($expected, $name, $sql, $prelude) = @$case;

	fill();
	my ($hashed, $sorted) = on_both(($prelude // '') . "EXPLAIN (ANALYZE, WAL) $sql");
	my ($many, $few) = map { /WAL: records=(\d+)/ } $hashed, $sorted;

	is($few < $many / 2 ? 1 : 0, $expected, "$name: $few records for $many");
	agree($digest, "$name: the rows are the same");
}

fill();
agree(
	qq{CREATE TRIGGER see AFTER UPDATE ON TBL FOR EACH ROW EXECUTE FUNCTION see();
	TRUNCATE seen; $update; SELECT count(*), md5(string_agg(id::text, ' ' ORDER BY n)) FROM seen},
	'a trigger fires in the order of the join');

# Many rows fail, in more than one way.
my $no_check = 'ALTER TABLE TBL DROP CONSTRAINT positive, ALTER v SET NOT NULL;';
my $some = 's.id % 997 = 0';
my $update_to = 'UPDATE TBL t SET v = %s FROM source s WHERE s.id = t.id';
my $twice = 'MERGE INTO TBL t USING (TABLE source UNION ALL SELECT * FROM source s WHERE s.id % 997 = 0) s ON s.id = t.id';
for my $case (
	[ 'a check', '', sprintf($update_to, "CASE WHEN $some THEN -s.v ELSE s.v END") ],
	[ 'a null', $no_check, sprintf($update_to, "CASE WHEN NOT $some THEN s.v END") ],
	[ 'a null that was there', "UPDATE TBL s SET v = NULL WHERE $some; ALTER TABLE TBL DROP CONSTRAINT positive, ADD NOT NULL v NOT VALID;",
		'UPDATE TBL t SET tag = s.tag FROM source s WHERE s.id = t.id' ],
	[ 'a check, then the join', '', sprintf($update_to, "CASE WHEN s.id = 20000 THEN s.tag::int WHEN $some THEN -1 END") ],
	[ 'a generated column', "ALTER TABLE TBL ADD w int GENERATED ALWAYS AS (CASE WHEN v % 997 = 1 THEN (v::text || 'x')::int END) STORED;",
		sprintf($update_to, 's.id') ],
	[ 'an expression of a BRIN index', "UPDATE TBL SET tag = lpad('1', 200); CREATE INDEX ON TBL USING brin ((tag::int));",
		"UPDATE TBL t SET tag = CASE WHEN $some THEN s.tag ELSE '2' END FROM source s WHERE s.id = t.id" ],
	[ 'a row that is too big, then the join', 'ALTER TABLE TBL ALTER tag SET STORAGE PLAIN;',
		"UPDATE TBL t SET tag = repeat('x', 9000 * (s.id % 97 = 0)::int), v = abs(1 / (s.id - 20000))
		 FROM source s WHERE s.id = t.id" ],
	[ 'a cast in MERGE', $no_check, "$merge WHEN MATCHED THEN UPDATE SET v = CASE WHEN $some THEN s.tag::int ELSE 1 END" ],
	[ 'a cast of the old row', $no_check, "$merge WHEN MATCHED AND $some AND (t.id || s.tag)::int > 0 THEN DELETE" ],
	[ 'a null in MERGE', $no_check, "$merge WHEN MATCHED THEN UPDATE SET v = CASE WHEN NOT $some THEN 1 END" ],
	[ 'a check, then an insert', '',
		"$merge WHEN MATCHED THEN UPDATE SET v = -s.v WHEN NOT MATCHED THEN INSERT VALUES (1, 1)" ],
	[ 'a second match, then an insert', '',
		"$twice WHEN MATCHED THEN UPDATE SET v = 1 WHEN NOT MATCHED AND s.id = 41001 THEN INSERT VALUES (1, 1)" ])
{
	my ($name, $prelude, $sql) = @$case;

	fill();
	on_both($prelude);
	my ($hashed, $sorted) = map { ($node->psql('postgres', on_table($sql, $_)))[2] =~ s/$_/TBL/gr } @tables;

	like($hashed, qr/ERROR:  (new row|null value|invalid input|duplicate key|row is too big|MERGE command)/, "$name: the statement fails");
	is($sorted, $hashed, "$name: the error is the same");
}

fill();
my ($hashed_blocks, $sorted_blocks) = map { /temp read=\d+ written=(\d+)/ }
  on_both('EXPLAIN ANALYZE UPDATE TBL t SET tag = repeat(s.tag, 500) FROM source s WHERE s.id = t.id');
cmp_ok($sorted_blocks, '<', $hashed_blocks + 1000, 'wide rows end the sort before it takes much disk');
agree($digest, 'the rest of them follow');

$node->safe_psql('postgres', "CREATE SEQUENCE checks; CREATE DOMAIN counted AS int CHECK (nextval('checks') > 0)");
fill();
agree(
	"ALTER SEQUENCE checks RESTART;
	 $merge WHEN MATCHED THEN UPDATE SET v = cardinality(('{' || s.v::text || '}')::counted[]); SELECT nextval('checks')",
	'a domain is checked once for each row');

fill();
agree("$twice WHEN MATCHED AND NOT $some THEN UPDATE SET v = s.v;\n\\echo :ROW_COUNT\n$digest",
	'the join goes on after a second match that changes nothing');

fill();
for my $table (@tables)
{
	# The rows that it waits for are checked again, with the source's rows that they had.
	my ($holder, $waiter) = map { $node->background_psql('postgres') } 1, 2;
	$holder->query_safe(
		"BEGIN; UPDATE $table SET v = 7 WHERE id IN (30001, 30002); DELETE FROM $table WHERE id = 30003");
	$waiter->query_until(qr/started/, "\\echo started\n" . on_table("$update;\n", $table));
	$node->poll_query_until('postgres', "SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")
	  or die 'the update does not wait';
	$holder->query_safe('COMMIT');
	is($waiter->query_safe("SELECT v FROM $table WHERE id BETWEEN 30000 AND 30003 ORDER BY id"),
		"60000\n60009\n60011", "$table: it builds on concurrent changes");
	$_->quit for $holder, $waiter;
}
$node->stop('immediate');
$node->start;
agree($digest, 'the rows are the same after a crash');

done_testing();

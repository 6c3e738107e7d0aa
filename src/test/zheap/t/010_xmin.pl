# Copyright (c) 2026, the pgundo contributors

# xmin as a version token.  A row that has changed between two reads never shows the
# same value, and no version shows one below its true one.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf',
	"undo_discard_delay = 1ms\nautovacuum = off\ndefault_table_access_method = zheap\nmax_connections = 20");
$node->start;

my $reader = $node->background_psql('postgres');
sub sql { return $reader->query_safe(shift); }

sub wait_for_discard
{
	$node->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo') or die 'undo stays';
	return;
}

# The heap twin gets each change in the same subtransaction, and has the true xmin.
# With one slot and a full page, most writers are in the shared chain.
sql(q{
CREATE TABLE t (id int, version int8) WITH (transaction_slots = 1);
CREATE TABLE truth (id int, version int8) USING heap;
CREATE SEQUENCE versions;
CREATE TABLE shown (id int, version int8, token int8, true_xmin int8) USING heap;
CREATE PROCEDURE load() LANGUAGE sql AS $$
	TRUNCATE t, truth;
	INSERT INTO t SELECT g, nextval('versions') FROM generate_series(1, 600) g;
	INSERT INTO truth TABLE t $$;
CREATE PROCEDURE change(key int, anew bool) LANGUAGE plpgsql AS $$
DECLARE
	next int8 := nextval('versions');
BEGIN
	IF anew THEN
		DELETE FROM t WHERE id = key;
		INSERT INTO t VALUES (key, next);
	ELSE
		UPDATE t SET version = next WHERE id = key;
	END IF;
	UPDATE truth SET version = next WHERE id = key;
END $$;
CREATE PROCEDURE look() LANGUAGE sql AS $$
	INSERT INTO shown SELECT id, t.version, t.xmin::text::int8, truth.xmin::text::int8
	FROM t JOIN truth USING (id) WHERE id <= 12 $$});

srand($ENV{ZHEAP_TEST_SEED} // 1);
my @writers = map { $node->background_psql('postgres') } 1 .. 4;
for my $round (1 .. $ENV{ZHEAP_TEST_ROUNDS} // 120)
{
	my (%owner, @open);

	sql('CALL load()') if $round % 4 == 1;

	# They get their xids in this order, and write and commit in any.
	$_->query_safe('BEGIN; SELECT pg_current_xact_id()') for @open = @writers;
	while (@open)
	{
		my $i = int rand @open;
		my $writer = $open[$i];
		my $key = 1 + int rand 4;
		my $change = "CALL change($key, " . (rand() < 0.1 ? 'true)' : 'false)');

		if (rand() < 0.35)
		{
			$writer->query_safe(rand() < 0.9 ? 'COMMIT' : 'ROLLBACK');
			splice @open, $i, 1;
			delete @owner{ grep { $owner{$_} == $writer } keys %owner };
			sql('CALL look()');
		}
		elsif (($owner{$key} //= $writer) == $writer)
		{
			$writer->query_safe(rand() < 0.2 ? "SAVEPOINT s; $change; RELEASE s" : $change);
		}
	}
	wait_for_discard();
	sql('CALL look()');
	next if $round % 8;
	sql('VACUUM FULL t');
	sql('CALL look()');
}
$_->quit for @writers;

is(sql('SELECT count(*) > 100 FROM shown WHERE token <> true_xmin'), 't', 'many an xmin was forgotten');
is(sql('SELECT * FROM shown WHERE token < true_xmin'), '', 'none was shown too low');
is(sql('SELECT id, token FROM shown GROUP BY 1, 2 HAVING count(DISTINCT version) > 1'),
	'', 'none was shown for two versions of a row');

# Takes over every slot, and has the undo go.
sub churn
{
	sql('UPDATE t SET version = version + 1 WHERE id = 2') for 1 .. 6;
	wait_for_discard();
	return;
}

my $xmin = 'SELECT xmin FROM t WHERE id = 1';
sql('DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, version int8); INSERT INTO t VALUES (2, 0)');
for my $write (
	'INSERT INTO t VALUES (1, 0) RETURNING xmin',
	'UPDATE t SET version = 1 WHERE id = 1 RETURNING xmin',
	'INSERT INTO t VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET version = 2 RETURNING xmin',
	'WITH u AS (UPDATE t SET version = 3 WHERE id = 1) SELECT pg_current_xact_id()::xid')
{
	my $token = sql($write);

	churn();
	is(sql($xmin), $token, "exact after $write");
}

my $token = sql($xmin);
for my $rewrite ('VACUUM FULL t', 'SET enable_sort = off; CLUSTER t USING t_pkey',
	'SET enable_sort = on; SET enable_indexscan = off; CLUSTER t USING t_pkey')
{
	sql($rewrite);
	is(sql($xmin), $token, "and after $rewrite");
}
sql('BEGIN; UPDATE t SET version = 4; ROLLBACK');
churn();
is(sql($xmin), $token, 'and after a rollback');
is(sql('INSERT INTO t SELECT 3, version FROM t WHERE id = 1 RETURNING xmin = pg_current_xact_id()::xid'),
	't', 'a copy does not take the stamp along');

sql('DROP TABLE t; CREATE TABLE t (id int, version int8, nothing text) WITH (exact_xmin)');
for my $write ('INSERT INTO t SELECT g, 0 FROM generate_series(1, 100) g', 'UPDATE t SET version = 7')
{
	$token = sql("BEGIN; $write; SELECT pg_current_xact_id(); COMMIT");
	churn();
	is(sql('SELECT DISTINCT xmin::text, nothing FROM t WHERE id <> 2'), "$token|", "exact_xmin: $write");
}

$token = sql("BEGIN; CREATE TABLE frozen (n int); COPY frozen FROM PROGRAM 'echo 1' (FREEZE); SELECT pg_current_xact_id(); COMMIT");
is(sql('SELECT xmin FROM frozen'), $token, 'COPY FREEZE');
sql('CREATE TABLE rewritten AS SELECT 100 AS v');
wait_for_discard();
sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->safe_psql('postgres', 'UPDATE rewritten SET v = 200; VACUUM FULL rewritten');
$token = sql('SELECT xmin FROM rewritten WHERE v = 100; COMMIT');
wait_for_discard();
is(sql("SELECT count(*) FROM rewritten WHERE xmin = '$token'"), 0, "a rewrite's old and new versions differ");
$reader->quit;

done_testing();

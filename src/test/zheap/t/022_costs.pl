# Copyright (c) 2026, the pgundo contributors

# What a statement reads of undo must not grow with the work that others have done.
# Pages are counted, not seconds.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
default_table_access_method = zheap
autovacuum = off
zheap_cleaner = off
enable_seqscan = off
max_connections = 20
max_prepared_transactions = 20
shared_buffers = 64MB
log_statement = none
});
$node->start;

my ($main, $old) = map { $node->background_psql('postgres') } 1 .. 2;

sub transactions
{
	my ($count, $sql) = @_;

	return "DO \$\$ BEGIN FOR i IN 1 .. $count LOOP $sql; COMMIT; END LOOP; END \$\$";
}

# How often a command, outside a transaction block, pins a page of undo.
sub undo_pins
{
	my ($sql) = @_;
	my $count = "SELECT sum(hits + reads) FROM pg_stat_get_backend_io(pg_backend_pid()) WHERE object = 'undo'";
	my $pins = sub { $main->query_safe('SELECT pg_stat_force_next_flush()'); $main->query_safe($count) };
	my $before = $pins->();

	ref $sql ? $sql->() : $main->query_safe($sql);
	return $pins->() - $before;
}

# Keeps all undo from here on.
$main->query_safe('CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, 0 FROM generate_series(1, 150) g');
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my $snapshot = $old->query_safe('SELECT pg_export_snapshot()');

# These fill some 200 pages.
$main->query_safe(transactions(20000, 'UPDATE t SET v = v + 1 WHERE id = 1 + i % 7'));
my $as_old = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'";
cmp_ok(undo_pins("$as_old; SELECT v FROM t WHERE id = 100; COMMIT"), '<', 25, "an old snapshot reads a hot row's neighbor");
cmp_ok(undo_pins('SELECT xmin FROM t WHERE id = 100'), '<', 25, 'and anyone its xmin');
is($old->query_safe('SAVEPOINT unlock; SELECT sum(v) FROM t; ROLLBACK TO unlock'), 0, 'the old snapshot is right');

$main->query_safe('VACUUM FULL t');
cmp_ok(undo_pins('SELECT v FROM t WHERE id = 100'), '<=', 1, "a new snapshot does not read a rewrite's history");
cmp_ok(undo_pins('SELECT sum(v) FROM t'), '<=', 2, 'nor does its scan');
is($old->query_safe('SELECT sum(v) FROM t'), 0, 'which the old one does');

# The first page is full, and its slots are taken.  Some hold the shared chain open.
$main->query_safe(
	'CREATE TABLE parent (id int PRIMARY KEY, v int); INSERT INTO parent SELECT g, 0 FROM generate_series(1, 3000) g;
	CREATE TABLE child (id int REFERENCES parent)');
for my $id (1 .. 12)
{
	$main->query_safe('BEGIN;'
		  . ($id % 2 ? "INSERT INTO child VALUES ($id)" : "UPDATE parent SET v = 1 WHERE id = $id")
		  . "; PREPARE TRANSACTION '$id'");
}
for my $work (
	'INSERT INTO child VALUES (50)',
	'UPDATE parent SET v = v + 1 WHERE id = 60',
	'UPDATE parent SET v = v + 1 WHERE id = 70; ROLLBACK')
{
	my $first = undo_pins(transactions(500, $work));

	$main->query_safe(transactions(4000, $work));
	cmp_ok(undo_pins(transactions(500, $work)), '<', 2 * $first, "beside open transactions: $work");
}
is($main->query_safe('SELECT count(*) FROM (SELECT FROM parent WHERE id <= 20 FOR UPDATE SKIP LOCKED) s'),
	8, 'their locks still hold');
$main->query_safe("ROLLBACK PREPARED '$_'") for 1 .. 12;

# Each event gets its own versions, also where a subtransaction has aborted.
$main->query_safe(
	q{CREATE TABLE counter (n int); INSERT INTO counter VALUES (0);
CREATE SEQUENCE fired;
CREATE FUNCTION in_turn() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	ASSERT OLD.n + 1 = NEW.n AND NEW.n = nextval('fired'), format('%s to %s', OLD, NEW);
	RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON counter INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION in_turn();
CREATE PROCEDURE count_up(times int) LANGUAGE plpgsql AS
$$ BEGIN FOR i IN 1 .. times LOOP UPDATE counter SET n = n + 1; END LOOP; END $$});
my ($few, $many) = map { undo_pins("CALL count_up($_)") } 1000, 8000;
cmp_ok($many, '<', 12 * $few, 'deferred triggers on one row take linear work');
$main->query_safe(
	q{BEGIN; CALL count_up(100); SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED;
SAVEPOINT s; CALL count_up(200); SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO s;
SELECT setval('fired', 9100); CALL count_up(300); COMMIT});
is($main->query_safe('SELECT n, last_value FROM counter, fired'), '9400|9400', 'and see the right rows');

# A newer transaction has had each slot of a full page, so an older one gets none.
sub in_shared_chain
{
	my ($table, $sql) = @_;

	$main->query_safe('BEGIN; SELECT pg_current_xact_id()');
	$node->safe_psql('postgres', transactions(5, "UPDATE $table SET n = n WHERE n = -1"));
	$main->query_safe("$sql; COMMIT");
	return;
}

$main->query_safe(
	q{CREATE TABLE crowded (n int, pad text) WITH (transaction_slots = 1);
INSERT INTO crowded VALUES (0, NULL); INSERT INTO crowded SELECT -g FROM generate_series(1, 2000) g;
CREATE INDEX ON crowded (n);
CREATE PROCEDURE try_often(times int) LANGUAGE plpgsql AS
$$ BEGIN FOR i IN 1 .. times LOOP
	BEGIN UPDATE crowded SET pad = NULL WHERE n = 0; EXCEPTION WHEN others THEN END;
END LOOP; END $$;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON crowded INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION nothing()});
($few, $many) = map { my $times = $_; undo_pins(sub { in_shared_chain('crowded', "CALL try_often($times)") }) } 500, 4000;
cmp_ok($many, '<', 12 * $few, 'so do subtransactions and triggers in the shared chain');

$old->quit;
ok($node->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo'), 'all is rolled back in the end');
is($main->query_safe('SELECT sum(v) FROM parent'), 5000, 'and nothing aborted has stayed');
$main->quit;

done_testing();

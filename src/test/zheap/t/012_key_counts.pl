# Copyright (c) 2026, the pgundo contributors

# What changing keys and growing rows leave behind, and what the statistics say of it.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "autovacuum = off\nzheap_cleaner = off\nmax_prepared_transactions = 1\ndefault_table_access_method = zheap");
$node->start;

sub run { return $node->safe_psql('postgres', shift); }

run(q{
CREATE FUNCTION odd(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 % 2 = 1; END';
CREATE TABLE t (plain int, uniq int, hashed int, expr int, pred int, num numeric, still int)
	WITH (fillfactor = 20);
CREATE INDEX plain ON t (plain);
CREATE UNIQUE INDEX uniq ON t (uniq);
CREATE INDEX hashed ON t USING hash (hashed);
CREATE INDEX expr ON t (abs(expr));
CREATE INDEX pred ON t (pred) WHERE odd(pred);
CREATE INDEX num ON t (num);
CREATE INDEX still ON t (still);
INSERT INTO t SELECT g, g, g, g, g, g, g FROM generate_series(1, 100) g;
UPDATE t SET plain = -plain;
UPDATE t SET uniq = -uniq, plain = 0 WHERE still <= 2;
UPDATE t SET hashed = 0 WHERE still <= 3;
UPDATE t SET expr = 0 WHERE still <= 4;
UPDATE t SET pred = 0 WHERE still <= 5;
UPDATE t SET num = num + 1 WHERE still <= 6;
UPDATE t SET num = num * 1.0 WHERE still <= 7;
});
is( run(q{SELECT indexrelname, n_tup_rekeyed, n_tup_moved, move_reason
		FROM pg_stat_zheap_indexes WHERE relname = 't' ORDER BY 1}),
	'expr|0|4|expression
hashed|0|3|not a B-tree
num|6|7|
plain|100|0|
pred|0|5|user-defined predicate
still|0|0|
uniq|0|2|unique', 'each index counts its new keys and the moves that it caused');
is(run(q{SELECT n_tup_inplace_upd, n_tup_moved_indexed FROM pg_stat_zheap_tables WHERE relname = 't'}),
	'106|21', 'so does the table');

run('VACUUM t');
is( run(q{SELECT relname, reltuples FROM pg_class WHERE relname IN ('plain', 'num') ORDER BY 1}),
	"num|100\nplain|100", 'VACUUM leaves each row one entry');
is( run(q{SELECT relallvisible = relpages, pg_stat_get_dead_tuples(oid) FROM pg_class WHERE relname = 't'}),
	't|0', 'and the pages all-visible');

run(q{
CREATE TABLE filled (id int PRIMARY KEY, pad text);
INSERT INTO filled SELECT g, repeat('x', 100) FROM generate_series(1, 10000) g;
ALTER TABLE filled ADD COLUMN more int;
UPDATE filled SET more = id;
});
cmp_ok(run(q{SELECT n_tup_moved_no_room FROM pg_stat_zheap_tables WHERE relname = 'filled'}),
	'<', 600, 'filling a column moves only the rows that have to go');

my $wal = run(q{
CREATE TABLE roomy (id int, nothing int, pad text) WITH (fillfactor = 80);
INSERT INTO roomy SELECT g, nullif(g % 2, 0), repeat('x', 500) FROM generate_series(1, 1000) g;
ALTER TABLE roomy ADD COLUMN more int;
SELECT pg_current_wal_insert_lsn() AS start \gset
UPDATE roomy SET more = id;
SELECT pg_current_wal_insert_lsn() - :'start'});
cmp_ok($wal, '<', 100 * 1000, 'and logs neither the old row nor the new one');

# Lenders that have committed, and loans and keys that are prepared when the server stops.
my $digest = q{SELECT md5(string_agg(f::text, '' ORDER BY id)) FROM filled f;
	SET enable_seqscan = off; SELECT count(*), sum(more) FROM filled WHERE more > 0};
run('CREATE INDEX ON filled (more)');
my $before = run($digest);
run("BEGIN; UPDATE filled SET pad = pad || 'longer', more = -more;
	UPDATE filled SET id = -id WHERE id = 1; PREPARE TRANSACTION 'p'");
$node->stop('immediate');
$node->start;
run('VACUUM filled');
is(run($digest), $before, 'prepared loans and keys do not show after a crash');
like(($node->psql('postgres', "SET lock_timeout = '10ms'; INSERT INTO filled VALUES (-1)"))[2],
	qr/lock timeout/, 'and a prepared unique key is waited for');
run("ROLLBACK PREPARED 'p'; VACUUM filled");
is(run($digest), $before, 'they are rolled back');

done_testing();

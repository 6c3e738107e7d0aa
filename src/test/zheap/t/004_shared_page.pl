# Copyright (c) 2026, the pgundo contributors

# Far more transactions than slots share one full page, and none waits.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "max_prepared_transactions = 300\nlock_timeout = 60s");
$node->start;

$node->safe_psql(
	'postgres', q{
CREATE TABLE t (id int, v int, pad float8, b bool) USING zheap;
INSERT INTO t SELECT g, 0, 0, true FROM generate_series(1, 336) g;
});
is($node->safe_psql('postgres', "SELECT pg_relation_size('t')"), 8192, 'the rows are on one page');
is( $node->safe_psql(
		'postgres', q{
CREATE TABLE one_more USING zheap AS SELECT * FROM t UNION ALL SELECT * FROM t WHERE id = 1;
SELECT pg_relation_size('one_more')}),
	2 * 8192,
	'and fill it');

my $old = $node->background_psql('postgres');
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t');

# Prepared transactions stay open without a connection each.  None ends before
# the last has begun, so a wait would run into the lock timeout.
$node->safe_psql(
	'postgres',
	join '',
	map {
		'BEGIN; '
		  . ($_ % 5 ? "UPDATE t SET v = $_ WHERE id = $_" : "SELECT FROM t WHERE id = $_ FOR UPDATE")
		  . "; PREPARE TRANSACTION '$_';\n"
	} 1 .. 300);
is($node->safe_psql('postgres', 'SELECT count(*) FROM (SELECT FROM t FOR UPDATE SKIP LOCKED) s'),
	36, 'each of 300 transactions holds its row');
is($node->safe_psql('postgres', 'SELECT count(*), sum(v) FROM t'), '336|0', 'and shows no change yet');

$node->safe_psql('postgres',
	join '', map { ($_ % 3 ? 'COMMIT' : 'ROLLBACK') . " PREPARED '$_';\n" } 1 .. 300);

my $wrong = 'SELECT count(*) FROM t WHERE v <> CASE WHEN id <= 300 AND id % 5 > 0 AND id % 3 > 0 THEN id ELSE 0 END';
is($node->safe_psql('postgres', $wrong), 0, 'only the committed updates show');
is($old->query_safe('SELECT count(*), sum(v) FROM t'), '336|0', 'an old snapshot reads the original page');

my $xmins = 'SELECT count(DISTINCT xmin::text), bool_and(xmin = 2) FROM t WHERE v > 0';
is($node->safe_psql('postgres', $xmins), '160|f', 'each updated row names its own transaction');
$node->safe_psql('postgres', 'CREATE TABLE writers AS SELECT id, xmin::text::int8 AS true_xmin FROM t');
$old->quit;

ok($node->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo'), 'the undo goes');
is($node->safe_psql('postgres', $wrong), 0, 'and the aborted updates stay away');
is($node->safe_psql('postgres', 'SELECT bool_and(t.xmin::text::int8 >= true_xmin) FROM t JOIN writers USING (id)'),
	't', 'no xmin has become lower');
is($node->safe_psql('postgres', "SELECT pg_relation_size('t')"), 8192, 'the table has not grown');

done_testing();

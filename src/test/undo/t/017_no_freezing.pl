# Portions Copyright (c) 2026, the pgundo contributors

# A zheap table needs neither hint bits nor freezing.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

# Checksums would have hint bits logged.
my $node = start_node('main', conf => 'zheap_cleaner = off');
$node->safe_psql(
	'postgres', q(
CREATE EXTENSION pg_buffercache;
CREATE TABLE untouched (id int, n int) USING zheap;
CREATE TABLE other (n int) USING zheap;
CREATE TABLE ancient USING zheap AS SELECT 1 n));
my $xid = $node->safe_psql(
	'postgres', q(
BEGIN;
INSERT INTO untouched SELECT g, g FROM generate_series(1, 10000) g;
SELECT pg_current_xact_id();
COMMIT));
my $rows = 'SELECT count(*), sum(n) FROM untouched';

$node->safe_psql('postgres', 'CHECKPOINT');
my $plan = $node->safe_psql('postgres', "EXPLAIN (ANALYZE, WAL) $rows");
like($plan, qr/Seq Scan on untouched .*rows=10000/, 'the first read');
unlike($plan, qr/WAL:/, 'writes no WAL');
is( $node->safe_psql(
		'postgres', q(
SELECT count(*) > 0, count(*) FILTER (WHERE isdirty) FROM pg_buffercache
WHERE relfilenode = pg_relation_filenode('untouched'))),
	't|0',
	'and dirties no page');

# One epoch later, the loader's xid is given to another transaction.
wait_for_discard($node);
$node->stop;
command_ok(
	[
		'pg_resetwal', '--epoch=1',
		"--next-transaction-id=$xid", $node->data_dir
	],
	'skip 2^32 transactions');
$node->start;

my $namesake = open_transaction($node, 'INSERT INTO other VALUES (1)');
is($namesake->query_safe('SELECT pg_current_xact_id()'),
	$xid + 2**32, 'the xid has come round');
is($node->safe_psql('postgres', $rows),
	'10000|50005000', 'the rows do not belong to a running transaction');
$namesake->query_safe('ROLLBACK');
$namesake->quit;

# Redo must not meet the xid's earlier fate in the commit log.
$node->safe_psql('postgres', 'CHECKPOINT');
$node->safe_psql('postgres', 'UPDATE untouched SET n = n + 1');
is($node->safe_psql('postgres', $rows),
	'10000|50015000', 'nor to an aborted one');

$node->safe_psql('postgres', 'BEGIN; DELETE FROM untouched; ROLLBACK');
crash($node);
wait_for_discard($node);
is($node->safe_psql('postgres', "$rows; TABLE other"),
	'10000|50015000', 'recovery and rollback work in the new epoch');

# Its true xmin is 2^32 transactions old, and would pass for a recent one.
is( $node->safe_psql(
		'postgres', 'SELECT DISTINCT xmin, age(xmin) FROM ancient'),
	'2|2147483647',
	'an ancient xmin shows as frozen');

# Only heap tables are frozen here.
my $ages = q(
SELECT age(datfrozenxid) < 100, age(relfrozenxid) <= age(datfrozenxid),
	pg_stat_get_vacuum_count(c.oid)
FROM pg_database, pg_class c WHERE datname = 'postgres' AND relname = 'untouched');
consume_xids($node, 1000);
$node->safe_psql('postgres',
	q(SELECT 'VACUUM FREEZE ' || oid::regclass FROM pg_class WHERE relkind = 'r' AND relam = 2 \gexec));
is($node->safe_psql('postgres', $ages),
	't|t|0', 'the table holds back no freezing, and is never older than its database');

done_testing();

# Copyright (c) 2026, the pgundo contributors

# A dump keeps each table's method and options, and reads from one snapshot.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;

$node->safe_psql(
	'postgres', q{
CREATE DATABASE restored;
ALTER DATABASE restored SET default_table_access_method = zheap;
CREATE TABLE t (id int PRIMARY KEY, v int) USING zheap WITH (transaction_slots = 8, fillfactor = 70);
CREATE TABLE t_engine (id int) WITH (storage_engine = 'zheap');
CREATE TABLE t_heap (id int) USING heap;
CREATE TABLE t_parts (id int) PARTITION BY LIST (id) USING zheap;
CREATE TABLE t_parts_1 PARTITION OF t_parts FOR VALUES IN (1);
CREATE MATERIALIZED VIEW t_view USING zheap WITH (transaction_slots = 2) AS SELECT 1 AS id;
INSERT INTO t SELECT g, 1 FROM generate_series(1, 1000) g;
});

my $exporter = $node->background_psql('postgres');
my $snapshot = $exporter->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
$node->safe_psql('postgres', 'UPDATE t SET v = 2; DELETE FROM t WHERE id > 500');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok(
	[ 'pg_dump', '--format=directory', '--jobs=2', "--snapshot=$snapshot", "--file=$dump", 'postgres' ],
	'pg_dump');
$exporter->quit;
$node->command_ok([ 'pg_restore', '--dbname=restored', $dump ], 'pg_restore');

is( $node->safe_psql(
		'restored', q{
SELECT relname, amname, reloptions FROM pg_class JOIN pg_am ON pg_am.oid = relam
WHERE relnamespace = 'public'::regnamespace AND amtype = 't' ORDER BY 1}),
	join("\n",
		't|zheap|{transaction_slots=8,fillfactor=70}', 't_engine|zheap|',
		't_heap|heap|', 't_parts|zheap|',
		't_parts_1|zheap|', 't_view|zheap|{transaction_slots=2}'),
	'methods and options are restored');
is($node->safe_psql('restored', 'SELECT count(*), sum(v) FROM t'),
	'1000|1000', 'the rows are those of the exported snapshot');

done_testing();

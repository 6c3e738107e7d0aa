# Portions Copyright (c) 2026, the pgundo contributors

# Logical decoding gives the same stream for zheap as for heap.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node(
	'main',
	allows_streaming => 'logical',
	conf => "logical_decoding_work_mem = 64kB\nmax_replication_slots = 4");

my $long =
  "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)";
my $key = "left($long, 2600)";
my $dml = qq(
INSERT INTO t VALUES (1, 1, 'one'), (2, NULL, NULL), (3, 3, $long);
UPDATE t SET n = 10 WHERE id = 1;
UPDATE t SET n = n WHERE id = 1;
UPDATE t SET id = 20 WHERE id = 2;
UPDATE t SET n = 30 WHERE id = 3;
UPDATE t SET note = note || 'x' WHERE id = 3;
SELECT FROM t FOR UPDATE;
DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (1, 0), (4, 4) ON CONFLICT (id) DO UPDATE SET n = -1;
INSERT INTO t VALUES (1, 0), (5, 5) ON CONFLICT DO NOTHING;
TRUNCATE t;);
my @cases = (
	[ 'the default identity', $dml ],
	[ 'identity FULL', "ALTER TABLE t REPLICA IDENTITY FULL; $dml" ],
	[
		'identity NOTHING', qq(
ALTER PUBLICATION p SET (publish = 'insert');
ALTER TABLE t REPLICA IDENTITY NOTHING; $dml
ALTER PUBLICATION p SET (publish = 'insert, update, delete');)
	],
	[
		'a toasted key as identity', qq(
ALTER TABLE t ALTER note SET NOT NULL, ALTER note SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX by_note ON t (note);
ALTER TABLE t REPLICA IDENTITY USING INDEX by_note;
INSERT INTO t VALUES (1, 1, $key);
UPDATE t SET n = 2;
UPDATE t SET note = 'short';
DELETE FROM t;)
	],
	[
		'COPY and whole-table changes',
		"COPY t FROM STDIN;\n1\t1\ta\n2\t2\t"
		  . join('', map { $_ * 7919 % 10007 } 1 .. 4000)
		  . "\n3\t\\N\tc\n\\.\n"
		  . 'UPDATE t SET n = 5; DELETE FROM t;'
	],
	[
		'savepoints', q(
BEGIN; INSERT INTO t VALUES (1);
SAVEPOINT s; INSERT INTO t VALUES (2); DELETE FROM t; ROLLBACK TO s;
UPDATE t SET n = 1; RELEASE s; COMMIT;
BEGIN; DELETE FROM t; ROLLBACK;)
	],
	[
		'two-phase commit', q(
BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';
BEGIN; UPDATE t SET n = 1; PREPARE TRANSACTION 'q'; COMMIT PREPARED 'q';)
	],
	[
		'added and dropped columns, and rewrites', q(
ALTER TABLE t REPLICA IDENTITY FULL;
INSERT INTO t VALUES (1, 1, 'a');
ALTER TABLE t ADD extra int DEFAULT 7, DROP n;
UPDATE t SET note = 'b';
VACUUM FULL t;
ALTER TABLE t ALTER extra TYPE int8;
DELETE FROM t;)
	],
	[
		'a transaction that spills', q(
BEGIN; INSERT INTO t SELECT g, g, md5(g::text) FROM generate_series(1, 2000) g;
UPDATE t SET n = 0; DELETE FROM t WHERE id % 2 = 0; COMMIT;)
	],
	[
		'CREATE TABLE AS', q(
DROP TABLE t; CREATE TABLE t AS SELECT generate_series(1, 3) id;)
	],
	[
		'origins', q(
INSERT INTO t VALUES (1);
SELECT pg_replication_origin_session_setup('elsewhere');
INSERT INTO t VALUES (2); UPDATE t SET n = 1; DELETE FROM t;)
	]);

$node->safe_psql(
	'postgres', q(
SELECT pg_replication_origin_create('elsewhere');
CREATE PUBLICATION p FOR ALL TABLES;
SELECT pg_create_logical_replication_slot('o', 'pgoutput');
SELECT pg_create_logical_replication_slot('s', 'test_decoding', false, true)));

sub decode
{
	my ($method, $sql) = @_;

	$node->safe_psql(
		'postgres', qq(
SET default_table_access_method = $method;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, n int, note text);
$sql));

	# Decoding must need no undo.  Of pgoutput's messages, take those about
	# rows, without the table's OID.
	wait_for_discard($node);
	return $node->safe_psql(
		'postgres', q(
SELECT data FROM pg_logical_slot_get_changes('s', NULL, NULL,
	'include-xids', '0', 'skip-empty-xacts', '1', 'only-local', '1');
SELECT 'pgoutput ' || chr(get_byte(data, 0)) || md5(substr(data, 6))
FROM pg_logical_slot_get_binary_changes('o', NULL, NULL,
	'proto_version', '4', 'publication_names', 'p', 'origin', 'none')
WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D')));
}

for my $case (@cases)
{
	my ($name, $sql) = @$case;
	my $expected = decode('heap', $sql);

	die "no changes for $name"
	  if $expected !~ /^table public\.t: .*^pgoutput I/ms;
	is(decode('zheap', $sql), $expected, $name);
}

my $standby = start_standby('standby', $node, 'hot_standby_feedback = on');
$standby->create_logical_slot_on_standby($node, 'there', 'postgres');

sub decode_on_standby
{
	my ($method) = @_;

	$node->safe_psql('postgres',
		"DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, n int, note text) USING $method; $dml"
	);
	$node->wait_for_replay_catchup($standby);
	return $standby->safe_psql(
		'postgres', q(
SELECT data FROM pg_logical_slot_get_changes('there', NULL, NULL,
	'include-xids', '0', 'skip-empty-xacts', '1')));
}

my $expected = decode_on_standby('heap');
like($expected, qr/^table public\.t: UPDATE/m, 'a standby decodes heap');
is(decode_on_standby('zheap'), $expected, 'and zheap alike');

done_testing();

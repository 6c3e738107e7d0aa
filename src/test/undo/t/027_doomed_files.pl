# Portions Copyright (c) 2026, the pgundo contributors

# Undo names files that nobody will read again, but that are still there.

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
	allows_streaming => 1,
	conf => "allow_in_place_tablespaces = on\nwal_keep_size = 1GB");

sub sql { return $node->safe_psql('postgres', shift); }

sql(q(CREATE EXTENSION pg_walinspect;
	CREATE TABLESPACE elsewhere LOCATION '';
	CREATE TABLE t (id int, n int) USING zheap WITH (transaction_slots = 1);
	INSERT INTO t SELECT g, 0 FROM generate_series(1, 1000) g;
	CREATE TABLE wide USING zheap AS SELECT repeat('a', 600) note));
wait_for_discard($node);

sub count_wal
{
	my ($start, $condition) = @_;

	sql("SELECT pg_logical_emit_message(false, 'flush', '', true)");
	return sql(
		"SELECT count(*) FROM pg_get_wal_block_info('$start', 'FFFFFFFF/FFFFFFFF', false)
		WHERE resource_manager = 'ZHeap' AND block_id = 0 AND $condition");
}

# The page is full and its slot taken, so the writer joins the shared chain.  Its
# change of the copy lands in a later segment, and is reverted first.
my $start = $node->lsn('insert');
my $occupant = open_transaction($node, 'UPDATE t SET n = 0 WHERE id = 1');
my $writer = open_transaction($node, 'UPDATE t SET n = 1 WHERE id = 2');
$occupant->query_safe('COMMIT');
$occupant->quit;
$writer->query_safe(
	q(ALTER TABLE t SET TABLESPACE elsewhere;
	DO $$ DECLARE
		first int8 := max(segment) FROM pg_stat_undo_logs;
	BEGIN
		WHILE first = max(segment) FROM pg_stat_undo_logs LOOP
			UPDATE wide SET note = translate(note, 'ab', 'ba');
		END LOOP;
	END $$;
	UPDATE t SET n = 1 WHERE id = 3));
crash($node, $writer);
wait_for_discard($node);
is(count_wal($start, "record_type LIKE 'REVERT%' AND description LIKE 'slot: 1,%'"),
	2, 'each file has had its own change reverted');
is(sql('SELECT sum(n) FROM t'),
	0, 'the copy that a crash left behind has not taken the rollback');

# This is how an interrupted DROP DATABASE leaves it.
sql('CREATE DATABASE doomed');
$writer = $node->background_psql('doomed');
$writer->query_safe(
	'CREATE TABLE t USING zheap AS SELECT 1 n; '
	  . 'BEGIN; UPDATE t SET n = 2');
sql("UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'doomed'");
$start = $node->lsn('insert');
$writer->quit;
wait_for_discard($node);
is(count_wal($start, 'true'), 0, 'workers leave an invalid database alone');

done_testing();

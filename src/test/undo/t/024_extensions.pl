# Portions Copyright (c) 2026, the pgundo contributors

# Extensions: pg_stat_statements, a build through PGXS, and a stock binary.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node =
  start_node('main', conf => 'shared_preload_libraries = pg_stat_statements');
create_twins($node);

$node->safe_psql('postgres',
		'CREATE EXTENSION pg_stat_statements;'
	  . twins('UPDATE twin SET n = n + 1 WHERE id > 1000') x 2);
is( $node->safe_psql(
		'postgres', q(
SELECT calls, rows, shared_blks_hit > 0, wal_bytes > 0
FROM pg_stat_statements WHERE query LIKE 'UPDATE zheap_twin%')),
	'2|4000|t|t',
	'pg_stat_statements');

SKIP:
{
	skip 'PGXS needs make', 2 if $windows_os;

	my $source = PostgreSQL::Test::Utils::tempdir;
	append_to_file("$source/Makefile", <<'END');
MODULES = sum_column
PGXS := $(shell pg_config --pgxs)
include $(PGXS)
END
	append_to_file("$source/sum_column.c", <<'END');
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/undo.h"
#include "access/zheap.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(sum_column);

Datum
sum_column(PG_FUNCTION_ARGS)
{
	Relation	rel = table_open(PG_GETARG_OID(0), AccessShareLock);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, GetActiveSnapshot(), 0, NULL);
	int64		sum = 0;
	bool		isnull;

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
		sum += DatumGetInt32(slot_getattr(slot, PG_GETARG_INT32(1), &isnull));
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(rel, AccessShareLock);
	PG_RETURN_INT64(sum);
}
END

	# The make that runs this test must not pass on its variables.
	delete local @ENV{qw(MAKEFLAGS MAKELEVEL MFLAGS)};
	local $ENV{CCACHE_DISABLE} = 1;
	command_ok([ $ENV{MAKE} // 'make', '-C', $source, 'with_llvm=no' ],
		'PGXS builds a module');
	is( $node->safe_psql(
			'postgres', qq(
CREATE FUNCTION sum_column(regclass, int) RETURNS int8
	AS '$source/sum_column' LANGUAGE C STRICT;
SELECT sum_column('zheap_twin', 2))),
		$node->safe_psql('postgres', 'SELECT sum(n) FROM heap_twin'),
		'which scans a zheap table');
}

SKIP:
{
	my $prefix = $ENV{UNDO_TEST_PGVECTOR};
	skip 'UNDO_TEST_PGVECTOR names no binary for stock', 4 if !$prefix;

	reconfigure($node, 'extension_control_path', "\$system:$prefix/share");
	reconfigure($node, 'dynamic_library_path', "\$libdir:$prefix/lib");
	$node->safe_psql(
		'postgres',
		'CREATE EXTENSION vector;'
		  . twins(
			q(ALTER TABLE twin ADD v vector(2);
			UPDATE twin SET v = ARRAY[id, id % 7])));

	# Built in the order that the update left, hnsw misses a row, on heap too.
	$node->safe_psql('postgres', 'CLUSTER zheap_twin USING zheap_twin_pkey');

	my $round = 0;
	for my $method (qw(hnsw ivfflat))
	{
		my $nearest = sub {
			"SELECT id, n FROM $_[0] ORDER BY v <-> '[500.2, 3]' LIMIT 10";
		};

		# Both methods are approximate unless they search this widely.
		my $by_index = 'SET enable_seqscan = off;'
		  . 'SET ivfflat.probes = 100; SET hnsw.ef_search = 1000;';

		$round++;
		$node->safe_psql('postgres',
				"CREATE INDEX near ON zheap_twin USING $method (v vector_l2_ops);"
			  . twins('UPDATE twin SET n = n + 1')
			  . twins("DELETE FROM twin WHERE id = 500 + $round")
			  . twins("UPDATE twin SET v = '[500.$round, 3]' WHERE id = $round")
			  . "BEGIN; UPDATE zheap_twin SET v = ARRAY[495.5 + id, 3] WHERE id < 10; ROLLBACK;"
			  . 'VACUUM zheap_twin');
		like(
			$node->safe_psql(
				'postgres', "$by_index EXPLAIN " . $nearest->('zheap_twin')),
			qr/Index Scan using near/,
			"pgvector's $method index is used");
		is( $node->safe_psql('postgres', $by_index . $nearest->('zheap_twin')),
			$node->safe_psql('postgres', $nearest->('heap_twin')),
			'and finds the nearest rows');
		$node->safe_psql('postgres', 'DROP INDEX near');
	}
}

done_testing();

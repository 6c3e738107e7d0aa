/*-------------------------------------------------------------------------
 *
 * batches.c
 *	  A method that inserts into heap pages in batches, and tells of each.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_am_extension/batches.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam_ext.h"
#include "access/tablebatch.h"
#include "fmgr.h"

#define BATCH_ROWS 4

typedef struct HeldRows
{
	TableBatch	base;
	Relation	rel;
	CommandId	cid;
	int			options;
	int			count;
	TupleTableSlot *rows[BATCH_ROWS];
} HeldRows;

static void
flush_rows(TableBatch *base, bool may_fall_back)
{
	HeldRows   *batch = (HeldRows *) base;
	ItemPointerData tids[BATCH_ROWS];
	int			count = batch->count;

	if (count == 0)
		return;
	batch->count = 0;
	ereport(NOTICE, errmsg("a batch of %d", count));
	table_multi_insert(batch->rel, batch->rows, count, batch->cid, batch->options, NULL);
	for (int i = 0; i < count; i++)
		tids[i] = batch->rows[i]->tts_tid;
	if (base->stored != NULL)
		base->stored(base->stored_arg, tids, count);
}

static bool
add_row(TableBatch *base, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	HeldRows   *batch = (HeldRows *) base;

	ExecCopySlot(batch->rows[batch->count++], new_row);
	if (batch->count == BATCH_ROWS)
		flush_rows(base, true);
	return true;
}

static void
free_batch(TableBatch *base)
{
	HeldRows   *batch = (HeldRows *) base;

	for (int i = 0; i < BATCH_ROWS; i++)
		ExecDropSingleTupleTableSlot(batch->rows[i]);
	pfree(batch);
}

static TableBatch *
begin_batch(Relation rel, CommandId cid, int options, struct BulkInsertStateData *bistate)
{
	static const TableBatchOps ops = {.add = add_row,.flush = flush_rows,.free = free_batch};
	HeldRows   *batch = palloc0_object(HeldRows);

	batch->base.ops = &ops;
	batch->rel = rel;
	batch->cid = cid;
	batch->options = options;
	for (int i = 0; i < BATCH_ROWS; i++)
		batch->rows[i] = table_slot_create(rel, NULL);
	return &batch->base;
}

/* Heap builds indexes only on its own tables, so ours must be empty. */
static double
scan_for_index(Relation table, Relation index, struct IndexInfo *info, bool allow_sync, bool anyvisible,
			   bool progress, BlockNumber start, BlockNumber count, IndexBuildCallback callback,
			   void *state, TableScanDesc scan)
{
	if (table_relation_size(table, MAIN_FORKNUM) > 0)
		elog(ERROR, "cannot build an index on a table that has rows");
	return 0;
}

PG_FUNCTION_INFO_V1(batching_handler);
Datum
batching_handler(PG_FUNCTION_ARGS)
{
	static const TableAmExtension extension = {.begin_insert_batch = begin_batch};
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	routine.index_build_range_scan = scan_for_index;
	RegisterTableAmExtension(&routine, &extension);
	PG_RETURN_POINTER(&routine);
}

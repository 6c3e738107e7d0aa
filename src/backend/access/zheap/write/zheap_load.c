/*-------------------------------------------------------------------------
 *
 * zheap_load.c
 *	  The batch for inserts: collects rows, so that each page gets its share at once.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_load.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hio.h"
#include "access/zheap/write.h"
#include "utils/injection_point.h"

#define LOADER_BYTES	(8 * BLCKSZ)
#define LOADER_ROWS		(LOADER_BYTES / 24)

typedef struct ZHeapLoader
{
	TableBatch	base;
	Relation	rel;
	ZHeapInsertion how;
	BulkInsertStateData own_state;
	int			nrows;
	int			nbytes;
	ZHeapNewRow rows[LOADER_ROWS];
	char		bytes[LOADER_BYTES + sizeof(ZHeapRowBuffer)];
} ZHeapLoader;

static void
loader_flush(TableBatch *batch, bool may_fall_back)
{
	ZHeapLoader *loader = (ZHeapLoader *) batch;
	int			nrows = loader->nrows;

	if (nrows == 0)
		return;

	/* What the callback runs could flush us again. */
	loader->nrows = loader->nbytes = 0;
	INJECTION_POINT("zheap-load-before-flush", NULL);
	zheap_finish_insert(loader->rel, loader->rows, nrows, &loader->how);

	if (batch->stored != NULL)
	{
		ItemPointerData tids[LOADER_ROWS];

		for (int i = 0; i < nrows; i++)
			tids[i] = loader->rows[i].tid;
		batch->stored(batch->stored_arg, tids, nrows);
	}
}

static bool
loader_add(TableBatch *batch, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	ZHeapLoader *loader = (ZHeapLoader *) batch;
	ZHeapNewRow *row = &loader->rows[loader->nrows];
	char	   *bytes = loader->bytes + loader->nbytes;

	Assert(old_row == NULL);
	row->row = bytes;
	row->length = zheap_prepare_insert(loader->rel, new_row, &loader->how, bytes);
	loader->nbytes += row->length;
	if (++loader->nrows == LOADER_ROWS || loader->nbytes >= LOADER_BYTES)
		loader_flush(batch, false);
	return true;
}

static void
loader_free(TableBatch *batch)
{
	pfree(batch);
}

static const TableBatchOps loader_ops = {
	.add = loader_add,
	.flush = loader_flush,
	.free = loader_free
};

/* Without a bistate the table grows in steps too, but in ordinary buffers. */
TableBatch *
zheap_begin_insert_batch(Relation rel, CommandId cid, int options, BulkInsertState bistate)
{
	ZHeapLoader *loader = palloc_object(ZHeapLoader);

	memset(loader, 0, offsetof(ZHeapLoader, rows));
	loader->base.ops = &loader_ops;
	loader->rel = rel;
	loader->how.cid = cid;
	loader->how.options = options;
	loader->how.bistate = bistate ? bistate : &loader->own_state;
	loader->own_state.next_free = InvalidBlockNumber;
	return &loader->base;
}

/* How the batch inserts its rows, for a rewrite to adjust. */
ZHeapInsertion *
zheap_batch_insertion(TableBatch *batch)
{
	Assert(batch->ops == &loader_ops);
	return &((ZHeapLoader *) batch)->how;
}

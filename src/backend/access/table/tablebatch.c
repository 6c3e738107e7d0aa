/*-------------------------------------------------------------------------
 *
 * tablebatch.c
 *	  Keeps track of the batch that is putting off changes.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/table/tablebatch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tablebatch.h"

/* There is one at most: another statement that writes would interrupt it. */
TableBatch *OpenTableBatch = NULL;

/* The nesting level of the transaction that opened it. */
int			OpenTableBatchLevel;

static TableBatch *
open_batch(TableBatch *batch)
{
	InterruptTableBatch();
	batch->ndone = 0;
	batch->implicit = batch->watched = false;
	batch->stored = NULL;
	OpenTableBatch = batch;
	OpenTableBatchLevel = GetCurrentTransactionNestLevel();
	return batch;
}

TableBatch *
table_begin_insert_batch(Relation rel, CommandId cid, int options,
						 struct BulkInsertStateData *bistate)
{
	const TableAmExtension *extension = RelationGetTableAmExtension(rel);

	if (extension->begin_insert_batch == NULL)
		return NULL;
	return open_batch(extension->begin_insert_batch(rel, cid, options, bistate));
}

TableBatch *
table_begin_change_batch(Relation rel, Snapshot snapshot, CommandId cid,
						 TableBatchFallback fallback, void *arg)
{
	const TableAmExtension *extension = RelationGetTableAmExtension(rel);

	if (extension->begin_change_batch == NULL)
		return NULL;
	return open_batch(extension->begin_change_batch(rel, snapshot, cid, fallback, arg));
}

/* No other may be open. */
void
table_open_implicit_batch(TableBatch *batch)
{
	Assert(OpenTableBatch == NULL);
	open_batch(batch)->implicit = true;
}

/* Make the last changes, and return "ndone". */
uint64
table_end_batch(TableBatch *batch)
{
	uint64		ndone;

	table_batch_flush(batch);
	if (OpenTableBatch == batch)
		OpenTableBatch = NULL;
	ndone = batch->ndone;
	batch->ops->free(batch);
	return ndone;
}

/*
 * We are deep inside some expression of the batch's statement, perhaps as another
 * user, so the executor cannot be entered for a fallback.  Only a row that another
 * transaction has taken since the scan needs one, and that row we would still be
 * waiting for.
 */
void
InterruptOpenTableBatch(void)
{
	TableBatch *batch = OpenTableBatch;

	if (InterruptHoldoffCount > 0 || OpenTableBatchLevel != GetCurrentTransactionNestLevel())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot change a table from an index support function")));

	OpenTableBatch = NULL;
	batch->watched = true;
	batch->ops->flush(batch, false);
}

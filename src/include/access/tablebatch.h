/*-------------------------------------------------------------------------
 *
 * tablebatch.h
 *	  Changing a table many rows at a time.
 *
 * A batch puts off the changes that it is given.  Its user sees to it that no other
 * transaction could notice, and that nothing needs a new row's TID at once.  Our own
 * transaction could notice only in a later command, so the open batch is flushed
 * when one begins, and then takes rows one at a time.
 *
 * A method may also open a batch of its own accord, for changes that are
 * TABLE_WRITE_DEFERRABLE.  Nobody watches over such an implicit batch, so the method must
 * keep others off its rows, and show them to snapshots that are not MVCC.  It is only ever
 * flushed, at the latest when its ModifyTable node or its query ends, and is then closed.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/tablebatch.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TABLEBATCH_H
#define TABLEBATCH_H

#include "access/tableam_ext.h"
#include "access/xact.h"
#include "miscadmin.h"

typedef struct TableBatchOps
{
	/*
	 * May the row that a scan has just returned be added?  This can flush,
	 * and so is called before the new row is made.  Not for inserts.
	 */
	bool		(*admits) (TableBatch *batch, TupleTableSlot *old_row);

	/*
	 * Take an insert (no old row), an update, or a delete (no new row).  Only
	 * the last two may be refused.
	 */
	bool		(*add) (TableBatch *batch, TupleTableSlot *old_row, TupleTableSlot *new_row);

	/*
	 * Make the changes, in order.  Without may_fall_back, stop at the first
	 * that needs the fallback, and keep the rest.  This may be called from
	 * within the fallback, and must then do nothing.
	 */
	void		(*flush) (TableBatch *batch, bool may_fall_back);

	/* Free a flushed batch. */
	void		(*free) (TableBatch *batch);
} TableBatchOps;

/* A method's own struct starts with this. */
struct TableBatch
{
	const TableBatchOps *ops;
	uint64		ndone;			/* updates and deletes, but for the fallback's */
	bool		implicit;
	bool		watched;		/* another command has run meanwhile */

	/* If its user sets this, it is told the TIDs of new rows, in their order. */
	void		(*stored) (void *arg, const ItemPointerData *tids, int count);
	void	   *stored_arg;
};

extern PGDLLIMPORT TableBatch *OpenTableBatch;
extern PGDLLIMPORT int OpenTableBatchLevel;

/* These two return NULL if the table's method has no such batches. */
extern TableBatch *table_begin_insert_batch(Relation rel, CommandId cid, int options,
											struct BulkInsertStateData *bistate);
extern TableBatch *table_begin_change_batch(Relation rel, Snapshot snapshot, CommandId cid,
											TableBatchFallback fallback, void *arg);
extern uint64 table_end_batch(TableBatch *batch);
extern void table_open_implicit_batch(TableBatch *batch);
extern void InterruptOpenTableBatch(void);

static inline void
table_batch_flush(TableBatch *batch)
{
	batch->ops->flush(batch, true);
}

static inline bool
table_batch_admits(TableBatch *batch, TupleTableSlot *old_row)
{
	return !batch->watched && batch->ops->admits(batch, old_row);
}

static inline bool
table_batch_add(TableBatch *batch, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	bool		added = batch->ops->add(batch, old_row, new_row);

	if (unlikely(batch->watched))
		table_batch_flush(batch);
	return added;
}

/* Flush and close the open batch, if any.  No page may be locked. */
static inline void
InterruptTableBatch(void)
{
	if (unlikely(OpenTableBatch != NULL))
		InterruptOpenTableBatch();
}

/*
 * Call this before the command counter rises, a subtransaction begins, or a procedural language
 * is entered, which may not expect an error from either.  An index's support function can get
 * here with a page locked.  It has no business with the table, so the batch then stays open.
 */
static inline void
InterruptTableBatchIfSafe(void)
{
	if (unlikely(OpenTableBatch != NULL) && InterruptHoldoffCount == 0)
		InterruptOpenTableBatch();
}

static inline void
EndImplicitTableBatch(void)
{
	if (unlikely(OpenTableBatch != NULL) && OpenTableBatch->implicit)
		InterruptTableBatchIfSafe();
}

/* An open batch dies with its subtransaction. */
static inline void
AtAbort_TableBatch(void)
{
	if (OpenTableBatch != NULL && OpenTableBatchLevel >= GetCurrentTransactionNestLevel())
		OpenTableBatch = NULL;
}

#endif							/* TABLEBATCH_H */

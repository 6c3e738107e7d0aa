/*-------------------------------------------------------------------------
 *
 * zheap_batch.c
 *	  Updates or deletes the rows of a page with one lock and one record.
 *
 * A row is admitted only if the scan found nobody in its way, so every wait
 * that the ordinary path would have met comes at the same point.  At the flush
 * each row is checked again under the lock.  One that has changed meanwhile,
 * or that no longer fits, takes the ordinary path in its turn, with the page
 * unlocked.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_batch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/write.h"
#include "pgstat.h"
#include "utils/injection_point.h"

#define BATCH_BYTES (2 * BLCKSZ)

typedef struct BatchRow
{
	OffsetNumber offset;
	uint16		old_length;		/* kept only for logical decoding */
	uint16		new_length;		/* 0 for a delete */
	int			start;			/* of the old and the new row, in "bytes" */
} BatchRow;

struct ZHeapBatch
{
	Relation	rel;
	ZHeapVision vision;
	CommandId	cid;
	bool		logical;
	ZHeapBatchFallback fallback;
	void	   *fallback_arg;
	TupleTableSlot *fallback_slot;
	uint64		done;			/* rows that did not fall back */

	BlockNumber block;
	int			nrows;
	int			nbytes;
	BatchRow	rows[ZHEAP_MAX_OFFSET];
	char		bytes[BATCH_BYTES + 2 * sizeof(ZHeapRowBuffer)];
};

ZHeapBatch *
zheap_batch_begin(Relation rel, Snapshot snapshot, CommandId cid,
				  ZHeapBatchFallback fallback, void *arg)
{
	ZHeapBatch *batch = palloc_object(ZHeapBatch);

	memset(batch, 0, offsetof(ZHeapBatch, rows));
	batch->rel = rel;
	batch->vision = zheap_snapshot_vision(snapshot);
	batch->cid = cid;
	batch->logical = RelationIsLogicallyLogged(rel);
	batch->fallback = fallback;
	batch->fallback_arg = arg;
	batch->fallback_slot = table_slot_create(rel, NULL);
	return batch;
}

static char *
new_row_of(ZHeapBatch *batch, const BatchRow *row)
{
	return batch->bytes + row->start + row->old_length;
}

/* Of the rows from "first" on, find those that are not as the scan saw them. */
static void
find_conflicts(const ZHeapBatch *batch, Buffer buffer, int first, bits8 *conflicts)
{
	ZHeapWalk	walk;
	ZHeapStep	step;

	memset(conflicts, 0, ZHEAP_OFFSET_SET_SIZE);
	zheap_walk_begin(&walk, buffer, &batch->vision, batch->rows[first].offset,
					 batch->rows[batch->nrows - 1].offset, NULL);
	for (int i = first; i < batch->nrows; i++)
	{
		OffsetNumber offset = batch->rows[i].offset;
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row == NULL || (ZHeapRowGetState(row) & (ZHEAP_DELETED | ZHEAP_LOCKED)))
			zheap_set_add(conflicts, offset);
		else
			zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	}
	while (zheap_walk_next(&walk, &step))
	{
		zheap_set_add(conflicts, step.entry.offset);
		zheap_walk_drop(&walk, step.entry.offset);
	}
	zheap_walk_end(&walk);
}

static int
growth_of(const ZHeapEdit *edit, const BatchRow *row)
{
	return Max((int) row->new_length - (int) PageGetItemId(edit->page, row->offset)->lp_len, 0);
}

/* Returns false if the record or the page has no room for the change. */
static bool
add_change(ZHeapBatch *batch, ZHeapEdit *edit, const BatchRow *row)
{
	ItemId		item = PageGetItemId(edit->page, row->offset);
	const char *stored = edit->page + item->lp_off;
	int			length = ZHeapRowGetLength(stored, item->lp_len);
	ZHeapEntry	entry = {
		.kind = ZHEAP_ENTRY_DELETE,
		.mode = row->new_length > 0 ? LockTupleNoKeyExclusive : LockTupleExclusive,
		.offset = row->offset,
		.previous_slot = ZHeapRowGetSlot(stored)
	};

	if (!zheap_edit_can_take(edit, row->new_length > 0 ? length + ZHEAP_DELTA_OVERHEAD : 0) ||
		growth_of(edit, row) > edit->room)
		return false;

	if (IsolationIsSerializable())
	{
		ItemPointerData tid;

		ItemPointerSet(&tid, edit->block, row->offset);
		zheap_check_conflict_in(batch->rel, &tid, stored, length);
	}

	if (row->new_length > 0)
		zheap_edit_update(edit, &entry, stored, length, new_row_of(batch, row),
						  row->new_length);
	else
		zheap_edit_add(edit, &entry);
	return true;
}

/*
 * Changing a row that overlaps another would fail in a critical section.  Rows
 * that lie in descending order, as most do, need no closer look.
 */
static void
check_rows_are_apart(const ZHeapBatch *batch, const ZHeapEdit *edit, int first, int next)
{
	int			limit = BLCKSZ;

	for (int i = first; i < next; i++)
	{
		ItemId		item = PageGetItemId(edit->page, batch->rows[i].offset);

		if (item->lp_off + item->lp_len > limit)
		{
			zheap_check_page_items(edit->buffer);
			return;
		}
		limit = item->lp_off;
	}
}

/* Make one record's worth of changes from "first" on; return the next to do. */
static int
change_page(ZHeapBatch *batch, int first)
{
	bits8		conflicts[ZHEAP_OFFSET_SET_SIZE];
	ZHeapEdit	edit;
	int			next = first;

	zheap_edit_open(&edit, batch->rel);
	zheap_edit_lock(&edit, batch->block);
	find_conflicts(batch, edit.buffer, first, conflicts);

	if (!zheap_set_has(conflicts, batch->rows[first].offset))
	{
		zheap_edit_begin(&edit, batch->cid, growth_of(&edit, &batch->rows[first]));
		while (next < batch->nrows && !zheap_set_has(conflicts, batch->rows[next].offset) &&
			   add_change(batch, &edit, &batch->rows[next]))
			next++;
		check_rows_are_apart(batch, &edit, first, next);
		if (next > first)
			zheap_edit_commit(&edit);
	}
	zheap_edit_close(&edit);
	return next;
}

static void
report_change(ZHeapBatch *batch, const BatchRow *row)
{
	bool		update = row->new_length > 0;

	if (batch->logical)
	{
		HeapTuple	old_tuple = zheap_row_to_heap(batch->rel, NULL, batch->bytes + row->start,
												  row->old_length);

		zheap_log_logical(batch->rel, update ? ZHEAP_LOGICAL_UPDATE : ZHEAP_LOGICAL_DELETE,
						  old_tuple, !update, update ? new_row_of(batch, row) : NULL,
						  row->new_length);
		heap_freetuple(old_tuple);
	}

	if (update)
		zheap_count_update(batch->rel, false, false);
	else
		pgstat_count_heap_delete(batch->rel);
	batch->done++;
}

static void
fall_back(ZHeapBatch *batch, const BatchRow *row)
{
	TupleTableSlot *slot = row->new_length > 0 ? batch->fallback_slot : NULL;
	ItemPointerData tid;

	if (slot != NULL)
		zheap_slot_point_at(slot, new_row_of(batch, row), row->new_length);
	ItemPointerSet(&tid, batch->block, row->offset);
	batch->fallback(batch->fallback_arg, &tid, slot);
}

void
zheap_batch_flush(ZHeapBatch *batch)
{
	int			first = 0;

	if (batch->nrows == 0)
		return;
	(void) GetCurrentTransactionId();
	INJECTION_POINT("zheap-batch-before-flush", NULL);

	while (first < batch->nrows)
	{
		int			next = change_page(batch, first);

		if (next == first)
			fall_back(batch, &batch->rows[first++]);
		while (first < next)
			report_change(batch, &batch->rows[first++]);
	}
	batch->nrows = batch->nbytes = 0;
}

/*
 * May the row that a scan has just returned be added?  This flushes rows that
 * it cannot join, so call it before making the new row.
 */
bool
zheap_batch_admits(ZHeapBatch *batch, TupleTableSlot *old_row)
{
	const ZHeapTupleTableSlot *scanned = zheap_slot_of(old_row);

	if (batch->nrows > 0 &&
		(ItemPointerGetBlockNumber(&old_row->tts_tid) != batch->block ||
		 ItemPointerGetOffsetNumber(&old_row->tts_tid) <= batch->rows[batch->nrows - 1].offset ||
		 batch->nbytes > BATCH_BYTES))
		zheap_batch_flush(batch);

	return scanned->row != NULL && !TransactionIdIsValid(scanned->version.xmax) &&
		!(ZHeapRowGetState(scanned->row) & ZHEAP_LOCKED) &&
		!(ZHeapRowGetInfo(scanned->row) & ZHEAP_HASEXTERNAL);
}

static bool
changes_no_role(Relation rel, const ZHeapTupleTableSlot *scanned, const TupleTableSlot *new_row)
{
	const ZHeapRoles *roles = zheap_get_roles(rel);
	uint8		changed = 0;

	return roles->always == 0 &&
		(roles->ncolumns == 0 ||
		 zheap_row_find_changes(RelationGetDescr(rel), scanned->row, scanned->length,
								new_row->tts_values, new_row->tts_isnull,
								roles->columns, roles->ncolumns, &changed)) &&
		changed == 0;
}

/*
 * Add an admitted row, to be deleted if there is no new one.  Returns false if
 * it needs TOAST or an index; the caller then flushes and goes the usual way.
 */
bool
zheap_batch_add(ZHeapBatch *batch, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	const ZHeapTupleTableSlot *scanned = zheap_slot_of(old_row);
	BatchRow   *row = &batch->rows[batch->nrows];
	int			length = 0;

	row->offset = ItemPointerGetOffsetNumber(&old_row->tts_tid);
	row->start = batch->nbytes;
	row->old_length = batch->logical ? scanned->length : 0;
	if (batch->logical)
		memcpy(batch->bytes + row->start, scanned->row, scanned->length);

	if (new_row != NULL)
	{
		length = zheap_form_untoasted(batch->rel, new_row, new_row_of(batch, row));
		if (length < 0 || !changes_no_role(batch->rel, scanned, new_row))
			return false;
	}

	row->new_length = length;
	batch->block = ItemPointerGetBlockNumber(&old_row->tts_tid);
	batch->nbytes += row->old_length + length;
	batch->nrows++;
	return true;
}

/* Returns how many rows were changed other than by the fallback. */
uint64
zheap_batch_end(ZHeapBatch *batch)
{
	uint64		done;

	zheap_batch_flush(batch);
	done = batch->done;
	ExecDropSingleTupleTableSlot(batch->fallback_slot);
	pfree(batch);
	return done;
}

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

#include "access/genam.h"
#include "access/xact.h"
#include "access/zheap/write.h"
#include "pgstat.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"

#define BATCH_BYTES (2 * BLCKSZ)

typedef struct BatchRow
{
	List	   *entries;		/* to add to indexes once the row has changed */
	OffsetNumber offset;
	uint16		old_length;		/* kept only for logical decoding */
	uint16		new_length;		/* 0 for a delete */
	int			start;			/* of the old and the new row, in "bytes" */
} BatchRow;

typedef struct ZHeapBatch
{
	TableBatch	base;
	Relation	rel;
	ZHeapVision vision;
	FullTransactionId xid;
	CommandId	cid;
	bool		logical;
	bool		stamps;
	TableBatchFallback fallback;
	void	   *fallback_arg;
	TupleTableSlot *fallback_slot;
	bool		flushing;
	List	   *indexes;		/* those that we have opened */
	MemoryContext context;		/* for the rows' entries */

	BlockNumber block;
	bool		has_lock_hints; /* and "locked" has the rows where they were
								 * true */
	bits8		locked[ZHEAP_OFFSET_SET_SIZE];
	int			room;			/* for rows to grow into; -1 until we look */
	int			first;			/* of the rows that are still to do */
	int			nrows;
	int			nbytes;
	BatchRow	rows[ZHEAP_MAX_OFFSET];
	char		bytes[BATCH_BYTES + 2 * sizeof(ZHeapRowBuffer)];
} ZHeapBatch;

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

	if (batch->has_lock_hints)
		zheap_find_locked(buffer, conflicts);
	else
		memset(conflicts, 0, ZHEAP_OFFSET_SET_SIZE);
	zheap_add_held_rows(conflicts, batch->rel, batch->block);
	zheap_walk_begin(&walk, buffer, &batch->vision, batch->rows[first].offset,
					 batch->rows[batch->nrows - 1].offset, NULL);
	for (int i = first; i < batch->nrows; i++)
	{
		OffsetNumber offset = batch->rows[i].offset;
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row == NULL || ZHeapRowIsDeleted(row) ||
			((ZHeapRowGetState(row) & ZHEAP_LOCKED) && !batch->has_lock_hints))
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
		.previous_slot = ZHeapRowGetSlot(stored),
		.unlocks = (ZHeapRowGetState(stored) & ZHEAP_LOCKED) != 0,
		.rekeys = row->entries != NIL
	};

	if (!zheap_edit_can_take(edit, row->new_length > 0 ? length + ZHEAP_DELTA_OVERHEAD : 0) ||
		!zheap_edit_can_grow(edit, growth_of(edit, row)) ||
		(edit->place.needs_stamps && row->new_length > 0 &&
		 !ZHeapRowIsStamped(new_row_of(batch, row))))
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

/* Make one record's worth of changes from "first" on; return the next to do. */
static int
change_page(ZHeapBatch *batch, int first)
{
	bits8		conflicts[ZHEAP_OFFSET_SET_SIZE];
	ZHeapEdit	edit;
	int			next = first;
	int			limit = BLCKSZ;

	zheap_edit_open(&edit, batch->rel, true);
	zheap_edit_lock(&edit, batch->block);
	find_conflicts(batch, edit.buffer, first, conflicts);

	if (!zheap_set_has(conflicts, batch->rows[first].offset))
	{
		zheap_edit_begin(&edit, batch->cid, growth_of(&edit, &batch->rows[first]));
		while (next < batch->nrows && !zheap_set_has(conflicts, batch->rows[next].offset) &&
			   add_change(batch, &edit, &batch->rows[next]))
			zheap_edit_check_apart(&edit, batch->rows[next++].offset, &limit);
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
		zheap_count_update(batch->rel, false, row->entries != NIL);
	else
		pgstat_count_heap_delete(batch->rel);
	batch->base.ndone++;
}

/* The rows from "first" up to this one have been changed. */
static void
finish_changes(ZHeapBatch *batch, int next)
{
	MemoryContext context = MemoryContextSwitchTo(batch->context);
	List	   *entries = NIL;

	while (batch->first < next)
	{
		const BatchRow *row = &batch->rows[batch->first++];

		report_change(batch, row);
		if (row->entries != NIL)
			entries = list_concat(entries, row->entries);
	}
	if (entries != NIL)
		zheap_add_index_entries(batch->rel, entries);
	MemoryContextSwitchTo(context);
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

static void
batch_flush(TableBatch *base, bool may_fall_back)
{
	ZHeapBatch *batch = (ZHeapBatch *) base;

	if (batch->nrows == 0 || batch->flushing)
		return;

	INJECTION_POINT("zheap-batch-before-flush", NULL);
	batch->flushing = true;
	while (batch->first < batch->nrows)
	{
		int			next = change_page(batch, batch->first);

		if (next == batch->first && !may_fall_back)
			break;
		if (next == batch->first)
			fall_back(batch, &batch->rows[batch->first++]);
		else
			finish_changes(batch, next);
	}
	batch->flushing = false;

	if (batch->first == batch->nrows)
	{
		batch->first = batch->nrows = batch->nbytes = 0;
		MemoryContextReset(batch->context);
	}
}

static bool
is_held(Relation rel, const ItemPointerData *tid)
{
	Buffer		buffer;
	List	   *holders;

	if (likely(!zheap_block_may_be_held(rel->rd_locator, ItemPointerGetBlockNumber(tid))))
		return false;
	buffer = zheap_share_page(rel, tid);
	holders = zheap_add_holders(NIL, rel, ItemPointerGetBlockNumber(tid),
								ItemPointerGetOffsetNumber(tid), false);
	UnlockReleaseBuffer(buffer);
	if (holders == NIL)
		return false;
	list_free_deep(holders);
	return true;
}

/* The flag outlives the lock, as on any row that a foreign key has ever checked. */
static bool
is_locked(ZHeapBatch *batch, const ItemPointerData *tid, const char *row)
{
	if (batch->nrows == 0)
		batch->has_lock_hints = false;
	if (likely(!(ZHeapRowGetState(row) & ZHEAP_LOCKED)))
		return false;

	if (!batch->has_lock_hints)
	{
		Buffer		buffer = zheap_share_page(batch->rel, tid);

		zheap_find_locked(buffer, batch->locked);
		UnlockReleaseBuffer(buffer);
		batch->has_lock_hints = true;
	}
	return zheap_set_has(batch->locked, ItemPointerGetOffsetNumber(tid));
}

static bool
batch_admits(TableBatch *base, TupleTableSlot *old_row)
{
	ZHeapBatch *batch = (ZHeapBatch *) base;
	const ZHeapTupleTableSlot *scanned = zheap_slot_of(old_row);

	if (batch->nrows > 0 &&
		(ItemPointerGetBlockNumber(&old_row->tts_tid) != batch->block ||
		 ItemPointerGetOffsetNumber(&old_row->tts_tid) <= batch->rows[batch->nrows - 1].offset ||
		 batch->nbytes > BATCH_BYTES))
		batch_flush(base, true);

	return scanned->row != NULL && !TransactionIdIsValid(scanned->version.xmax) &&
		!(ZHeapRowGetInfo(scanned->row) & ZHEAP_HASEXTERNAL) &&
		!is_held(batch->rel, &old_row->tts_tid) && !is_locked(batch, &old_row->tts_tid, scanned->row);
}

/* Sets *changed to the indexes that need another entry. */
static bool
only_rekeys(Relation rel, const ZHeapTupleTableSlot *scanned, const TupleTableSlot *new_row,
			uint64 *changed)
{
	const ZHeapRoles *roles = zheap_get_roles(rel);

	return roles->always == 0 &&
		(roles->ncolumns == 0 ||
		 zheap_row_find_changes(RelationGetDescr(rel), scanned->row, scanned->length,
								new_row->tts_values, new_row->tts_isnull,
								roles->columns, roles->ncolumns, changed)) &&
		(*changed & ~(roles->rekeyable | ZHEAP_ROLE_REKEYS)) == 0;
}

static Relation
open_index(ZHeapBatch *batch, Oid oid)
{
	MemoryContext context;

	foreach_ptr(RelationData, index, batch->indexes)
	{
		if (RelationGetRelid(index) == oid)
			return index;
	}
	context = MemoryContextSwitchTo(GetMemoryChunkContext(batch));
	batch->indexes = lappend(batch->indexes, index_open(oid, RowExclusiveLock));
	MemoryContextSwitchTo(context);
	return llast(batch->indexes);
}

static List *
make_entries(ZHeapBatch *batch, uint64 changed, const ItemPointerData *tid, TupleTableSlot *new_row)
{
	MemoryContext context = MemoryContextSwitchTo(batch->context);
	List	   *entries = NIL;

	foreach_oid(oid, zheap_indexes_in(zheap_get_roles(batch->rel), changed))
		entries = zheap_note_index_entry(entries, open_index(batch, oid), new_row, tid);
	MemoryContextSwitchTo(context);
	return entries;
}

/* Count a row's growth against its page's room, so that it need not fall back. */
static bool
reserve_growth(ZHeapBatch *batch, const ItemPointerData *tid, int growth)
{
	if (growth <= 0)
		return true;
	if (batch->room < 0)
	{
		Buffer		buffer = zheap_share_page(batch->rel, tid);

		batch->room = zheap_room_to_grow(BufferGetPage(buffer));
		UnlockReleaseBuffer(buffer);
	}
	if (growth > batch->room)
		return false;
	batch->room -= growth;
	return true;
}

/* Refuses a row that needs TOAST, a look at an index, a new TID, or more room than its page has. */
static bool
batch_add(TableBatch *base, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	ZHeapBatch *batch = (ZHeapBatch *) base;
	const ZHeapTupleTableSlot *scanned = zheap_slot_of(old_row);
	BatchRow   *row = &batch->rows[batch->nrows];
	int			length = 0;
	uint64		changed = 0;

	if (batch->nrows == 0)
		batch->room = -1;

	row->offset = ItemPointerGetOffsetNumber(&old_row->tts_tid);
	row->start = batch->nbytes;
	row->old_length = batch->logical ? scanned->length : 0;
	if (batch->logical)
		memcpy(batch->bytes + row->start, scanned->row, scanned->length);

	if (new_row != NULL)
	{
		length = zheap_form_untoasted(batch->rel, new_row, new_row_of(batch, row));
		if (length < 0 || !only_rekeys(batch->rel, scanned, new_row, &changed))
			return false;
		if (batch->stamps || ZHeapRowIsStamped(scanned->row))
			length = zheap_stamp_row(new_row_of(batch, row), length, batch->xid);
		if (!reserve_growth(batch, &old_row->tts_tid, length - scanned->length))
			return false;
	}

	row->new_length = length;
	row->entries = changed ? make_entries(batch, changed, &old_row->tts_tid, new_row) : NIL;
	batch->block = ItemPointerGetBlockNumber(&old_row->tts_tid);
	batch->nbytes += row->old_length + length;
	batch->nrows++;
	return true;
}

static void
batch_free(TableBatch *base)
{
	ZHeapBatch *batch = (ZHeapBatch *) base;

	foreach_ptr(RelationData, index, batch->indexes)
		index_close(index, NoLock);
	list_free(batch->indexes);
	MemoryContextDelete(batch->context);
	ExecDropSingleTupleTableSlot(batch->fallback_slot);
	pfree(base);
}

static const TableBatchOps batch_ops = {
	.admits = batch_admits,
	.add = batch_add,
	.flush = batch_flush,
	.free = batch_free
};

/* For updates and deletes of the rows that a scan under this snapshot returns. */
TableBatch *
zheap_begin_change_batch(Relation rel, Snapshot snapshot, CommandId cid,
						 TableBatchFallback fallback, void *arg)
{
	ZHeapBatch *batch = palloc_object(ZHeapBatch);

	memset(batch, 0, offsetof(ZHeapBatch, rows));
	batch->base.ops = &batch_ops;
	batch->rel = rel;
	batch->vision = zheap_snapshot_vision(snapshot);
	batch->xid = GetCurrentFullTransactionId();
	batch->cid = cid;
	batch->logical = RelationIsLogicallyLogged(rel);
	batch->stamps = zheap_stamps_all_rows(rel);
	batch->fallback = fallback;
	batch->fallback_arg = arg;
	batch->fallback_slot = table_slot_create(rel, NULL);
	batch->context = AllocSetContextCreate(CurrentMemoryContext, "zheap batch", ALLOCSET_DEFAULT_SIZES);
	return &batch->base;
}

/*-------------------------------------------------------------------------
 *
 * zheap_defer.c
 *	  Puts off a command's updates and deletes on one page, to make one record of them.
 *
 * Each row has been claimed in the ordinary way, so waits, errors and triggers come where they
 * always do.  Until the record is made, a hold keeps others off the rows (invariant 12).  Only
 * a change that needs no room is put off, in a chain that we are in already, so nothing that
 * others do can make it fail.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_defer.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "access/zheap/write.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

/* The current row is likely to have company on its page, and may be put off. */
static bool may_defer;

/* Returns false if the record is full. */
static bool
add_change(ZHeapPending *pending, ZHeapEdit *edit, OffsetNumber offset, int mode, const bits8 *locked)
{
	const ZHeapPendingRow *row = &pending->rows[offset];
	char	   *new_row = pending->bytes + row->start;
	ZHeapEntry	entry = {.kind = ZHEAP_ENTRY_DELETE,.mode = mode,.offset = offset};
	ItemPointerData tid;
	int			length;
	const char *stored = zheap_get_row(edit->buffer, offset, &length);

	if (stored == NULL || length < row->length)
		zheap_report_bad_row(edit->buffer, offset);
	if (!zheap_edit_can_take(edit, row->length > 0 ? length + ZHEAP_DELTA_OVERHEAD : 0))
		return false;

	/* A reader may have come since the claim, and seen no change. */
	ItemPointerSet(&tid, edit->block, offset);
	zheap_check_conflict_in(edit->rel, &tid, stored, length);

	entry.previous_slot = ZHeapRowGetSlot(stored);
	entry.unlocks = !zheap_set_has(locked, offset);
	entry.rekeys = row->length > 0 && ZHeapRowIsRekeyed(new_row);
	if (row->length > 0)
		zheap_edit_update(edit, &entry, stored, length, new_row, row->length);
	else
		zheap_edit_add(edit, &entry);
	return true;
}

/* Returns the offset at which to go on, if one record could not take all the changes. */
static OffsetNumber
change_page(ZHeapPending *pending, ZHeapEdit *edit, OffsetNumber offset)
{
	bits8		locked[ZHEAP_OFFSET_SET_SIZE];
	int			limit = BLCKSZ;

	zheap_edit_lock(edit, pending->hold->block);
	zheap_edit_begin(edit, pending->cid, 0);
	Assert(edit->place.slot != ZHEAP_SHARED_SLOT);
	zheap_find_locked(edit->buffer, locked);

	for (; offset <= pending->last; offset++)
	{
		int			mode = zheap_hold_mode(pending->hold, offset);

		if (mode < 0)
			continue;
		if (!add_change(pending, edit, offset, mode, locked))
			break;
		zheap_edit_check_apart(edit, offset, &limit);
	}
	zheap_edit_commit(edit);
	if (offset > pending->last)
		zheap_hold_drop_changed(pending->rel, pending->hold);
	zheap_edit_unlock(edit);
	return offset;
}

/* The flush may come in another portal, so the pin must not be the current one's. */
static void
change_pin(void (*change) (Buffer buffer), Buffer buffer)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = CurTransactionResourceOwner;
	change(buffer);
	CurrentResourceOwner = owner;
}

static void
flush_pending(TableBatch *batch, bool may_fall_back)
{
	ZHeapPending *pending = (ZHeapPending *) batch;

	/* An operator class could run a command that puts off changes of its own. */
	Relation	rel = pending->rel;
	List	   *entries = pending->entries;
	MemoryContext context = pending->context;
	ZHeapEdit	edit;

	INJECTION_POINT("zheap-pending-before-flush", NULL);
	zheap_edit_open(&edit, rel, true);
	for (OffsetNumber offset = pending->first; offset <= pending->last;)
		offset = change_page(pending, &edit, offset);
	zheap_edit_close(&edit);
	zheap_hold_end(pending->hold);
	change_pin(ReleaseBuffer, pending->buffer);

	if (context != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(context);

		zheap_add_index_entries(rel, entries);
		MemoryContextSwitchTo(outer);
		MemoryContextDelete(context);
	}
}

static const TableBatchOps pending_ops = {.flush = flush_pending};

/* Before an update or delete that may be put off, with no page locked. */
void
zheap_prepare_to_change(Relation rel, const ItemPointerData *tid)
{
	static Oid	last_table;
	static BlockNumber last_block;
	static FullTransactionId last_xid;
	static CommandId last_cid;
	static bool had_company;	/* on the last page */
	bool		same_command = last_table == RelationGetRelid(rel) && last_cid == GetCurrentCommandId(false) &&
		FullTransactionIdEquals(last_xid, GetCurrentFullTransactionId());

	if (same_command && last_block == ItemPointerGetBlockNumberNoCheck(tid))
	{
		may_defer = had_company = true;
		return;
	}
	may_defer = same_command && had_company;
	had_company = false;

	if (zheap_has_pending())
		InterruptTableBatch();
	last_table = RelationGetRelid(rel);
	last_block = ItemPointerGetBlockNumberNoCheck(tid);
	last_xid = GetCurrentFullTransactionId();
	last_cid = GetCurrentCommandId(false);
}

static void
begin_pending(ZHeapPending *pending, const ZHeapEdit *edit, CommandId cid)
{
	pending->batch.ops = &pending_ops;
	pending->rel = edit->rel;
	pending->buffer = edit->buffer;
	change_pin(IncrBufferRefCount, edit->buffer);
	pending->hold = zheap_hold_for_changes(edit->rel, edit->block);
	pending->cid = cid;
	pending->first = ZHEAP_MAX_OFFSET;
	pending->last = InvalidOffsetNumber;
	pending->entries = NIL;
	pending->context = NULL;
	pending->nbytes = 0;
	table_open_implicit_batch(&pending->batch);
}

/*
 * Put off an update, or without a new row a delete, that has been granted on the locked page.
 * Returns false if it must be made now.
 */
bool
zheap_defer_change(ZHeapEdit *edit, const ZHeapEntry *entry, CommandId cid, const char *new_row,
				   int new_length)
{
	ZHeapPending *pending = &ZHeapMyPending;
	ZHeapPendingRow *row = &pending->rows[entry->offset];

	Assert(edit->locked);

	if (!may_defer)
		return false;
	if (!zheap_has_pending())
	{
		if (OpenTableBatch != NULL || RelationUsesLocalBuffers(edit->rel) ||
			cid != GetCurrentCommandId(false) || zheap_find_own_slot(edit->page) == ZHEAP_NO_SLOT)
			return false;
		begin_pending(pending, edit, cid);
	}
	else if (pending->rel != edit->rel || pending->hold->block != edit->block || pending->cid != cid ||
			 pending->nbytes + new_length > sizeof(pending->bytes))
		return false;

	row->start = pending->nbytes;
	row->length = new_length;
	if (new_row != NULL)
	{
		char	   *copy = memcpy(pending->bytes + row->start, new_row, new_length);

		ZHeapRowSetInfo(copy, (ZHeapRowGetInfo(copy) & ~ZHEAP_INFO_STATE) |
						(entry->rekeys ? ZHEAP_REKEYED : 0));
	}
	pending->nbytes += new_length;
	pending->first = Min(pending->first, entry->offset);
	pending->last = Max(pending->last, entry->offset);
	zheap_hold_add(pending->hold, entry->offset, entry->mode);
	return true;
}

/* The row must change before its indexes do (invariant 10), so they wait too. */
void
zheap_defer_index_entries(const List *indexes, TupleTableSlot *new_row)
{
	ZHeapPending *pending = &ZHeapMyPending;
	MemoryContext outer;

	Assert(zheap_has_pending());

	if (pending->context == NULL)
		pending->context = AllocSetContextCreate(CurTransactionContext, "zheap pending entries",
												 ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(pending->context);
	foreach_oid(oid, indexes)
	{
		Relation	index = index_open(oid, RowExclusiveLock);

		pending->entries = zheap_note_index_entry(pending->entries, index, new_row, &new_row->tts_tid);
		index_close(index, NoLock);
	}
	MemoryContextSwitchTo(outer);
}

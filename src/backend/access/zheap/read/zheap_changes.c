/*-------------------------------------------------------------------------
 *
 * zheap_changes.c
 *	  Scans a table for the changes in its history.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_changes.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/read.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

typedef struct ChangeScan
{
	TimestampTz until;
	TupleTableSlot *slot;
	TableChangeCallback callback;
	void	   *arg;
} ChangeScan;

/* Add to "changed" the rows with a change that the vision does not see.  Any? */
static bool
find_changed_rows(Buffer buffer, const ZHeapVision *vision, bool with_insertions, bits8 *changed)
{
	OffsetNumber last;
	ZHeapWalk	walk;
	ZHeapStep	step;
	bool		found = false;

	zheap_check_page(buffer);
	last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	zheap_walk_begin(&walk, buffer, vision, FirstOffsetNumber, last, NULL);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row != NULL && !ZHeapRowIsWithdrawn(row))
			zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	}

	while (zheap_walk_next(&walk, &step))
	{
		if (step.status == UNDO_XID_ABORTED ||
			(!with_insertions && ZHeapEntryIsInsertion(step.entry.kind)))
			continue;
		zheap_set_add(changed, step.entry.offset);
		zheap_walk_drop(&walk, step.entry.offset);
		found = true;
	}
	zheap_walk_end(&walk);
	return found;
}

static ZHeapScan
begin_page_scan(Relation rel)
{
	return (ZHeapScan) table_beginscan_strat(rel, SnapshotAny, 0, NULL, true, false);
}

/* The has_replaced_rows of our TableAmExtension. */
bool
zheap_has_replaced_rows(Relation rel)
{
	ZHeapScan	scan = begin_page_scan(rel);
	ZHeapVision vision = zheap_past_vision(DT_NOBEGIN);
	bits8		changed[ZHEAP_OFFSET_SET_SIZE] = {0};
	bool		found = false;
	Buffer		buffer;

	while (!found && BufferIsValid(buffer = zheap_scan_next_buffer(scan, ForwardScanDirection)))
	{
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		found = find_changed_rows(buffer, &vision, false, changed);
		UnlockReleaseBuffer(buffer);
	}
	table_endscan(&scan->base);
	return found;
}

static void
report_change(const ChangeScan *scan, const ZHeapPastVersion *version, const ZHeapStep *step)
{
	UndoRecordHeader xids = {.xid = step->link.xid,.top_xid = step->top_xid};
	TimestampTz time;

	if (step->status != UNDO_XID_COMMITTED)
		return;
	time = UndoGetCommitTime(step->link.xid);
	if (time > scan->until)
		return;
	zheap_slot_point_at(scan->slot, version->row, version->length);
	scan->callback(scan->arg, scan->slot, step == &version->step, UndoRecordTopXid(&xids), time);
	ExecClearTuple(scan->slot);
}

/* No page may be locked, as the callback may read TOAST. */
static void
report_history(const ChangeScan *scan, const ZHeapHistory *history)
{
	const ZHeapStep *ended_by = history->removed ? &history->removal : NULL;

	foreach_ptr(ZHeapPastVersion, version, history->versions)
	{
		bool		shown = ended_by == NULL || !version->recent ||
			ended_by->top_xid != version->step.top_xid;

		if (shown && ended_by != NULL)
			report_change(scan, version, ended_by);
		if (shown && version->recent)
			report_change(scan, version, &version->step);
		ended_by = &version->step;
	}
}

/* The scan_changes of our TableAmExtension.  Both times must be settled. */
void
zheap_scan_changes(Relation rel, TimestampTz since, TimestampTz until,
				   TableChangeCallback callback, void *arg)
{
	ZHeapScan	pages = begin_page_scan(rel);
	ZHeapVision vision = zheap_past_vision(since);
	ChangeScan	scan = {until, table_slot_create(rel, NULL), callback, arg};
	MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "zheap changes",
													  ALLOCSET_DEFAULT_SIZES);
	Buffer		buffer;

	while (BufferIsValid(buffer = zheap_scan_next_buffer(pages, ForwardScanDirection)))
	{
		bits8		changed[ZHEAP_OFFSET_SET_SIZE] = {0};
		OffsetNumber last = InvalidOffsetNumber;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		if (find_changed_rows(buffer, &vision, true, changed))
			last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

		for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		{
			MemoryContext context;
			ZHeapHistory history;

			if (!zheap_set_has(changed, offset))
				continue;
			CHECK_FOR_INTERRUPTS();
			context = MemoryContextSwitchTo(row_context);
			LockBuffer(buffer, BUFFER_LOCK_SHARE);
			zheap_read_history(buffer, offset, &vision, &history);
			LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
			UndoRecheckHistory(since);
			report_history(&scan, &history);
			MemoryContextSwitchTo(context);
			MemoryContextReset(row_context);
		}
		ReleaseBuffer(buffer);
	}
	UndoRecheckHistory(since);

	MemoryContextDelete(row_context);
	ExecDropSingleTupleTableSlot(scan.slot);
	table_endscan(&pages->base);
}

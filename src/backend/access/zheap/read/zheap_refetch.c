/*-------------------------------------------------------------------------
 *
 * zheap_refetch.c
 *	  Fetches again a particular version of a row, for the executor and triggers.
 *
 * In heap a TID is enough for that.  Here it leads to all of a row's versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_refetch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/read.h"
#include "storage/bufmgr.h"

#define FETCHES_WORTH_A_PAGE	4

/*
 * Each batch of a hash join comes for a few rows of every page.  To wait for each row costs more
 * than to have the whole page loaded at once.
 */
void
zheap_expect_company(Buffer buffer)
{
	static Buffer last_buffer;
	static uint64 fetches;

	if (buffer != last_buffer)
	{
		if (fetches >= FETCHES_WORTH_A_PAGE)
			zheap_prefetch_memory((uintptr_t) BufferGetPage(buffer), BLCKSZ);
		last_buffer = buffer;
		fetches = 0;
	}
	fetches++;
}

/* Fetch again a row that a scan under this snapshot has returned. */
void
zheap_refetch_row(Relation rel, ItemPointer tid, Snapshot scanned, TupleTableSlot *slot)
{
	Buffer		buffer = zheap_pin_page_of(rel, tid);

	zheap_expect_company(buffer);
	if (!zheap_fetch_from(rel, buffer, tid, scanned, slot, NULL))
		zheap_report_lost_row(buffer, tid);
	ReleaseBuffer(buffer);
}

static bool
store_as_of(Relation rel, Buffer buffer, ItemPointer tid, CommandId cid,
			TupleTableSlot *slot)
{
	ZHeapRowBuffer scratch;
	ZHeapReading reading;

	if (!zheap_read_own_past(rel, buffer, ItemPointerGetOffsetNumber(tid), cid, &scratch,
							 &reading))
		return false;
	zheap_slot_store(slot, rel, tid, &reading);
	return true;
}

/*
 * Fetch a row as it was before this command of ours.  If we inserted it only
 * then or later, fetch it as it was inserted.
 */
bool
zheap_fetch_as_of(Relation rel, ItemPointer tid, CommandId cid, TupleTableSlot *slot)
{
	Buffer		buffer = zheap_share_page(rel, tid);
	bool		found = store_as_of(rel, buffer, tid, cid, slot);

	UnlockReleaseBuffer(buffer);
	return found;
}

/* Fetch the version that we have just updated or deleted. */
bool
zheap_fetch_replaced(Relation rel, ItemPointer tid, TupleTableSlot *slot)
{
	Buffer		buffer = zheap_share_page(rel, tid);
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);
	ZHeapReading reading;
	ZHeapStep	step;
	bool		found;

	if (zheap_find_pending(rel, tid) == NULL)
		found = zheap_last_change(buffer, offset, &step) && step.status == UNDO_XID_MINE &&
			store_as_of(rel, buffer, tid, step.cid, slot);
	else if ((found = zheap_reading_start(&reading, buffer, offset)))
	{
		zheap_note_pending(&reading.version);
		zheap_slot_store(slot, rel, tid, &reading);
	}

	UnlockReleaseBuffer(buffer);
	return found;
}

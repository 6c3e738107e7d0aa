/*-------------------------------------------------------------------------
 *
 * zheap_locker.c
 *	  Finds who holds locks on the rows of a page.
 *
 * A lock is an entry in a record of a running transaction, and ends with that
 * transaction.  The lock that a change implies is not reported here.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_locker.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"

typedef struct LockSearch
{
	OffsetNumber offset;		/* invalid to search for all rows */
	List	   *lockers;		/* the result for one row */
	bits8	   *locked;			/* the result for all */
	UndoReader	reader;
} LockSearch;

static bool
is_live(UndoXidStatus status)
{
	return status == UNDO_XID_RUNNING || status == UNDO_XID_MINE;
}

static bool
search_wants(const LockSearch *search, const ZHeapEntry *entry)
{
	return entry->kind == ZHEAP_ENTRY_LOCK &&
		(search->offset == InvalidOffsetNumber || entry->offset == search->offset);
}

/* With status UNDO_XID_FROZEN, look it up if the record turns out to matter. */
static void
search_entries(LockSearch *search, ZHeapEntries entries, FullTransactionId xid,
			   TransactionId top_xid, UndoXidStatus status)
{
	ZHeapEntry	entry;

	while (zheap_next_entry(&entries, &entry))
	{
		ZHeapLocker *locker;

		if (!search_wants(search, &entry))
			continue;
		if (status == UNDO_XID_FROZEN)
			status = UndoGetXidStatus(xid, entries.address);
		if (!is_live(status))
			return;

		if (search->locked != NULL)
		{
			zheap_set_add(search->locked, entry.offset);
			continue;
		}
		locker = palloc_object(ZHeapLocker);
		locker->xid = xid;
		locker->top_xid = top_xid;
		locker->mode = entry.mode;
		locker->mine = status == UNDO_XID_MINE;
		search->lockers = lappend(search->lockers, locker);
	}
}

static bool
summary_has_news(const ZHeapSummary *summary, const void *arg)
{
	const LockSearch *search = arg;

	if (search->offset != InvalidOffsetNumber)
		return zheap_summary_has(summary, summary->locked, search->offset);

	for (int i = 0; i < summary->size; i++)
	{
		if (summary->locked[i] & ~search->locked[i])
			return true;
	}
	return false;
}

/* Only the transaction at the head can be running. */
static void
search_ordinary_chain(LockSearch *search, ZHeapCursor *cursor)
{
	UndoXidStatus status = UNDO_XID_ABORTED;
	TransactionId top_xid = InvalidTransactionId;
	uint32		depth;

	do
	{
		const ZHeapRecord *record;
		ZHeapSummary summary;

		if (status == UNDO_XID_ABORTED)
			status = UndoGetXidStatus(cursor->link.xid, cursor->link.address);
		if (status == UNDO_XID_FROZEN || status == UNDO_XID_COMMITTED)
			return;

		record = zheap_cursor_read(cursor, &search->reader);
		if (record == NULL)
			return;
		if (TransactionIdIsValid(top_xid) && record->undo.top_xid != top_xid)
			zheap_report_bad_record(cursor->link.address);
		top_xid = record->undo.top_xid;
		search_entries(search, zheap_entries_of(record, cursor->link.address),
					   record->undo.xid, top_xid, status);

		summary = zheap_longest_skip(record, summary_has_news, search);
		cursor->link = summary.skip;
		depth = summary.depth;
	} while (depth > 0);
}

static void
search_shared_chain(LockSearch *search, Buffer buffer)
{
	ZHeapTenants tenants;
	ZHeapTenant tenant;

	zheap_tenants_begin(&tenants, buffer);
	while (zheap_tenants_next(&tenants, &tenant))
	{
		if (!tenant.changes)
			search_entries(search, tenant.locks, tenant.xid, tenant.top_xid, UNDO_XID_FROZEN);
	}
	zheap_tenants_end(&tenants);
}

static void
search_page(LockSearch *search, Buffer buffer)
{
	int			last_slot = ZHeapPageGetLastSlot(BufferGetPage(buffer));

	for (int slot = ZHEAP_SHARED_SLOT; slot <= last_slot; slot++)
	{
		ZHeapCursor cursor;

		zheap_cursor_start(&cursor, buffer, slot);
		if (UndoIsFrozen(cursor.link.xid, cursor.link.address))
			continue;
		if (slot == ZHEAP_SHARED_SLOT)
			search_shared_chain(search, buffer);
		else
			search_ordinary_chain(search, &cursor);
	}
	UndoReaderRelease(&search->reader);
}

/* The ZHeapLockers of a row.  Without ZHEAP_LOCKED there are none. */
List *
zheap_find_lockers(Buffer buffer, OffsetNumber offset)
{
	LockSearch	search = {.offset = offset};

	Assert(PageIsLockedByMe(buffer));

	search_page(&search, buffer);
	return search.lockers;
}

/* The set of offsets on which anyone holds a lock, even if the row is gone. */
void
zheap_find_locked(Buffer buffer, bits8 *locked)
{
	LockSearch	search = {.locked = locked};

	memset(locked, 0, ZHEAP_OFFSET_SET_SIZE);
	search_page(&search, buffer);
}

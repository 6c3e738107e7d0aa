/*-------------------------------------------------------------------------
 *
 * zheap_place.c
 *	  Chooses the chain in which a writer puts its record.
 *
 * In order of preference: the one that the transaction is in already, a slot
 * whose occupant has committed, a new slot, and the shared chain.  The last is
 * always there, so nobody waits.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_place.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/write.h"

/* What place_in_own_slot() needs of a record.  No address is used twice. */
typedef struct OwnRecord
{
	UndoAddress address;
	uint32		depth;
	CommandId	cid;
	bool		is_run;
} OwnRecord;

static OwnRecord last_record;

/* A statement's next row is likely to be on the same page. */
void
zheap_remember_record(const ZHeapRecord *record, UndoAddress address)
{
	last_record.address = address;
	last_record.depth = record->depth;
	last_record.cid = record->cid;
	last_record.is_run = (record->undo.flags & ZHEAP_RECORD_RUN) != 0;
}

/* Could the chain hold a record of the current transaction? */
static bool
is_recent(const ZHeapLink *link)
{
	return FullTransactionIdFollowsOrEquals(link->xid, GetTopFullTransactionId());
}

static int
find_own_slot(const PageData *page)
{
	for (int slot = ZHeapPageGetLastSlot(page); slot >= ZHEAP_FIRST_SLOT; slot--)
	{
		if (zheap_xid_is_mine(ZHeapPageGetLink(page, slot)->xid))
			return slot;
	}
	return ZHEAP_NO_SLOT;
}

static void
remember_head(Buffer buffer, int slot)
{
	UndoReader	reader = {0};
	ZHeapCursor cursor;
	const ZHeapRecord *head;

	zheap_cursor_start(&cursor, buffer, slot);
	head = zheap_cursor_read(&cursor, &reader);
	if (head == NULL)
		zheap_report_bad_record(cursor.link.address);
	zheap_remember_record(head, cursor.link.address);
	UndoReaderRelease(&reader);
}

static ZHeapPlace
place_in_own_slot(Buffer buffer, int slot, CommandId cid)
{
	const ZHeapLink *link = ZHeapPageGetLink(BufferGetPage(buffer), slot);
	ZHeapPlace	place = {.slot = slot};

	if (link->address != last_record.address || link->address == InvalidUndoAddress)
		remember_head(buffer, slot);

	place.depth = last_record.depth + 1;
	place.after_own_run = last_record.is_run && last_record.cid == cid &&
		FullTransactionIdEquals(link->xid, GetCurrentFullTransactionId());
	return place;
}

/* Our changes of a row must be in one chain, to be reverted in order. */
static bool
is_in_shared_chain(Buffer buffer)
{
	UndoReader	reader = {0};
	ZHeapCursor cursor;
	const ZHeapRecord *record;
	UndoAddress address;
	bool		found = false;

	zheap_cursor_start(&cursor, buffer, ZHEAP_SHARED_SLOT);
	while (!found && is_recent(&cursor.link) &&
		   (record = zheap_cursor_next_shared(&cursor, &reader, &address)) != NULL)
		found = !(record->undo.flags & UNDO_RECORD_PASSIVE) && zheap_xid_is_mine(record->undo.xid);
	UndoReaderRelease(&reader);
	return found;
}

static bool
is_unfinished(const ZHeapRecord *record, UndoAddress address)
{
	UndoXidStatus status;

	if (record->undo.flags & UNDO_RECORD_REVERTED)
		return false;
	status = UndoGetXidStatus(record->undo.xid, address);
	if (status == UNDO_XID_ABORTED)
		return !(record->undo.flags & UNDO_RECORD_PASSIVE);
	return status == UNDO_XID_RUNNING || status == UNDO_XID_MINE;
}

/* The depth for a new record of the shared chain. */
uint32
zheap_shared_depth(Buffer buffer)
{
	UndoReader	reader = {0};
	ZHeapCursor cursor;
	const ZHeapRecord *record;
	UndoAddress address;
	uint32		distance = 1;
	uint32		depth = 1;

	zheap_cursor_start(&cursor, buffer, ZHEAP_SHARED_SLOT);
	while ((record = zheap_cursor_next_shared(&cursor, &reader, &address)) != NULL)
	{
		/* Too deep is safe, and spares a long transaction the search. */
		if (distance == 1 && zheap_xid_is_mine(record->undo.xid))
		{
			depth = record->depth + 1;
			break;
		}

		distance++;
		if (is_unfinished(record, address))
			depth = distance;
	}
	UndoReaderRelease(&reader);
	return depth;
}

/* The slot with the oldest occupant among those that "tried" lacks. */
static int
find_oldest_slot(const PageData *page, uint64 tried)
{
	int			last_slot = ZHeapPageGetLastSlot(page);
	int			oldest = ZHEAP_NO_SLOT;

	for (int slot = ZHEAP_FIRST_SLOT; slot <= last_slot; slot++)
	{
		if (!(tried & UINT64CONST(1) << slot) &&
			(oldest == ZHEAP_NO_SLOT ||
			 FullTransactionIdPrecedes(ZHeapPageGetLink(page, slot)->xid,
									   ZHeapPageGetLink(page, oldest)->xid)))
			oldest = slot;
	}
	return oldest;
}

/* The oldest occupant's rows are the likeliest to need no walk afterwards. */
static int
find_free_slot(Relation rel, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	uint64		tried = 0;
	bool		reverted = false;
	int			slot;

	while ((slot = find_oldest_slot(page, tried)) != ZHEAP_NO_SLOT)
	{
		const ZHeapLink *link = ZHeapPageGetLink(page, slot);
		UndoXidStatus status = UndoIsFrozen(link->xid, link->address) ?
			UNDO_XID_FROZEN : UndoGetXidStatus(link->xid, link->address);

		if (status == UNDO_XID_FROZEN || status == UNDO_XID_COMMITTED)
			break;
		if (status == UNDO_XID_ABORTED && !reverted)
		{
			zheap_revert_page(rel, buffer, false);
			reverted = true;
		}
		else
			tried |= UINT64CONST(1) << slot;
	}
	return slot;
}

/*
 * Place a record of the current command, whose entries need "reserve" bytes of
 * the page.  This may revert aborted changes, but moves no row.
 */
ZHeapPlace
zheap_choose_place(Relation rel, Buffer buffer, CommandId cid, int reserve)
{
	Page		page = BufferGetPage(buffer);
	ZHeapPlace	place = {.depth = 1};
	int			slot = find_own_slot(page);

	if (slot == ZHEAP_NO_SLOT && UndoSubxactAborted &&
		zheap_revert_page(rel, buffer, false))
		slot = find_own_slot(page);
	if (slot != ZHEAP_NO_SLOT)
		return place_in_own_slot(buffer, slot, cid);

	if (!is_in_shared_chain(buffer))
	{
		place.slot = find_free_slot(rel, buffer);
		if (place.slot != ZHEAP_NO_SLOT)
			return place;

		place.slot = ZHeapPageGetLastSlot(page) + 1;
		if (place.slot <= ZHEAP_LAST_SLOT &&
			zheap_page_free_bytes(page) >= reserve + (int) sizeof(ZHeapLink))
			return place;
	}

	place.slot = ZHEAP_SHARED_SLOT;
	place.depth = zheap_shared_depth(buffer);
	return place;
}

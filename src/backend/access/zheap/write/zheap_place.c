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

/* What we need of a chain's head.  No link is ever used for two records. */
typedef struct ChainHead
{
	ZHeapLink	link;
	FullTransactionId xid;
	uint32		depth;
	uint16		position;
	CommandId	cid;
	bool		is_run;
} ChainHead;

static ChainHead last_head;

/* Spare the next change from reading this record back, if it is on that page. */
void
zheap_remember_record(const ZHeapRecord *record, UndoAddress address)
{
	last_head.link.xid = FullTransactionIdNewer(record->undo.xid, record->previous.xid);
	last_head.link.address = address;
	last_head.xid = record->undo.xid;
	last_head.depth = record->depth;
	last_head.position = record->position;
	last_head.cid = record->cid;
	last_head.is_run = (record->undo.flags & ZHEAP_RECORD_RUN) != 0;
}

/* NULL if the slot's link is frozen. */
static const ChainHead *
find_head(Buffer buffer, int slot)
{
	const ZHeapLink *link = ZHeapPageGetLink(BufferGetPage(buffer), slot);
	UndoReader	reader = {0};
	ZHeapCursor cursor;
	const ZHeapRecord *record;

	if (UndoIsFrozen(link->xid, link->address))
		return NULL;
	if (zheap_same_origin(*link, last_head.link))
		return &last_head;

	zheap_cursor_start(&cursor, buffer, slot);
	record = zheap_cursor_read(&cursor, &reader);
	if (record != NULL)
		zheap_remember_record(record, link->address);
	UndoReaderRelease(&reader);
	return record != NULL ? &last_head : NULL;
}

/* Place the first record of a transaction in a chain.  Returns the head. */
static const ChainHead *
place_in_slot(ZHeapPlace *place, Buffer buffer, int slot)
{
	const ChainHead *head = slot <= ZHeapPageGetLastSlot(BufferGetPage(buffer)) ?
		find_head(buffer, slot) : NULL;

	place->slot = slot;
	place->depth = 1;
	place->position = head != NULL ? head->position + 1 : 1;
	place->after_own_run = place->needs_stamps = false;
	place->roster_size = -1;
	return head;
}

static void
place_in_own_slot(ZHeapPlace *place, Buffer buffer, int slot, CommandId cid)
{
	const ChainHead *head = place_in_slot(place, buffer, slot);

	if (head == NULL)
		zheap_report_bad_record(ZHeapPageGetLink(BufferGetPage(buffer), slot)->address);
	place->depth = head->depth + 1;
	place->after_own_run = head->is_run && head->cid == cid &&
		FullTransactionIdEquals(head->xid, GetCurrentFullTransactionId());
}

/*
 * Once its undo is gone, a version in the shared chain shows the link's xid as its
 * xmin.  If that is a later transaction's which has committed, a former version of
 * the same row may have shown it already.
 */
static bool
shared_link_may_repeat(Buffer buffer)
{
	const ZHeapLink *link = ZHeapPageGetLink(BufferGetPage(buffer), ZHEAP_SHARED_SLOT);
	UndoXidStatus status;

	if (FullTransactionIdPrecedesOrEquals(link->xid, GetCurrentFullTransactionId()) ||
		zheap_xid_is_mine(link->xid))
		return false;
	status = UndoGetXidStatus(link->xid, link->address);
	return status == UNDO_XID_COMMITTED || status == UNDO_XID_FROZEN;
}

/* The ordinary chain that our transaction is in; ZHEAP_NO_SLOT if none. */
int
zheap_find_own_slot(const PageData *page)
{
	for (int slot = ZHeapPageGetLastSlot(page); slot >= ZHEAP_FIRST_SLOT; slot--)
	{
		if (zheap_xid_is_mine(ZHeapPageGetLink(page, slot)->xid))
			return slot;
	}
	return ZHEAP_NO_SLOT;
}

/* The free bytes of a page, and those that our transaction can borrow there. */
int
zheap_room_to_grow(const PageData *page)
{
	int			room = zheap_page_free_bytes(page);
	int			slot = ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_SLACK ?
		zheap_find_own_slot(page) : ZHEAP_NO_SLOT;

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); slot != ZHEAP_NO_SLOT && offset > 0; offset--)
		room += zheap_page_lendable(page, offset, slot);
	return room;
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

static inline bool
has_committed(const ZHeapLink *link)
{
	return UndoIsFrozen(link->xid, link->address) ||
		UndoGetXidStatus(link->xid, link->address) <= UNDO_XID_COMMITTED;
}

/*
 * The oldest occupant's rows are the likeliest to need no walk afterwards.  One
 * with a higher xid than ours will not do (invariant 8).
 */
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

		if ((status == UNDO_XID_FROZEN || status == UNDO_XID_COMMITTED) &&
			FullTransactionIdPrecedes(link->xid, GetCurrentFullTransactionId()))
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
 * the page.  This may revert aborted changes, and so move rows.
 */
void
zheap_choose_place(ZHeapPlace *place, Relation rel, Buffer buffer, CommandId cid, int reserve)
{
	Page		page = BufferGetPage(buffer);
	int			slot = zheap_find_own_slot(page);

	Assert(BufferIsExclusiveLocked(buffer));

	if (slot == ZHEAP_NO_SLOT && UndoSubxactAborted &&
		zheap_revert_page(rel, buffer, false))
		slot = zheap_find_own_slot(page);
	if (slot != ZHEAP_NO_SLOT)
	{
		place_in_own_slot(place, buffer, slot, cid);
		return;
	}

	/* Our changes of a row must be in one chain, to be reverted in order. */
	if (!zheap_has_shared_changes(buffer))
	{
		slot = find_free_slot(rel, buffer);
		if (slot == ZHEAP_NO_SLOT && ZHeapPageGetLastSlot(page) < ZHEAP_LAST_SLOT &&
			zheap_page_free_bytes(page) >= reserve + (int) sizeof(ZHeapLink))
			slot = ZHeapPageGetLastSlot(page) + 1;
	}

	if (slot != ZHEAP_NO_SLOT)
	{
		/* Invariants 1 and 2 */
		Assert(slot > ZHeapPageGetLastSlot(page) || has_committed(ZHeapPageGetLink(page, slot)));
		place_in_slot(place, buffer, slot);
	}
	else
	{
		zheap_choose_passive_place(place, rel, buffer, false);
		place->needs_stamps = shared_link_may_repeat(buffer);
	}
}

/* Place a record in the shared chain.  Behind history, nothing is unfinished. */
void
zheap_choose_passive_place(ZHeapPlace *place, Relation rel, Buffer buffer, bool history)
{
	place_in_slot(place, buffer, ZHEAP_SHARED_SLOT);
	if (!history)
		zheap_survey_shared(place, rel, buffer);
}

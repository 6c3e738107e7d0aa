/*-------------------------------------------------------------------------
 *
 * zheap_walk.c
 *	  Finds the changes of some rows of a page that a reader does not see.
 *
 * Each row waits for a chain: at first the one that its header names, then the
 * one that its last entry named.  The walk always takes the newest unread
 * record among the chains that rows wait for, so it meets each row's changes
 * from the newest to the oldest.  A row is done at its first seen change, at
 * its insertion, or when its chain has nothing unseen left.
 *
 * The README numbers the invariants that this rests on.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_walk.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/mvcc.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"

#define SLOT_BIT(slot) (UINT64CONST(1) << (slot))

static bool
sees_committed(const ZHeapVision *vision, FullTransactionId xid, UndoAddress address)
{
	if (vision->snapshot != NULL)
		return !XidInMVCCSnapshot(XidFromFullTransactionId(xid), vision->snapshot);

	/* What is not history is older than the table's (invariant 11). */
	if (vision->as_of != 0)
		return !UndoAddressIsHistory(address) || UndoGetCommitTime(xid) <= vision->as_of;
	if (vision->spares_history && UndoAddressIsHistory(address))
		return UndoIsFrozen(xid, address);
	if (vision->removable != NULL)
		return GlobalVisTestIsRemovableFullXid(vision->removable, xid);
	return FullTransactionIdPrecedes(xid, vision->cutoff);
}

/* A snapshot spares us the look at the running transactions. */
static UndoXidStatus
find_status(const ZHeapVision *vision, FullTransactionId xid, UndoAddress address)
{
	TransactionId short_xid = XidFromFullTransactionId(xid);

	if (vision->snapshot == NULL || UndoAddressKind(address) == UNDO_TEMP)
		return UndoGetXidStatus(xid, address);

	/* What follows compares 32-bit xids, so this test must be up to date. */
	if (FullTransactionIdPrecedes(xid, UndoGetFrozenBefore()))
		return UNDO_XID_FROZEN;
	if (!XidInMVCCSnapshot(short_xid, vision->snapshot))
		return UndoGetEndedXidStatus(xid, address);
	if (vision->exact_status)
		return UndoGetXidStatus(xid, address);
	return TransactionIdIsCurrentTransactionId(short_xid) ? UNDO_XID_MINE : UNDO_XID_RUNNING;
}

/* Is this another transaction's change, and seen?  Invariant 1 then applies. */
static bool
sees_foreign(const ZHeapVision *vision, FullTransactionId xid, UndoAddress address,
			 UndoXidStatus status)
{
	return status == UNDO_XID_FROZEN ||
		(status == UNDO_XID_COMMITTED && sees_committed(vision, xid, address));
}

/*
 * If so, all behind the link is seen too (invariant 1).  That is never said of the
 * shared chain.
 */
bool
zheap_link_is_seen(const ZHeapVision *vision, int slot, ZHeapLink link)
{
	return slot != ZHEAP_SHARED_SLOT &&
		sees_foreign(vision, link.xid, link.address, find_status(vision, link.xid, link.address));
}

/*
 * Prepare to walk for rows with offsets from "first" to "last".  If given,
 * origins[offset - first] is set as each row is done, to a link from which the
 * record of its seen version can be found.
 */
void
zheap_walk_begin(ZHeapWalk *walk, Buffer buffer, const ZHeapVision *vision,
				 OffsetNumber first, OffsetNumber last, ZHeapLink *origins)
{
	/* Invariant 4 */
	Assert(PageIsLockedByMe(buffer));
	Assert(last <= ZHEAP_MAX_OFFSET);

	memset(walk, 0, offsetof(ZHeapWalk, chains));
	walk->buffer = buffer;
	walk->vision = vision;
	walk->first = first;
	walk->last = last;
	walk->origins = origins;
	if (first <= last)
		memset(&walk->waits_for[first], ZHEAP_NO_SLOT, last - first + 1);
}

/* This must come before the page is unlocked, or other undo is read. */
void
zheap_walk_end(ZHeapWalk *walk)
{
	Assert(PageIsLockedByMe(walk->buffer));

	UndoReaderRelease(&walk->reader);
}

static void
set_origin(ZHeapWalk *walk, OffsetNumber offset, ZHeapLink origin)
{
	if (walk->origins != NULL)
		walk->origins[offset - walk->first] = origin;
}

static ZHeapWalkChain *
start_chain(ZHeapWalk *walk, int slot)
{
	ZHeapWalkChain *chain = &walk->chains[slot];

	if (walk->started & SLOT_BIT(slot))
		return chain;
	if (slot > ZHeapPageGetLastSlot(BufferGetPage(walk->buffer)))
		zheap_report_corruption(walk->buffer,
								psprintf(_("There is no transaction slot %d."), slot));

	walk->started |= SLOT_BIT(slot);
	memset(chain, 0, sizeof(ZHeapWalkChain));
	chain->ended = slot == ZHEAP_NO_SLOT;
	if (!chain->ended)
		zheap_cursor_start(&chain->cursor, walk->buffer, slot);
	return chain;
}

/* Have a row wait for this slot's chain. */
void
zheap_walk_add(ZHeapWalk *walk, OffsetNumber offset, int slot)
{
	ZHeapWalkChain *chain = start_chain(walk, slot);

	Assert(offset >= walk->first && offset <= walk->last);
	if (chain->ended)
	{
		set_origin(walk, offset, chain->cursor.link);
		return;
	}
	walk->waits_for[offset] = slot;
	chain->nrows++;
	walk->active |= SLOT_BIT(slot);
}

/*
 * The same for the walk's only row, which an earlier walk has taken back as far
 * as the record that "link" leads to.  That record must be ours, and not aborted.
 */
void
zheap_walk_resume(ZHeapWalk *walk, OffsetNumber offset, int slot, ZHeapLink link)
{
	Assert(walk->started == 0);
	start_chain(walk, slot)->cursor.link = link;
	zheap_walk_add(walk, offset, slot);
}

/* Report no more of this row. */
void
zheap_walk_drop(ZHeapWalk *walk, OffsetNumber offset)
{
	int			slot = walk->waits_for[offset];

	if (slot == ZHEAP_NO_SLOT)
		return;
	walk->waits_for[offset] = ZHEAP_NO_SLOT;
	if (--walk->chains[slot].nrows == 0)
		walk->active &= ~SLOT_BIT(slot);
}

static void
rely_on(ZHeapWalk *walk, FullTransactionId xid)
{
	walk->newest_seen = FullTransactionIdNewer(walk->newest_seen, xid);
}

static void
end_chain(ZHeapWalk *walk, int slot)
{
	ZHeapWalkChain *chain = &walk->chains[slot];

	chain->ended = true;
	if (slot != ZHEAP_SHARED_SLOT || chain->cursor.window > 0)
		rely_on(walk, chain->cursor.link.xid);

	for (OffsetNumber offset = walk->first; chain->nrows > 0; offset++)
	{
		if (walk->waits_for[offset] != slot)
			continue;
		set_origin(walk, offset, chain->cursor.link);
		zheap_walk_drop(walk, offset);
	}
}

static bool
rest_is_seen(ZHeapWalk *walk, int slot)
{
	ZHeapWalkChain *chain = &walk->chains[slot];
	ZHeapLink	link = chain->cursor.link;

	if (UndoIsFrozen(link.xid, link.address))
		return true;
	if (slot == ZHEAP_SHARED_SLOT)
		return chain->cursor.window == 0;

	if (!chain->status_known)
		chain->status = find_status(walk->vision, link.xid, link.address);
	return sees_foreign(walk->vision, link.xid, link.address, chain->status);
}

/* Look at a chain's next link.  Returns false if that ends the chain. */
static bool
judge_chain(ZHeapWalk *walk, int slot, bool need_age)
{
	ZHeapWalkChain *chain = &walk->chains[slot];

	if (!chain->judged)
	{
		if (rest_is_seen(walk, slot))
			return false;
		chain->judged = true;
		chain->next_age = -1;
	}

	if (need_age && chain->next_age < 0)
	{
		const ZHeapRecord *record = zheap_cursor_peek(&chain->cursor, &walk->reader);

		if (record == NULL)
			return false;
		chain->next_age = (uint32) (chain->cursor.base - record->sequence);
	}
	return true;
}

/* The active chain with the newest record; ZHEAP_NO_SLOT if there is none. */
static int
choose_chain(ZHeapWalk *walk)
{
	int			best = ZHEAP_NO_SLOT;
	bool		several = (walk->active & (walk->active - 1)) != 0;

	for (uint64 left = walk->active; left != 0; left &= left - 1)
	{
		int			slot = pg_rightmost_one_pos64(left);

		if (!judge_chain(walk, slot, several))
			end_chain(walk, slot);
		else if (best == ZHEAP_NO_SLOT ||
				 walk->chains[slot].next_age < walk->chains[best].next_age)
			best = slot;
	}
	return best;
}

/* Only damage can make a subtransaction commit before its top level. */
static bool
has_left_its_top(const UndoRecordHeader *undo, UndoAddress address)
{
	return XidFromFullTransactionId(undo->xid) != undo->top_xid &&
		UndoGetXidStatus(undo->xid, address) == UNDO_XID_COMMITTED &&
		TransactionIdIsInProgress(undo->top_xid);
}

/* In the shared chain each record has a status of its own (invariant 6). */
static void
judge_shared_record(ZHeapWalk *walk, ZHeapWalkChain *chain)
{
	const UndoRecordHeader *undo = &walk->record->undo;

	if (undo->flags & UNDO_RECORD_REVERTED)
	{
		walk->entries.next = walk->entries.end;
		return;
	}

	if (undo->top_xid == walk->running_top && has_left_its_top(undo, chain->cursor.link.address))
		zheap_report_bad_record(chain->cursor.link.address);

	/*
	 * Locks are never reverted, so an aborted one may pass for committed, but
	 * has no time.
	 */
	if (walk->vision->as_of != 0 && (undo->flags & UNDO_RECORD_PASSIVE) &&
		!(undo->flags & ZHEAP_RECORD_HISTORY))
	{
		walk->entries.next = walk->entries.end;
		return;
	}

	/* A transaction that commits under our eyes stays running to us. */
	walk->status = undo->top_xid == walk->running_top ? UNDO_XID_RUNNING :
		find_status(walk->vision, undo->xid, chain->cursor.link.address);
	walk->seen = sees_foreign(walk->vision, undo->xid, chain->cursor.link.address, walk->status);

	if (walk->seen && !(undo->flags & UNDO_RECORD_PASSIVE))
	{
		chain->cursor.window = Min(chain->cursor.window, walk->record->depth);
		rely_on(walk, undo->xid);
	}
}

/*
 * A rewrite's history ends the shared chain, and the links to it name the
 * rewrite, which had the table to itself.  Whoever sees that sees all of it.
 */
static bool
history_is_seen(const ZHeapWalk *walk, const ZHeapWalkChain *chain)
{
	ZHeapLink	link = chain->cursor.link;

	return (walk->record->undo.flags & ZHEAP_RECORD_HISTORY) &&
		sees_foreign(walk->vision, link.xid, link.address,
					 find_status(walk->vision, link.xid, link.address));
}

static bool
enter_record(ZHeapWalk *walk)
{
	while ((walk->slot = choose_chain(walk)) != ZHEAP_NO_SLOT)
	{
		ZHeapWalkChain *chain = &walk->chains[walk->slot];

		walk->record = zheap_cursor_read(&chain->cursor, &walk->reader);
		if (walk->record == NULL || history_is_seen(walk, chain))
		{
			walk->record = NULL;
			end_chain(walk, walk->slot);
			continue;
		}

		/* A status that damage has us infer could be waited on for ever. */
		if (TransactionIdIsValid(chain->top_xid) && walk->record->undo.top_xid != chain->top_xid)
			zheap_report_bad_record(chain->cursor.link.address);

		walk->entries = zheap_entries_of(walk->record, chain->cursor.link.address);
		walk->run_next = InvalidOffsetNumber;
		walk->status = chain->status;
		walk->seen = false;
		if (walk->slot == ZHEAP_SHARED_SLOT)
			judge_shared_record(walk, chain);
		if (walk->status == UNDO_XID_MINE)
			walk->seen = walk->record->cid < walk->vision->cid;
		return true;
	}
	return false;
}

/* Rows that wait for other chains count too: they may come to this one. */
static bool
summary_concerns_us(const ZHeapSummary *summary, const void *arg)
{
	const ZHeapWalk *walk = arg;

	for (OffsetNumber offset = walk->first; offset <= walk->last; offset++)
	{
		if (walk->waits_for[offset] != ZHEAP_NO_SLOT &&
			zheap_summary_has(summary, summary->changed, offset))
			return true;
	}
	return false;
}

static bool
summary_concerns_anyone(const ZHeapSummary *summary, const void *arg)
{
	return true;
}

/* To a snapshot, a subtransaction of ours that aborted since is running. */
static bool
may_have_aborted(const ZHeapVision *vision, UndoXidStatus status)
{
	return status == UNDO_XID_ABORTED ||
		(status == UNDO_XID_RUNNING && vision->snapshot != NULL && !vision->exact_status);
}

static void
leave_record(ZHeapWalk *walk, ZHeapSummaryFilter concerns)
{
	ZHeapWalkChain *chain = &walk->chains[walk->slot];
	ZHeapSummary passed = zheap_longest_skip(walk->record, concerns, walk);
	FullTransactionId xid = chain->cursor.link.xid;
	TransactionId top_xid = walk->record->undo.top_xid;

	chain->cursor.link = passed.skip;
	chain->judged = false;
	walk->record = NULL;

	if (walk->slot == ZHEAP_SHARED_SLOT)
	{
		chain->cursor.window -= Min(chain->cursor.window, 1 + passed.count);
		return;
	}

	/* Invariant 2 tells the next status, except beneath an aborted record. */
	chain->top_xid = passed.depth > 0 ? top_xid : InvalidTransactionId;
	if (passed.depth == 0)
		chain->status = UNDO_XID_COMMITTED;
	chain->status_known = !may_have_aborted(walk->vision, chain->status) ||
		FullTransactionIdEquals(xid, chain->cursor.link.xid);
}

/* The current record names a row that waits for it.  Is that a step? */
static bool
take_entry(ZHeapWalk *walk, ZHeapStep *step)
{
	const ZHeapRecord *record = walk->record;
	const ZHeapEntry *entry = &step->entry;
	ZHeapLink	link = walk->chains[walk->slot].cursor.link;
	bool		seen = walk->seen &&
		!(walk->vision->undelete && ZHeapEntryIsRemoval(entry->kind));

	zheap_walk_drop(walk, entry->offset);
	if (seen || ZHeapEntryIsInsertion(entry->kind))
		set_origin(walk, entry->offset, link);
	else
		zheap_walk_add(walk, entry->offset, entry->previous_slot);

	if (seen)
	{
		rely_on(walk, record->undo.xid);
		return false;
	}

	step->link.xid = record->undo.xid;
	step->link.address = link.address;
	step->top_xid = record->undo.top_xid;
	step->cid = record->cid;
	step->status = walk->status;
	if (entry->kind == ZHEAP_ENTRY_MOVE || entry->kind == ZHEAP_ENTRY_SPECULATIVE)
		memcpy(&step->u, entry->data, entry->size);
	if (entry->kind == ZHEAP_ENTRY_MOVE && !ItemPointerIsValid(&step->u.new_tid))
		zheap_report_bad_record(link.address);
	if (walk->status == UNDO_XID_RUNNING && walk->vision->snapshot == NULL)
		walk->running_top = record->undo.top_xid;
	return true;
}

static bool
next_in_run(ZHeapWalk *walk, ZHeapStep *step)
{
	while (walk->run_next <= walk->last)
	{
		OffsetNumber offset = walk->run_next++;

		if (walk->waits_for[offset] != walk->slot)
			continue;
		memset(&step->entry, 0, sizeof(ZHeapEntry));
		step->entry.kind = ZHEAP_ENTRY_RUN;
		step->entry.offset = offset;
		if (take_entry(walk, step))
			return true;
	}
	return false;
}

static bool
next_in_record(ZHeapWalk *walk, ZHeapStep *step)
{
	ZHeapEntry *entry = &step->entry;

	/* A run is a record's last entry. */
	while (walk->run_next == InvalidOffsetNumber)
	{
		if (!(walk->active & SLOT_BIT(walk->slot)) ||
			!zheap_next_entry(&walk->entries, entry))
			return false;

		if (entry->kind == ZHEAP_ENTRY_RUN)
			walk->run_next = Max(entry->offset, walk->first);
		else if (entry->offset >= walk->first && entry->offset <= walk->last &&
				 walk->waits_for[entry->offset] == walk->slot &&
				 entry->kind != ZHEAP_ENTRY_LOCK &&
				 take_entry(walk, step))
			return true;
	}
	return next_in_run(walk, step);
}

/*
 * For a walk whose one row stands for others, so that nothing may be passed over.  Take
 * its next step if that is a patch, and the very next entry.  Otherwise more rows can be
 * added, and zheap_walk_next() goes on.
 */
bool
zheap_walk_lead(ZHeapWalk *walk, ZHeapStep *step)
{
	ZHeapEntries rest;

	if (walk->record != NULL)
	{
		if (walk->entries.next < walk->entries.end)
			return false;
		leave_record(walk, summary_concerns_anyone);
	}
	if (!enter_record(walk) || walk->seen || walk->status == UNDO_XID_ABORTED)
		return false;

	rest = walk->entries;
	if (!zheap_next_entry(&rest, &step->entry) || step->entry.kind != ZHEAP_ENTRY_PATCH ||
		step->entry.offset != walk->first)
		return false;
	walk->entries = rest;
	return take_entry(walk, step);
}

/* Returns false when every row is done. */
bool
zheap_walk_next(ZHeapWalk *walk, ZHeapStep *step)
{
	while (walk->active != 0 && (walk->record != NULL || enter_record(walk)))
	{
		if (next_in_record(walk, step))
			return true;
		leave_record(walk, summary_concerns_us);
	}
	return false;
}

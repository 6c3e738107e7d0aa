/*-------------------------------------------------------------------------
 *
 * zheap_fetch.c
 *	  Fetches a row by its TID, under any kind of snapshot.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_fetch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/read.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"

static ZHeapVision
vision_of(Snapshot snapshot)
{
	ZHeapVision vision;

	switch (snapshot->snapshot_type)
	{
		case SNAPSHOT_MVCC:
			vision = zheap_snapshot_vision(snapshot);
			vision.exact_status = IsolationIsSerializable();
			return vision;
		case SNAPSHOT_SELF:
		case SNAPSHOT_ANY:
		case SNAPSHOT_TOAST:
		case SNAPSHOT_DIRTY:
		case SNAPSHOT_NON_VACUUMABLE:
			vision = zheap_latest_vision(InvalidCommandId);
			vision.undelete = snapshot->snapshot_type == SNAPSHOT_ANY;
			return vision;
		case SNAPSHOT_HISTORIC_MVCC:
			break;
	}
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("zheap tables cannot be read during logical decoding")));
}

static bool
insertion_aborted(const ZHeapReading *reading)
{
	return reading->unborn && reading->nunseen == 0;
}

/* This reads no undo, so a later writer in the same slot makes it say no. */
static bool
is_surely_dead(Relation rel, Buffer buffer, const ZHeapReading *reading)
{
	ZHeapVision vision = zheap_removable_vision(rel, false);

	return insertion_aborted(reading) ||
		(reading->deleted &&
		 zheap_chain_is_seen(&vision, BufferGetPage(buffer),
							 reading->page_state & ZHEAP_SLOT_MASK));
}

/* All that the latest vision leaves unseen is one running transaction's. */
static bool
satisfies_dirty(const ZHeapReading *reading, Snapshot snapshot)
{
	if (reading->nunseen == 0)
		return zheap_reading_exists(reading);

	if (!reading->unborn)
		snapshot->xmax = XidFromFullTransactionId(reading->oldest.link.xid);
	else
	{
		snapshot->xmin = XidFromFullTransactionId(reading->oldest.link.xid);
		if (reading->page_info & ZHEAP_SPECULATIVE)
			snapshot->speculativeToken = reading->oldest.u.token;
	}
	return true;
}

static bool
satisfies(Relation rel, Buffer buffer, const ZHeapReading *reading, Snapshot snapshot)
{
	switch (snapshot->snapshot_type)
	{
		case SNAPSHOT_ANY:
		case SNAPSHOT_TOAST:
			return true;
		case SNAPSHOT_DIRTY:
			return satisfies_dirty(reading, snapshot);
		case SNAPSHOT_NON_VACUUMABLE:
			return !is_surely_dead(rel, buffer, reading);
		default:
			return zheap_reading_exists(reading);
	}
}

/*
 * A change that has been put off is nothing to an MVCC snapshot, but the other kinds must
 * know of it.  Returns whether the row, which is visible on the page, still is.
 */
static bool
satisfies_pending(Relation rel, const ItemPointerData *tid, ZHeapReading *reading, Snapshot snapshot)
{
	const ZHeapPendingRow *pending = zheap_find_pending(rel, tid);

	if (pending == NULL)
	{
		if (snapshot->snapshot_type == SNAPSHOT_DIRTY && reading->nunseen == 0)
			snapshot->xmax = zheap_find_changer(rel, ItemPointerGetBlockNumber(tid),
												ItemPointerGetOffsetNumber(tid));
		return true;
	}
	if (snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE)
		return true;
	if (pending->length == 0)
	{
		zheap_note_pending(&reading->version);
		return snapshot->snapshot_type == SNAPSHOT_ANY;
	}

	reading->row = ZHeapMyPending.bytes + pending->start;
	reading->length = pending->length;
	reading->version = (ZHeapVersion)
	{
		.origin.xid = ZHeapMyPending.hold->xid,.resolved = true,.cmin = ZHeapMyPending.cid
	};
	return true;
}

static void
check_conflicts_out(Relation rel, const ZHeapReading *reading, Snapshot snapshot)
{
	if (reading->nunseen == 0 || !CheckForSerializableConflictOutNeeded(rel, snapshot))
		return;
	zheap_check_conflict_out(rel, snapshot, &reading->oldest);
	if (reading->unborn && reading->nunseen > 1)
		zheap_check_conflict_out(rel, snapshot, &reading->newest);
}

/*
 * Fetch from a pinned page.  SnapshotAny gets the newest version that is ours
 * or committed, even of a deleted row.  *all_dead, if wanted, is set when no
 * index entry for the TID can matter any more.
 *
 * With "peek", SERIALIZABLE is told nothing.  Returns the number of changes that were
 * taken back in *nunseen.
 */
bool
zheap_fetch_counting(Relation rel, Buffer buffer, const ItemPointerData *tid, Snapshot snapshot,
					 TupleTableSlot *slot, bool *all_dead, bool peek, int *nunseen)
{
	ZHeapVision vision = vision_of(snapshot);
	ZHeapRowBuffer scratch;
	ZHeapReading reading;
	bool		found;
	bool		visible;

	Assert(BufferGetBlockNumber(buffer) == ItemPointerGetBlockNumberNoCheck(tid));

	if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
	{
		snapshot->xmin = snapshot->xmax = InvalidTransactionId;
		snapshot->speculativeToken = 0;
	}

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(buffer);
	found = zheap_read_row(buffer, ItemPointerGetOffsetNumberNoCheck(tid), &vision,
						   &scratch, &reading);
	visible = found && satisfies(rel, buffer, &reading, snapshot) &&
		(snapshot->snapshot_type == SNAPSHOT_MVCC || satisfies_pending(rel, tid, &reading, snapshot));

	if (visible)
	{
		zheap_slot_store(slot, rel, tid, &reading);
		if (IsolationIsSerializable() && !peek)
			zheap_predicate_lock(rel, snapshot, &slot->tts_tid, reading.row, reading.length,
								 &zheap_slot_of(slot)->version);
	}
	if (all_dead != NULL)
		*all_dead = (!found || (!visible && is_surely_dead(rel, buffer, &reading))) &&
			zheap_death_is_durable(rel, buffer, found ? &reading : NULL);
	if (found && !peek)
		check_conflicts_out(rel, &reading, snapshot);
	*nunseen = found ? reading.nunseen : 0;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return visible;
}

bool
zheap_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot,
						TupleTableSlot *slot)
{
	Buffer		buffer = zheap_pin_page_of(rel, tid);
	bool		found = zheap_fetch_from(rel, buffer, tid, snapshot, slot, NULL);

	ReleaseBuffer(buffer);
	return found;
}

/* Only damage can make a scan and a fetch under one snapshot disagree. */
void
zheap_report_lost_row(Buffer buffer, const ItemPointerData *tid)
{
	zheap_report_corruption(buffer,
							psprintf(_("Row %u is invisible to the snapshot that found it."),
									 ItemPointerGetOffsetNumber(tid)));
}

/* The TID's page: pinned, locked in shared mode, and checked. */
Buffer
zheap_share_page(Relation rel, const ItemPointerData *tid)
{
	Buffer		buffer = zheap_pin_page_of(rel, tid);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(buffer);
	return buffer;
}

bool
zheap_tuple_tid_valid(TableScanDesc desc, ItemPointer tid)
{
	return ItemPointerIsValid(tid) &&
		ItemPointerGetBlockNumber(tid) < ((ZHeapScan) desc)->nblocks;
}

/* Follow a row's moves for as long as the scan's snapshot sees them. */
void
zheap_get_latest_tid(TableScanDesc desc, ItemPointer tid)
{
	ZHeapVision vision = vision_of(desc->rs_snapshot);
	ItemPointerData current = *tid;
	ZHeapTrail	trail = {0};
	bool		moved = true;

	while (moved)
	{
		Buffer		buffer = zheap_share_page(desc->rs_rd, &current);
		OffsetNumber offset = ItemPointerGetOffsetNumber(&current);
		ZHeapRowBuffer scratch;
		ZHeapReading reading;
		ZHeapStep	step;

		moved = false;
		if (zheap_read_row(buffer, offset, &vision, &scratch, &reading))
		{
			check_conflicts_out(desc->rs_rd, &reading, desc->rs_snapshot);
			if (zheap_reading_exists(&reading))
				*tid = current;
			moved = reading.deleted && zheap_last_change(buffer, offset, &step) &&
				step.entry.kind == ZHEAP_ENTRY_MOVE &&
				!ItemPointerIndicatesMovedPartitions(&step.u.new_tid);
		}
		if (moved)
		{
			zheap_check_move(&trail, desc->rs_rd, buffer, &step.u.new_tid);
			current = step.u.new_tid;
		}
		UnlockReleaseBuffer(buffer);
		CHECK_FOR_INTERRUPTS();
	}
}

static bool
is_old_and_seen(const ZHeapVersion *frozen, const ZHeapVersion *other,
				const ZHeapVision *vision)
{
	return frozen->origin.address == InvalidUndoAddress &&
		(other->origin.address == InvalidUndoAddress ||
		 zheap_link_is_seen(vision, ZHEAP_FIRST_SLOT, other->origin));
}

/* Is the slot's version the very one that the snapshot sees? */
bool
zheap_tuple_satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	ZHeapTupleTableSlot *zslot = zheap_slot_of(slot);
	ZHeapVision vision = vision_of(snapshot);
	ZHeapRowBuffer scratch;
	ZHeapReading seen;
	Buffer		buffer;
	bool		visible;

	if (!zslot->has_version)
		elog(ERROR, "zheap slot holds no stored row");
	if (snapshot->snapshot_type == SNAPSHOT_ANY)
		return true;

	buffer = zheap_share_page(rel, &slot->tts_tid);
	visible = zheap_read_row(buffer, ItemPointerGetOffsetNumber(&slot->tts_tid),
							 &vision, &scratch, &seen) &&
		satisfies(rel, buffer, &seen, snapshot);
	UnlockReleaseBuffer(buffer);
	if (!visible)
		return false;

	if (zheap_same_origin(seen.version.origin, zslot->version.origin))
		return true;
	zheap_version_resolve(&seen.version, &slot->tts_tid);
	zheap_version_resolve(&zslot->version, &slot->tts_tid);

	if (zheap_same_origin(seen.version.origin, zslot->version.origin))
		return true;

	/* The same version may have frozen between the two searches. */
	return is_old_and_seen(&seen.version, &zslot->version, &vision) ||
		is_old_and_seen(&zslot->version, &seen.version, &vision);
}

/*-------------------------------------------------------------------------
 *
 * undo_discard.c
 *	  A round of the discard worker.
 *
 * Each round finds the oldest xid that anyone might still need, and only then
 * surveys the undo written since the last round.  So every older transaction
 * has been seen, and has either committed or become a pending rollback.  The
 * horizon moves up to the oldest of all these, and the segments behind it go.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_discard.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/smgr.h"
#include "utils/injection_point.h"

FullTransactionId UndoCleanupCutoff;

static UndoInventory inventory;

static FullTransactionId
older_if_valid(FullTransactionId xid, FullTransactionId other)
{
	return FullTransactionIdIsValid(other) &&
		FullTransactionIdPrecedes(other, xid) ? other : xid;
}

static void
store_meta(const UndoMetaData *meta, bool flush)
{
	UndoMetaData stored = UndoGetMeta(NULL);

	if (memcmp(meta, &stored, sizeof(UndoMetaData)) == 0)
		return;
	UndoBeginWork();
	UndoLogMeta(meta, flush);
	UndoEndWork();
}

static bool
is_behind(const SurveyedSegment *entry, FullTransactionId xid)
{
	return entry->complete && entry->retry_at == 0 &&
		FullTransactionIdPrecedes(entry->newest_xid, xid);
}

/* Returns how far WAL must be flushed before these segments go. */
static XLogRecPtr
strike_segments_behind(FullTransactionId horizon)
{
	XLogRecPtr	last = InvalidXLogRecPtr;

	UndoBeginWork();
	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		XLogRecPtr	lsn;

		if (entry->struck || !is_behind(entry, horizon))
			continue;
		lsn = UndoLedgerStrike(entry->segment);
		last = Max(last, lsn);
		entry->struck = true;
	}
	UndoEndWork();
	return last;
}

/*
 * Have the pages of a segment's records cleaned, if they are all older than the
 * cutoff.  Whatever this misses is left to writers and to VACUUM.
 */
static void
clean_pages(SurveyedSegment *entry)
{
	UndoSweep	sweep = {
		.start = entry->cleaned,
		.end = entry->surveyed,
		.has_gaps = entry->has_gaps
	};

	if (entry->retry_at != 0 ||
		FullTransactionIdFollowsOrEquals(entry->newest_xid, UndoCleanupCutoff))
		return;
	if (entry->needs_cleanup)
		UndoRunSweep(&sweep, UNDO_TASK_CLEAN);
	entry->needs_cleanup = false;
	entry->cleaned = entry->surveyed;
}

/* Returns the number of the oldest permanent segment that is left. */
static uint64
clean_and_discard(void)
{
	FullTransactionId frozen_before = UndoGetFrozenBefore();
	uint64		oldest_number = inventory.unknown_number;

	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		CHECK_FOR_INTERRUPTS();
		clean_pages(entry);
		if (entry->struck && is_behind(entry, frozen_before))
		{
			INJECTION_POINT("undo-before-discard", NULL);
			UndoRemoveSegment(entry->segment);
			inventory.segments = foreach_delete_current(inventory.segments, entry);
			pfree(entry);
			UndoPoolSetCount(inventory.unknown_number, list_length(inventory.segments));
			UndoPoolNoteDiscarded(1);
		}
		else if (UndoSegmentKind(entry->segment) == UNDO_PERMANENT)
			oldest_number = Min(oldest_number, UndoSegmentNumber(entry->segment));
	}
	UndoPoolSetCount(inventory.unknown_number, list_length(inventory.segments));
	return oldest_number;
}

void
UndoDiscardRound(void)
{
	FullTransactionId xmin = UndoOldestXmin();
	FullTransactionId retained = UndoApplyRetention(xmin);
	FullTransactionId horizon;
	UndoPoolSnapshot *pool;
	UndoMetaData meta;
	XLogRecPtr	struck_at;
	bool		sure;

	/*
	 * Even without undo, our predecessor may not have logged its last
	 * discard, and a meta page that was made anew has a horizon far in the
	 * past.
	 */
	meta = UndoGetMeta(NULL);
	if (UndoPoolCount() == 0 && meta.oldest_number >= meta.next_number &&
		!ignore_damaged_undo)
		return;

	pool = UndoPoolInspect(retained);
	sure = UndoSurvey(&inventory, pool);

	UndoQueueDispatch();
	while (!IsUnderPostmaster && UndoQueueRunJob())
		UndoQueueDispatch();

	/* A transaction returns its segment a moment after it has ended. */
	horizon = older_if_valid(xmin, pool->oldest_writer);
	horizon = older_if_valid(horizon, UndoQueueOldestXid());

	meta.next_number = pool->next_number;
	if (sure)
		meta.horizon = FullTransactionIdNewer(meta.horizon, older_if_valid(horizon, retained));
	struck_at = strike_segments_behind(meta.horizon);
	store_meta(&meta, true);
	XLogFlush(struck_at);
	UndoAdvanceFrozenBefore(xmin);

	/* Retention keeps undo, but not the space of deleted rows. */
	UndoCleanupCutoff = FullTransactionIdNewer(horizon, UndoGetFrozenBefore());

	/* Only now may recovery discard them, as their pages have been cleaned. */
	meta.oldest_number = clean_and_discard();
	store_meta(&meta, false);
	smgrdestroyall();
}

/*
 * On a standby, repeat each of the primary's discards once our own snapshots
 * have passed the horizon that it had then.
 */
void
UndoStandbyRound(void)
{
	static UndoMetaData awaited;
	static XLogRecPtr awaited_lsn;
	static uint64 discarded_before = 0;

	if (awaited.oldest_number <= discarded_before)
	{
		UndoBeginWork();
		awaited = UndoGetMeta(&awaited_lsn);
		UndoEndWork();
	}

	UndoAdvanceFrozenBefore(UndoOldestXmin());
	if (awaited.oldest_number <= discarded_before ||
		FullTransactionIdPrecedes(UndoGetFrozenBefore(), awaited.horizon))
		return;

	/* After a restart, queries must not begin before that horizon is back. */
	XLogFlush(awaited_lsn);
	UndoPoolNoteDiscarded(UndoRemoveSegmentsBefore(awaited.oldest_number));
	discarded_before = awaited.oldest_number;
	smgrdestroyall();
}

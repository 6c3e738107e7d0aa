/*-------------------------------------------------------------------------
 *
 * undo_discard.c
 *	  A round of the discard worker on a primary.
 *
 * Each round finds the oldest xids that anyone might still need, and only then surveys
 * the undo written since the last round.  So every older transaction has been seen, and
 * has either committed or become a pending rollback.  Each database's horizon moves up to
 * the oldest of all these, and the segments behind the horizons go.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_discard.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/injection_point.h"
#include "utils/timestamp.h"

static UndoInventory inventory;

static void
store_meta(const UndoMetaData *meta, bool flush)
{
	UndoMetaData stored;

	UndoGetMeta(&stored);
	if (stored.horizons.nlaggards == meta->horizons.nlaggards &&
		memcmp(meta, &stored, SizeOfUndoMetaData(meta->horizons.nlaggards)) == 0)
		return;

	UndoBeginWork();
	UndoLogMeta(meta, flush);
	UndoEndWork();
}

/*
 * Have the pages of the records cleaned, in segments that are wholly behind the
 * cutoffs.  Whatever this misses is left to writers and to VACUUM.
 */
static void
clean_pages(const UndoHorizons *cutoffs)
{
	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		UndoSweep	sweep = {
			.start = entry->cleaned,
			.end = entry->surveyed,
			.has_gaps = entry->has_gaps
		};

		if (entry->retry_at != 0 || !UndoOutlineIsBehind(&entry->outline, cutoffs))
			continue;

		CHECK_FOR_INTERRUPTS();
		if (entry->needs_cleanup)
			UndoRunSweep(&sweep, UNDO_TASK_CLEAN, cutoffs);
		entry->needs_cleanup = false;
		entry->cleaned = entry->surveyed;
	}
}

static bool
may_go(const SurveyedSegment *entry, const UndoHorizons *frozen)
{
	return entry->complete && entry->retry_at == 0 &&
		UndoOutlineIsBehind(&entry->outline, frozen);
}

/* No file goes before it is off the ledger on disk (invariant I). */
static void
strike_segments(const UndoHorizons *frozen)
{
	bool		any_permanent = false;

	UndoBeginWork();
	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		if (!may_go(entry, frozen))
			continue;
		UndoLedgerStrike(entry->segment);
		entry->struck = true;
		any_permanent |= UndoSegmentKind(entry->segment) == UNDO_PERMANENT;
	}
	if (any_permanent)
		UndoLedgerSync();
	UndoEndWork();
}

/* Returns the number of the oldest permanent segment that is left. */
static uint64
remove_segments(const UndoHorizons *frozen)
{
	uint64		oldest_number = inventory.unknown_number;

	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		if (may_go(entry, frozen))
		{
			Assert(entry->struck);
			CHECK_FOR_INTERRUPTS();
			INJECTION_POINT("undo-before-discard", NULL);
			UndoRemoveSegment(entry->segment);
			inventory.segments = foreach_delete_current(inventory.segments, entry);
			list_free(entry->outline.databases);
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

/*
 * Writers come first, so the oldest history goes once undo is half full.  Returns the
 * xid that its horizon must reach for that.
 */
static FullTransactionId
history_in_the_way(void)
{
	int64		excess = UndoIsHalfFull() ? UndoPoolCountWithTemp() - undo_max_size / 2 + 1 : 0;
	FullTransactionId xid = InvalidFullTransactionId;

	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		if (excess <= 0)
			break;
		if (!entry->outline.is_history)
			continue;
		xid = FullTransactionIdNewer(xid, entry->outline.newest_xid);
		excess--;
	}
	if (FullTransactionIdIsValid(xid))
		FullTransactionIdAdvance(&xid);
	return xid;
}

/* "needed" and "kept" are the round's limits without and with the retention. */
static void
report_obstacles(UndoSegment damaged, const UndoHorizons *horizons,
				 const UndoHorizons *needed, const UndoHorizons *kept)
{
	static FullTransactionId last_horizon;
	UndoObstacles obstacles = {.damaged = damaged,.since = UndoGetObstacles().since};
	FullTransactionId horizon;
	FullTransactionId retained;
	int			nhistory = 0;

	foreach_ptr(SurveyedSegment, entry, inventory.segments)
	{
		if (UndoOutlineIsRetained(&entry->outline) &&
			FullTransactionIdPrecedes(UndoGetHistory()->horizon, UndoHorizonOf(horizons, InvalidOid)))
			nhistory++;
		else if (!OidIsValid(obstacles.database))
			obstacles.database = UndoOutlineLaggard(&entry->outline, horizons);
	}

	horizon = UndoHorizonOf(horizons, obstacles.database);
	if (!FullTransactionIdEquals(horizon, last_horizon))
		obstacles.since = GetCurrentTimestamp();
	last_horizon = horizon;

	retained = UndoHorizonOf(kept, obstacles.database);
	if (FullTransactionIdPrecedes(retained, UndoHorizonOf(needed, obstacles.database)))
		obstacles.retained = XidFromFullTransactionId(FullTransactionIdNewer(retained, horizon));

	/*
	 * History is nearly always the oldest, and must not hide what makes undo
	 * grow.
	 */
	obstacles.is_history = nhistory > list_length(inventory.segments) / 2;
	if (obstacles.is_history)
		obstacles.retained = XidFromFullTransactionId(UndoGetHistory()->horizon);

	UndoFinishRound(&obstacles);
}

/*
 * Can no page name an xid that is not frozen?  A copied database may, even when its
 * template's undo has gone, for as long as it lags (invariant C).
 */
static bool
is_dormant(const UndoMetaData *meta)
{
	return UndoPoolCount() == 0 && meta->horizons.nlaggards == 0;
}

/* Between rounds: find what has aborted since, and leave all else alone. */
void
UndoFindRollbacks(void)
{
	if (UndoPoolCount() > 0)
		UndoSurvey(&inventory, UndoPoolInspect(NULL));
}

/* For the discard worker, or a single-user backend.  Leaks into the current context. */
void
UndoDiscardRound(void)
{
	UndoHorizons needed;
	UndoHorizons kept;
	UndoHorizons decided;
	UndoHorizons frozen;
	UndoPoolSnapshot *pool;
	UndoMetaData meta;
	UndoSegment damaged;

	Assert(!RecoveryInProgress());

	UndoFindLimits(&needed);
	kept = needed;
	UndoApplyRetention(&kept);

	/*
	 * Even without undo, our predecessor may not have logged its last
	 * discard, and a meta page that was made anew has a horizon far in the
	 * past.
	 */
	UndoGetMeta(&meta);
	if (is_dormant(&meta) && meta.oldest_number >= meta.next_number && !ignore_damaged_undo)
	{
		UndoSaveClock(&meta.history);
		store_meta(&meta, false);
		UndoLogCompleteTime();
		report_obstacles(0, &meta.horizons, &needed, &kept);
		return;
	}

	pool = UndoPoolInspect(&kept);
	damaged = UndoSurvey(&inventory, pool);
	UndoQueueDispatch();
	while (!IsUnderPostmaster && UndoQueueRunJob())
		UndoQueueDispatch();

	/* A transaction returns its segment a moment after it has ended. */
	decided = needed;
	UndoLowerHorizons(&decided, &pool->writers);
	UndoQueueHoldBack(&decided);

	meta.next_number = pool->next_number;
	if (damaged == 0)
	{
		UndoHorizons horizons = decided;

		UndoLowerHorizons(&horizons, &kept);
		UndoRaiseHorizons(&meta.horizons, &horizons);
	}
	UndoExpireHistory(&meta, history_in_the_way());
	store_meta(&meta, true);
	UndoLogCompleteTime();
	UndoTruncateTimes(InvalidXLogRecPtr);
	UndoAdvanceFrozen(&needed);
	UndoGetFrozen(&frozen);

	/* undo_retention keeps undo, but not the space of deleted rows. */
	UndoRaiseHorizons(&decided, &frozen);
	clean_pages(&decided);

	strike_segments(&frozen);
	meta.oldest_number = remove_segments(&frozen);
	store_meta(&meta, false);
	smgrdestroyall();

	report_obstacles(damaged, &meta.horizons, &needed, &kept);
}

/*
 * Keep the commit log, and hold off wraparound, for the xids that undo has
 * yet to decide.  Without any undo, the horizon stands still and means
 * nothing; it may then be older than the commit log.
 */
TransactionId
UndoLimitFrozenXid(TransactionId frozenXid)
{
	FullTransactionId next;
	FullTransactionId limit;
	TransactionId oldest;
	UndoMetaData meta;

	UndoGetMeta(&meta);
	if (is_dormant(&meta))
		return frozenXid;

	/* Single-user mode is the last resort, and has no worker to wait for. */
	if (!IsUnderPostmaster)
		UndoDiscardRound();

	LWLockAcquire(XidGenLock, LW_SHARED);
	next = TransamVariables->nextXid;
	oldest = TransamVariables->oldestXid;
	LWLockRelease(XidGenLock);

	UndoGetMeta(&meta);
	limit = FullTransactionIdNewer(UndoHorizonOf(&meta.horizons, InvalidOid),
								   FullTransactionIdFromAllowableAt(next, oldest));
	return TransactionIdOlder(frozenXid, XidFromFullTransactionId(limit));
}

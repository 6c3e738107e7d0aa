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
#include "storage/procarray.h"
#include "storage/smgr.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* A rollback this small is done at once, rather than start a worker. */
#define INLINE_ROLLBACK_SIZE	1024

/* How long to leave a segment alone that could not be read. */
#define SURVEY_RETRY_MS			10000

/* The records that one transaction wrote in one segment. */
typedef struct UndoExtent
{
	FullTransactionId top_xid;
	Oid			database;
	UndoAddress start;
	UndoAddress end;
	bool		has_subxacts;
} UndoExtent;

typedef struct SurveyedSegment
{
	UndoSegment segment;
	UndoAddress surveyed;		/* we have seen everything below here */
	bool		complete;		/* closed, and surveyed to its end */
	bool		needs_cleanup;
	FullTransactionId newest_xid;
	TimestampTz retry_at;
} SurveyedSegment;

/* All of these live in TopMemoryContext. */
static List *segments = NIL;	/* SurveyedSegments, oldest first */
static List *undecided = NIL;	/* UndoExtents of running transactions */
static uint64 unknown_number = 0;	/* the first that we have not looked for */

static List *
append_copy(List *list, const void *item, Size size)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

	list = lappend(list, memcpy(palloc(size), item, size));
	MemoryContextSwitchTo(context);
	return list;
}

static void
add_segment(UndoSegment segment)
{
	SurveyedSegment entry = {
		.segment = segment,
		.surveyed = UndoSegmentStart(segment)
	};

	segments = append_copy(segments, &entry, sizeof(entry));
}

/* An open segment may not have its file yet, and a closed one never. */
static void
look_for_segment(const UndoPoolSnapshot *pool, uint64 number)
{
	const UndoOpenSegment *open = UndoPoolFindOpen(pool, number);

	if (open != NULL)
		add_segment(open->segment);
	else if (UndoSegmentExists(MakeUndoSegment(UNDO_PERMANENT, number)))
		add_segment(MakeUndoSegment(UNDO_PERMANENT, number));
	else if (UndoSegmentExists(MakeUndoSegment(UNDO_UNLOGGED, number)))
		add_segment(MakeUndoSegment(UNDO_UNLOGGED, number));
}

static void
find_new_segments(const UndoPoolSnapshot *pool)
{
	if (unknown_number == 0)
	{
		int			count;
		const UndoSegment *files = UndoListSegments(&count);
		uint64		first = pool->next_number;

		/* Go by the directory as far as it is sure to be complete. */
		for (int i = 0; i < pool->nopen; i++)
			first = Min(first, UndoSegmentNumber(pool->open[i].segment));
		for (int i = 0; i < count && UndoSegmentNumber(files[i]) < first; i++)
			add_segment(files[i]);
		unknown_number = first;
		UndoQueueReset();
	}

	while (unknown_number < pool->next_number)
	{
		look_for_segment(pool, unknown_number);
		unknown_number = UndoNumberAfter(unknown_number);
	}
}

static bool
has_aborted_subxact(const UndoExtent *extent)
{
	UndoScan	scan;
	const UndoRecordHeader *record;

	UndoBeginScan(&scan, extent->start, extent->end);
	while ((record = UndoScanNext(&scan)) != NULL)
	{
		if (!(record->flags & UNDO_RECORD_PASSIVE) &&
			UndoGetEndedXidStatus(record->xid, scan.address) == UNDO_XID_ABORTED)
			return true;
	}
	return false;
}

/* Returns false while the transaction runs.  Adds to *aborted otherwise. */
static bool
decide_extent(const UndoExtent *extent, List **aborted)
{
	UndoXidStatus status = UndoGetXidStatus(extent->top_xid, extent->start);

	if (status == UNDO_XID_RUNNING || status == UNDO_XID_MINE)
		return false;

	if (status == UNDO_XID_ABORTED ||
		(extent->has_subxacts && has_aborted_subxact(extent)))
		*aborted = lappend(*aborted,
						   memcpy(palloc_object(UndoExtent), extent, sizeof(UndoExtent)));
	return true;
}

static void
finish_extent(const UndoExtent *extent, List **aborted)
{
	if (FullTransactionIdIsValid(extent->top_xid) &&
		!decide_extent(extent, aborted))
		undecided = append_copy(undecided, extent, sizeof(UndoExtent));
}

static void
survey_range(SurveyedSegment *entry, UndoAddress end, List **aborted)
{
	UndoScan	scan;
	UndoExtent	extent = {0};
	const UndoRecordHeader *record;
	FullTransactionId next_xid = ReadNextFullTransactionId();

	UndoBeginScan(&scan, entry->surveyed, end);
	while ((record = UndoScanNext(&scan)) != NULL)
	{
		FullTransactionId top_xid = UndoRecordTopXid(record);

		if (FullTransactionIdFollowsOrEquals(record->xid, next_xid) ||
			!FullTransactionIdIsNormal(top_xid))
			UndoReportCorruption(scan.address,
								 _("A record has an impossible transaction ID."));
		if (record->flags & UNDO_RECORD_CLEANUP)
			entry->needs_cleanup = true;
		if (record->flags & UNDO_RECORD_PASSIVE)
			continue;

		if (!FullTransactionIdEquals(top_xid, extent.top_xid))
		{
			finish_extent(&extent, aborted);
			extent.top_xid = top_xid;
			extent.database = record->locator.dbOid;
			extent.start = scan.address;
			extent.has_subxacts = false;
		}
		extent.end = Min(scan.next, end);
		extent.has_subxacts |= !FullTransactionIdEquals(record->xid, top_xid);
	}
	finish_extent(&extent, aborted);

	entry->surveyed = end;
	entry->newest_xid = FullTransactionIdNewer(entry->newest_xid, scan.newest_xid);
}

static void
survey_segment(SurveyedSegment *entry, const UndoPoolSnapshot *pool,
			   List **aborted)
{
	const UndoOpenSegment *open = UndoPoolFindOpen(pool, UndoSegmentNumber(entry->segment));

	if (open != NULL)
		survey_range(entry, open->released, aborted);
	else
	{
		uint64		size = (uint64) UndoSegmentBlocks(entry->segment) * BLCKSZ;

		survey_range(entry, UndoSegmentStart(entry->segment) + size, aborted);
		entry->complete = true;
	}
}

/* Returns false if the segment could not be read, and may hide a rollback. */
static bool
try_survey_segment(SurveyedSegment *entry, const UndoPoolSnapshot *pool,
				   List **aborted)
{
	MemoryContext context = CurrentMemoryContext;

	if (entry->retry_at != 0 && entry->retry_at > GetCurrentTimestamp())
		return false;

	UndoBeginWork();
	PG_TRY();
	{
		survey_segment(entry, pool, aborted);
		entry->retry_at = 0;
		UndoEndWork();
	}
	PG_CATCH();
	{
		UndoRecoverFromError(context, WARNING, NULL);
		entry->retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													  SURVEY_RETRY_MS);
	}
	PG_END_TRY();
	return entry->retry_at == 0;
}

static void
start_rollbacks(List *aborted)
{
	foreach_ptr(UndoExtent, extent, aborted)
	{
		UndoSweep	sweep = {.start = extent->start,.end = extent->end};

		if (extent->end - extent->start <= INLINE_ROLLBACK_SIZE)
		{
			UndoRunSweep(&sweep, UNDO_TASK_REVERT);
			if (!sweep.incomplete)
				continue;
		}
		UndoQueueAdd(extent->top_xid, extent->database, extent->start, extent->end);
	}
	list_free_deep(aborted);
}

static void
revisit_undecided(void)
{
	List	   *aborted = NIL;

	UndoBeginWork();
	foreach_ptr(UndoExtent, extent, undecided)
	{
		if (!decide_extent(extent, &aborted))
			continue;
		undecided = foreach_delete_current(undecided, extent);
		pfree(extent);
	}
	UndoEndWork();
	start_rollbacks(aborted);
}

/* Returns whether we now know of every transaction that has ended. */
static bool
survey(const UndoPoolSnapshot *pool)
{
	bool		sure = true;

	revisit_undecided();
	foreach_ptr(SurveyedSegment, entry, segments)
	{
		List	   *aborted = NIL;

		if (entry->complete)
			continue;
		sure &= try_survey_segment(entry, pool, &aborted);
		start_rollbacks(aborted);
	}
	return sure;
}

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

static void
discard_segment(const SurveyedSegment *entry)
{
	if (entry->needs_cleanup)
	{
		UndoSweep	sweep = {
			.start = UndoSegmentStart(entry->segment),
			.end = entry->surveyed
		};

		/* Whatever this misses is left to writers and to VACUUM. */
		UndoRunSweep(&sweep, UNDO_TASK_CLEAN);
	}
	INJECTION_POINT("undo-before-discard", NULL);
	UndoRemoveSegment(entry->segment);
}

/* Returns the number of the oldest permanent segment that is left. */
static uint64
discard_frozen_segments(void)
{
	FullTransactionId frozen_before = UndoGetFrozenBefore();
	uint64		oldest_number = unknown_number;

	foreach_ptr(SurveyedSegment, entry, segments)
	{
		CHECK_FOR_INTERRUPTS();
		if (entry->complete &&
			FullTransactionIdPrecedes(entry->newest_xid, frozen_before))
		{
			discard_segment(entry);
			segments = foreach_delete_current(segments, entry);
			pfree(entry);
			UndoPoolSetCount(unknown_number, list_length(segments));
			UndoPoolNoteDiscarded(1);
		}
		else if (UndoSegmentKind(entry->segment) == UNDO_PERMANENT)
			oldest_number = Min(oldest_number, UndoSegmentNumber(entry->segment));
	}
	UndoPoolSetCount(unknown_number, list_length(segments));
	return oldest_number;
}

void
UndoDiscardRound(void)
{
	FullTransactionId xmin;
	FullTransactionId horizon;
	UndoPoolSnapshot *pool;
	UndoMetaData meta;
	bool		sure;

	if (UndoPoolCount() == 0)
		return;

	xmin = UndoOldestXmin();
	pool = UndoPoolInspect(xmin);
	find_new_segments(pool);
	sure = survey(pool);

	UndoQueueDispatch();
	while (!IsUnderPostmaster && UndoQueueRunJob())
		UndoQueueDispatch();

	/* A transaction returns its segment a moment after it has ended. */
	horizon = older_if_valid(xmin, pool->oldest_writer);
	horizon = older_if_valid(horizon, UndoQueueOldestXid());

	meta = UndoGetMeta(NULL);
	meta.next_number = pool->next_number;
	if (sure)
		meta.horizon = FullTransactionIdNewer(meta.horizon, horizon);
	store_meta(&meta, true);
	UndoAdvanceFrozenBefore(xmin);

	/* Only now may recovery discard them, as their pages have been cleaned. */
	meta.oldest_number = discard_frozen_segments();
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

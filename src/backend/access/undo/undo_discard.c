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

/* How long to wait before reading a damaged segment again. */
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
	bool		has_gaps;		/* was not in the ledger when we found it
								 * closed */
	bool		struck;			/* off the ledger, by us */
	bool		needs_cleanup;
	FullTransactionId newest_xid;
	TimestampTz retry_at;		/* 0 unless a part could not be read */
} SurveyedSegment;

/* A pass over a range of one segment, and the UndoExtents that it found. */
typedef struct Survey
{
	UndoScan	scan;
	UndoExtent	extent;			/* the one being read */
	List	   *aborted;
	List	   *running;
	bool		damaged;
} Survey;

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
	UndoMetaData meta = UndoGetMeta(NULL);

	/* It was discarded before a crash or a promotion, and may be torn. */
	if (UndoSegmentKind(segment) == UNDO_PERMANENT &&
		UndoSegmentNumber(segment) < meta.oldest_number)
	{
		entry.complete = true;
		entry.newest_xid = meta.horizon;
		FullTransactionIdRetreat(&entry.newest_xid);
	}
	segments = append_copy(segments, &entry, sizeof(entry));
}

static bool
is_expected(UndoSegment segment)
{
	return UndoLedgerHas(segment) || UndoSegmentExists(segment);
}

/* An open segment may not have its file yet, and a closed one never. */
static void
look_for_segment(const UndoPoolSnapshot *pool, uint64 number)
{
	const UndoOpenSegment *open = UndoPoolFindOpen(pool, number);

	if (open != NULL)
		add_segment(open->segment);
	else if (is_expected(MakeUndoSegment(UNDO_PERMANENT, number)))
		add_segment(MakeUndoSegment(UNDO_PERMANENT, number));
	else if (is_expected(MakeUndoSegment(UNDO_UNLOGGED, number)))
		add_segment(MakeUndoSegment(UNDO_UNLOGGED, number));
}

static void
find_new_segments(const UndoPoolSnapshot *pool)
{
	if (unknown_number == pool->next_number)
		return;

	UndoBeginWork();
	if (unknown_number == 0)
	{
		int			count;
		const UndoSegment *files = UndoListExpectedSegments(&count);
		uint64		first = pool->next_number;

		/* Go by that list as far as it is sure to be complete. */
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
	UndoEndWork();
}

static List *
append_extent(List *list, const UndoExtent *extent)
{
	return lappend(list, memcpy(palloc_object(UndoExtent), extent, sizeof(UndoExtent)));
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
		*aborted = append_extent(*aborted, extent);
	return true;
}

static void
finish_extent(Survey *survey)
{
	UndoExtent	extent = survey->extent;

	survey->extent.top_xid = InvalidFullTransactionId;
	if (FullTransactionIdIsValid(extent.top_xid) &&
		!decide_extent(&extent, &survey->aborted))
		survey->running = append_extent(survey->running, &extent);
}

static void
continue_survey(Survey *survey, SurveyedSegment *entry)
{
	UndoExtent *extent = &survey->extent;
	const UndoRecordHeader *record;
	FullTransactionId next_xid = ReadNextFullTransactionId();

	/* No extent spans damage. */
	finish_extent(survey);

	while ((record = UndoScanNext(&survey->scan)) != NULL)
	{
		FullTransactionId top_xid = UndoRecordTopXid(record);

		if (FullTransactionIdFollowsOrEquals(record->xid, next_xid) ||
			!FullTransactionIdIsNormal(top_xid))
			UndoReportCorruption(survey->scan.address,
								 _("A record has an impossible transaction ID."));
		if (record->flags & UNDO_RECORD_CLEANUP)
			entry->needs_cleanup = true;
		if (record->flags & UNDO_RECORD_PASSIVE)
			continue;

		if (!FullTransactionIdEquals(top_xid, extent->top_xid))
		{
			finish_extent(survey);
			extent->top_xid = top_xid;
			extent->database = record->locator.dbOid;
			extent->start = survey->scan.address;
			extent->has_subxacts = false;
		}
		extent->end = Min(survey->scan.next, survey->scan.end);
		extent->has_subxacts |= !FullTransactionIdEquals(record->xid, top_xid);
	}
	finish_extent(survey);
}

static UndoAddress
end_of_file(UndoSegment segment)
{
	return UndoSegmentStart(segment) + (uint64) UndoSegmentBlocks(segment) * BLCKSZ;
}

/* This carries on past damage, which must not hold up other rollbacks. */
static Survey *
survey_range(SurveyedSegment *entry, UndoAddress start, UndoAddress end)
{
	MemoryContext context = CurrentMemoryContext;
	Survey	   *survey = palloc0_object(Survey);

	UndoBeginScan(&survey->scan, start, end);
	survey->scan.intact = !entry->has_gaps;

	while (survey->scan.next < survey->scan.end ||
		   FullTransactionIdIsValid(survey->extent.top_xid))
	{
		UndoBeginWork();
		PG_TRY();
		{
			continue_survey(survey, entry);
			UndoEndWork();
		}
		PG_CATCH();
		{
			UndoRecoverFromError(context, survey->damaged ? DEBUG1 : WARNING, NULL);
			survey->damaged = true;
			survey->scan.end = Min(end, end_of_file(entry->segment));
			entry->retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
														  SURVEY_RETRY_MS);
		}
		PG_END_TRY();
	}
	entry->newest_xid = FullTransactionIdNewer(entry->newest_xid, survey->scan.newest_xid);
	return survey;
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

static void
act_on_survey(Survey *survey)
{
	foreach_ptr(UndoExtent, extent, survey->running)
		undecided = append_copy(undecided, extent, sizeof(UndoExtent));
	start_rollbacks(survey->aborted);
	pfree(survey);
}

static void
survey_new_records(SurveyedSegment *entry, const UndoPoolSnapshot *pool)
{
	const UndoOpenSegment *open = UndoPoolFindOpen(pool, UndoSegmentNumber(entry->segment));
	UndoAddress end;

	if (open != NULL)
		end = open->released;
	else
	{
		UndoScan	whole;

		UndoBeginWork();
		UndoBeginSegmentScan(&whole, entry->segment);
		UndoEndWork();
		end = whole.end;
		entry->has_gaps = !whole.intact;
	}

	act_on_survey(survey_range(entry, entry->surveyed, end));
	entry->surveyed = end;
	entry->complete = open == NULL;
}

/* While the damage lasts, this finds only what we know already. */
static void
survey_again(SurveyedSegment *entry)
{
	Survey	   *survey = survey_range(entry, UndoSegmentStart(entry->segment),
									  entry->surveyed);

	if (survey->damaged)
		return;
	entry->retry_at = 0;
	act_on_survey(survey);
}

/* The aborted changes that the damage hides will pass for committed. */
static void
give_up_on_damage(SurveyedSegment *entry)
{
	ereport(WARNING,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("ignoring damage in undo file \"%s\"",
					UndoSegmentPath(entry->segment).str),
			 errdetail("Changes of aborted transactions may become permanent.")));
	entry->retry_at = 0;
	entry->newest_xid = ReadNextFullTransactionId();
	FullTransactionIdRetreat(&entry->newest_xid);
}

/* Returns whether we now know of every transaction that has ended. */
static bool
survey_segments(const UndoPoolSnapshot *pool)
{
	UndoSegment damaged = 0;

	revisit_undecided();
	foreach_ptr(SurveyedSegment, entry, segments)
	{
		if (entry->retry_at != 0 && entry->retry_at <= GetCurrentTimestamp())
			survey_again(entry);
		if (!entry->complete)
			survey_new_records(entry, pool);
		if (entry->retry_at != 0 && ignore_damaged_undo)
			give_up_on_damage(entry);
		if (entry->retry_at != 0 && damaged == 0)
			damaged = entry->segment;
	}
	UndoSetDamagedSegment(damaged);
	return damaged == 0;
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
	foreach_ptr(SurveyedSegment, entry, segments)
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

static void
discard_segment(const SurveyedSegment *entry)
{
	if (entry->needs_cleanup)
	{
		UndoSweep	sweep = {
			.start = UndoSegmentStart(entry->segment),
			.end = entry->surveyed,
			.has_gaps = entry->has_gaps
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
		if (entry->struck && is_behind(entry, frozen_before))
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
	XLogRecPtr	struck_at;
	bool		sure;

	/* A meta page that was made anew has a horizon far in the past. */
	if (UndoPoolCount() == 0 && !ignore_damaged_undo)
		return;

	xmin = UndoOldestXmin();
	pool = UndoPoolInspect(xmin);
	find_new_segments(pool);
	sure = survey_segments(pool);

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
	struck_at = strike_segments_behind(meta.horizon);
	store_meta(&meta, true);
	XLogFlush(struck_at);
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

/*-------------------------------------------------------------------------
 *
 * undo_survey.c
 *	  Finds aborted transactions by reading the headers of new undo records.
 *
 * Only the discard worker does this.  What it learns is private to it, and its
 * successor starts again from the oldest segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_survey.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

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

/* A pass over a range of one segment, and the UndoExtents that it found. */
typedef struct Survey
{
	UndoScan	scan;
	UndoExtent	extent;			/* the one being read */
	List	   *aborted;
	List	   *running;
	bool		damaged;
} Survey;

/* The UndoExtents of running transactions, in TopMemoryContext. */
static List *undecided = NIL;

static List *
append_copy(List *list, const void *item, Size size)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

	list = lappend(list, memcpy(palloc(size), item, size));
	MemoryContextSwitchTo(context);
	return list;
}

static void
add_segment(UndoInventory *inventory, UndoSegment segment)
{
	SurveyedSegment entry = {
		.segment = segment,
		.surveyed = UndoSegmentStart(segment),
		.cleaned = UndoSegmentStart(segment)
	};

	inventory->segments = append_copy(inventory->segments, &entry, sizeof(entry));
}

static bool
is_expected(UndoSegment segment)
{
	return UndoLedgerHas(segment) || UndoSegmentExists(segment);
}

/* An open segment may not have its file yet, and a closed one never. */
static void
look_for_segment(UndoInventory *inventory, const UndoPoolSnapshot *pool, uint64 number)
{
	const UndoOpenSegment *open = UndoPoolFindOpen(pool, number);

	if (open != NULL)
		add_segment(inventory, open->segment);
	else if (is_expected(MakeUndoSegment(UNDO_PERMANENT, number)))
		add_segment(inventory, MakeUndoSegment(UNDO_PERMANENT, number));
	else if (is_expected(MakeUndoSegment(UNDO_UNLOGGED, number)))
		add_segment(inventory, MakeUndoSegment(UNDO_UNLOGGED, number));
}

static void
find_new_segments(UndoInventory *inventory, const UndoPoolSnapshot *pool)
{
	if (inventory->unknown_number == pool->next_number)
		return;

	UndoBeginWork();
	if (inventory->unknown_number == 0)
	{
		int			count;
		const UndoSegment *files = UndoListExpectedSegments(&count);
		uint64		first = pool->next_number;

		/* Go by that list as far as it is sure to be complete. */
		for (int i = 0; i < pool->nopen; i++)
			first = Min(first, UndoSegmentNumber(pool->open[i].segment));
		for (int i = 0; i < count && UndoSegmentNumber(files[i]) < first; i++)
			add_segment(inventory, files[i]);
		inventory->unknown_number = first;
		UndoQueueReset();
	}

	while (inventory->unknown_number < pool->next_number)
	{
		look_for_segment(inventory, pool, inventory->unknown_number);
		inventory->unknown_number = UndoNumberAfter(inventory->unknown_number);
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
	UndoXidStatus status;

	UndoJudgeAs(extent->database);
	status = UndoGetXidStatus(extent->top_xid, extent->start);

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
		UndoOutlineAdd(&entry->outline, record->locator.dbOid);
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
	entry->outline.newest_xid = FullTransactionIdNewer(entry->outline.newest_xid, survey->scan.newest_xid);
	entry->outline.is_history |= survey->scan.is_history;
	return survey;
}

static bool
is_small(const UndoExtent *extent)
{
	return extent->end - extent->start <= UNDO_SMALL_ROLLBACK;
}

static bool
revert_range(UndoAddress start, UndoAddress end)
{
	UndoSweep	sweep = {.start = start,.end = end};

	UndoRunSweep(&sweep, UNDO_TASK_REVERT, NULL);
	return !sweep.incomplete;
}

/* How many extents from this one on are small, and close enough to each other. */
static int
count_neighbors(List *extents, int first)
{
	const UndoExtent *last = list_nth(extents, first);
	int			count = 1;

	for (; is_small(last) && first + count < list_length(extents); count++)
	{
		const UndoExtent *next = list_nth(extents, first + count);

		if (!is_small(next) || next->start < last->end || next->start - last->end > BLCKSZ ||
			UndoAddressSegment(next->start) != UndoAddressSegment(last->start))
			break;
		last = next;
	}
	return count;
}

/* Neighbors share a sweep, as to begin one costs more than a small rollback. */
static void
start_rollbacks(List *aborted)
{
	for (int first = 0, count; first < list_length(aborted); first += count)
	{
		count = count_neighbors(aborted, first);
		if (count > 1 &&
			revert_range(((UndoExtent *) list_nth(aborted, first))->start,
						 ((UndoExtent *) list_nth(aborted, first + count - 1))->end))
			continue;

		for (int i = first; i < first + count; i++)
		{
			const UndoExtent *extent = list_nth(aborted, i);

			if (!is_small(extent) || !revert_range(extent->start, extent->end))
				UndoQueueAdd(extent->top_xid, extent->database, extent->start, extent->end);
		}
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
		UndoMetaData meta;

		UndoBeginWork();
		UndoGetMeta(&meta);
		entry->struck = UndoIsDiscarded(entry->segment, &meta);
		UndoBeginSegmentScan(&whole, entry->segment);
		UndoEndWork();

		/* That was before a crash, a promotion, or our predecessor's end. */
		if (entry->struck)
		{
			UndoOutlineRead(&entry->outline, entry->segment);
			entry->complete = true;
			return;
		}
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
	UndoOutlineAdd(&entry->outline, InvalidOid);
	entry->outline.newest_xid = ReadNextFullTransactionId();
	FullTransactionIdRetreat(&entry->outline.newest_xid);
}

/*
 * Returns the oldest segment that could not be read.  If that is 0, we now know of
 * every transaction that has ended and returned its segment.
 */
UndoSegment
UndoSurvey(UndoInventory *inventory, const UndoPoolSnapshot *pool)
{
	UndoSegment damaged = 0;

	find_new_segments(inventory, pool);
	revisit_undecided();
	foreach_ptr(SurveyedSegment, entry, inventory->segments)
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
	return damaged;
}

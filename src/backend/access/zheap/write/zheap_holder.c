/*-------------------------------------------------------------------------
 *
 * zheap_holder.c
 *	  Manages this backend's holds: which locks go there, and when they move on to undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_holder.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/zheap/write.h"

/* With more, a table that is locked in bulk would leave none for the others. */
#define HOLDS_PER_TABLE 2

static bool has_holds = false;

/* Write a hold's locks as records.  A row that has moved on has taken its locks along. */
static void
write_out(Relation rel, ZHeapHold *hold)
{
	ZHeapEdit	edit;
	OffsetNumber last;

	zheap_edit_open(&edit, rel, true);
	zheap_edit_lock(&edit, hold->block);
	if (FullTransactionIdEquals(hold->xid, GetCurrentFullTransactionIdIfAny()))
		zheap_edit_begin(&edit, GetCurrentCommandId(false), 0);
	else
		zheap_edit_begin_passive(&edit, hold->xid, hold->top_xid, FirstCommandId, false);

	last = PageGetMaxOffsetNumber(edit.page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ZHeapEntry	entry = {.kind = ZHEAP_ENTRY_LOCK,.offset = offset};
		int			mode = zheap_hold_mode(hold, offset);
		int			length;

		entry.mode = mode;
		if (mode >= 0 && zheap_get_row(edit.buffer, offset, &length) != NULL)
			zheap_edit_add(&edit, &entry);
	}
	if (zheap_edit_record(&edit)->entries_size > 0)
		zheap_edit_commit(&edit);
	zheap_hold_end(hold);
	zheap_edit_close(&edit);
}

/* If we have dropped or rewritten the table, our lock on that covers its rows. */
static void
write_out_for_prepare(ZHeapHold *hold)
{
	Relation	rel = try_relation_open(hold->relid, NoLock);

	if (rel == NULL)
		return;
	if (RelFileLocatorEquals(rel->rd_locator, hold->locator))
		write_out(rel, hold);
	relation_close(rel, NoLock);
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	ZHeapHold  *holds;

	Assert(!zheap_has_pending());

	if (!has_holds || event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;

	holds = zheap_my_holds();
	for (int i = 0; i < ZHEAP_HOLDS_PER_BACKEND; i++)
	{
		if (event != XACT_EVENT_PRE_PREPARE)
			zheap_hold_end(&holds[i]);
		else if (holds[i].in_use && !holds[i].changes && zheap_xid_is_mine(holds[i].xid))
			write_out_for_prepare(&holds[i]);
	}
	has_holds = event == XACT_EVENT_PRE_PREPARE;
}

static ZHeapHold *
begin_hold(ZHeapHold *hold, Relation rel, BlockNumber block, bool changes)
{
	static bool registered = false;

	if (!registered)
		RegisterXactCallback(at_transaction_event, NULL);
	registered = has_holds = true;
	zheap_hold_begin(hold, rel, block, changes);
	return hold;
}

/* What our holds for locks are doing. */
typedef struct HoldSurvey
{
	ZHeapHold  *current;		/* on this page, for this subtransaction */
	ZHeapHold  *free;
	ZHeapHold  *oldest;			/* on this table */
	int			count;			/* of those */
} HoldSurvey;

static HoldSurvey
survey_holds(Relation rel, BlockNumber block)
{
	ZHeapHold  *holds = zheap_my_holds();
	HoldSurvey	survey = {0};

	for (int i = 1; i < ZHEAP_HOLDS_PER_BACKEND && survey.current == NULL; i++)
	{
		ZHeapHold  *hold = &holds[i];

		if (!hold->in_use || !zheap_xid_is_mine(hold->xid))
			survey.free = survey.free ? survey.free : hold;
		else if (zheap_hold_is_on(hold, rel, block) &&
				 FullTransactionIdEquals(hold->xid, GetCurrentFullTransactionIdIfAny()))
			survey.current = hold;
		else if (RelFileLocatorEquals(hold->locator, rel->rd_locator))
		{
			if (survey.count++ == 0 || hold->serial < survey.oldest->serial)
				survey.oldest = hold;
		}
	}
	return survey;
}

/* A file that is new in this transaction can be truncated under our holds. */
static bool
can_hold(Relation rel)
{
	return !RELATION_IS_LOCAL(rel) && rel->rd_firstRelfilelocatorSubid == InvalidSubTransactionId;
}

/* Make way for locks on this page, if that can be done.  No page may be locked. */
void
zheap_prepare_to_hold(Relation rel, BlockNumber block)
{
	HoldSurvey	survey;

	if (!has_holds || !can_hold(rel))
		return;
	survey = survey_holds(rel, block);
	if (survey.current == NULL && survey.count > 0 &&
		(survey.free == NULL || survey.count >= HOLDS_PER_TABLE))
		write_out(rel, survey.oldest);
}

/*
 * Take a lock that has been granted, with its page locked.  Returns false if it needs a
 * record after all.
 */
bool
zheap_hold_lock(Relation rel, const ItemPointerData *tid, LockTupleMode mode)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	HoldSurvey	survey;

	if (!can_hold(rel))
		return false;

	survey = survey_holds(rel, block);
	if (survey.current == NULL && (survey.free == NULL || survey.count >= HOLDS_PER_TABLE))
		return false;
	if (survey.current == NULL)
		survey.current = begin_hold(survey.free, rel, block, false);
	zheap_hold_add(survey.current, ItemPointerGetOffsetNumber(tid), mode);
	return true;
}

/* The page must be locked.  The caller ends the hold once it has made the changes. */
ZHeapHold *
zheap_hold_for_changes(Relation rel, BlockNumber block)
{
	return begin_hold(zheap_my_holds(), rel, block, true);
}

/*
 * These changes have been made, each at least as strong as our locks on its row, and the page is
 * still locked.  The locks of the same subtransaction then need never be written out.
 */
void
zheap_hold_drop_changed(Relation rel, const ZHeapHold *changes)
{
	ZHeapHold  *locks = survey_holds(rel, changes->block).current;

	for (int i = 0; locks != NULL && i < ZHEAP_OFFSET_SET_SIZE; i++)
	{
		bits8		changed = changes->rows[LockTupleNoKeyExclusive][i] | changes->rows[LockTupleExclusive][i];

		for (int mode = 0; mode <= LockTupleExclusive; mode++)
			locks->rows[mode][i] &= ~changed;
	}
}

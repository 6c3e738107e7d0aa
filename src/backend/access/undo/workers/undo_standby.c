/*-------------------------------------------------------------------------
 *
 * undo_standby.c
 *	  A round of the discard worker on a standby.
 *
 * Each of the primary's discards is repeated once our own snapshots can do without the
 * segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_standby.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* A segment that the primary has discarded. */
typedef struct KeptSegment
{
	UndoSegment segment;
	UndoOutline outline;
} KeptSegment;

/* In TopMemoryContext, oldest first. */
static List *kept_segments = NIL;

/*
 * A crash can leave a file whose entry in the ledger has yet to be replayed again.  It
 * is as absent from the ledger as a discarded one, but has no first page.
 */
static bool
was_discarded(UndoSegment segment, const UndoMetaData *meta)
{
	Buffer		buffer;
	bool		entered;

	if (UndoSegmentNumber(segment) < meta->oldest_number)
		return true;
	if (!UndoLedgerHasStruck(segment) || UndoSegmentBlocks(segment) == 0)
		return false;

	buffer = UndoReadPage(UndoSegmentStart(segment), RBM_ZERO_ON_ERROR);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	entered = !PageIsNew(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	return entered && UndoLedgerHasStruck(segment);
}

/* Bring kept_segments up to date with the files and the ledger. */
static void
find_discarded_segments(void)
{
	int			count;
	UndoSegment *segments = UndoListSegments(&count);
	UndoMetaData meta;
	int			known = 0;

	UndoBeginWork();
	UndoGetMeta(&meta);
	for (int i = 0; i < count; i++)
	{
		MemoryContext context;
		KeptSegment *kept;

		while (known < list_length(kept_segments) &&
			   ((KeptSegment *) list_nth(kept_segments, known))->segment < segments[i])
			known++;
		if ((known < list_length(kept_segments) &&
			 ((KeptSegment *) list_nth(kept_segments, known))->segment == segments[i]) ||
			!was_discarded(segments[i], &meta))
			continue;

		context = MemoryContextSwitchTo(TopMemoryContext);
		kept = palloc0_object(KeptSegment);
		kept->segment = segments[i];
		kept_segments = list_insert_nth(kept_segments, known, kept);
		MemoryContextSwitchTo(context);

		UndoEndWork();
		UndoOutlineRead(&kept->outline, kept->segment);
		UndoBeginWork();
	}
	UndoEndWork();
}

static void
remove_segments_behind(const UndoHorizons *frozen)
{
	/*
	 * After a restart, queries must not begin before these discards are
	 * replayed.
	 */
	XLogRecPtr	replayed = GetCurrentReplayRecPtr(NULL);

	foreach_ptr(KeptSegment, kept, kept_segments)
	{
		if (!UndoOutlineIsBehind(&kept->outline, frozen))
			continue;

		CHECK_FOR_INTERRUPTS();
		XLogFlush(replayed);
		UndoRemoveSegment(kept->segment);
		UndoPoolNoteDiscarded(1);
		kept_segments = foreach_delete_current(kept_segments, kept);
		list_free(kept->outline.databases);
		pfree(kept);
	}
}

/* Leaks into the current context. */
void
UndoStandbyRound(void)
{
	static XLogRecPtr searched_at = InvalidXLogRecPtr;
	static FullTransactionId last_frozen;
	XLogRecPtr	replayed = GetXLogReplayRecPtr(NULL);
	UndoObstacles obstacles = {.since = UndoGetObstacles().since};
	UndoHorizons horizons;

	if (replayed != searched_at)
		find_discarded_segments();
	searched_at = replayed;

	UndoFindLimits(&horizons);
	UndoAdvanceFrozen(&horizons);
	UndoGetFrozen(&horizons);
	remove_segments_behind(&horizons);
	smgrdestroyall();

	if (kept_segments != NIL)
		obstacles.database = UndoOutlineLaggard(&((KeptSegment *) linitial(kept_segments))->outline,
												&horizons);
	if (!FullTransactionIdEquals(UndoHorizonOf(&horizons, obstacles.database), last_frozen))
		obstacles.since = GetCurrentTimestamp();
	last_frozen = UndoHorizonOf(&horizons, obstacles.database);
	UndoFinishRound(&obstacles);
}

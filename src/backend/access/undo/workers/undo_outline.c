/*-------------------------------------------------------------------------
 *
 * undo_outline.c
 *	  Tells whether the databases that have written to a segment can all let it go.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_outline.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Note a database that has written to the segment. */
void
UndoOutlineAdd(UndoOutline *outline, Oid database)
{
	MemoryContext context;

	if (list_member_oid(outline->databases, database))
		return;
	context = MemoryContextSwitchTo(TopMemoryContext);
	outline->databases = lappend_oid(outline->databases, database);
	MemoryContextSwitchTo(context);
}

static void
read_outline(UndoOutline *outline, UndoSegment segment)
{
	UndoScan	scan;
	const UndoRecordHeader *record;

	UndoBeginSegmentScan(&scan, segment);
	while ((record = UndoScanNext(&scan)) != NULL)
		UndoOutlineAdd(outline, record->locator.dbOid);
	outline->newest_xid = scan.newest_xid;
}

/*
 * Outline a segment that has been discarded, but whose file is there: a standby keeps
 * it for its own snapshots, or a crash has brought it back.  It may be in any state,
 * and that is no damage.  If it cannot be read, it waits for every database.
 */
void
UndoOutlineRead(UndoOutline *outline, UndoSegment segment)
{
	MemoryContext context = CurrentMemoryContext;
	UndoMetaData meta;

	UndoBeginWork();
	UndoGetMeta(&meta);
	FullTransactionIdRetreat(&meta.horizons.others);

	/*
	 * In single-user mode we could not go on after an error, and nobody
	 * waits.
	 */
	outline->newest_xid = InvalidFullTransactionId;
	if (!IsUnderPostmaster)
		return;

	PG_TRY();
	{
		read_outline(outline, segment);
		UndoEndWork();
	}
	PG_CATCH();
	{
		UndoRecoverFromError(context, DEBUG1, NULL);
		UndoOutlineAdd(outline, InvalidOid);
		outline->newest_xid = meta.horizons.others;
	}
	PG_END_TRY();

	if (FullTransactionIdFollows(outline->newest_xid, meta.horizons.others))
		outline->newest_xid = meta.horizons.others;
}

/* Of the segment's databases, the one with the oldest horizon; InvalidOid for any. */
Oid
UndoOutlineLaggard(const UndoOutline *outline, const UndoHorizons *horizons)
{
	Oid			laggard = outline->databases != NIL ? linitial_oid(outline->databases) : InvalidOid;

	foreach_oid(database, outline->databases)
	{
		if (FullTransactionIdPrecedes(UndoHorizonOf(horizons, database),
									  UndoHorizonOf(horizons, laggard)))
			laggard = database;
	}
	return laggard;
}

/* Does the segment hold history that has not expired? */
bool
UndoOutlineIsRetained(const UndoOutline *outline)
{
	return outline->is_history &&
		FullTransactionIdFollowsOrEquals(outline->newest_xid, UndoGetHistory()->horizon);
}

/* Have all the segment's databases, and history, passed its newest xid? */
bool
UndoOutlineIsBehind(const UndoOutline *outline, const UndoHorizons *horizons)
{
	return !UndoOutlineIsRetained(outline) &&
		FullTransactionIdPrecedes(outline->newest_xid,
								  UndoHorizonOf(horizons, UndoOutlineLaggard(outline, horizons)));
}

/* Has a closed segment been discarded, though its file may still be there? */
bool
UndoIsDiscarded(UndoSegment segment, const UndoMetaData *meta)
{
	return UndoLedgerHasStruck(segment) ||
		(UndoSegmentKind(segment) == UNDO_PERMANENT &&
		 UndoSegmentNumber(segment) < meta->oldest_number);
}

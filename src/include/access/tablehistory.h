/*-------------------------------------------------------------------------
 *
 * tablehistory.h
 *	  Reading a table as it was at some time.
 *
 * An access method offers this through its TableAmExtension, for the tables that have
 * the parameter below.  It keeps their past in undo, as of UNDO_HISTORY, while
 * rd_keeps_history is set.  pg_history_start says from when on that past is whole.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/tablehistory.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TABLEHISTORY_H
#define TABLEHISTORY_H

#include "access/undo/history.h"
#include "utils/pastsnapshot.h"
#include "utils/relcache.h"

extern TimestampTz GetEarliestTime(Oid relid, bool with_children);
extern TimestampTz GetIndexEarliestTime(Oid indexid);
extern bool HistoryHoldsRowsLeftAt(Oid relid, TimestampTz vacuumed);
extern int64 LearnHistoryStart(Oid relid);
extern void RequireHistory(Oid relid, Oid named_relid, TimestampTz time);
extern void RequireIndexHistory(Relation index, TimestampTz time);
extern void RequireSameHistoryStart(Oid relid, int64 learned);
pg_noreturn extern void ReportChangingChildren(Oid relid);

/* Call this after reading with any snapshot, and before relying on what was read. */
static inline void
RecheckPastSnapshot(const SnapshotData *snapshot)
{
	if (snapshot != NULL && unlikely(IsPastSnapshot(snapshot)))
		UndoRecheckHistory(PastSnapshotGetTime(snapshot));
}

#endif							/* TABLEHISTORY_H */

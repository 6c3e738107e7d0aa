/*-------------------------------------------------------------------------
 *
 * undo_retention.c
 *	  Holds the horizons back for undo_retention.
 *
 * The discard worker notes from time to time how far they could go, and lets them go
 * only as far as they could undo_retention ago.  A new worker has no notes, and waits
 * the whole time.  History has a horizon of its own; see undo_history.c.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_retention.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/commit_ts.h"
#include "access/undo/lifetime.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define MAX_MARKS			64

int			undo_retention = -1;	/* seconds */

/* At this time, nobody needed the undo of older xids. */
typedef struct RetentionMark
{
	TimestampTz time;
	UndoHorizons limits;
} RetentionMark;

static RetentionMark *marks;	/* oldest first */
static int	nmarks = 0;
static UndoHorizons expired;	/* by the last mark to have come of age */

static int64
retention_usecs(void)
{
	/* Writers come first, and single-user mode may be fighting wraparound. */
	if (!IsUnderPostmaster ||
		UndoIsHalfFull())
		return 0;

	/* Where commit timestamps are tracked, owners keep xmin without undo. */
	return track_commit_timestamp ? 0 : Max(undo_retention, 0) * USECS_PER_SEC;
}

static void
update_marks(const UndoHorizons *limits)
{
	int64		period = retention_usecs();
	TimestampTz now = GetCurrentTimestamp();

	if (period == 0 || UndoPoolCount() == 0)
	{
		nmarks = 0;
		expired = *limits;
	}

	/* A mark lies in the future if the clock has been set back. */
	while (nmarks > 0 && (marks[0].time <= now - period || marks[0].time > now + period))
	{
		expired = marks[0].limits;
		memmove(marks, marks + 1, --nmarks * sizeof(RetentionMark));
	}

	if (nmarks == 0 ||
		(nmarks < MAX_MARKS && marks[nmarks - 1].time <= now - period / MAX_MARKS))
	{
		marks[nmarks].time = now;
		marks[nmarks++].limits = *limits;
	}
}

/* Given how far the horizons could go now, lower that to how far they may. */
void
UndoApplyRetention(UndoHorizons *limits)
{
	uint64		newest = U64FromFullTransactionId(limits->others);
	UndoHorizons floors;

	if (marks == NULL)
		marks = MemoryContextAlloc(TopMemoryContext, MAX_MARKS * sizeof(RetentionMark));
	update_marks(limits);

	/* The horizon counts toward wraparound, and VACUUM cannot move it. */
	UndoHorizonsInit(&floors,
					 FullTransactionIdFromU64(newest - Min(newest, autovacuum_freeze_max_age / 2)));
	UndoRaiseHorizons(&floors, &expired);
	UndoLowerHorizons(limits, &floors);
}

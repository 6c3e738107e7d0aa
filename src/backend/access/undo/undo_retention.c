/*-------------------------------------------------------------------------
 *
 * undo_retention.c
 *	  Holds the horizon back for undo_retention.
 *
 * A row's xmin is in undo, and only xmin leads to its commit timestamp and its
 * origin, by which a subscriber detects conflicts.  So the discard worker notes
 * the oldest xmin from time to time, and lets the horizon go only as far as that
 * was undo_retention ago.  A new worker has no notes, and waits the whole time.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_retention.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/commit_ts.h"
#include "access/undo_internal.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/timestamp.h"

#define AUTOMATIC_RETENTION 300 /* seconds */
#define MAX_MARKS			64

int			undo_retention = -1;	/* seconds */

/* At this time, every older xid had ended. */
typedef struct RetentionMark
{
	TimestampTz time;
	FullTransactionId xmin;
} RetentionMark;

static RetentionMark marks[MAX_MARKS];	/* oldest first */
static int	nmarks = 0;
static FullTransactionId expired_before;

static int64
retention_usecs(void)
{
	/* Writers come first, and single-user mode may be fighting wraparound. */
	if (!IsUnderPostmaster ||
		(undo_max_size >= 0 && UndoPoolCount() >= undo_max_size / 2))
		return 0;
	if (undo_retention >= 0)
		return undo_retention * USECS_PER_SEC;
	return track_commit_timestamp ? AUTOMATIC_RETENTION * USECS_PER_SEC : 0;
}

/* Given the oldest xmin, return the oldest xid whose undo is to be kept. */
FullTransactionId
UndoApplyRetention(FullTransactionId xmin)
{
	int64		period = retention_usecs();
	TimestampTz now = GetCurrentTimestamp();
	FullTransactionId kept;

	if (period == 0 || UndoPoolCount() == 0)
	{
		nmarks = 0;
		expired_before = xmin;
	}

	/* A mark lies in the future if the clock has been set back. */
	while (nmarks > 0 && (marks[0].time <= now - period || marks[0].time > now + period))
	{
		expired_before = marks[0].xmin;
		memmove(marks, marks + 1, --nmarks * sizeof(RetentionMark));
	}

	if (nmarks == 0 ||
		(nmarks < MAX_MARKS && marks[nmarks - 1].time <= now - period / MAX_MARKS))
	{
		marks[nmarks].time = now;
		marks[nmarks++].xmin = xmin;
	}

	kept = FullTransactionIdIsValid(expired_before) ? expired_before :
		UndoGetMeta(NULL).horizon;

	/* The horizon counts toward wraparound, and VACUUM cannot move it. */
	kept.value = Max(kept.value, xmin.value - Min(xmin.value, autovacuum_freeze_max_age / 2));

	if (FullTransactionIdFollowsOrEquals(kept, xmin))
	{
		UndoSetRetainedXid(InvalidTransactionId);
		return xmin;
	}
	UndoSetRetainedXid(XidFromFullTransactionId(kept));
	return kept;
}

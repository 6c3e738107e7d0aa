/*-------------------------------------------------------------------------
 *
 * undo_limit.c
 *	  Enforces undo_max_size.
 *
 * A writer that reaches the limit may only have outrun the discard worker, and waits
 * for it.  Room that it then sees is its own, even if others have seen the same.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_limit.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/lifetime.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#define POLL_MS			2
#define PATIENCE_MS		250		/* for a short transaction to end */
#define LONGEST_WAIT_MS 5000

static bool
has_room(void)
{
	return undo_max_size < 0 || UndoPoolCountWithTemp() < undo_max_size;
}

static uint64
bytes_discarded(void)
{
	uint64		written;
	uint64		discarded;

	UndoPoolTotals(&written, &discarded);
	return discarded;
}

/*
 * Returns false once a whole round, and some time, have passed with nothing
 * discarded or rolled back.  Others may take the room that is made.
 */
static bool
wait_for_discard(void)
{
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz quiet_since = start;
	uint64		rounds = UndoRoundsDone();
	uint64		discarded = bytes_discarded();

	if (!IsUnderPostmaster)
		return false;

	for (;;)
	{
		bool		round_passed = UndoRoundsDone() >= rounds + 2;
		TimestampTz now = GetCurrentTimestamp();

		if (has_room())
			return true;
		if (TimestampDifferenceExceeds(start, now, LONGEST_WAIT_MS))
			return false;

		if (bytes_discarded() != discarded || UndoRollbacksAreBusy())
		{
			quiet_since = now;
			rounds = UndoRoundsDone();
			discarded = bytes_discarded();
		}
		else if (round_passed && TimestampDifferenceExceeds(quiet_since, now, PATIENCE_MS))
			return false;

		UndoRequestRound();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MS, WAIT_EVENT_UNDO_ROOM);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* From here on, undo is kept and spread no more than it must be. */
bool
UndoIsHalfFull(void)
{
	return undo_max_size >= 0 && UndoPoolCountWithTemp() >= undo_max_size / 2;
}

/* May we make another segment?  No page may be locked, as the workers may need it. */
bool
UndoWaitAtLimit(void)
{
	Assert(NoPageIsLockedByMe());

	if (UndoIsHalfFull())
		UndoRequestRound();
	return has_room() || wait_for_discard();
}

/* Raise the error for undo_max_size, naming what holds undo back. */
void
UndoReportLimit(void)
{
	UndoHolder	holder;

	UndoFindHolder(&holder);
	ereport(ERROR,
			(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			 errmsg("undo has reached \"%s\" (%d MB)",
					"undo_max_size", undo_max_size),
			 errdetail_undo_holder(&holder)));
}

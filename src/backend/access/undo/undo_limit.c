/*-------------------------------------------------------------------------
 *
 * undo_limit.c
 *	  Enforces undo_max_size.
 *
 * A writer that reaches the limit may only have outrun the discard worker, and
 * should wait for it.  But it asks for a segment with a table page locked,
 * which the worker may need.  So it waits before it locks the page, and room
 * that it sees then is its own, even if others have seen the same.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_limit.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#define POLL_MS			2
#define PATIENCE_MS		250		/* for a short transaction to end */
#define LONGEST_WAIT_MS 5000

static bool saw_room = false;

/* Where we last waited in vain, so as not to do it for every row. */
static LocalTransactionId gave_up_in = InvalidLocalTransactionId;
static UndoSegment gave_up_at;

static bool
has_room(void)
{
	return UndoPoolCount() < undo_max_size;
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

	if (!IsUnderPostmaster || !UndoHasDiscardWorker())
		return false;

	for (;;)
	{
		bool		round_passed = UndoRoundsDone() >= rounds + 2;
		TimestampTz now = GetCurrentTimestamp();

		if (has_room())
			return true;
		if (TimestampDifferenceExceeds(start, now, LONGEST_WAIT_MS))
			return false;

		if (bytes_discarded() != discarded || UndoQueueHasJobs())
		{
			quiet_since = now;
			rounds = UndoRoundsDone();
			discarded = bytes_discarded();
		}
		else if (round_passed && TimestampDifferenceExceeds(quiet_since, now, PATIENCE_MS))
			return false;

		UndoWakeDiscardWorker();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MS, WAIT_EVENT_UNDO_ROOM);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The slow path of UndoAwaitRoom().  The error is left to UndoCheckLimit(). */
void
UndoWaitAtLimit(Relation rel)
{
	UndoKind	kind = UndoKindOfRelation(rel);
	UndoSegment current;

	if (kind == UNDO_TEMP || !UndoMayNeedSegment(kind, &current))
		return;

	saw_room = has_room();
	if (saw_room || (gave_up_in == MyProc->vxid.lxid && gave_up_at == current))
		return;

	saw_room = wait_for_discard();
	if (!saw_room)
	{
		gave_up_in = MyProc->vxid.lxid;
		gave_up_at = current;
	}
}

/* Raise an error unless we may make another segment. */
void
UndoCheckLimit(void)
{
	bool		allowed = saw_room;
	UndoHolder	holder;

	saw_room = false;
	gave_up_in = InvalidLocalTransactionId;

	if (!UndoHasDiscardWorker())
		ereport(ERROR,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("cannot write undo without the undo discard worker"),
				 errhint("You might need to increase \"%s\".",
						 "max_worker_processes")));
	if (undo_max_size < 0)
		return;

	if (UndoPoolCount() >= undo_max_size / 2)
		UndoWakeDiscardWorker();
	if (allowed || has_room())
		return;

	UndoFindHolder(&holder);
	ereport(ERROR,
			(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			 errmsg("undo has reached \"%s\" (%d MB)",
					"undo_max_size", undo_max_size),
			 errdetail_undo_holder(&holder)));
}

/*-------------------------------------------------------------------------
 *
 * undo_history.c
 *	  Moves the horizon of history, as history_retention and its readers allow.
 *
 * The horizon passes the xids that committed longer ago than the retention, and the
 * latest of their times becomes the earliest that can be read.  Both are on disk before
 * anything goes (invariant B).  So what was read is right if, afterwards, the earliest
 * time is still no later than the one asked for.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_history.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/history.h"
#include "access/undo/lifetime.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#define DEFAULT_HISTORY_SECONDS SECS_PER_HOUR

/* Owners' pages have hints with 32-bit xids. */
#define MAX_HISTORY_XIDS		1000000000

int			history_retention = -1; /* seconds */

/* By ProcNumber: the earliest time that its transaction has read, or infinity. */
static pg_atomic_uint64 *pins;
static TimestampTz my_pin = DT_NOEND;

Size
UndoHistoryShmemSize(void)
{
	return mul_size(MaxBackends, sizeof(pg_atomic_uint64));
}

void
UndoHistoryShmemInit(void)
{
	bool		found;

	pins = ShmemInitStruct("Undo History Pins", UndoHistoryShmemSize(), &found);
	for (int i = 0; !found && i < MaxBackends; i++)
		pg_atomic_init_u64(&pins[i], DT_NOEND);
}

/* The retention that is in force. */
int
UndoHistorySeconds(void)
{
	if (history_retention >= 0)
		return history_retention;
	return undo_retention >= 0 ? undo_retention : DEFAULT_HISTORY_SECONDS;
}

/*
 * Ask that this time stay readable until our transaction ends.  That is no promise:
 * undo may run out of room, and a standby follows its primary.
 */
void
UndoPinHistory(TimestampTz time)
{
	if (time >= my_pin)
		return;
	my_pin = time;
	pg_atomic_write_membarrier_u64(&pins[MyProcNumber], time);
}

void
UndoUnpinHistory(void)
{
	if (my_pin == DT_NOEND)
		return;
	my_pin = DT_NOEND;
	pg_atomic_write_u64(&pins[MyProcNumber], DT_NOEND);
}

/*
 * An xid without a time is passed at once, and its changes then show at all times.  So
 * if times have been lost, nothing can be read from before now.
 */
static void
verify_times(UndoHistoryMeta *history)
{
	UndoTimesPassed found = {0};

	UndoPassTimes(history->horizon, history->counted, DT_NOEND, &found);
	if (found.count >= history->count)
		return;

	ereport(WARNING,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("commit times are missing from \"%s\"", "pg_history"),
			 errdetail("The history of all tables starts anew.")));
	history->earliest = Max(GetCurrentTimestamp(), history->last_commit);
	history->horizon = history->counted;
	history->count = 0;
}

/* Move the horizon toward "end", over the xids that committed by "limit". */
static void
pass_xids(UndoHistoryMeta *history, FullTransactionId end, TimestampTz limit)
{
	UndoTimesPassed passed = {0};
	FullTransactionId stop = UndoPassTimes(history->horizon, end, limit, &passed);

	if (passed.missed_page && history->count > 0)
		verify_times(history);
	if (FullTransactionIdPrecedesOrEquals(stop, history->horizon))
		return;
	history->horizon = stop;
	history->earliest = Max(history->earliest, passed.latest);
	history->count -= Min(history->count, passed.count);
}

/*
 * Advance meta->history toward meta->horizons.  Xids before "forced" are passed
 * whatever their time, to make room.
 */
void
UndoExpireHistory(UndoMetaData *meta, FullTransactionId forced)
{
	static bool verified = false;
	UndoHistoryMeta *history = &meta->history;
	FullTransactionId end = FullTransactionIdNewer(UndoHorizonOf(&meta->horizons, InvalidOid),
												   history->counted);
	TimestampTz limit = GetCurrentTimestamp() - UndoHistorySeconds() * USECS_PER_SEC;
	UndoTimesPassed added = {0};

	UndoSaveClock(history);
	if (history->last_commit == 0)
	{
		history->horizon = history->counted = end;
		return;
	}

	if (!verified)
		verify_times(history);
	verified = true;
	history->counted = UndoPassTimes(history->counted, end, DT_NOEND, &added);
	history->count += added.count;

	if (U64FromFullTransactionId(end) > U64FromFullTransactionId(forced) + MAX_HISTORY_XIDS)
		forced = FullTransactionIdFromU64(U64FromFullTransactionId(end) - MAX_HISTORY_XIDS);
	pass_xids(history, FullTransactionIdPrecedes(forced, end) ? forced : end, DT_NOEND);

	for (int i = 0; i < MaxBackends; i++)
		limit = Min(limit, (TimestampTz) pg_atomic_read_u64(&pins[i]));
	pass_xids(history, end, limit);
}

/* If something is missing that a past reader of ours may have needed, say why. */
void
UndoRecheckPinnedHistory(void)
{
	UndoRecheckHistory(my_pin);
}

/* Call this after reading anything as of a time, and before relying on it. */
void
UndoRecheckHistory(TimestampTz time)
{
	TimestampTz earliest;

	pg_read_barrier();
	earliest = UndoGetHistory()->earliest;
	if (likely(earliest <= time))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("history as of %s was discarded while it was being read",
					pstrdup(timestamptz_to_str(time))),
			 errdetail("No time before %s can be read any more.", timestamptz_to_str(earliest)),
			 errhint("Raise \"%s\" or \"%s\" on the primary server.",
					 "history_retention", "undo_max_size")));
}

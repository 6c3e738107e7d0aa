/*-------------------------------------------------------------------------
 *
 * undo_clock.c
 *	  Gives out commit times, and says when a time is over.
 *
 * A transaction that wrote history takes its time just before it commits.  Each is
 * later than all that have been given out or asked about, whatever the system's clock
 * does.  So times rise along a chain, and a time that has been read keeps its rows.  A
 * reader must only wait for those who have taken an earlier time, and do not show yet.
 *
 * A standby cannot know who those are.  So the primary logs from time to time up to
 * when all have committed.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_clock.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/history.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/shmem.h"
#include "utils/injection_point.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

/* We may run this far ahead of the clock without its having been set back. */
#define CLOCK_TOLERANCE_USECS	1000

#define REPLAY_POLL_MS			10
#define REPLAY_PATIENCE_MS		3000

typedef struct CommitInFlight
{
	pg_atomic_uint32 xid;		/* invalid if none; cleared without the lock */
	TimestampTz time;
} CommitInFlight;

/* Protected by UndoClockLock. */
typedef struct UndoClock
{
	TimestampTz spent;			/* no commit will get this time, or an earlier */
	TimestampTz last_commit;
	TimestampTz replayed;		/* on a standby: all commits until then are */
	UndoClockDoubt doubt;		/* may be ahead of the meta page's */
	CommitInFlight in_flight[FLEXIBLE_ARRAY_MEMBER];	/* by ProcNumber */
} UndoClock;

static UndoClock *shared;

bool		UndoNeedsCommitTime = false;

Size
UndoClockShmemSize(void)
{
	return add_size(offsetof(UndoClock, in_flight), mul_size(MaxBackends, sizeof(CommitInFlight)));
}

void
UndoClockShmemInit(void)
{
	bool		found;

	shared = ShmemInitStruct("Undo Clock", UndoClockShmemSize(), &found);
	if (found)
		return;
	memset(shared, 0, UndoClockShmemSize());
	for (int i = 0; i < MaxBackends; i++)
		pg_atomic_init_u32(&shared->in_flight[i].xid, InvalidTransactionId);
}

/* After redo.  The meta page may not know of the commits from its horizons on. */
void
UndoStartClock(const UndoMetaData *meta)
{
	UndoTimesPassed passed = {meta->history.last_commit};

	UndoPassTimes(UndoHorizonOf(&meta->horizons, InvalidOid), ReadNextFullTransactionId(),
				  DT_NOEND, &passed);

	LWLockAcquire(UndoClockLock, LW_EXCLUSIVE);
	shared->last_commit = Max(shared->last_commit, passed.latest);
	shared->spent = Max(shared->last_commit, shared->replayed);
	if (meta->history.doubt.until >= shared->doubt.until)
		shared->doubt = meta->history.doubt;
	LWLockRelease(UndoClockLock);
}

/* Fill in what the meta page keeps of the clock. */
void
UndoSaveClock(UndoHistoryMeta *history)
{
	LWLockAcquire(UndoClockLock, LW_SHARED);
	history->last_commit = shared->last_commit;
	history->doubt = shared->doubt;
	LWLockRelease(UndoClockLock);
}

/* With the lock held.  Of two periods of doubt, the earlier ends all before it. */
static void
note_commit(const xl_undo_time *xlrec)
{
	UndoClockDoubt *doubt = &shared->doubt;

	shared->spent = Max(shared->spent, xlrec->time);
	shared->last_commit = Max(shared->last_commit, xlrec->time);
	if (xlrec->time - xlrec->clock <= CLOCK_TOLERANCE_USECS)
		return;

	if (xlrec->clock > doubt->until)
	{
		doubt->before = doubt->until;
		doubt->from = xlrec->clock;
	}
	doubt->from = Min(doubt->from, xlrec->clock);
	doubt->until = Max(doubt->until, xlrec->time);
}

static void
store_times(const xl_undo_time *xlrec, int nsubxids, const TransactionId *subxids)
{
	UndoStoreTime(xlrec->xid, xlrec->time);
	for (int i = 0; i < nsubxids; i++)
	{
		uint32		distance = subxids[i] - XidFromFullTransactionId(xlrec->xid);

		UndoStoreTime(FullTransactionIdFromU64(U64FromFullTransactionId(xlrec->xid) + distance),
					  xlrec->time);
	}
}

static void
store_and_log(const xl_undo_time *xlrec, int nsubxids, const TransactionId *subxids)
{
	store_times(xlrec, nsubxids, subxids);
	XLogBeginInsert();
	XLogRegisterData(xlrec, SizeOfUndoTime);
	if (nsubxids > 0)
		XLogRegisterData(subxids, nsubxids * sizeof(TransactionId));
	XLogInsert(RM_UNDO_ID, XLOG_UNDO_TIME);
}

static TimestampTz
time_commit(FullTransactionId xid, int nsubxids, const TransactionId *subxids)
{
	CommitInFlight *mine = &shared->in_flight[MyProcNumber];
	xl_undo_time xlrec = {.xid = xid};
	int64		skew = 0;

#ifdef USE_INJECTION_POINTS
	if (IS_INJECTION_POINT_ATTACHED("undo-clock-set-back"))
		skew = -USECS_PER_SEC;
#endif

	LWLockAcquire(UndoClockLock, LW_EXCLUSIVE);
	xlrec.clock = GetCurrentTimestamp() + skew;
	xlrec.time = mine->time = Max(xlrec.clock, shared->spent + 1);
	pg_atomic_write_u32(&mine->xid, XidFromFullTransactionId(xid));
	note_commit(&xlrec);
	LWLockRelease(UndoClockLock);

	store_and_log(&xlrec, nsubxids, subxids);
	INJECTION_POINT("undo-commit-timed", NULL);
	return xlrec.time;
}

/*
 * If UndoNeedsCommitTime, call this last before the commit's critical section.  It can
 * fail.  Returns the time.
 */
TimestampTz
UndoTimeCommit(int nsubxids, const TransactionId *subxids)
{
	return time_commit(GetTopFullTransactionId(), nsubxids, subxids);
}

/* Leave word for whoever commits us that a time is needed. */
void
AtPrepare_UndoClock(void)
{
	xl_undo_time xlrec = {.xid = GetTopFullTransactionId(),.time = UNDO_TIME_PREPARED};

	if (UndoNeedsCommitTime)
		store_and_log(&xlrec, 0, NULL);
}

/* Like UndoTimeCommit(), but for any prepared transaction. */
TimestampTz
UndoTimePreparedCommit(TransactionId xid, int nsubxids, const TransactionId *subxids)
{
	FullTransactionId full = FullTransactionIdFromAllowableAt(ReadNextFullTransactionId(), xid);

	if (!UndoHasTime(full))
		return GetCurrentTimestamp();
	UndoNeedsCommitTime = true;
	return time_commit(full, nsubxids, subxids);
}

void
AtEOXact_UndoClock(void)
{
	if (UndoNeedsCommitTime)
		pg_atomic_write_membarrier_u32(&shared->in_flight[MyProcNumber].xid, InvalidTransactionId);
	UndoNeedsCommitTime = false;
}

/* The latest time that can be read now. */
TimestampTz
UndoLatestTime(void)
{
	bool		standby = RecoveryInProgress();
	TimestampTz time;

	LWLockAcquire(UndoClockLock, LW_SHARED);
	time = standby ? shared->replayed : Max(GetCurrentTimestamp(), shared->spent);
	LWLockRelease(UndoClockLock);
	return time;
}

/* The primary's word of a time that has just passed is normally on its way. */
static void
await_replay(TimestampTz time)
{
	for (int waited = 0; waited < REPLAY_PATIENCE_MS && UndoLatestTime() < time;
		 waited += REPLAY_POLL_MS)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 REPLAY_POLL_MS, WAIT_EVENT_HISTORY_REPLAY);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
await_commits(TimestampTz time)
{
	static TimestampTz settled = DT_NOBEGIN;
	List	   *xids = NIL;

	if (time <= settled)
		return;

	LWLockAcquire(UndoClockLock, LW_EXCLUSIVE);
	shared->spent = Max(shared->spent, time);
	for (int i = 0; i < MaxBackends; i++)
	{
		TransactionId xid = pg_atomic_read_u32(&shared->in_flight[i].xid);

		if (TransactionIdIsValid(xid) && shared->in_flight[i].time <= time)
			xids = lappend_xid(xids, xid);
	}
	LWLockRelease(UndoClockLock);

	foreach_xid(xid, xids)
		XactLockTableWait(xid, NULL, NULL, XLTW_None);
	list_free(xids);
	settled = time;
}

static bool
is_in_doubt(const UndoClockDoubt *doubt, TimestampTz time, TimestampTz *end)
{
	*end = time < doubt->before ? doubt->before : doubt->until;
	return doubt->until != 0 && time < *end && (time < doubt->before || time >= doubt->from);
}

/*
 * Wait until it is final which transactions had committed by this time.  If that
 * cannot be, *nearest is set to a time for which it can.
 */
UndoTimeVerdict
UndoSettleTime(TimestampTz time, TimestampTz *nearest)
{
	UndoHistoryMeta unsaved;

	if (RecoveryInProgress() && time <= GetCurrentTimestamp())
		await_replay(time);
	*nearest = UndoLatestTime();
	if (time > *nearest)
		return time > GetCurrentTimestamp() ? UNDO_TIME_FUTURE : UNDO_TIME_NOT_REPLAYED;

	if (!RecoveryInProgress())
		await_commits(time);
	UndoSaveClock(&unsaved);
	if (is_in_doubt(&unsaved.doubt, time, nearest) ||
		is_in_doubt(&UndoGetHistory()->doubt, time, nearest))
		return UNDO_TIME_AMBIGUOUS;
	return UNDO_TIME_SETTLED;
}

static bool
any_wal_sender(void)
{
	for (int i = 0; i < max_wal_senders; i++)
	{
		if (WalSndCtl->walsnds[i].pid != 0 &&
			WalSndCtl->walsnds[i].kind == REPLICATION_KIND_PHYSICAL)
			return true;
	}
	return false;
}

/* For the discard worker: tell standbys how far they can read.  An idle server stays so. */
void
UndoLogCompleteTime(void)
{
	static XLogRecPtr last_activity = InvalidXLogRecPtr;
	XLogRecPtr	activity;
	TimestampTz time;

	if (!XLogStandbyInfoActive() || UndoGetHistory()->last_commit == 0)
		return;
	activity = GetLastImportantRecPtr();
	if (activity == last_activity && !any_wal_sender())
		return;
	last_activity = activity;

	LWLockAcquire(UndoClockLock, LW_EXCLUSIVE);
	time = shared->spent = Max(GetCurrentTimestamp(), shared->spent);
	for (int i = 0; i < MaxBackends; i++)
	{
		if (TransactionIdIsValid(pg_atomic_read_u32(&shared->in_flight[i].xid)))
			time = Min(time, shared->in_flight[i].time - 1);
	}
	LWLockRelease(UndoClockLock);

	XLogBeginInsert();
	XLogRegisterData(&time, sizeof(time));
	XLogSetRecordFlags(XLOG_MARK_UNIMPORTANT);
	XLogSetAsyncXactLSN(XLogInsert(RM_UNDO_ID, XLOG_UNDO_COMPLETE));
}

void
UndoRedoTime(XLogReaderState *record)
{
	const xl_undo_time *xlrec = (xl_undo_time *) XLogRecGetData(record);

	store_times(xlrec, (XLogRecGetDataLen(record) - SizeOfUndoTime) / sizeof(TransactionId),
				xlrec->subxids);
	if (xlrec->time == UNDO_TIME_PREPARED)
		return;
	LWLockAcquire(UndoClockLock, LW_EXCLUSIVE);
	note_commit(xlrec);
	LWLockRelease(UndoClockLock);
}

void
UndoRedoCompleteTime(XLogReaderState *record)
{
	LWLockAcquire(UndoClockLock, LW_EXCLUSIVE);
	shared->replayed = Max(shared->replayed, *(TimestampTz *) XLogRecGetData(record));
	LWLockRelease(UndoClockLock);
}

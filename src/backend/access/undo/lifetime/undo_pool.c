/*-------------------------------------------------------------------------
 *
 * undo_pool.c
 *	  Lends segments to transactions.
 *
 * A transaction borrows a segment at its first write and returns it when it ends, so
 * that appends take no shared lock and an idle connection holds nothing.  A segment is
 * open while it is lent or waits in the pool, and closed for good otherwise.
 *
 * A segment stays until every database that has written to it can let it go.  So
 * databases keep to their own, unless there are so many that this would waste space.
 * History stays much longer than other undo, and never shares a segment with that.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_pool.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/lifetime.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"

/* With this many segments idle, use another database's rather than make one. */
#define ENOUGH_IDLE 8

typedef struct PooledSegment
{
	UndoAddress position;		/* where it was last returned; 0 if none */
	FullTransactionId first_xid;	/* its first borrower */
	FullTransactionId borrower; /* the present one */
	Oid			database;		/* of the last borrower */
	bool		expired;		/* to be closed when it is returned */
} PooledSegment;

typedef struct UndoPool
{
	/* all protected by UndoPoolLock */
	uint64		next_number;
	uint64		absent_numbers; /* of those below, how many have no file */
	uint64		temp_segments;	/* beyond the first of each backend */
	uint64		bytes_written;
	uint64		segments_discarded;
	int			nidle[UNDO_NUM_KINDS];

	/* for each kind, a stack of idle segments and then one for each process */
	PooledSegment segments[FLEXIBLE_ARRAY_MEMBER];
} UndoPool;

static UndoPool *pool;

#define NUM_POOLED (2 * UNDO_NUM_KINDS * MaxBackends)

static PooledSegment *
idle_segments(UndoKind kind)
{
	return &pool->segments[2 * kind * MaxBackends];
}

static PooledSegment *
lent_segments(UndoKind kind)
{
	return idle_segments(kind) + MaxBackends;
}

Size
UndoPoolShmemSize(void)
{
	return add_size(offsetof(UndoPool, segments),
					mul_size(NUM_POOLED, sizeof(PooledSegment)));
}

void
UndoPoolShmemInit(void)
{
	bool		found;

	pool = ShmemInitStruct("Undo Pool", UndoPoolShmemSize(), &found);
	if (found)
		return;
	memset(pool, 0, UndoPoolShmemSize());
}

/* Segments from before a restart stay closed. */
void
UndoPoolStart(uint64 next_number, int nsegments)
{
	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	pool->next_number = next_number;
	pool->absent_numbers = next_number - nsegments;
	LWLockRelease(UndoPoolLock);
}

/*
 * Borrow an idle segment, and return where to append; invalid if the caller is to
 * create one.  Any segment that we hold is closed.
 */
UndoAddress
UndoPoolBorrow(UndoKind kind, bool may_create)
{
	PooledSegment *lent = &lent_segments(kind)[MyProcNumber];
	PooledSegment *idle = idle_segments(kind);
	FullTransactionId xid = GetTopFullTransactionId();
	int			chosen;

	Assert(kind != UNDO_TEMP);

	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	chosen = pool->nidle[kind] - 1;
	while (chosen >= 0 && idle[chosen].database != MyDatabaseId)
		chosen--;
	if (chosen < 0 && (pool->nidle[kind] >= ENOUGH_IDLE || !may_create))
		chosen = pool->nidle[kind] - 1;

	lent->position = InvalidUndoAddress;
	if (chosen >= 0)
	{
		*lent = idle[chosen];
		idle[chosen] = idle[--pool->nidle[kind]];
		lent->borrower = xid;
		lent->database = MyDatabaseId;
	}
	LWLockRelease(UndoPoolLock);
	return lent->position;
}

/*
 * Likewise borrow a new segment.  After an error we may hold one without a file,
 * which the next call or UndoPoolRelease() closes.
 */
UndoAddress
UndoPoolCreate(UndoKind kind)
{
	PooledSegment *lent = &lent_segments(kind)[MyProcNumber];
	FullTransactionId xid = GetTopFullTransactionId();

	Assert(kind != UNDO_TEMP);
	Assert(NoPageIsLockedByMe());

	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	lent->position = UndoSegmentStart(MakeUndoSegment(kind == UNDO_HISTORY ? UNDO_PERMANENT : kind,
													  pool->next_number));
	lent->first_xid = lent->borrower = xid;
	lent->database = MyDatabaseId;
	lent->expired = false;
	pool->next_number = UndoNumberAfter(pool->next_number);
	LWLockRelease(UndoPoolLock);

	UndoCreateSegment(UndoAddressSegment(lent->position));
	UndoLedgerEnter(UndoAddressSegment(lent->position));
	return lent->position;
}

/*
 * Return our segment, filled up to "end"; close it if that is invalid.  This cannot
 * fail.
 */
void
UndoPoolRelease(UndoKind kind, UndoAddress end, uint64 written)
{
	PooledSegment *lent = &lent_segments(kind)[MyProcNumber];

	Assert(kind != UNDO_TEMP);
	Assert(end == InvalidUndoAddress || UndoAddressSegment(end) == UndoAddressSegment(lent->position));

	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	if (end != InvalidUndoAddress &&
		pool->nidle[kind] < MaxBackends && !lent->expired)
	{
		lent->position = end;
		idle_segments(kind)[pool->nidle[kind]++] = *lent;
	}
	lent->position = InvalidUndoAddress;
	pool->bytes_written += written;
	LWLockRelease(UndoPoolLock);
}

static void
note_open_segment(UndoPoolSnapshot *snapshot, const PooledSegment *pooled, int pid)
{
	UndoOpenSegment *open = &snapshot->open[snapshot->nopen++];

	open->segment = UndoAddressSegment(pooled->position);
	open->released = pooled->position;
	open->pid = pid;
}

static bool
has_expired(const PooledSegment *pooled, UndoKind kind, const UndoHorizons *close_before,
			FullTransactionId history_horizon)
{
	return close_before != NULL &&
		FullTransactionIdPrecedes(pooled->first_xid, kind == UNDO_HISTORY ? history_horizon :
								  UndoHorizonOf(close_before, pooled->database));
}

/*
 * Report the open segments, after closing those that were begun before the
 * given xids, if any.  They hold undo that could go, which it cannot while they are
 * open.  Behind an old snapshot nothing could go, and segments fill up.
 */
UndoPoolSnapshot *
UndoPoolInspect(const UndoHorizons *close_before)
{
	UndoPoolSnapshot *snapshot;
	FullTransactionId history_horizon = UndoGetHistory()->horizon;

	snapshot = palloc(offsetof(UndoPoolSnapshot, open) +
					  NUM_POOLED * sizeof(UndoOpenSegment));
	snapshot->nopen = 0;
	UndoHorizonsInit(&snapshot->writers, FullTransactionIdFromU64(PG_UINT64_MAX));

	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	snapshot->next_number = pool->next_number;
	for (int kind = 0; kind < UNDO_NUM_KINDS; kind++)
	{
		PooledSegment *idle = idle_segments(kind);
		PooledSegment *lent = lent_segments(kind);
		int			kept = 0;

		for (int i = 0; i < pool->nidle[kind]; i++)
		{
			if (has_expired(&idle[i], kind, close_before, history_horizon))
				continue;
			note_open_segment(snapshot, &idle[i], 0);
			idle[kept++] = idle[i];
		}
		pool->nidle[kind] = kept;

		for (int i = 0; i < MaxBackends; i++)
		{
			if (lent[i].position == InvalidUndoAddress)
				continue;
			note_open_segment(snapshot, &lent[i], GetPGProcByNumber(i)->pid);
			lent[i].expired |= has_expired(&lent[i], kind, close_before, history_horizon);
			UndoLowerHorizon(&snapshot->writers, lent[i].database, lent[i].borrower);
		}
	}
	LWLockRelease(UndoPoolLock);
	return snapshot;
}

/* NULL if the segment was closed, or had not been begun. */
const UndoOpenSegment *
UndoPoolFindOpen(const UndoPoolSnapshot *snapshot, uint64 number)
{
	for (int i = 0; i < snapshot->nopen; i++)
	{
		if (UndoSegmentNumber(snapshot->open[i].segment) == number)
			return &snapshot->open[i];
	}
	return NULL;
}

/* Of the numbers below next_number, nsegments are still on disk. */
void
UndoPoolSetCount(uint64 next_number, int nsegments)
{
	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	pool->absent_numbers = next_number - nsegments;
	LWLockRelease(UndoPoolLock);
}

void
UndoPoolNoteDiscarded(int nsegments)
{
	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	pool->segments_discarded += nsegments;
	LWLockRelease(UndoPoolLock);
}

/* How many segments are on disk or lost, at most.  Zero during recovery. */
uint64
UndoPoolCount(void)
{
	uint64		count;

	LWLockAcquire(UndoPoolLock, LW_SHARED);
	count = pool->next_number - pool->absent_numbers;
	LWLockRelease(UndoPoolLock);
	return count;
}

/* This backend has that many more temporary segments, not counting its first. */
void
UndoPoolNoteTemp(int nsegments)
{
	LWLockAcquire(UndoPoolLock, LW_EXCLUSIVE);
	pool->temp_segments += nsegments;
	LWLockRelease(UndoPoolLock);
}

/* What counts toward undo_max_size. */
uint64
UndoPoolCountWithTemp(void)
{
	uint64		count;

	LWLockAcquire(UndoPoolLock, LW_SHARED);
	count = pool->next_number - pool->absent_numbers + pool->temp_segments;
	LWLockRelease(UndoPoolLock);
	return count;
}

/* Bytes of records written, and of files discarded, since the server began. */
void
UndoPoolTotals(uint64 *written, uint64 *discarded)
{
	LWLockAcquire(UndoPoolLock, LW_SHARED);
	*written = pool->bytes_written;
	*discarded = pool->segments_discarded * UNDO_SEGMENT_SIZE;
	LWLockRelease(UndoPoolLock);
}

/*-------------------------------------------------------------------------
 *
 * undo_pool.c
 *	  Lends segments to transactions.
 *
 * A transaction borrows a segment at its first write and returns it when it
 * ends, so that appends take no shared lock and an idle connection holds
 * nothing.  A segment is open while it is lent or waits in the pool, and
 * closed for good otherwise.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_pool.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"

/* The kinds that are shared: permanent and unlogged. */
#define POOL_KINDS UNDO_TEMP

typedef struct PooledSegment
{
	UndoAddress position;		/* where it was last returned; 0 if none */
	FullTransactionId first_xid;	/* its first borrower */
	FullTransactionId borrower; /* the present one */
} PooledSegment;

typedef struct UndoPool
{
	LWLock		lock;			/* protects everything here */
	uint64		next_number;
	uint64		absent_numbers; /* of those below, how many have no file */
	FullTransactionId close_before;
	uint64		bytes_written;
	uint64		segments_discarded;
	int			nidle[POOL_KINDS];

	/* for each kind, a stack of idle segments and then one for each process */
	PooledSegment segments[FLEXIBLE_ARRAY_MEMBER];
} UndoPool;

static UndoPool *pool;

#define NUM_POOLED (2 * POOL_KINDS * MaxBackends)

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
	LWLockInitialize(&pool->lock, LWTRANCHE_UNDO_POOL);
}

/* Segments from before a restart stay closed. */
void
UndoPoolStart(uint64 next_number, int nsegments)
{
	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	pool->next_number = next_number;
	pool->absent_numbers = next_number - nsegments;
	LWLockRelease(&pool->lock);
}

static void
report_holder_of_full_disk(void *arg)
{
	UndoHolder	holder;

	if (geterrcode() != ERRCODE_DISK_FULL)
		return;
	UndoFindHolder(&holder);
	errdetail_undo_holder(&holder);
}

static void
create_lent_segment(PooledSegment *lent)
{
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = report_holder_of_full_disk
	};

	error_context_stack = &callback;
	UndoCreateSegment(UndoAddressSegment(lent->position));
	error_context_stack = callback.previous;
	UndoLedgerEnter(UndoAddressSegment(lent->position));
}

/*
 * Borrow a segment, and return where to append.  With "fresh", the one that
 * we hold is full: close it and make a new one.
 *
 * After an error we may hold a segment without a file, which the next call or
 * UndoPoolRelease() closes.
 */
UndoAddress
UndoPoolAcquire(UndoKind kind, bool fresh)
{
	PooledSegment *lent = &lent_segments(kind)[MyProcNumber];
	FullTransactionId xid = GetTopFullTransactionId();

	if (!fresh)
	{
		LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
		fresh = pool->nidle[kind] == 0;
		if (!fresh)
		{
			*lent = idle_segments(kind)[--pool->nidle[kind]];
			lent->borrower = xid;
		}
		LWLockRelease(&pool->lock);
		if (!fresh)
			return lent->position;
	}

	UndoCheckLimit();

	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	lent->position = UndoSegmentStart(MakeUndoSegment(kind, pool->next_number));
	lent->first_xid = lent->borrower = xid;
	pool->next_number = UndoNumberAfter(pool->next_number);
	LWLockRelease(&pool->lock);

	create_lent_segment(lent);
	return lent->position;
}

/* Return our segment, filled up to "end"; close it if that is invalid. */
void
UndoPoolRelease(UndoKind kind, UndoAddress end, uint64 written)
{
	PooledSegment *lent = &lent_segments(kind)[MyProcNumber];

	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	if (end != InvalidUndoAddress &&
		pool->nidle[kind] < MaxBackends &&
		FullTransactionIdFollowsOrEquals(lent->first_xid, pool->close_before))
	{
		lent->position = end;
		idle_segments(kind)[pool->nidle[kind]++] = *lent;
	}
	lent->position = InvalidUndoAddress;
	pool->bytes_written += written;
	LWLockRelease(&pool->lock);
}

static void
note_open_segment(UndoPoolSnapshot *snapshot, const PooledSegment *pooled, int pid)
{
	UndoOpenSegment *open = &snapshot->open[snapshot->nopen++];

	open->segment = UndoAddressSegment(pooled->position);
	open->released = pooled->position;
	open->pid = pid;
}

/*
 * Report the open segments, after closing those that were begun before the
 * given xid.  They hold undo that could go, which it cannot while they are
 * open.  Behind an old snapshot nothing could go, and segments fill up.
 */
UndoPoolSnapshot *
UndoPoolInspect(FullTransactionId close_before)
{
	UndoPoolSnapshot *snapshot;

	snapshot = palloc(offsetof(UndoPoolSnapshot, open) +
					  NUM_POOLED * sizeof(UndoOpenSegment));
	snapshot->nopen = 0;
	snapshot->oldest_writer = InvalidFullTransactionId;

	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	snapshot->next_number = pool->next_number;
	pool->close_before = FullTransactionIdNewer(pool->close_before, close_before);
	for (int kind = 0; kind < POOL_KINDS; kind++)
	{
		PooledSegment *idle = idle_segments(kind);
		const PooledSegment *lent = lent_segments(kind);
		int			kept = 0;

		for (int i = 0; i < pool->nidle[kind]; i++)
		{
			if (FullTransactionIdPrecedes(idle[i].first_xid, close_before))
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
			if (!FullTransactionIdIsValid(snapshot->oldest_writer) ||
				FullTransactionIdPrecedes(lent[i].borrower, snapshot->oldest_writer))
				snapshot->oldest_writer = lent[i].borrower;
		}
	}
	LWLockRelease(&pool->lock);
	return snapshot;
}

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
	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	pool->absent_numbers = next_number - nsegments;
	LWLockRelease(&pool->lock);
}

void
UndoPoolNoteDiscarded(int nsegments)
{
	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	pool->segments_discarded += nsegments;
	LWLockRelease(&pool->lock);
}

/* How many segments are on disk or lost, at most.  Zero during recovery. */
uint64
UndoPoolCount(void)
{
	uint64		count;

	LWLockAcquire(&pool->lock, LW_SHARED);
	count = pool->next_number - pool->absent_numbers;
	LWLockRelease(&pool->lock);
	return count;
}

/* Bytes of records written, and of files discarded, since the server began. */
void
UndoPoolTotals(uint64 *written, uint64 *discarded)
{
	LWLockAcquire(&pool->lock, LW_SHARED);
	*written = pool->bytes_written;
	*discarded = pool->segments_discarded * UNDO_SEGMENT_SIZE;
	LWLockRelease(&pool->lock);
}

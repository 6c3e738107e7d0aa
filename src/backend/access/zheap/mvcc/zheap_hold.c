/*-------------------------------------------------------------------------
 *
 * zheap_hold.c
 *	  Keeps row locks in shared memory, for as long as their owner can spare the room.
 *
 * A lock need not survive a crash, unless its transaction is prepared.  So the latest few pages'
 * locks wait here, and become one undo record for each page if they have to make way.  Most end
 * with their transaction before that.
 *
 * A hold is made under its page's exclusive lock, so whoever has the page locked can tell that
 * there is none without a lock on the bucket.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_hold.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "storage/shmem.h"

#define HOLD_BUCKETS 1024

typedef struct HoldBucket
{
	LWLock		lock;
	pg_atomic_uint32 count;
	pg_atomic_uint32 strong_count;
	dlist_head	holds;
} HoldBucket;

typedef struct SharedHolds
{
	int			tranche;
	HoldBucket	buckets[HOLD_BUCKETS];
	ZHeapHold	holds[FLEXIBLE_ARRAY_MEMBER];	/* by ProcNumber */
} SharedHolds;

static SharedHolds *shared;

Size
zheap_hold_shmem_size(void)
{
	return add_size(offsetof(SharedHolds, holds),
					mul_size(MaxBackends, ZHEAP_HOLDS_PER_BACKEND * sizeof(ZHeapHold)));
}

void
zheap_hold_shmem_init(void)
{
	bool		found;

	shared = ShmemInitStruct("ZHeap Holds", zheap_hold_shmem_size(), &found);
	if (!found)
	{
		shared->tranche = LWLockNewTrancheId();
		for (int i = 0; i < HOLD_BUCKETS; i++)
		{
			LWLockInitialize(&shared->buckets[i].lock, shared->tranche);
			pg_atomic_init_u32(&shared->buckets[i].count, 0);
			pg_atomic_init_u32(&shared->buckets[i].strong_count, 0);
			dlist_init(&shared->buckets[i].holds);
		}
		for (int i = 0; i < MaxBackends * ZHEAP_HOLDS_PER_BACKEND; i++)
			shared->holds[i].in_use = false;
	}
	LWLockRegisterTranche(shared->tranche, "ZHeapHolds");
}

ZHeapHold *
zheap_my_holds(void)
{
	return &shared->holds[MyProcNumber * ZHEAP_HOLDS_PER_BACKEND];
}

static inline HoldBucket *
bucket_of(RelFileLocator locator, BlockNumber block)
{
	return &shared->buckets[(murmurhash32(locator.relNumber) + block) % HOLD_BUCKETS];
}

/* Take one of ours, with no rows yet, for the current subtransaction. */
void
zheap_hold_begin(ZHeapHold *hold, Relation rel, BlockNumber block, bool changes)
{
	static uint64 serial;
	HoldBucket *bucket = bucket_of(rel->rd_locator, block);

	/* The files of temporary tables have no unique numbers. */
	Assert(!RelationUsesLocalBuffers(rel));

	zheap_hold_end(hold);
	hold->changes = changes;
	hold->strong = false;
	hold->locator = rel->rd_locator;
	hold->block = block;
	hold->relid = RelationGetRelid(rel);
	hold->xid = GetCurrentFullTransactionId();
	hold->top_xid = GetTopTransactionId();
	hold->serial = ++serial;
	memset(hold->rows, 0, sizeof(hold->rows));

	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	dlist_push_head(&bucket->holds, &hold->node);
	pg_atomic_fetch_add_u32(&bucket->count, 1);
	hold->in_use = true;
	LWLockRelease(&bucket->lock);
}

/* The page must be locked exclusively. */
void
zheap_hold_add(ZHeapHold *hold, OffsetNumber offset, LockTupleMode mode)
{
	Assert(hold->in_use);

	zheap_set_add(hold->rows[mode], offset);
	if (mode == LockTupleKeyShare || hold->strong)
		return;
	hold->strong = true;
	pg_atomic_fetch_add_u32(&bucket_of(hold->locator, hold->block)->strong_count, 1);
}

/* Give one of ours up, if it is in use.  This needs no lock. */
void
zheap_hold_end(ZHeapHold *hold)
{
	HoldBucket *bucket;

	if (!hold->in_use)
		return;
	bucket = bucket_of(hold->locator, hold->block);
	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	dlist_delete(&hold->node);
	pg_atomic_fetch_sub_u32(&bucket->count, 1);
	if (hold->strong)
		pg_atomic_fetch_sub_u32(&bucket->strong_count, 1);
	hold->in_use = false;
	LWLockRelease(&bucket->lock);
}

/* Without the page's lock, this is only a hint. */
bool
zheap_block_may_be_held(RelFileLocator locator, BlockNumber block)
{
	return pg_atomic_read_u32(&bucket_of(locator, block)->count) > 0;
}

/* NULL if the page has no holds. */
static HoldBucket *
lock_bucket(Relation rel, BlockNumber block)
{
	HoldBucket *bucket = bucket_of(rel->rd_locator, block);

	if (pg_atomic_read_u32(&bucket->count) == 0 || RelationUsesLocalBuffers(rel))
		return NULL;
	LWLockAcquire(&bucket->lock, LW_SHARED);
	return bucket;
}

static bool
is_running(const ZHeapHold *hold)
{
	return TransactionIdIsInProgress(XidFromFullTransactionId(hold->xid));
}

static List *
add_holder(List *lockers, const ZHeapHold *hold, Relation rel, BlockNumber block, OffsetNumber offset,
		   bool skip_key_shares)
{
	int			mode = zheap_hold_is_on(hold, rel, block) ? zheap_hold_mode(hold, offset) : -1;
	bool		mine = mode >= 0 && zheap_xid_is_mine(hold->xid);
	ZHeapLocker *locker;

	if (mode < 0 || (!mine && ((skip_key_shares && mode == LockTupleKeyShare) || !is_running(hold))))
		return lockers;
	locker = palloc_object(ZHeapLocker);
	locker->xid = hold->xid;
	locker->top_xid = hold->top_xid;
	locker->mode = mode;
	locker->mine = mine;
	return lappend(lockers, locker);
}

/*
 * Add the row's holders to a list of ZHeapLockers, perhaps without others' KEY SHARE locks.  For
 * that the page must be locked.
 */
List *
zheap_add_holders(List *lockers, Relation rel, BlockNumber block, OffsetNumber offset,
				  bool skip_key_shares)
{
	HoldBucket *bucket = lock_bucket(rel, block);
	dlist_iter	iter;

	if (likely(bucket == NULL))
		return lockers;

	/* A popular parent has a hold of each client. */
	if (skip_key_shares && pg_atomic_read_u32(&bucket->strong_count) == 0)
	{
		const ZHeapHold *mine = zheap_my_holds();

		for (int i = 0; i < ZHEAP_HOLDS_PER_BACKEND; i++)
		{
			if (mine[i].in_use)
				lockers = add_holder(lockers, &mine[i], rel, block, offset, true);
		}
	}
	else
	{
		dlist_foreach(iter, &bucket->holds)
			lockers = add_holder(lockers, dlist_container(ZHeapHold, node, iter.cur), rel, block, offset,
								 skip_key_shares);
	}
	LWLockRelease(&bucket->lock);
	return lockers;
}

/* Add to a set of offsets all that are held, even by a subtransaction that has aborted. */
void
zheap_add_held_rows(bits8 *rows, Relation rel, BlockNumber block)
{
	HoldBucket *bucket = lock_bucket(rel, block);
	dlist_iter	iter;

	if (likely(bucket == NULL))
		return;

	dlist_foreach(iter, &bucket->holds)
	{
		const ZHeapHold *hold = dlist_container(ZHeapHold, node, iter.cur);

		for (int mode = 0; zheap_hold_is_on(hold, rel, block) && mode <= LockTupleExclusive; mode++)
		{
			for (int i = 0; i < ZHEAP_OFFSET_SET_SIZE; i++)
				rows[i] |= hold->rows[mode][i];
		}
	}
	LWLockRelease(&bucket->lock);
}

/* Who is about to update or delete the row, if anyone. */
TransactionId
zheap_find_changer(Relation rel, BlockNumber block, OffsetNumber offset)
{
	HoldBucket *bucket = lock_bucket(rel, block);
	TransactionId changer = InvalidTransactionId;
	dlist_iter	iter;

	if (likely(bucket == NULL))
		return changer;

	dlist_foreach(iter, &bucket->holds)
	{
		const ZHeapHold *hold = dlist_container(ZHeapHold, node, iter.cur);

		if (hold->changes && zheap_hold_is_on(hold, rel, block) &&
			zheap_hold_mode(hold, offset) >= 0 && is_running(hold))
			changer = XidFromFullTransactionId(hold->xid);
	}
	LWLockRelease(&bucket->lock);
	return changer;
}

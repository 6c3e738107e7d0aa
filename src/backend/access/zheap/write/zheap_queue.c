/*-------------------------------------------------------------------------
 *
 * zheap_queue.c
 *	  Gives the waiters for each version of a row a queue of their own.
 *
 * Waiters queue on a heavyweight tuple lock.  In heap, each version has its own, and
 * the rules for who may go first rely on that: one who waits for an old version can
 * be held up by a KEY SHARE lock that means nothing to those who want the new one.
 *
 * A lock's tag has only a few bits to spare, too few to name a version.  So they hold
 * a number, and each waiter publishes which version its number stands for.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_queue.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/write.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/shmem.h"

StaticAssertDecl(ZHEAP_MAX_OFFSET < 1 << TUPLE_LOCK_QUEUE_SHIFT,
				 "offsets must leave room for the number of a queue");

/*
 * A backend's place.  It is written under the exclusive lock on the row's page, so
 * those that matter to a reader with that lock are stable, but for being given up.
 */
typedef struct ZHeapWaiter
{
	LocalTransactionId lxid;	/* in use only during this transaction */
	LockRelId	relation;
	ItemPointerData tid;
	uint8		queue;
	ZHeapLink	origin;			/* of the version */
} ZHeapWaiter;

static ZHeapWaiter *waiters;	/* by ProcNumber */

Size
zheap_queue_shmem_size(void)
{
	return mul_size(MaxBackends, sizeof(ZHeapWaiter));
}

void
zheap_queue_shmem_init(void)
{
	bool		found;

	waiters = ShmemInitStruct("ZHeap Waiters", zheap_queue_shmem_size(), &found);
	if (!found)
		memset(waiters, 0, zheap_queue_shmem_size());
}

static bool
waits_for_row(ProcNumber number, LockRelId relation, const ItemPointerData *tid)
{
	const ZHeapWaiter *waiter = &waiters[number];

	if (waiter->lxid == InvalidLocalTransactionId)
		return false;
	pg_read_barrier();
	return memcmp(&waiter->tid, tid, sizeof(ItemPointerData)) == 0 &&
		waiter->relation.relId == relation.relId && waiter->relation.dbId == relation.dbId &&
		waiter->lxid == GetPGProcByNumber(number)->vxid.lxid;
}

/* A waiter's snapshot keeps every later version from freezing. */
static bool
is_same_version(ZHeapLink a, ZHeapLink b)
{
	(void) UndoGetFrozenBefore();
	return zheap_same_origin(a, b) ||
		(UndoIsFrozen(a.xid, a.address) && UndoIsFrozen(b.xid, b.address));
}

/* The number that the version's waiters have, or else a free one; -1 if none. */
static int
find_queue(LockRelId relation, const ItemPointerData *tid, ZHeapLink origin)
{
	bool		taken[TUPLE_LOCK_QUEUES] = {0};

	for (ProcNumber number = 0; number < MaxBackends; number++)
	{
		if (!waits_for_row(number, relation, tid))
			continue;
		if (is_same_version(waiters[number].origin, origin))
			return waiters[number].queue;
		taken[waiters[number].queue] = true;
	}
	for (int queue = 0; queue < TUPLE_LOCK_QUEUES; queue++)
	{
		if (!taken[queue])
			return queue;
	}
	return -1;
}

/*
 * Set *queue to the TID on which to queue for the version with this resolved origin.
 * The row's page must be locked exclusively.  Returns false if too many versions are
 * waited for; the caller then waits without a queue, at a loss only of fairness.
 */
bool
zheap_choose_queue(Relation rel, const ItemPointerData *tid, ZHeapLink origin,
				   ItemPointer queue)
{
	ZHeapWaiter *me = &waiters[MyProcNumber];
	int			number = find_queue(rel->rd_lockInfo.lockRelId, tid, origin);

	zheap_forget_queue();
	if (number < 0)
		return false;

	pg_write_barrier();
	me->relation = rel->rd_lockInfo.lockRelId;
	me->tid = *tid;
	me->queue = number;
	me->origin = origin;
	pg_write_barrier();
	me->lxid = MyProc->vxid.lxid;

	*queue = *tid;
	if (number > 0)
		queue->ip_posid |= TUPLE_LOCK_HAS_QUEUE | number << TUPLE_LOCK_QUEUE_SHIFT;
	return true;
}

/* Give up our number.  This needs no lock. */
void
zheap_forget_queue(void)
{
	waiters[MyProcNumber].lxid = InvalidLocalTransactionId;
}

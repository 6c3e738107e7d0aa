/*-------------------------------------------------------------------------
 *
 * zheap_settled.c
 *	  Tells scans that rows may have lost ZHEAP_REKEYED under their feet.
 *
 * A scan copies index entries, and fetches their rows at its leisure.  Meanwhile a stale entry
 * can be removed and its row settled, which would pass the row off under the stale key.
 * Rather than wait for such scans, whoever settles rows leaves a mark: the xmax of a snapshot
 * taken then.  A scan whose snapshot is no newer compares the keys of all its rows.
 *
 * Tables share marks, and a mark can outlive a wraparound.  Both cost only comparisons.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_settled.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

pg_atomic_uint32 *ZHeapSettledMarks;

Size
zheap_settled_shmem_size(void)
{
	return ZHEAP_SETTLED_MARKS * sizeof(pg_atomic_uint32);
}

void
zheap_settled_shmem_init(void)
{
	bool		found;

	ZHeapSettledMarks = ShmemInitStruct("ZHeap Settled Marks", zheap_settled_shmem_size(), &found);
	for (int i = 0; !found && i < ZHEAP_SETTLED_MARKS; i++)
		pg_atomic_init_u32(&ZHeapSettledMarks[i], InvalidTransactionId);
}

/* Call this after the stale entries have gone, and before the rows' flags do. */
void
zheap_announce_settling(RelFileLocator locator)
{
	TransactionId xmax;

	/* The lock keeps the value still, so that a mark never goes back. */
	LWLockAcquire(ProcArrayLock, LW_SHARED);
	xmax = XidFromFullTransactionId(TransamVariables->latestCompletedXid);
	TransactionIdAdvance(xmax);
	pg_atomic_write_u32(&ZHeapSettledMarks[locator.relNumber % ZHEAP_SETTLED_MARKS], xmax);
	LWLockRelease(ProcArrayLock);
}

/*-------------------------------------------------------------------------
 *
 * zheap_truncate.c
 *	  Gives a table's empty last pages back to the system.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_truncate.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/maintenance.h"
#include "catalog/storage.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"

/* Less than both of these is not worth an exclusive lock. */
#define MIN_BLOCKS			1000
#define MIN_FRACTION		16

#define LOCK_ATTEMPTS		100

/* How often to see whether someone is waiting for our lock. */
#define BLOCKS_BETWEEN_CHECKS	256

bool
zheap_worth_truncating(BlockNumber nblocks, BlockNumber nonempty)
{
	BlockNumber empty = nblocks - nonempty;

	return empty > 0 && (empty >= MIN_BLOCKS || empty >= nblocks / MIN_FRACTION);
}

/* Never queue for the lock: everyone else would queue behind us. */
bool
zheap_lock_politely(Relation rel, int patience)
{
	for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++)
	{
		if (ConditionalLockRelation(rel, AccessExclusiveLock))
			return true;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 patience / LOCK_ATTEMPTS, WAIT_EVENT_VACUUM_TRUNCATE);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

static bool
is_empty(Relation rel, BlockNumber block, BufferAccessStrategy strategy)
{
	Buffer		buffer = ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	bool		empty;

	/* Unused line pointers are never last, and dead ones may be indexed. */
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	zheap_check_page(buffer);
	empty = PageGetMaxOffsetNumber(BufferGetPage(buffer)) == 0;

	/* An aborted lock outlives its row, and must not outlive the block. */
	if (empty && !PageIsNew(BufferGetPage(buffer)))
		zheap_revert_page(rel, buffer, false);
	UnlockReleaseBuffer(buffer);
	return empty;
}

/* Count back over empty blocks.  *yielded is set if a waiter cut us short. */
static BlockNumber
find_end(Relation rel, BlockNumber nblocks, BlockNumber nonempty,
		 BufferAccessStrategy strategy, bool *yielded)
{
	BlockNumber end = nblocks;

	*yielded = false;
	while (!*yielded && end > nonempty && is_empty(rel, end - 1, strategy))
	{
		CHECK_FOR_INTERRUPTS();
		end--;
		*yielded = (nblocks - end) % BLOCKS_BETWEEN_CHECKS == 0 &&
			LockHasWaitersRelation(rel, AccessExclusiveLock);
	}
	return end;
}

/*
 * Blocks before "nonempty" are known to be needed.  We try for "patience" ms to get the lock.
 * Returns the new size.
 */
BlockNumber
zheap_truncate_empty_tail(Relation rel, BlockNumber nblocks, BlockNumber nonempty,
						  int patience, int elevel, BufferAccessStrategy strategy)
{
	bool		again = zheap_worth_truncating(nblocks, nonempty) &&
		is_empty(rel, nblocks - 1, strategy);

	while (again)
	{
		BlockNumber end = nblocks;

		pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_TRUNCATE);
		if (!zheap_lock_politely(rel, patience))
		{
			ereport(elevel,
					(errmsg("\"%s\": stopping truncate due to conflicting lock request",
							RelationGetRelationName(rel))));
			break;
		}

		again = false;
		if (RelationGetNumberOfBlocks(rel) == nblocks)
			end = find_end(rel, nblocks, nonempty, strategy, &again);
		if (end < nblocks)
		{
			RelationTruncate(rel, end);
			ereport(elevel,
					(errmsg("table \"%s\": truncated %u to %u pages",
							RelationGetRelationName(rel), nblocks, end)));
		}
		UnlockRelation(rel, AccessExclusiveLock);
		nblocks = end;
	}
	return nblocks;
}

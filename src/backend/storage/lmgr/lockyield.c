/*-------------------------------------------------------------------------
 *
 * lockyield.c
 *	  Cancels the background work that has offered to give way to anyone who waits for it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/lmgr/lockyield.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "nodes/pg_list.h"
#include "storage/lockyield.h"
#include "storage/proc.h"

/*
 * We are queued for this lock, and about to sleep.  A holder's exclusive lock does not count:
 * it is for a moment, and would never be of use on a table that is being read.
 */
void
CancelYieldingHolders(const LOCALLOCK *locallock)
{
	LWLock	   *partition_lock = LockHashPartitionLock(locallock->hashcode);
	LOCKMASK	conflicts;
	List	   *pids = NIL;
	dlist_iter	iter;

	if (LOCALLOCK_LOCKTAG(*locallock) != LOCKTAG_RELATION)
		return;
	conflicts = GetLocksMethodTable(locallock->lock)->conflictTab[locallock->tag.mode] &
		~LOCKBIT_ON(AccessExclusiveLock);
	if (conflicts == 0)
		return;

	LWLockAcquire(partition_lock, LW_SHARED);
	dlist_foreach(iter, &locallock->lock->procLocks)
	{
		const PROCLOCK *holder = dlist_container(PROCLOCK, lockLink, iter.cur);
		const PGPROC *proc = holder->tag.myProc;

		/* The flag never changes, so it needs no lock. */
		if (proc != MyProc && (proc->statusFlags & PROC_YIELDS_LOCKS) && (holder->holdMask & conflicts))
			pids = lappend_int(pids, proc->pid);
	}
	LWLockRelease(partition_lock);

	foreach_int(pid, pids)
		(void) kill(pid, SIGINT);
	list_free(pids);
}

/*
 * Should a request that is not to wait do so all the same, as it takes but a moment?  Not if it
 * is background work itself.  The caller holds the lock's partition lock.
 */
bool
OnlyYieldingHoldersBlock(LOCK *lock, LOCKMODE lockmode)
{
	LOCKMASK	conflicts = GetLocksMethodTable(lock)->conflictTab[lockmode];
	dlist_iter	iter;

	if (LOCK_LOCKTAG(*lock) != LOCKTAG_RELATION || (MyProc->statusFlags & PROC_IS_AUTOVACUUM) ||
		(lock->waitMask & conflicts))
		return false;

	dlist_foreach(iter, &lock->procLocks)
	{
		const PROCLOCK *holder = dlist_container(PROCLOCK, lockLink, iter.cur);
		const PGPROC *proc = holder->tag.myProc;

		if (proc != MyProc && (holder->holdMask & conflicts) && !(proc->statusFlags & PROC_YIELDS_LOCKS))
			return false;
	}
	return true;
}

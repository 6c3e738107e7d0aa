/*-------------------------------------------------------------------------
 *
 * undo_status.c
 *	  What the workers tell the rest of the server, and how it wakes them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_status.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/lifetime.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"

typedef struct UndoStatus
{
	/* ProcNumbers; the discard worker is 0 */
	pg_atomic_uint32 procs[MAX_UNDO_WORKERS + 1];
	pg_atomic_uint32 round_requested;
	pg_atomic_uint64 rounds_done;

	/* protected by UndoQueueLock */
	UndoObstacles obstacles;
	bool		rollbacks_busy;
	int			nrollbacks;
	UndoRollbackProgress rollbacks[UNDO_MAX_REPORTED_ROLLBACKS];
} UndoStatus;

static UndoStatus *status;

Size
UndoStatusShmemSize(void)
{
	return sizeof(UndoStatus);
}

void
UndoStatusShmemInit(void)
{
	bool		found;

	status = ShmemInitStruct("Undo Workers", UndoStatusShmemSize(), &found);
	if (found)
		return;

	memset(status, 0, sizeof(UndoStatus));
	for (int i = 0; i <= MAX_UNDO_WORKERS; i++)
		pg_atomic_init_u32(&status->procs[i], INVALID_PROC_NUMBER);
	pg_atomic_init_u32(&status->round_requested, false);
	pg_atomic_init_u64(&status->rounds_done, 0);
}

/* A successor may have taken our number already. */
static void
withdraw_worker(int code, Datum number)
{
	uint32		me = MyProcNumber;

	pg_atomic_compare_exchange_u32(&status->procs[DatumGetInt32(number)], &me,
								   INVALID_PROC_NUMBER);
}

/* Let this process be woken under a number, until it exits. */
void
UndoEnlistWorker(int number)
{
	Assert(number >= 0 && number <= MAX_UNDO_WORKERS);
	before_shmem_exit(withdraw_worker, Int32GetDatum(number));
	pg_atomic_write_u32(&status->procs[number], MyProcNumber);
}

/* Returns false if there is no such worker.  This cannot fail. */
bool
UndoWakeWorker(int number)
{
	ProcNumber	proc = (ProcNumber) pg_atomic_read_u32(&status->procs[number]);

	if (proc == INVALID_PROC_NUMBER)
		return false;
	SetLatch(&GetPGProcByNumber(proc)->procLatch);
	return true;
}

/* Have the discard worker make a whole round now, not just look for rollbacks. */
void
UndoRequestRound(void)
{
	pg_atomic_write_membarrier_u32(&status->round_requested, true);
	UndoWakeWorker(0);
}

/* For the discard worker: has a round been asked for since the last call? */
bool
UndoTakeRoundRequest(void)
{
	return pg_atomic_exchange_u32(&status->round_requested, false);
}

/* Publish what a round found, and let those who wait for room count it. */
void
UndoFinishRound(const UndoObstacles *obstacles)
{
	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	status->obstacles = *obstacles;
	LWLockRelease(UndoQueueLock);
	pg_atomic_fetch_add_u64(&status->rounds_done, 1);
}

/* A round that begins after this call has ended once the count is higher by two. */
uint64
UndoRoundsDone(void)
{
	return pg_atomic_read_membarrier_u64(&status->rounds_done);
}

UndoObstacles
UndoGetObstacles(void)
{
	UndoObstacles obstacles;

	LWLockAcquire(UndoQueueLock, LW_SHARED);
	obstacles = status->obstacles;
	LWLockRelease(UndoQueueLock);
	return obstacles;
}

/* "busy" says that some rollback is under way, rather than done or backing off. */
void
UndoReportRollbacks(const UndoRollbackProgress *rollbacks, int count, bool busy)
{
	Assert(count <= UNDO_MAX_REPORTED_ROLLBACKS);

	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	for (int i = 0; i < count; i++)
		status->rollbacks[i] = rollbacks[i];
	status->nrollbacks = count;
	status->rollbacks_busy = busy;
	LWLockRelease(UndoQueueLock);
}

/* Copy out up to UNDO_MAX_REPORTED_ROLLBACKS entries; returns how many. */
int
UndoGetRollbacks(UndoRollbackProgress *rollbacks)
{
	int			count;

	LWLockAcquire(UndoQueueLock, LW_SHARED);
	count = status->nrollbacks;
	memcpy(rollbacks, status->rollbacks, count * sizeof(UndoRollbackProgress));
	LWLockRelease(UndoQueueLock);
	return count;
}

/* A hint, read without the lock. */
bool
UndoRollbacksAreBusy(void)
{
	return ((volatile UndoStatus *) status)->rollbacks_busy;
}

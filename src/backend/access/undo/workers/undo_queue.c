/*-------------------------------------------------------------------------
 *
 * undo_queue.c
 *	  The rollbacks that are owed, and who works on them.
 *
 * The discard worker keeps the whole list in its own memory, having found it
 * by reading undo.  It offers a few ranges at a time to the apply workers as
 * jobs, collects the results, and backs off from a rollback that fails.
 * Nothing here needs to survive the worker, which can find it all again.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_queue.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define NUM_JOBS				128
#define MAX_JOBS_PER_ROLLBACK	32	/* a large one must not starve the rest */
#define FIRST_BACKOFF_MS		1000
#define LAST_BACKOFF_MS			60000

typedef enum UndoJobState
{
	UNDO_JOB_FREE,
	UNDO_JOB_READY,
	UNDO_JOB_TAKEN,
	UNDO_JOB_FINISHED,
} UndoJobState;

typedef struct UndoJob
{
	UndoJobState state;
	int			taken_by;		/* a pid */
	FullTransactionId xid;
	UndoSweep	sweep;
} UndoJob;

typedef struct UndoQueue
{
	/* all protected by UndoQueueLock */
	int			next_job;		/* where to look first */
	UndoJob		jobs[NUM_JOBS];
} UndoQueue;

typedef struct UndoRange
{
	UndoAddress start;
	UndoAddress end;
} UndoRange;

/* An entry of the discard worker's list. */
typedef struct PendingRollback
{
	UndoRollbackProgress progress;	/* begins with the hash key */
	List	   *waiting;		/* UndoRanges that no job has */
	int			njobs;
} PendingRollback;

static UndoQueue *queue;
static HTAB *pending;

Size
UndoQueueShmemSize(void)
{
	return sizeof(UndoQueue);
}

void
UndoQueueShmemInit(void)
{
	bool		found;

	queue = ShmemInitStruct("Undo Rollback Queue", UndoQueueShmemSize(), &found);
	if (found)
		return;
	memset(queue, 0, sizeof(UndoQueue));
}

/* Start with an empty list, and disown the jobs of an earlier worker. */
void
UndoQueueReset(void)
{
	HASHCTL		ctl = {
		.keysize = sizeof(FullTransactionId),
		.entrysize = sizeof(PendingRollback)
	};

	Assert(pending == NULL);
	pending = hash_create("pending rollbacks", 64, &ctl, HASH_ELEM | HASH_BLOBS);

	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	memset(queue->jobs, 0, sizeof(queue->jobs));
	LWLockRelease(UndoQueueLock);
	UndoReportRollbacks(NULL, 0, false);
}

static void
add_waiting_range(PendingRollback *rollback, UndoAddress start, UndoAddress end)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);
	UndoRange  *range = palloc_object(UndoRange);

	range->start = start;
	range->end = end;
	rollback->waiting = lappend(rollback->waiting, range);
	MemoryContextSwitchTo(context);
}

/* For the discard worker: a range of one segment is owed a rollback. */
void
UndoQueueAdd(FullTransactionId top_xid, Oid database,
			 UndoAddress start, UndoAddress end)
{
	bool		found;
	PendingRollback *rollback = hash_search(pending, &top_xid, HASH_ENTER, &found);

	Assert(start < end);
	Assert(UndoAddressSegment(start) == UndoAddressSegment(end - 1));

	if (!found)
	{
		memset(rollback, 0, sizeof(PendingRollback));
		rollback->progress.xid = top_xid;
		rollback->progress.database = database;
		rollback->progress.since = GetCurrentTimestamp();
	}
	rollback->progress.bytes_total += end - start;
	add_waiting_range(rollback, start, end);
}

static void
back_off(UndoRollbackProgress *progress, const char *error, TimestampTz now)
{
	int			delay = FIRST_BACKOFF_MS;

	/* Jobs that were offered together fail together, and count once. */
	if (progress->retry_at > now)
		return;

	if (error[0] != '\0')
	{
		delay = Min(LAST_BACKOFF_MS, delay << Min(progress->failures, 10));
		progress->failures++;
		strlcpy(progress->error, error, sizeof(progress->error));
		ereport(LOG,
				(errmsg("rollback of transaction %u failed, and will be retried in %d s",
						XidFromFullTransactionId(progress->xid), delay / 1000),
				 errdetail_internal("%s", error)));
	}
	progress->retry_at = TimestampTzPlusMilliseconds(now, delay);
}

static void
collect_job(UndoJob *job, TimestampTz now)
{
	PendingRollback *rollback = hash_search(pending, &job->xid, HASH_FIND, NULL);

	if (job->sweep.incomplete)
	{
		add_waiting_range(rollback, job->sweep.start, job->sweep.end);
		back_off(&rollback->progress, job->sweep.error, now);
	}
	else
		rollback->progress.bytes_done += job->sweep.end - job->sweep.start;

	job->state = UNDO_JOB_FREE;
	if (--rollback->njobs == 0 && rollback->waiting == NIL)
		hash_search(pending, &job->xid, HASH_REMOVE, NULL);
}

/* Fill free jobs from *next on. */
static void
offer_jobs(PendingRollback *rollback, int *next)
{
	for (; *next < NUM_JOBS; (*next)++)
	{
		UndoJob    *job = &queue->jobs[*next];
		UndoRange  *range;

		if (rollback->waiting == NIL || rollback->njobs >= MAX_JOBS_PER_ROLLBACK)
			break;
		if (job->state != UNDO_JOB_FREE)
			continue;

		/* The newest first, as they are the likeliest to be cached. */
		range = llast(rollback->waiting);
		rollback->waiting = list_delete_last(rollback->waiting);
		rollback->njobs++;
		job->state = UNDO_JOB_READY;
		job->xid = rollback->progress.xid;
		job->sweep.start = range->start;
		job->sweep.end = range->end;
		pfree(range);
	}
}

/* Collect results and offer more jobs.  Returns how many are on offer. */
int
UndoQueueDispatch(void)
{
	TimestampTz now = GetCurrentTimestamp();
	HASH_SEQ_STATUS status;
	PendingRollback *rollback;
	int			next = 0;
	int			ready = 0;
	bool		busy = false;
	int			nreported = 0;
	UndoRollbackProgress reported[UNDO_MAX_REPORTED_ROLLBACKS];

	if (pending == NULL || hash_get_num_entries(pending) == 0)
		return 0;

	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	for (int i = 0; i < NUM_JOBS; i++)
	{
		if (queue->jobs[i].state == UNDO_JOB_FINISHED)
			collect_job(&queue->jobs[i], now);
	}

	hash_seq_init(&status, pending);
	while ((rollback = hash_seq_search(&status)) != NULL)
	{
		if (rollback->progress.retry_at <= now)
			offer_jobs(rollback, &next);
		if (nreported < UNDO_MAX_REPORTED_ROLLBACKS)
			reported[nreported++] = rollback->progress;
	}

	for (int i = 0; i < NUM_JOBS; i++)
	{
		ready += queue->jobs[i].state == UNDO_JOB_READY;
		busy |= queue->jobs[i].state != UNDO_JOB_FREE;
	}
	LWLockRelease(UndoQueueLock);

	UndoReportRollbacks(reported, nreported, busy);
	return ready;
}

/* No horizon may pass a rollback that is owed in its database (invariant A). */
void
UndoQueueHoldBack(UndoHorizons *horizons)
{
	HASH_SEQ_STATUS status;
	const PendingRollback *rollback;

	hash_seq_init(&status, pending);
	while ((rollback = hash_seq_search(&status)) != NULL)
		UndoLowerHorizon(horizons, rollback->progress.database, rollback->progress.xid);
}

static bool
job_is_mine(const UndoJob *job)
{
	return job->state == UNDO_JOB_TAKEN && job->taken_by == MyProcPid;
}

static void
give_back_job_at_exit(int code, Datum arg)
{
	LWLockReleaseAll();
	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	for (int i = 0; i < NUM_JOBS; i++)
	{
		if (job_is_mine(&queue->jobs[i]))
			queue->jobs[i].state = UNDO_JOB_READY;
	}
	LWLockRelease(UndoQueueLock);
}

static UndoJob *
take_job(UndoSweep *sweep)
{
	UndoJob    *job = NULL;

	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	for (int i = 0; i < NUM_JOBS; i++)
	{
		queue->next_job = (queue->next_job + 1) % NUM_JOBS;
		if (queue->jobs[queue->next_job].state != UNDO_JOB_READY)
			continue;
		job = &queue->jobs[queue->next_job];
		job->state = UNDO_JOB_TAKEN;
		job->taken_by = MyProcPid;
		*sweep = job->sweep;
		break;
	}
	LWLockRelease(UndoQueueLock);
	return job;
}

/* Do one job.  Returns false if none is on offer. */
bool
UndoQueueRunJob(void)
{
	static bool exit_registered = false;
	UndoSweep	sweep;
	UndoJob    *job;

	if (!exit_registered)
	{
		before_shmem_exit(give_back_job_at_exit, 0);
		exit_registered = true;
	}

	job = take_job(&sweep);
	if (job == NULL)
		return false;

	UndoRunSweep(&sweep, UNDO_TASK_REVERT, NULL);

	LWLockAcquire(UndoQueueLock, LW_EXCLUSIVE);
	if (job_is_mine(job))
	{
		job->sweep = sweep;
		job->state = UNDO_JOB_FINISHED;
	}
	LWLockRelease(UndoQueueLock);
	return true;
}

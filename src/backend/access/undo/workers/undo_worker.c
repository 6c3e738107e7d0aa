/*-------------------------------------------------------------------------
 *
 * undo_worker.c
 *	  The discard worker, which always runs, and the apply workers that it starts.
 *
 * Both are background workers connected to no database, and have slots of
 * their own.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_worker.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

int			undo_discard_delay = 1000;	/* ms */

void		(*UndoOwnerHook) (void) = NULL;

/* How long an apply worker waits for more work before it exits. */
#define APPLY_WORKER_LINGER_MS	3000

/* In the discard worker: the apply workers that it has started. */
static BackgroundWorkerHandle *apply_workers[MAX_UNDO_WORKERS + 1];

static void
describe_worker(BackgroundWorker *worker, const char *name, const char *function)
{
	memset(worker, 0, sizeof(BackgroundWorker));
	worker->bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION |
		BGWORKER_CLASS_RESERVED;
	worker->bgw_start_time = BgWorkerStart_ConsistentState;
	strlcpy(worker->bgw_library_name, "postgres", MAXPGPATH);
	strlcpy(worker->bgw_function_name, function, BGW_MAXLEN);
	strlcpy(worker->bgw_name, name, BGW_MAXLEN);
	strlcpy(worker->bgw_type, name, BGW_MAXLEN);
}

/* In the postmaster, as it starts. */
void
UndoRegisterDiscardWorker(void)
{
	BackgroundWorker worker;

	/* pg_upgrade must find the files as they are, and leave them so. */
	if (IsBinaryUpgrade)
		return;

	describe_worker(&worker, "undo discard worker", "UndoDiscardWorkerMain");
	worker.bgw_restart_time = 1;
	RegisterBackgroundWorker(&worker);
}

static void
set_up_worker(int number)
{
	MyUndoVisitor = number;
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);

	/* What a session may choose to read, we must not take for the truth. */
	SetConfigOption("zero_damaged_pages", "off", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("ignore_checksum_failure", "off", PGC_SUSET, PGC_S_OVERRIDE);

	UndoEnlistWorker(number);

	MemoryContextSwitchTo(AllocSetContextCreate(TopMemoryContext, "undo worker",
												ALLOCSET_DEFAULT_SIZES));
}

static void
between_tasks(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		if (MyUndoVisitor == 0)
			UndoRequestRound();
	}
	pgstat_report_stat(false);
	MemoryContextReset(CurrentMemoryContext);
}

/* Returns false if nobody woke us. */
static bool
sleep_for(long timeout, uint32 wait_event)
{
	int			events = WaitLatch(MyLatch,
								   WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
								   timeout, wait_event);

	ResetLatch(MyLatch);
	return (events & WL_LATCH_SET) != 0;
}

/* Returns false if the worker neither runs nor can be started. */
static bool
ensure_apply_worker(int number)
{
	BackgroundWorker worker;
	MemoryContext context;
	pid_t		pid;
	bool		started;

	if (UndoWakeWorker(number))
		return true;
	if (apply_workers[number] != NULL)
	{
		if (GetBackgroundWorkerPid(apply_workers[number], &pid) != BGWH_STOPPED)
			return true;
		pfree(apply_workers[number]);
		apply_workers[number] = NULL;
	}

	describe_worker(&worker, "undo apply worker", "UndoApplyWorkerMain");
	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_main_arg = Int32GetDatum(number);

	context = MemoryContextSwitchTo(TopMemoryContext);
	started = RegisterDynamicBackgroundWorker(&worker, &apply_workers[number]);
	MemoryContextSwitchTo(context);
	return started;
}

/*
 * See to it that someone does the jobs on offer.  If that must be us, go on
 * for a round's length at most, and return true.
 */
static bool
staff_rollbacks(void)
{
	int			ready = UndoQueueDispatch();
	bool		staffed = false;
	TimestampTz start;

	for (int number = 1; number <= Min(ready, max_undo_workers); number++)
		staffed |= ensure_apply_worker(number);
	if (staffed || ready == 0)
		return false;

	start = GetCurrentTimestamp();
	while (UndoQueueRunJob() &&
		   !TimestampDifferenceExceeds(start, GetCurrentTimestamp(), undo_discard_delay))
		UndoQueueDispatch();
	return true;
}

/* In ms.  If the clock has been set back, the round is due. */
static long
until_next_round(TimestampTz last_round)
{
	TimestampTz now = GetCurrentTimestamp();

	if (now < last_round)
		return 0;
	return TimestampDifferenceMilliseconds(now, TimestampTzPlusMilliseconds(last_round,
																			undo_discard_delay));
}

/*
 * Rounds go by the clock, or by request.  Being woken for anything else is a reason
 * only to see to rollbacks, so that frequent aborts do not make for many small
 * segments and flushes.
 *
 * An error outside a sweep ends the worker, and the next one starts afresh.
 */
void
UndoDiscardWorkerMain(Datum arg)
{
	TimestampTz last_round = 0;

	set_up_worker(0);

	for (;;)
	{
		bool		standby;

		between_tasks();
		standby = RecoveryInProgress();
		if (UndoTakeRoundRequest() || until_next_round(last_round) == 0)
		{
			if (standby)
				UndoStandbyRound();
			else
				UndoDiscardRound();
			last_round = GetCurrentTimestamp();
		}
		else if (!standby)
			UndoFindRollbacks();

		if (!standby && UndoOwnerHook != NULL)
			UndoOwnerHook();
		if (standby || !staff_rollbacks())
			sleep_for(until_next_round(last_round), WAIT_EVENT_UNDO_DISCARD_MAIN);
	}
}

/* Do jobs for as long as there are any, and a little longer. */
void
UndoApplyWorkerMain(Datum arg)
{
	set_up_worker(DatumGetInt32(arg));

	do
	{
		bool		worked = false;

		between_tasks();
		while (UndoQueueRunJob())
		{
			worked = true;
			between_tasks();
		}
		if (worked)
			UndoHurryRollbacks();
	} while (sleep_for(APPLY_WORKER_LINGER_MS, WAIT_EVENT_UNDO_APPLY_MAIN));

	proc_exit(0);
}

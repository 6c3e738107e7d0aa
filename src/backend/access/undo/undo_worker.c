/*-------------------------------------------------------------------------
 *
 * undo_worker.c
 *	  The discard worker, which always runs, and the apply workers that it starts.
 *
 * Both are background workers connected to no database.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_worker.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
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

int			max_undo_workers = 2;
int			undo_discard_delay = 1000;	/* ms */
int			undo_max_size = -1; /* MB, which is also segments */
bool		ignore_damaged_undo = false;

/* How long an apply worker waits for more work before it exits. */
#define APPLY_WORKER_LINGER_MS	3000

typedef struct UndoWorkerControl
{
	/* ProcNumbers, by MyUndoVisitor */
	pg_atomic_uint32 procs[MAX_UNDO_WORKERS + 1];

	/* from the discard worker */
	pg_atomic_uint64 rounds_done;
	pg_atomic_uint64 damaged_segment;
	pg_atomic_uint32 retained_xid;
} UndoWorkerControl;

static UndoWorkerControl *control;

/* In the discard worker: the apply workers that it has started. */
static BackgroundWorkerHandle *apply_workers[MAX_UNDO_WORKERS + 1];

Size
UndoWorkerShmemSize(void)
{
	return sizeof(UndoWorkerControl);
}

void
UndoWorkerShmemInit(void)
{
	bool		found;

	control = ShmemInitStruct("Undo Workers", UndoWorkerShmemSize(), &found);
	if (found)
		return;
	for (int i = 0; i <= MAX_UNDO_WORKERS; i++)
		pg_atomic_init_u32(&control->procs[i], INVALID_PROC_NUMBER);
	pg_atomic_init_u64(&control->rounds_done, 0);
	pg_atomic_init_u64(&control->damaged_segment, 0);
	pg_atomic_init_u32(&control->retained_xid, InvalidTransactionId);
}

static void
describe_worker(BackgroundWorker *worker, const char *name, const char *function)
{
	memset(worker, 0, sizeof(BackgroundWorker));
	worker->bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker->bgw_start_time = BgWorkerStart_ConsistentState;
	strlcpy(worker->bgw_library_name, "postgres", MAXPGPATH);
	strlcpy(worker->bgw_function_name, function, BGW_MAXLEN);
	strlcpy(worker->bgw_name, name, BGW_MAXLEN);
	strlcpy(worker->bgw_type, name, BGW_MAXLEN);
}

/* Must precede all other registrations, so that any one slot is ours. */
void
UndoRegisterDiscardWorker(void)
{
	BackgroundWorker worker;

	/* pg_upgrade must find the files as they are, and leave them so. */
	if (max_worker_processes == 0 || IsBinaryUpgrade)
		return;

	describe_worker(&worker, "undo discard worker", "UndoDiscardWorkerMain");
	worker.bgw_restart_time = 1;
	RegisterBackgroundWorker(&worker);
}

/* Will undo that is written now be rolled back and discarded some day? */
bool
UndoHasDiscardWorker(void)
{
	return max_worker_processes > 0 || !IsUnderPostmaster;
}

static bool
wake_worker(int number)
{
	ProcNumber	proc = (ProcNumber) pg_atomic_read_u32(&control->procs[number]);

	if (proc == INVALID_PROC_NUMBER)
		return false;
	SetLatch(&GetPGProcByNumber(proc)->procLatch);
	return true;
}

void
UndoWakeDiscardWorker(void)
{
	wake_worker(0);
}

uint64
UndoRoundsDone(void)
{
	return pg_atomic_read_membarrier_u64(&control->rounds_done);
}

/* The oldest segment that stops the horizon by being unreadable; 0 if none. */
void
UndoSetDamagedSegment(UndoSegment segment)
{
	pg_atomic_write_u64(&control->damaged_segment, segment);
}

UndoSegment
UndoGetDamagedSegment(void)
{
	return pg_atomic_read_u64(&control->damaged_segment);
}

/* Where undo_retention holds the horizon; invalid if it does not. */
void
UndoSetRetainedXid(TransactionId xid)
{
	pg_atomic_write_u32(&control->retained_xid, xid);
}

TransactionId
UndoGetRetainedXid(void)
{
	return pg_atomic_read_u32(&control->retained_xid);
}

static void
withdraw_worker(int code, Datum arg)
{
	uint32		me = MyProcNumber;

	pg_atomic_compare_exchange_u32(&control->procs[MyUndoVisitor], &me,
								   INVALID_PROC_NUMBER);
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

	before_shmem_exit(withdraw_worker, 0);
	pg_atomic_write_u32(&control->procs[number], MyProcNumber);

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

	if (wake_worker(number))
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

/* An error outside a sweep ends the worker, and the next one starts afresh. */
void
UndoDiscardWorkerMain(Datum arg)
{
	set_up_worker(0);

	for (;;)
	{
		between_tasks();
		if (RecoveryInProgress())
			UndoStandbyRound();
		else
		{
			UndoDiscardRound();
			pg_atomic_fetch_add_u64(&control->rounds_done, 1);
			if (staff_rollbacks())
				continue;
		}
		sleep_for(undo_discard_delay, WAIT_EVENT_UNDO_DISCARD_MAIN);
	}
}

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
			UndoWakeDiscardWorker();
	} while (sleep_for(APPLY_WORKER_LINGER_MS, WAIT_EVENT_UNDO_APPLY_MAIN));

	proc_exit(0);
}

/*-------------------------------------------------------------------------
 *
 * zheap_worker.c
 *	  A cleaner: the background worker that does the chores of one database.
 *
 * To the rest of the server it is like an autovacuum worker, which DROP DATABASE ends and
 * concurrent index builds do not wait for.  But whoever waits for one of its locks cancels it at
 * once.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_worker.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/zheap/cleaner.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timeout.h"

/* How long we wait for more work before we exit. */
#define LINGER_MS			3000

/* How often we see whether we are stuck at a pin. */
#define PIN_WATCH_MS		500

typedef enum Outcome
{
	OUTCOME_FINISHED,
	OUTCOME_INTERRUPTED,
	OUTCOME_FAILED,
} Outcome;

static ZHeapChore chore;
static bool chore_claimed;
static bool chore_done;
static List *surveyed_files;	/* in TopMemoryContext */
static TimeoutId pin_watch;

/* Run a step in a transaction of its own.  Only here can we be canceled. */
static Outcome
attempt(void (*step) (void))
{
	MemoryContext context = CurrentMemoryContext;
	volatile Outcome outcome = OUTCOME_FINISHED;

	PG_TRY();
	{
		QueryCancelPending = false;
		RESUME_CANCEL_INTERRUPTS();
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		step();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		bool		interrupted = geterrcode() == ERRCODE_QUERY_CANCELED ||
			geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE;

		disable_all_timeouts(false);
		HOLD_CANCEL_INTERRUPTS();
		UndoRecoverFromError(context, interrupted ? DEBUG1 : WARNING, NULL);
		RESUME_CANCEL_INTERRUPTS();
		zheap_tally(interrupted ? ZHEAP_TALLY_INTERRUPTIONS : ZHEAP_TALLY_ERRORS, 1);
		outcome = interrupted ? OUTCOME_INTERRUPTED : OUTCOME_FAILED;
	}
	PG_END_TRY();

	HOLD_CANCEL_INTERRUPTS();
	VacuumCostActive = false;
	MemoryContextSwitchTo(context);
	MemoryContextReset(context);
	return outcome;
}

/* A timeout handler.  A pass waits for an idle cursor's pin, but not at another database's cost. */
static void
give_up_if_stuck(void)
{
	static bool was_waiting;
	bool		waiting = MyProc->wait_event_info == WAIT_EVENT_BUFFER_PIN;

	if (waiting && was_waiting && zheap_cleaners_are_crowded())
		QueryCancelPending = InterruptPending = true;
	was_waiting = waiting;
}

static void
run_round(void)
{
	enable_timeout_every(pin_watch, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PIN_WATCH_MS),
						 PIN_WATCH_MS);
	zheap_take_over_leaves(&chore);
	chore_done = zheap_run_round(&chore);
	disable_timeout(pin_watch, false);
}

static void
release_chore(void)
{
	if (chore_claimed)
		zheap_backlog_release(&chore, chore_done);
	chore_claimed = false;
}

static void
leave_work(int code, Datum arg)
{
	LWLockReleaseAll();
	release_chore();
	zheap_hand_over_leaves();
}

/* The table then rests for a round, and for at least as long as it has kept us busy. */
static void
do_chore(void)
{
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz now;
	Outcome		outcome;

	chore_claimed = true;
	chore_done = false;
	zheap_cleaner_set_state(ZHEAP_CLEANER_BUSY);
	outcome = attempt(run_round);

	if (outcome != OUTCOME_INTERRUPTED)
		chore.memo.failures = outcome == OUTCOME_FAILED ? Min(chore.memo.failures + 1, ZHEAP_MAX_BACKOFF) : 0;
	now = GetCurrentTimestamp();
	chore.due = Max(zheap_rounds_after(now, 1 << chore.memo.failures),
					now + (now - start) * (1 << Max(chore.memo.futile - 1, 0)));

	/* Whoever sees the backlog empty finds all done, and counted. */
	if (zheap_has_aftercare())
	{
		attempt(zheap_advance_xids);
		attempt(zheap_recycle_leaves);
	}
	pgstat_report_stat(chore_done);
	pgstat_report_activity(STATE_IDLE, NULL);
	release_chore();
}

/* Being told to go while we hold nothing is no news for the log. */
static void
between_chores(void)
{
	if (ProcDiePending)
		proc_exit(0);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	if (!zheap_cleaner)
		proc_exit(0);
}

static void
list_tables(void)
{
	Relation	rel = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(rel, 0, NULL);
	HeapTuple	tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		const FormData_pg_class *form = (Form_pg_class) GETSTRUCT(tuple);
		MemoryContext context;
		RelFileLocator *locator;

		if (!RELKIND_HAS_TABLE_AM(form->relkind) || form->relpersistence == RELPERSISTENCE_TEMP ||
			GetSysCacheOid1(AMOID, Anum_pg_am_amhandler, ObjectIdGetDatum(form->relam)) !=
			F_ZHEAP_TABLEAM_HANDLER)
			continue;

		context = MemoryContextSwitchTo(TopMemoryContext);
		locator = palloc_object(RelFileLocator);
		locator->spcOid = OidIsValid(form->reltablespace) ? form->reltablespace : MyDatabaseTableSpace;
		locator->dbOid = MyDatabaseId;
		locator->relNumber = form->relfilenode;
		surveyed_files = lappend(surveyed_files, locator);
		MemoryContextSwitchTo(context);
	}
	table_endscan(scan);
	table_close(rel, AccessShareLock);
}

/* The tables pass through the backlog one at a time, as it may not hold them all. */
static void
survey_database(void)
{
	while (attempt(list_tables) == OUTCOME_INTERRUPTED)
		between_chores();
	foreach_ptr(RelFileLocator, locator, surveyed_files)
	{
		TimestampTz next_due;

		between_chores();
		zheap_backlog_add(*locator, InvalidTransactionId, 0);
		for (int i = 0; i < 2 && zheap_backlog_claim(&chore, &next_due); i++)
			do_chore();
	}
	zheap_cleaner_set_state(ZHEAP_CLEANER_IDLE);
}

static void
set_up_worker(Oid database)
{
	static const char *const settings[][2] = {
		{"search_path", ""},
		{"zero_damaged_pages", "off"},
		{"ignore_checksum_failure", "off"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"exit_on_error", "off"},
		{"transaction_timeout", "0"},
		{"lock_timeout", "500ms"},
		{"synchronous_commit", "local"},
		{"stats_fetch_consistency", "none"},
	};

	/*
	 * The flags must be there by the time that others find us in the
	 * database.
	 */
	MyProc->statusFlags |= PROC_IS_AUTOVACUUM | PROC_YIELDS_LOCKS;
	HOLD_CANCEL_INTERRUPTS();
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	for (int i = 0; i < lengthof(settings); i++)
		SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);

	before_shmem_exit(leave_work, 0);
	pin_watch = RegisterTimeout(USER_TIMEOUT, give_up_if_stuck);
	BTPageDeletedHook = zheap_remember_leaf;
	MemoryContextSwitchTo(AllocSetContextCreate(TopMemoryContext, "zheap cleaner",
												ALLOCSET_DEFAULT_SIZES));
	zheap_cleaner_set_state(ZHEAP_CLEANER_BUSY);
}

static void
wait_for_work(TimestampTz next_due)
{
	TimestampTz now = GetCurrentTimestamp();
	long		timeout = Min(undo_discard_delay, LINGER_MS);

	zheap_cleaner_set_state(ZHEAP_CLEANER_IDLE);
	pgstat_report_stat(false);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 Min(timeout, TimestampDifferenceMilliseconds(now, next_due)),
					 WAIT_EVENT_ZHEAP_CLEANER_MAIN);
	ResetLatch(MyLatch);
}

void
ZHeapCleanerMain(Datum arg)
{
	bool		survey;
	Oid			database = zheap_cleaner_attach(DatumGetInt32(arg), &survey);
	TimestampTz last_work = 0;

	if (!OidIsValid(database))
		proc_exit(0);
	set_up_worker(database);
	if (survey)
		survey_database();

	do
	{
		TimestampTz next_due;

		between_chores();
		if (zheap_backlog_claim(&chore, &next_due))
		{
			do_chore();
			last_work = GetCurrentTimestamp();
		}
		else if (zheap_has_aftercare() ||
				 !TimestampDifferenceExceeds(last_work, GetCurrentTimestamp(), LINGER_MS))
		{
			wait_for_work(next_due);
			between_chores();
			if (zheap_has_aftercare())
				attempt(zheap_recycle_leaves);
		}
		else
			break;
	} while (!zheap_cleaner_must_make_room());
	proc_exit(0);
}

/*-------------------------------------------------------------------------
 *
 * zheap_launcher.c
 *	  Starts cleaners in the databases that need them.  This runs in undo's discard worker.
 *
 * A restart loses the backlog, and a full one turns tables away.  Each database then gets a
 * survey, one after the other, in which a cleaner gives all its zheap tables a round.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_launcher.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/zheap/cleaner.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#define ROUNDS_AFTER_FAILED_START	10
#define ROUNDS_BETWEEN_SURVEYS		60

typedef struct CleanerSlot
{
	Oid			database;		/* invalid if the slot is free */
	bool		survey;
	bool		attached;
	ZHeapCleanerState state;
} CleanerSlot;

/* Under ZHeapBacklogLock; but the survey's fields are the launcher's alone. */
typedef struct CleanerControl
{
	CleanerSlot slots[NUM_UNDO_OWNER_WORKERS];
	bool		crowded;		/* a database waits for a slot */

	bool		started;
	Oid			survey_from;	/* invalid if no survey is under way */
	TimestampTz next_survey;	/* not before */
} CleanerControl;

bool		zheap_cleaner = true;

static CleanerControl *control;
static BackgroundWorkerHandle *handles[NUM_UNDO_OWNER_WORKERS];
static CleanerSlot *my_slot;

Size
zheap_launcher_shmem_size(void)
{
	return sizeof(CleanerControl);
}

void
zheap_launcher_shmem_init(void)
{
	bool		found;

	control = ShmemInitStruct("ZHeap Cleaners", zheap_launcher_shmem_size(), &found);
	if (!found)
		memset(control, 0, sizeof(CleanerControl));
}

static void
detach(int code, Datum arg)
{
	LWLockReleaseAll();
	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	my_slot->attached = false;
	LWLockRelease(ZHeapBacklogLock);
}

/* In a new cleaner.  Returns its database; invalid if a new launcher has given up on it. */
Oid
zheap_cleaner_attach(int number, bool *survey)
{
	Oid			database;

	my_slot = &control->slots[number];
	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	database = my_slot->attached ? InvalidOid : my_slot->database;
	*survey = my_slot->survey;
	my_slot->attached |= OidIsValid(database);
	LWLockRelease(ZHeapBacklogLock);

	if (OidIsValid(database))
		before_shmem_exit(detach, 0);
	return database;
}

/* A survey lasts until the cleaner is first idle. */
void
zheap_cleaner_set_state(ZHeapCleanerState state)
{
	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	my_slot->state = state;
	my_slot->survey &= state != ZHEAP_CLEANER_IDLE;
	LWLockRelease(ZHeapBacklogLock);
}

/* Does a database wait for a slot?  This takes no lock, so a signal handler may ask. */
bool
zheap_cleaners_are_crowded(void)
{
	return control->crowded;
}

/* Is our slot wanted for another database?  Only one cleaner is told so. */
bool
zheap_cleaner_must_make_room(void)
{
	bool		crowded;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	crowded = control->crowded;
	control->crowded = false;
	LWLockRelease(ZHeapBacklogLock);
	return crowded;
}

/* Free the slots of the cleaners that have ended.  Returns the number of a free one, or -1. */
static int
reap_slots(void)
{
	int			result = -1;

	for (int i = 0; i < NUM_UNDO_OWNER_WORKERS; i++)
	{
		CleanerSlot was;
		pid_t		pid;

		if (handles[i] != NULL && GetBackgroundWorkerPid(handles[i], &pid) != BGWH_STOPPED)
			continue;
		if (handles[i] != NULL)
			pfree(handles[i]);
		handles[i] = NULL;

		LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
		was = control->slots[i];
		if (!was.attached)
		{
			memset(&control->slots[i], 0, sizeof(CleanerSlot));
			result = i;
		}
		LWLockRelease(ZHeapBacklogLock);

		if (was.attached || !OidIsValid(was.database))
			continue;
		if (was.state == ZHEAP_CLEANER_STARTING)
			zheap_backlog_put_off(was.database,
								  zheap_rounds_after(GetCurrentTimestamp(), ROUNDS_AFTER_FAILED_START));
		else if (was.survey)
			control->survey_from = was.database;	/* it was cut short */
	}
	return result;
}

static void
set_slot(int number, Oid database, bool survey)
{
	CleanerSlot slot = {database, survey};

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	control->slots[number] = slot;
	LWLockRelease(ZHeapBacklogLock);
}

static bool
launch(int number, Oid database, bool survey)
{
	BackgroundWorker worker = {
		.bgw_name = "zheap cleaner",
		.bgw_type = "zheap cleaner",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION | BGWORKER_CLASS_RESERVED,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "postgres",
		.bgw_function_name = "ZHeapCleanerMain",
		.bgw_main_arg = Int32GetDatum(number),
		.bgw_notify_pid = MyProcPid
	};
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

	set_slot(number, database, survey);
	if (!RegisterDynamicBackgroundWorker(&worker, &handles[number]))
		set_slot(number, InvalidOid, false);
	MemoryContextSwitchTo(context);
	return handles[number] != NULL;
}

/* Returns false to be tried again, as while the database is being copied or moved. */
static bool
launch_unless_locked(int number, Oid database, bool survey)
{
	if (!ConditionalLockSharedObject(DatabaseRelationId, database, 0, RowExclusiveLock))
		return false;
	if (UndoDatabaseIsGone(database))
		zheap_backlog_put_off(database, TIMESTAMP_INFINITY);
	else
		return launch(number, database, survey);
	return true;
}

/* ZHeapChoreFilters, which are called under the lock. */
static bool
is_unattended(const ZHeapChore *chore)
{
	for (int i = 0; i < NUM_UNDO_OWNER_WORKERS; i++)
	{
		if (control->slots[i].database == chore->locator.dbOid)
			return false;
	}
	return chore->due <= GetCurrentTimestamp();
}

static bool
waits_behind_others(const ZHeapChore *chore)
{
	for (int i = 0; i < NUM_UNDO_OWNER_WORKERS; i++)
	{
		if (control->slots[i].database == chore->locator.dbOid &&
			control->slots[i].state != ZHEAP_CLEANER_BUSY)
			return false;
	}
	return zheap_rounds_after(chore->due, 1) <= GetCurrentTimestamp();
}

/* The first database from this OID on that takes connections; invalid if there is none. */
static Oid
find_database(Oid from)
{
	Relation	rel = table_open(DatabaseRelationId, NoLock);
	TableScanDesc scan = table_beginscan_catalog(rel, 0, NULL);
	Oid			found = InvalidOid;
	HeapTuple	tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);

		if (form->datallowconn && form->oid >= from && (!OidIsValid(found) || form->oid < found))
			found = form->oid;
	}
	table_endscan(scan);
	table_close(rel, NoLock);
	return found;
}

static void
continue_survey(int number)
{
	Oid			database = find_database(control->survey_from);

	if (!OidIsValid(database))
	{
		control->survey_from = InvalidOid;
		control->next_survey = zheap_rounds_after(GetCurrentTimestamp(), ROUNDS_BETWEEN_SURVEYS);
	}
	else if (launch_unless_locked(number, database, true))
		control->survey_from = database + 1;
}

static bool
survey_needs_slot(void)
{
	bool		running = false;

	/* A cluster that has never had undo has nothing to find. */
	if (!control->started)
	{
		UndoMetaData meta;

		UndoGetMeta(&meta);
		control->started = true;
		control->survey_from = meta.next_number > UNDO_FIRST_NUMBER ? 1 : InvalidOid;
	}
	if (!OidIsValid(control->survey_from) && control->next_survey <= GetCurrentTimestamp() &&
		zheap_backlog_take_overflow())
		control->survey_from = 1;

	LWLockAcquire(ZHeapBacklogLock, LW_SHARED);
	for (int i = 0; i < NUM_UNDO_OWNER_WORKERS; i++)
		running |= control->slots[i].survey;
	LWLockRelease(ZHeapBacklogLock);
	return OidIsValid(control->survey_from) && !running;
}

/* Undo's UndoOwnerHook.  This never waits, and a cleaner's start or end brings it back. */
void
zheap_launch_cleaners(void)
{
	int			number = reap_slots();
	bool		survey = zheap_cleaner && survey_needs_slot();
	ZHeapChore	chore;
	bool		wanted = zheap_cleaner && zheap_backlog_first(is_unattended, &chore);

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	control->crowded = number < 0 && (wanted || survey);
	LWLockRelease(ZHeapBacklogLock);

	if (number < 0 || !zheap_cleaner ||
		!(wanted || survey || zheap_backlog_first(waits_behind_others, &chore)))
		return;

	UndoBeginWork();
	if (ConditionalLockRelationOid(DatabaseRelationId, AccessShareLock) &&
		ConditionalLockRelationOid(DatabaseOidIndexId, AccessShareLock))
	{
		if (survey)
			continue_survey(number);
		if (handles[number] == NULL && (wanted || !survey) &&
			!launch_unless_locked(number, chore.locator.dbOid, false))
			zheap_backlog_put_off(chore.locator.dbOid, zheap_rounds_after(GetCurrentTimestamp(), 1));
	}
	UndoEndWork();
}

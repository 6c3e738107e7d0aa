/*-------------------------------------------------------------------------
 *
 * convert_gate.c
 *	  Keeps others out of a table, but never for long.
 *
 * Whoever comes after a request for a lock queues behind it.  So a request is soon given up, and is
 * made again later.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/tableconvert/convert_gate.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/tableconvert_internal.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/standby.h"
#include "utils/backend_status.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

/* Someone who comes at the worst moment waits for all three. */
#define WAIT_MS			200
#define HOLD_MS			250
#define SWITCH_WAIT_MS	400

/* The writers' turn, as the brake is first applied and at its hardest. */
#define FIRST_REST_MS	500
#define LEAST_REST_MS	20

/* The pause after a refusal doubles, up to this power of two in seconds. */
#define MAX_BACKOFF		3

#define NAP_MS			50

static TimestampTz
ms_from_now(int ms)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms);
}

/* A brake needs only the table. */
static List *
relations_for(const ConvertGate *gate, LOCKMODE mode)
{
	return mode == AccessExclusiveLock ? gate->relids : list_make1_oid(linitial_oid(gate->relids));
}

/*
 * We look for a deadlock within our short wait.  Else we would try for ever, if a transaction
 * that has used the table were waiting to alter it.
 */
static void
lock_with_timeout(ConvertGate *gate, LOCKMODE mode)
{
	int			level = NewGUCNestLevel();

	set_config_option("lock_timeout", CppAsString2(WAIT_MS), PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	set_config_option("deadlock_timeout", psprintf("%d", WAIT_MS / 2), PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	foreach_oid(relid, relations_for(gate, mode))
		LockRelationOid(relid, mode);
	gate->xid = GetCurrentTransactionIdIfAny();

	/* The timeout may have come just as a lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(true, level);
}

static void
release_on_standbys(const ConvertGate *gate)
{
	foreach_oid(relid, gate->relids)
		LogAccessExclusiveUnlock(relid, gate->xid);
}

/* A subtransaction's abort ends the report of progress. */
static void
roll_back_attempt(void)
{
	PgBackendStatus before = *MyBEEntry;

	RollbackAndReleaseCurrentSubTransaction();
	pgstat_progress_start_command(before.st_progress_command, before.st_progress_command_target);
	for (int i = 0; i < PGSTAT_NUM_PROGRESS_PARAM; i++)
		pgstat_progress_update_param(i, before.st_progress_param[i]);
}

static bool
is_last_try(const ConvertGate *gate)
{
	return LockTimeout > 0 && (gate->refusals + 1) * WAIT_MS >= LockTimeout;
}

/* Writers need not be held up while it is someone else that we wait for. */
static void
back_off(ConvertGate *gate, LOCKMODE refused)
{
	gate->retry_at = ms_from_now(1000 << Min(gate->refusals, MAX_BACKOFF));
	gate->refusals++;
	if (refused == AccessExclusiveLock)
		gate->rest_ms = 0;
}

/* The user's lock_timeout limits the sum of our waits. */
static bool
try_lock(ConvertGate *gate, LOCKMODE mode)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	bool		last_try = is_last_try(gate);

	Assert(gate->held == NoLock);
	if (GetCurrentTimestamp() < gate->retry_at)
		return false;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		lock_with_timeout(gate, mode);
		ReleaseCurrentSubTransaction();
		gate->held = mode;
	}
	PG_CATCH();
	{
		ErrorData  *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		roll_back_attempt();
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE || last_try)
			ReThrowError(error);
		FreeErrorData(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (gate->held == NoLock)
	{
		if (mode == AccessExclusiveLock)
			release_on_standbys(gate);
		back_off(gate, mode);
		return false;
	}
	gate->until = ms_from_now(HOLD_MS);
	return true;
}

static void
open_gate(ConvertGate *gate)
{
	foreach_oid(relid, relations_for(gate, gate->held))
		UnlockRelationOid(relid, gate->held);
	if (gate->held == AccessExclusiveLock)
		release_on_standbys(gate);
	gate->held = NoLock;
	gate->until = ms_from_now(gate->rest_ms);
}

/* The lock has been held for its time, so earlier refusals no longer count. */
static void
end_hold(ConvertGate *gate)
{
	open_gate(gate);
	gate->refusals = 0;
}

/*
 * Try to lock everyone out, until ConvertGatePace() finds that the time is up.  A brake's lock is
 * not upgraded, as any transaction that reads and then writes would deadlock with that.
 */
bool
ConvertGateTryClose(ConvertGate *gate)
{
	if (gate->held != NoLock)
		end_hold(gate);
	return try_lock(gate, AccessExclusiveLock);
}

/* GRANT can update a relation's row in pg_class without a lock on the relation. */
static bool
is_being_updated(Oid relid)
{
	Relation	catalog = table_open(RelationRelationId, AccessShareLock);
	SnapshotData dirty;
	ScanKeyData key;
	SysScanDesc scan;
	bool		updated = false;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, &dirty, 1, &key);
	while (!updated && systable_getnext(scan) != NULL)
		updated = TransactionIdIsValid(dirty.xmin) || TransactionIdIsValid(dirty.xmax);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return updated;
}

/*
 * Is everyone still locked out, with nothing for the switch to wait for?  If so, any wait that
 * remains is limited until the end of the transaction.
 */
bool
ConvertGateAllowsSwitch(ConvertGate *gate)
{
	if (gate->held != AccessExclusiveLock)
		return false;

	if (is_being_updated(linitial_oid(gate->relids)))
	{
		if (is_last_try(gate))
			ereport(ERROR,
					(errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					 errmsg("canceling statement due to lock timeout")));
		open_gate(gate);
		back_off(gate, AccessExclusiveLock);
		return false;
	}
	AcceptInvalidationMessages();
	set_config_option("lock_timeout", CppAsString2(SWITCH_WAIT_MS), PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_LOCAL, true, 0, false);
	return true;
}

/* Call this often while catching up. */
void
ConvertGatePace(ConvertGate *gate)
{
	CHECK_FOR_INTERRUPTS();
	if ((gate->held == NoLock && gate->rest_ms == 0) || GetCurrentTimestamp() < gate->until)
		return;
	if (gate->held == NoLock)
		(void) try_lock(gate, ShareLock);
	else
		end_hold(gate);
}

/* The writers are outrunning us.  Make them pause now and then, or more often than so far. */
void
ConvertGateBrake(ConvertGate *gate)
{
	gate->rest_ms = gate->rest_ms == 0 ? FIRST_REST_MS : Max(gate->rest_ms / 2, LEAST_REST_MS);
}

/* Between attempts to close the gate. */
void
ConvertGateNap(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MS,
					 WAIT_EVENT_CONVERT_TABLE_RETRY);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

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

#include "access/xact.h"
#include "commands/tableconvert_internal.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

/* Someone who comes at the worst moment waits for both. */
#define WAIT_MS			200
#define HOLD_MS			250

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
lock_with_timeout(const ConvertGate *gate, LOCKMODE mode)
{
	int			level = NewGUCNestLevel();

	set_config_option("lock_timeout", CppAsString2(WAIT_MS), PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	set_config_option("deadlock_timeout", psprintf("%d", WAIT_MS / 2), PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	foreach_oid(relid, relations_for(gate, mode))
		LockRelationOid(relid, mode);

	/* The timeout may have come just as a lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(true, level);
}

/* The user's lock_timeout limits the sum of our waits. */
static bool
try_lock(ConvertGate *gate, LOCKMODE mode)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	bool		last_try = LockTimeout > 0 && (gate->refusals + 1) * WAIT_MS >= LockTimeout;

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
		RollbackAndReleaseCurrentSubTransaction();
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE || last_try)
			ReThrowError(error);
		FreeErrorData(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (gate->held == NoLock)
	{
		gate->retry_at = ms_from_now(1000 << Min(gate->refusals, MAX_BACKOFF));
		gate->refusals++;
		return false;
	}
	gate->refusals = 0;
	gate->until = ms_from_now(HOLD_MS);
	return true;
}

static void
open_gate(ConvertGate *gate)
{
	foreach_oid(relid, relations_for(gate, gate->held))
		UnlockRelationOid(relid, gate->held);
	gate->held = NoLock;
	gate->until = ms_from_now(gate->rest_ms);
}

/*
 * Try to lock everyone out, until ConvertGatePace() finds that the time is up.  A brake's lock is
 * not upgraded, as any transaction that reads and then writes would deadlock with that.
 */
bool
ConvertGateTryClose(ConvertGate *gate)
{
	if (gate->held != NoLock)
		open_gate(gate);
	return try_lock(gate, AccessExclusiveLock);
}

/* Call this often while catching up. */
void
ConvertGatePace(ConvertGate *gate)
{
	CHECK_FOR_INTERRUPTS();
	if ((gate->held == NoLock && gate->rest_ms == 0) || GetCurrentTimestamp() < gate->until)
		return;
	if (gate->held != NoLock)
		open_gate(gate);
	else
		(void) try_lock(gate, ShareLock);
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

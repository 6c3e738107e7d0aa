/*-------------------------------------------------------------------------
 *
 * undo_holder.c
 *	  Finds out what keeps undo from being discarded, for errors and for views.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_holder.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/undo/lifetime.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/proc.h"

/* Make a candidate the holder if it is the oldest so far. */
static bool
holds_longest(UndoHolder *holder, UndoHolderKind kind, TransactionId xid)
{
	if (!TransactionIdIsNormal(xid) ||
		(holder->kind != UNDO_HOLDER_NONE && !TransactionIdPrecedes(xid, holder->xid)))
		return false;
	memset(holder, 0, sizeof(UndoHolder));
	holder->kind = kind;
	holder->xid = xid;
	return true;
}

static bool
affects_database(volatile PGPROC *proc, Oid database)
{
	return (proc->statusFlags & PROC_AFFECTS_ALL_HORIZONS) ||
		(OidIsValid(database) ? proc->databaseId == database : OidIsValid(proc->databaseId));
}

/*
 * With by_xid, consider transactions that write; else snapshots.  We take no
 * lock, as the answer would be out of date after its release anyway.
 */
static void
consider_processes(UndoHolder *holder, Oid database, bool by_xid)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		volatile PGPROC *proc = GetPGProcByNumber(i);
		int			pid = proc->pid;

		if (pid == 0 || !affects_database(proc, database) ||
			(proc->statusFlags & (PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING)))
			continue;

		/* Whoever asks has a snapshot, which matters only if it is old. */
		if (!by_xid && proc == MyProc && holder->kind == UNDO_HOLDER_NONE &&
			!IsolationUsesXactSnapshot())
			continue;

		if (holds_longest(holder, UNDO_HOLDER_PROCESS, by_xid ? proc->xid : proc->xmin))
		{
			holder->pid = pid;
			holder->role = proc->roleId;
		}
	}
}

static void
consider_prepared_transactions(UndoHolder *holder, Oid database)
{
	char		gid[GIDSIZE];

	if (holds_longest(holder, UNDO_HOLDER_PREPARED, TwoPhaseGetOldest(database, gid)))
		strlcpy(holder->name, gid, sizeof(holder->name));
}

static void
consider_slots(UndoHolder *holder)
{
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];
		TransactionId xmin = InvalidTransactionId;
		NameData	name;

		SpinLockAcquire(&slot->mutex);
		if (slot->in_use && slot->data.invalidated == RS_INVAL_NONE)
			xmin = slot->effective_xmin;
		name = slot->data.name;
		SpinLockRelease(&slot->mutex);

		if (holds_longest(holder, UNDO_HOLDER_SLOT, xmin))
			strlcpy(holder->name, NameStr(name), sizeof(holder->name));
	}
}

static void
consider_rollbacks(UndoHolder *holder, Oid database)
{
	UndoRollbackProgress *rollbacks = palloc_array(UndoRollbackProgress,
												   UNDO_MAX_REPORTED_ROLLBACKS);
	int			count = UndoGetRollbacks(rollbacks);

	for (int i = 0; i < count; i++)
	{
		if (!OidIsValid(database) || rollbacks[i].database == database)
			holds_longest(holder, UNDO_HOLDER_ROLLBACK, XidFromFullTransactionId(rollbacks[i].xid));
	}
	pfree(rollbacks);
}

/*
 * Only the database that keeps the oldest segment is searched.  Snapshots come last:
 * they tie with the transactions that they wait for.
 */
void
UndoFindHolder(UndoHolder *holder)
{
	UndoObstacles obstacles = UndoGetObstacles();

	memset(holder, 0, sizeof(UndoHolder));
	if (obstacles.damaged != 0)
	{
		UndoMetaData meta;

		/* The horizons stand still, whatever the others do. */
		UndoGetMeta(&meta);
		holder->kind = UNDO_HOLDER_DAMAGE;
		holder->xid = XidFromFullTransactionId(UndoHorizonOf(&meta.horizons, obstacles.database));
		strlcpy(holder->name, UndoSegmentPath(obstacles.damaged).str, sizeof(holder->name));
		return;
	}

	consider_rollbacks(holder, obstacles.database);
	consider_prepared_transactions(holder, obstacles.database);
	consider_processes(holder, obstacles.database, true);
	consider_slots(holder);
	consider_processes(holder, obstacles.database, false);
	if (holds_longest(holder, UNDO_HOLDER_RETENTION, obstacles.retained) && obstacles.is_history)
		strlcpy(holder->name, "history_retention", sizeof(holder->name));
}

/* For use inside ereport(). */
int
errdetail_undo_holder(const UndoHolder *holder)
{
	switch (holder->kind)
	{
		case UNDO_HOLDER_NONE:
			break;
		case UNDO_HOLDER_PROCESS:
			if (holder->pid == MyProcPid)
				return errdetail("Undo is held back by the current transaction, in process %d.",
								 holder->pid);
			return errdetail("Undo is held back by process %d.", holder->pid);
		case UNDO_HOLDER_PREPARED:
			return errdetail("Undo is held back by prepared transaction \"%s\".",
							 holder->name);
		case UNDO_HOLDER_SLOT:
			return errdetail("Undo is held back by replication slot \"%s\".",
							 holder->name);
		case UNDO_HOLDER_ROLLBACK:
			return errdetail("Undo is held back by the rollback of transaction %u.",
							 holder->xid);
		case UNDO_HOLDER_DAMAGE:
			return errdetail("Undo is held back by damaged file \"%s\".",
							 holder->name);
		case UNDO_HOLDER_RETENTION:
			return errdetail("Undo is held back by \"%s\".",
							 holder->name[0] != '\0' ? holder->name : "undo_retention");
	}
	return 0;
}

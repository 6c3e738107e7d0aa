/*-------------------------------------------------------------------------
 *
 * undo_snapshots.c
 *	  Finds, for each database, the oldest xid that is running or that a snapshot
 *	  might not see.
 *
 * A snapshot's xmin will not do, as a transaction that idles in any database holds
 * back every xmin.  But a snapshot that was taken after our last look sees all of its
 * own database that had ended by then.  So we remember that, for each backend that
 * had no snapshot yet.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_snapshots.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/lifetime.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

/* What we know of the snapshots of one transaction. */
typedef struct KnownSnapshots
{
	LocalTransactionId lxid;	/* invalid if the backend had none */
	FullTransactionId see_before;
} KnownSnapshots;

/* By ProcNumber: the last transaction that took over another's snapshot. */
static LocalTransactionId *importers;

/* In the process that looks: by ProcNumber, and what had ended at the last look. */
static KnownSnapshots *known;
static UndoHorizons ended_before;

Size
UndoSnapshotsShmemSize(void)
{
	return mul_size(MaxBackends, sizeof(LocalTransactionId));
}

void
UndoSnapshotsShmemInit(void)
{
	bool		found;

	importers = ShmemInitStruct("Undo Snapshot Importers", UndoSnapshotsShmemSize(), &found);
	if (!found)
		memset(importers, 0, UndoSnapshotsShmemSize());
}

/* Call this before taking over a snapshot, which may be older than we are. */
void
UndoNoteImportedSnapshot(void)
{
	importers[MyProcNumber] = MyProc->vxid.lxid;
	pg_write_barrier();
}

/* The oldest xid of its database that one of a process's snapshots might not see. */
static FullTransactionId
limit_of_snapshots(const ProcHorizon *proc, FullTransactionId xmin)
{
	KnownSnapshots *snapshots;

	/* Other kinds of process build snapshots in ways of their own. */
	if (!proc->isRegularBackend || importers[proc->procno] == proc->lxid)
		return xmin;

	snapshots = &known[proc->procno];
	if (snapshots->lxid != proc->lxid)
		snapshots->see_before = UndoHorizonOf(&ended_before, proc->databaseId);
	return FullTransactionIdNewer(xmin, snapshots->see_before);
}

/* The process's database; InvalidOid if it stands for a standby, which has all. */
static Oid
database_held_by(const ProcHorizon *proc)
{
	return proc->statusFlags & PROC_AFFECTS_ALL_HORIZONS ? InvalidOid : proc->databaseId;
}

/* Logical decoding needs only catalogs, and workers need no version to stay. */
static bool
holds_undo(const ProcHorizon *proc)
{
	if (proc->statusFlags & (PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING))
		return false;
	return OidIsValid(proc->databaseId) || (proc->statusFlags & PROC_AFFECTS_ALL_HORIZONS);
}

/*
 * Set *limits to what transactions, snapshots and standbys need.  On a standby, the
 * primary's horizons stand for its transactions.
 */
void
UndoFindLimits(UndoHorizons *limits)
{
	ProcHorizons *procs;
	FullTransactionId next;
	UndoMetaData meta;
	UndoHorizons ended;
	bool		standby = RecoveryInProgress();

	if (known == NULL)
		known = MemoryContextAllocZero(TopMemoryContext, MaxBackends * sizeof(KnownSnapshots));

	/*
	 * Each xid behind these has ended before any snapshot that we do not
	 * find.
	 */
	if (standby)
		UndoGetMeta(&meta);
	procs = GetProcHorizons();
	pg_read_barrier();
	next = ReadNextFullTransactionId();

	if (standby)
		ended = meta.horizons;
	else
		UndoHorizonsInit(&ended, procs->firstUnfinished);
	for (int i = 0; i < procs->count; i++)
	{
		const ProcHorizon *proc = &procs->procs[i];

		if (holds_undo(proc) && TransactionIdIsValid(proc->xid))
			UndoLowerHorizon(&ended, proc->databaseId,
							 FullTransactionIdFromAllowableAt(next, proc->xid));
	}

	*limits = ended;
	if (TransactionIdIsValid(procs->slotXmin))
		UndoLowerHorizon(limits, InvalidOid,
						 FullTransactionIdFromAllowableAt(next, procs->slotXmin));
	for (int i = 0; i < procs->count; i++)
	{
		const ProcHorizon *proc = &procs->procs[i];
		bool		has_snapshot = TransactionIdIsValid(proc->xmin);

		if (has_snapshot)
		{
			FullTransactionId xmin = FullTransactionIdFromAllowableAt(next, proc->xmin);

			xmin = limit_of_snapshots(proc, xmin);
			if (holds_undo(proc))
				UndoLowerHorizon(limits, database_held_by(proc), xmin);
		}
		if (proc->isRegularBackend)
			known[proc->procno].lxid = has_snapshot ? proc->lxid : InvalidLocalTransactionId;
	}

	ended_before = ended;
	pfree(procs);
}

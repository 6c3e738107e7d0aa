/*-------------------------------------------------------------------------
 *
 * undo_visit.c
 *	  Brings the page that an undo record names before the record's owner.
 *
 * Visitors are in no database, and so have no lock on the table.  Three things keep
 * them away from files that are being copied or removed:
 *
 * - The lock on the database, as a backend takes it to connect.
 * - A lock on the file's number, which SET TABLESPACE takes too.
 * - An LWLock of each visitor's own, held for one page at a time.  Whoever
 *   drops or truncates any relation holds them all, in shared mode.
 *
 * The file or the block may be gone already, or belong to another table by
 * now.  The owner must act on what the page says, not on the record.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_visit.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "access/xact.h"
#include "access/xlogutils.h"
#include "catalog/pg_database.h"
#include "catalog/pg_tablespace.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "storage/smgr.h"
#include "utils/rel.h"

/* Apply workers count from 1; everyone else shares the first lock. */
int			MyUndoVisitor = 0;

FullTransactionId UndoCleanupCutoff;

int			max_undo_workers = 2;

typedef struct UndoVisitControl
{
	LWLockPadded locks[MAX_UNDO_WORKERS + 1];
	pg_atomic_uint64 removals;	/* counts drops and truncations */
} UndoVisitControl;

static UndoVisitControl *control;
static UndoVisitCallback owners[RM_N_IDS];

/* A size that a file had, which holds for one transaction and until a removal. */
typedef struct KnownFile
{
	LocalTransactionId lxid;
	uint64		removals;
	RelFileLocator locator;
	BlockNumber nblocks;
} KnownFile;

static KnownFile known_files[61];

Size
UndoVisitShmemSize(void)
{
	return sizeof(UndoVisitControl);
}

void
UndoVisitShmemInit(void)
{
	bool		found;

	control = ShmemInitStruct("Undo Visitors", UndoVisitShmemSize(), &found);
	if (found)
		return;
	for (int i = 0; i < NUM_UNDO_WORKERS; i++)
		LWLockInitialize(&control->locks[i].lock, UndoVisitLock->tranche);
	pg_atomic_init_u64(&control->removals, 0);
}

/* Every process must do this as it starts. */
void
UndoRegisterOwner(RmgrId owner, UndoVisitCallback visit)
{
	owners[owner] = visit;
}

/* Call this before a relation's buffers or blocks are taken away. */
void
UndoExcludeWorkers(void)
{
	for (int i = 0; i < NUM_UNDO_WORKERS; i++)
		LWLockAcquire(&control->locks[i].lock, LW_SHARED);
	pg_atomic_fetch_add_u64(&control->removals, 1);
}

/* Ends UndoExcludeWorkers(). */
void
UndoAdmitWorkers(void)
{
	for (int i = NUM_UNDO_WORKERS - 1; i >= 0; i--)
		LWLockRelease(&control->locks[i].lock);
}

static void
set_file_lock_tag(LOCKTAG *tag, RelFileLocator locator)
{
	/* No tablespace has sub-objects, so the tag is ours alone. */
	SET_LOCKTAG_OBJECT(*tag, locator.dbOid, TableSpaceRelationId,
					   locator.relNumber, 1);
}

/* Until the end of the transaction, leave this file's pages to the caller. */
void
UndoKeepWorkersFrom(RelFileLocator locator)
{
	LOCKTAG		tag;

	set_file_lock_tag(&tag, locator);
	LockAcquire(&tag, AccessExclusiveLock, false, false);
}

/*
 * Get leave to visit a file, without waiting.  It lasts until the next call or
 * the end of the transaction.
 */
bool
UndoLockTarget(RelFileLocator locator)
{
	static LocalTransactionId locked_in = InvalidLocalTransactionId;
	static RelFileLocator locked;
	LOCKTAG		tag;

	if (locked_in == MyProc->vxid.lxid)
	{
		if (RelFileLocatorEquals(locked, locator))
			return true;
		set_file_lock_tag(&tag, locked);
		LockRelease(&tag, AccessShareLock, false);
		locked_in = InvalidLocalTransactionId;
	}

	set_file_lock_tag(&tag, locator);
	if (!ConditionalLockSharedObject(DatabaseRelationId, locator.dbOid, 0,
									 RowExclusiveLock) ||
		LockAcquire(&tag, AccessShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	locked_in = MyProc->vxid.lxid;
	locked = locator;
	return true;
}

static UndoVisitResult
find_block(Relation rel, BlockNumber block)
{
	uint64		removals = pg_atomic_read_u64(&control->removals);
	SMgrRelation smgr = RelationGetSmgr(rel);
	KnownFile  *known = &known_files[rel->rd_locator.relNumber % lengthof(known_files)];

	if (known->lxid == MyProc->vxid.lxid && known->removals == removals &&
		block < known->nblocks && RelFileLocatorEquals(rel->rd_locator, known->locator))
		return UNDO_VISIT_DONE;

	/* We hear of no invalidations, so forget open files and cached sizes. */
	smgrrelease(smgr);
	known->nblocks = 0;
	if (!smgrexists(smgr, MAIN_FORKNUM))
		return UNDO_VISIT_NO_FILE;
	known->nblocks = smgrnblocks(smgr, MAIN_FORKNUM);
	known->lxid = MyProc->vxid.lxid;
	known->locator = rel->rd_locator;
	known->removals = removals;
	return block < known->nblocks ? UNDO_VISIT_DONE : UNDO_VISIT_NO_BLOCK;
}

static UndoVisitResult
call_owner(const UndoRecordHeader *record, Relation rel, UndoTask task)
{
	if (owners[record->owner] == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("undo record for block %u of relation \"%s\" has unknown owner %u",
						record->block,
						relpathperm(record->locator, MAIN_FORKNUM).str,
						record->owner)));
	return owners[record->owner] (rel, record->block, task);
}

static bool
names_a_table(const UndoRecordHeader *record)
{
	return OidIsValid(record->locator.spcOid) &&
		record->locator.spcOid != GLOBALTABLESPACE_OID &&
		record->locator.dbOid != UNDO_DB_OID &&
		RelFileNumberIsValid(record->locator.relNumber);
}

/*
 * The caller's transaction must have taken a snapshot, and locked the target.
 * Results from UNDO_VISIT_NO_PAGE on prove nothing (invariant J).
 */
UndoVisitResult
UndoVisitPage(const UndoRecordHeader *record, UndoKind kind, UndoTask task)
{
	LWLock	   *lock = &control->locks[MyUndoVisitor].lock;
	Relation	rel;
	UndoVisitResult result;

	Assert(NoPageIsLockedByMe());

	if (!names_a_table(record))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("undo record names invalid relation %u/%u/%u",
						record->locator.spcOid, record->locator.dbOid,
						record->locator.relNumber)));

	if (kind != UNDO_TEMP)
	{
		if (UndoDatabaseIsGone(record->locator.dbOid))
			return UNDO_VISIT_DONE;
		LWLockAcquire(lock, LW_EXCLUSIVE);
	}

	rel = UndoMakeStandIn(record->locator, kind);
	result = find_block(rel, record->block);
	if (result == UNDO_VISIT_DONE)
		result = call_owner(record, rel, task);
	FreeFakeRelcacheEntry(rel);

	if (kind != UNDO_TEMP)
		LWLockRelease(lock);
	return result;
}

/*-------------------------------------------------------------------------
 *
 * zheap_predicate.c
 *	  Tells the SERIALIZABLE machinery of reads and writes of row versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_predicate.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/mvcc.h"
#include "common/hashfn.h"
#include "storage/predicate.h"

/*
 * As in heap, a lock on one version must not concern the writers of another.  A
 * version's record may be discarded between the read and the write, so it goes
 * by its contents.  A collision adds a conflict that is true, but that heap finds
 * only by way of the version in between.
 */
static uint16
hash_version(const char *row, int length)
{
	return hash_bytes((const unsigned char *) row + ZHEAP_ROW_HEADER_SIZE,
					  length - ZHEAP_ROW_HEADER_SIZE);
}

/*
 * Take the lock for having read a version, before its page is unlocked.  One that
 * we wrote needs none; "version" is NULL if that is ruled out.
 */
void
zheap_predicate_lock(Relation rel, Snapshot snapshot, const ItemPointerData *tid,
					 const char *row, int length, ZHeapVersion *version)
{
	ItemPointerData target = *tid;

	/* Without a record, we may only have copied it. */
	if (version != NULL && zheap_version_is_mine(version, tid) &&
		version->origin.address != InvalidUndoAddress)
		return;
	PredicateLockRowVersion(rel, &target, hash_version(row, length), snapshot,
							InvalidTransactionId);
}

/* Serializable writers conflict with the readers of the version they replace. */
void
zheap_check_conflict_in(Relation rel, const ItemPointerData *tid, const char *row, int length)
{
	ItemPointerData target = *tid;

	if (IsolationIsSerializable())
		CheckForSerializableConflictInVersion(rel, &target, hash_version(row, length),
											  ItemPointerGetBlockNumber(tid));
}

/* Serializable readers depend on the writers whose changes they pass over. */
void
zheap_check_conflict_out(Relation rel, Snapshot snapshot, const ZHeapStep *step)
{
	if ((step->status == UNDO_XID_RUNNING || step->status == UNDO_XID_COMMITTED) &&
		TransactionIdFollowsOrEquals(step->top_xid, TransactionXmin))
		CheckForSerializableConflictOut(rel, step->top_xid, snapshot);
}

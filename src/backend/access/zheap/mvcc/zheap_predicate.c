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
#include "storage/predicate.h"

/* Serializable writers conflict with the readers of the version they replace. */
void
zheap_check_conflict_in(Relation rel, const ItemPointerData *tid, const char *row, int length)
{
	ItemPointerData version;

	if (!IsolationIsSerializable())
		return;
	version = zheap_version_tid(tid, row, length);
	CheckForSerializableConflictIn(rel, &version, ItemPointerGetBlockNumber(tid));
}

/* Serializable readers depend on the writers whose changes they pass over. */
void
zheap_check_conflict_out(Relation rel, Snapshot snapshot, const ZHeapStep *step)
{
	if ((step->status == UNDO_XID_RUNNING || step->status == UNDO_XID_COMMITTED) &&
		TransactionIdFollowsOrEquals(step->top_xid, TransactionXmin))
		CheckForSerializableConflictOut(rel, step->top_xid, snapshot);
}

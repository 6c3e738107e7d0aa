/*-------------------------------------------------------------------------
 *
 * zheap_predicate.c
 *	  Tells the SERIALIZABLE machinery of reads and writes of row versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_predicate.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap_version.h"
#include "common/hashfn.h"
#include "storage/predicate.h"

/*
 * The TID under which one version of a row is predicate-locked.  A later
 * version's writer must not conflict with this one's readers, so the offset's
 * spare bits hold a hash of the contents.  A collision is a false positive.
 */
ItemPointerData
zheap_predicate_tid(const ItemPointerData *tid, const char *row, int length)
{
	ItemPointerData result = *tid;
	uint32		hash = hash_bytes((const unsigned char *) row + ZHEAP_ROW_HEADER_SIZE,
								  length - ZHEAP_ROW_HEADER_SIZE);

	result.ip_posid |= (hash % 16) << 11;
	return result;
}

/* Serializable writers conflict with the readers of the version they replace. */
void
zheap_check_conflict_in(Relation rel, const ItemPointerData *tid, const char *row, int length)
{
	ItemPointerData version;

	if (!IsolationIsSerializable())
		return;
	version = zheap_predicate_tid(tid, row, length);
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

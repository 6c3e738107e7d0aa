/*-------------------------------------------------------------------------
 *
 * zheap.h
 *	  What the rest of the server knows of the zheap table access method.
 *
 * In zheap a TID names a row, not one version of it.  Code that has to reach
 * a particular version again by its TID uses what is declared here.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_H
#define ZHEAP_H

#include "access/tableam.h"
#include "access/undo.h"
#include "access/zheap/maintenance.h"
#include "nodes/parsenodes.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* zheap_handler.c */
extern PGDLLIMPORT const TableAmRoutine zheap_methods;
extern void zheap_check_readable(Relation rel);

static inline bool
RelationIsZHeap(Relation rel)
{
	return rel->rd_tableam == &zheap_methods;
}

/*
 * The snapshot with which to modify the target row.  zheap acts on the version
 * that it sees, and takes SnapshotAny for the newest: the one that
 * table_tuple_lock() has just returned.
 */
#define ExecTargetSnapshot(estate, relinfo) \
	((relinfo)->ri_targetLocked && RelationIsZHeap((relinfo)->ri_RelationDesc) ? \
	 SnapshotAny : (estate)->es_snapshot)

/* The offset to show for a heavyweight or predicate lock on a tuple. */
static inline OffsetNumber
TupleLockGetRowOffset(uint16 offset)
{
	return offset & ZHEAP_LOCK_HAS_HASH ?
		offset & ~(ZHEAP_LOCK_HAS_HASH | ZHEAP_LOCK_HASH_MASK) : offset;
}

/*
 * Might the current transaction have stored rows frozen?  zheap's do not tell
 * who inserted them.
 */
static inline bool
RelationMayHaveOwnFrozenRows(Relation rel)
{
	return RelationIsZHeap(rel) &&
		(rel->rd_createSubid != InvalidSubTransactionId ||
		 rel->rd_firstRelfilelocatorSubid != InvalidSubTransactionId);
}

/* Fetch again, by its TID, the version of a row that a scan has returned. */
static inline bool
RelationRefetchRow(Relation rel, ItemPointer tid, Snapshot scanned, TupleTableSlot *slot)
{
	if (!RelationIsZHeap(rel))
		return table_tuple_fetch_row_version(rel, tid, SnapshotAny, slot);
	zheap_refetch_row(rel, tid, scanned, slot);
	return true;
}

/* zheap_options.c */
extern bool AccessMethodIsZHeap(Oid amoid);
extern CreateStmt *zheap_resolve_storage_engine(CreateStmt *stmt);
extern Oid	zheap_choose_default_method(Oid amoid, char relkind, Datum reloptions);
extern bool zheap_has_own_options(Relation rel);
extern void zheap_check_options(Relation rel, Oid amoid);

#endif							/* ZHEAP_H */

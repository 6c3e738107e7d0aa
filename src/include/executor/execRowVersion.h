/*-------------------------------------------------------------------------
 *
 * execRowVersion.h
 *	  What the executor does for tables whose TIDs name rows, not versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/executor/execRowVersion.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECROWVERSION_H
#define EXECROWVERSION_H

#include "access/tableam_ext.h"
#include "nodes/execnodes.h"

/* The snapshot that picks the version of the target row to modify. */
static inline Snapshot
ExecTargetSnapshot(EState *estate, ResultRelInfo *relinfo)
{
	return relinfo->ri_targetLocked && RelationUpdatesInPlace(relinfo->ri_RelationDesc) ?
		SnapshotAny : estate->es_snapshot;
}

extern void ExecCopyOrFetchTargetRow(ModifyTableState *mtstate, ResultRelInfo *relinfo, ItemPointer tid);

/* Put in ri_oldTupleSlot the version of the target row that the subplan has returned. */
static inline bool
ExecFetchTargetRow(ModifyTableState *mtstate, ResultRelInfo *relinfo, ItemPointer tid)
{
	if (!RelationUpdatesInPlace(relinfo->ri_RelationDesc))
		return table_tuple_fetch_row_version(relinfo->ri_RelationDesc, tid, SnapshotAny, relinfo->ri_oldTupleSlot);
	ExecCopyOrFetchTargetRow(mtstate, relinfo, tid);
	return true;
}

extern int	ExecChooseWriteOptions(ModifyTableState *mtstate);
extern TupleTableSlot *ExecSuitSlotToPartition(EState *estate, ResultRelInfo *partition,
											   TupleTableSlot *slot);
extern TupleTableSlot *EvalPlanQualRecheck(EPQState *epqstate, const Bitmapset *updated);

#endif							/* EXECROWVERSION_H */

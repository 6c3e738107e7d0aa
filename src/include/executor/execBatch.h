/*-------------------------------------------------------------------------
 *
 * execBatch.h
 *	  Has ModifyTable change a table in batches, where nothing can tell.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/executor/execBatch.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECBATCH_H
#define EXECBATCH_H

#include "access/tablebatch.h"
#include "nodes/execnodes.h"

/* Statements with no more rows than this never pay for a batch. */
#define ROWS_BEFORE_BATCHING 8

typedef struct RowLoad RowLoad;

typedef struct ModifyBatch
{
	/* The caller sets these two, and zeroes the rest. */
	TableBatchFallback fallback;
	void	   *fallback_arg;

	int			rows_seen;
	bool		refused;
	int			debt;			/* rises while rows go the usual way */

	/* for an INSERT */
	ResultRelInfo *target;
	MemoryContext load_context;
	RowLoad    *load;			/* NULL if this target cannot have one */

	/* for an UPDATE or DELETE */
	TableBatch *batch;
	TupleTableSlot *scan_slot;
} ModifyBatch;

/* execWatch.c */
extern bool ExecTargetIsWatched(const ModifyTableState *node, const ResultRelInfo *target);
extern bool ExecSubplanMayWait(const ModifyTableState *node);
extern bool ExecOrderIsWatched(const ModifyTableState *node);

/* execLoad.c */
extern RowLoad *ExecBeginLoad(ModifyTableState *node, ResultRelInfo *target);
extern bool ExecLoadRow(RowLoad *load, TupleTableSlot *slot);
extern void ExecEndLoad(RowLoad *load);

/* execConflict.c */
extern bool ExecFindConflictQuickly(ResultRelInfo *target, int number, const Datum *values,
									const bool *isnull, EState *estate, ItemPointer conflict);

/* execBatch.c */
extern bool ExecTryBatchRow(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot);
extern bool ExecTryBatchInsert(ModifyBatch *state, ModifyTableState *node, ResultRelInfo *target,
							   TupleTableSlot *slot);
extern void ExecEndBatch(ModifyBatch *state, ModifyTableState *node);

/* Returns true if the subplan's row has been taken care of. */
static inline bool
ExecBatchRow(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	if (state->rows_seen < ROWS_BEFORE_BATCHING)
	{
		state->rows_seen++;
		return false;
	}
	return !state->refused && ExecTryBatchRow(state, node, slot);
}

/* Likewise, for a row that has been routed to this partition. */
static inline bool
ExecBatchRoutedRow(ModifyBatch *state, ModifyTableState *node, ResultRelInfo *partition, TupleTableSlot *slot)
{
	return state->rows_seen == ROWS_BEFORE_BATCHING && !state->refused && node->operation == CMD_INSERT &&
		ExecTryBatchInsert(state, node, partition, slot);
}

#endif							/* EXECBATCH_H */

/*-------------------------------------------------------------------------
 *
 * execZHeapBatch.h
 *	  Has ModifyTable change a zheap table a page at a time, where nothing can tell.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/executor/execZHeapBatch.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECZHEAPBATCH_H
#define EXECZHEAPBATCH_H

#include "access/zheap/write.h"
#include "nodes/execnodes.h"

/* Statements with no more rows than this never pay for a batch. */
#define ROWS_BEFORE_BATCHING 8

typedef struct ModifyBatch
{
	/* The caller sets these two, and zeroes the rest. */
	ZHeapBatchFallback fallback;
	void	   *fallback_arg;

	int			rows_seen;
	bool		refused;
	int			credit;			/* falls while rows go the usual way */
	ZHeapLoader *loader;
	ZHeapBatch *batch;
	TupleTableSlot *scan_slot;
} ModifyBatch;

extern bool ExecTryBatchRow(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot);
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

#endif							/* EXECZHEAPBATCH_H */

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

typedef struct ModifyBatch
{
	/* The caller sets these two, and zeroes the rest. */
	TableBatchFallback fallback;
	void	   *fallback_arg;

	int			rows_seen;
	bool		refused;
	int			credit;			/* falls while rows go the usual way */
	TableBatch *batch;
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

#endif							/* EXECBATCH_H */

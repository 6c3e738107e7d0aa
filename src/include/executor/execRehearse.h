/*-------------------------------------------------------------------------
 *
 * execRehearse.h
 *	  Finds the errors that changing a row would raise, without changing it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/executor/execRehearse.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECREHEARSE_H
#define EXECREHEARSE_H

#include "nodes/execnodes.h"

typedef struct Rehearsal Rehearsal;

/* NULL if no row can fail.  ExecOrderIsWatched() must be false. */
extern Rehearsal *ExecBeginRehearsal(ModifyTableState *node);
extern bool ExecRehearseChange(Rehearsal *rehearsal, TupleTableSlot *row, ItemPointer tid);

#endif							/* EXECREHEARSE_H */

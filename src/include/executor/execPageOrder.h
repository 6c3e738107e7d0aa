/*-------------------------------------------------------------------------
 *
 * execPageOrder.h
 *	  Has ModifyTable take rows in the order of their pages, where hashing has scattered them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/executor/execPageOrder.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECPAGEORDER_H
#define EXECPAGEORDER_H

#include "nodes/execnodes.h"

typedef struct PageOrder PageOrder;

/* NULL if the rows are to be taken as the subplan returns them. */
extern PageOrder *ExecBeginPageOrder(ModifyTableState *node);
extern TupleTableSlot *ExecNextInPageOrder(PageOrder *order);

#endif							/* EXECPAGEORDER_H */

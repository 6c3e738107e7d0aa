/*-------------------------------------------------------------------------
 *
 * zheap_rowlocks.h
 *	  Lists the locked rows of a zheap table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * contrib/pgrowlocks/zheap_rowlocks.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_ROWLOCKS_H
#define ZHEAP_ROWLOCKS_H

#include "access/zheap.h"
#include "nodes/execnodes.h"

extern void zheap_list_row_locks(Relation rel, ReturnSetInfo *result);

#endif							/* ZHEAP_ROWLOCKS_H */

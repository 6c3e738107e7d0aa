/*-------------------------------------------------------------------------
 *
 * zheap.h
 *	  The zheap table access method, for start-up and for tools that inspect it.
 *
 * The rest of the server knows zheap only through access/tableam_ext.h.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_H
#define ZHEAP_H

#include "access/zheap/cleaner.h"

/* zheap_handler.c */
extern PGDLLIMPORT const TableAmRoutine zheap_methods;
extern void zheap_check_readable(Relation rel);
extern Size ZHeapShmemSize(void);
extern void ZHeapShmemInit(void);

static inline bool
RelationIsZHeap(Relation rel)
{
	return rel->rd_tableam == &zheap_methods;
}

#endif							/* ZHEAP_H */

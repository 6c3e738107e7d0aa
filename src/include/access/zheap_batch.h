/*-------------------------------------------------------------------------
 *
 * zheap_batch.h
 *	  Changing a zheap table a page at a time.
 *
 * Both kinds of batch put off changes that the caller has asked for.  It is
 * for the caller to know that nothing could notice.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap_batch.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_BATCH_H
#define ZHEAP_BATCH_H

#include "access/heapam.h"

/* zheap_load.c */

typedef struct ZHeapLoader ZHeapLoader;

extern ZHeapLoader *zheap_loader_begin(Relation rel, CommandId cid, int options,
									   BulkInsertState bistate);
extern void zheap_loader_add(ZHeapLoader *loader, TupleTableSlot *slot);
extern void zheap_loader_flush(ZHeapLoader *loader);
extern void zheap_loader_end(ZHeapLoader *loader);

/* zheap_batch.c */

typedef struct ZHeapBatch ZHeapBatch;

/* Do one row the ordinary way.  For a delete, there is no new row. */
typedef void (*ZHeapBatchFallback) (void *arg, ItemPointer tid, TupleTableSlot *new_row);

extern ZHeapBatch *zheap_batch_begin(Relation rel, Snapshot snapshot, CommandId cid,
									 ZHeapBatchFallback fallback, void *arg);
extern bool zheap_batch_admits(ZHeapBatch *batch, TupleTableSlot *old_row);
extern bool zheap_batch_add(ZHeapBatch *batch, TupleTableSlot *old_row,
							TupleTableSlot *new_row);
extern void zheap_batch_flush(ZHeapBatch *batch);
extern uint64 zheap_batch_end(ZHeapBatch *batch);

#endif							/* ZHEAP_BATCH_H */

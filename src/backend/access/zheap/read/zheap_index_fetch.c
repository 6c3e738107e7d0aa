/*-------------------------------------------------------------------------
 *
 * zheap_index_fetch.c
 *	  Fetches the rows that an index leads to.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_index_fetch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/read.h"
#include "storage/bufmgr.h"

typedef struct ZHeapIndexFetch
{
	IndexFetchTableData base;
	Buffer		buffer;
} ZHeapIndexFetch;

IndexFetchTableData *
zheap_index_fetch_begin(Relation rel)
{
	ZHeapIndexFetch *fetch = palloc0_object(ZHeapIndexFetch);

	fetch->base.rel = rel;
	return &fetch->base;
}

void
zheap_index_fetch_reset(IndexFetchTableData *data)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) data;

	if (BufferIsValid(fetch->buffer))
		ReleaseBuffer(fetch->buffer);
	fetch->buffer = InvalidBuffer;
}

void
zheap_index_fetch_end(IndexFetchTableData *data)
{
	zheap_index_fetch_reset(data);
	pfree(data);
}

/* All versions of a row have the same keys, so one is enough. */
bool
zheap_index_fetch_tuple(IndexFetchTableData *data, ItemPointer tid, Snapshot snapshot,
						TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) data;

	*call_again = false;
	fetch->buffer = ReleaseAndReadBuffer(fetch->buffer, data->rel,
										 ItemPointerGetBlockNumber(tid));
	return zheap_fetch_from(data->rel, fetch->buffer, tid, snapshot, slot, all_dead);
}

/*-------------------------------------------------------------------------
 *
 * zheap_load.c
 *	  Collects rows to insert, so that each page gets its share at once.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_load.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hio.h"
#include "access/zheap/write.h"

#define LOADER_BYTES	(8 * BLCKSZ)
#define LOADER_ROWS		(LOADER_BYTES / 24)

struct ZHeapLoader
{
	Relation	rel;
	ZHeapInsertion how;
	BulkInsertStateData own_state;
	int			nrows;
	int			nbytes;
	ZHeapNewRow rows[LOADER_ROWS];
	char		bytes[LOADER_BYTES + sizeof(ZHeapRowBuffer)];
};

/* Without a bistate the table grows in steps too, but in ordinary buffers. */
ZHeapLoader *
zheap_loader_begin(Relation rel, CommandId cid, int options, BulkInsertState bistate)
{
	ZHeapLoader *loader = palloc_object(ZHeapLoader);

	memset(loader, 0, offsetof(ZHeapLoader, rows));
	loader->rel = rel;
	loader->how.cid = cid;
	loader->how.options = options;
	loader->how.bistate = bistate ? bistate : &loader->own_state;
	loader->own_state.next_free = InvalidBlockNumber;
	return loader;
}

void
zheap_loader_flush(ZHeapLoader *loader)
{
	if (loader->nrows > 0)
		zheap_finish_insert(loader->rel, loader->rows, loader->nrows, &loader->how);
	loader->nrows = loader->nbytes = 0;
}

/* The slot does not learn the row's TID. */
void
zheap_loader_add(ZHeapLoader *loader, TupleTableSlot *slot)
{
	ZHeapNewRow *row = &loader->rows[loader->nrows];
	char	   *bytes = loader->bytes + loader->nbytes;

	row->row = bytes;
	row->length = zheap_prepare_insert(loader->rel, slot, &loader->how, bytes);
	loader->nbytes += row->length;
	if (++loader->nrows == LOADER_ROWS || loader->nbytes >= LOADER_BYTES)
		zheap_loader_flush(loader);
}

void
zheap_loader_end(ZHeapLoader *loader)
{
	zheap_loader_flush(loader);
	pfree(loader);
}

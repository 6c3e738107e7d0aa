/*-------------------------------------------------------------------------
 *
 * zheap_bitmap.c
 *	  Bitmap scans.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_bitmap.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/read.h"
#include "miscadmin.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"

/* A page with many rows comes in parts, one after the other. */
static bool
enter_bitmap_page(ZHeapScan scan, TupleTableSlot *slot, uint64 *lossy_pages,
				  uint64 *exact_pages)
{
	OffsetNumber offsets[TBM_MAX_TUPLES_PER_PAGE];
	int			noffsets = 0;
	void	   *per_buffer_data;
	TBMIterateResult *result;
	Buffer		buffer;

	zheap_scan_require_view(scan);
	CHECK_FOR_INTERRUPTS();
	buffer = read_stream_next_buffer(scan->stream, &per_buffer_data);
	if (!BufferIsValid(buffer))
		return false;

	result = per_buffer_data;
	if (result->lossy)
		(*lossy_pages)++;
	else
	{
		noffsets = tbm_extract_page_tuple(result, offsets, TBM_MAX_TUPLES_PER_PAGE);
		*exact_pages += !scan->started || scan->current != result->blockno;
	}
	scan->started = true;
	scan->current = result->blockno;
	scan->recheck = result->recheck;

	zheap_scan_view_page(scan, buffer, slot, result->lossy ? NULL : offsets, noffsets);
	return true;
}

bool
zheap_scan_bitmap_next_tuple(TableScanDesc desc, TupleTableSlot *slot, bool *recheck,
							 uint64 *lossy_pages, uint64 *exact_pages)
{
	ZHeapScan	scan = (ZHeapScan) desc;

	while (scan->index + 1 >= scan->nrows)
	{
		if (!enter_bitmap_page(scan, slot, lossy_pages, exact_pages))
			return false;
	}

	zheap_scan_return_row(scan, ++scan->index, slot);
	*recheck = scan->recheck ||
		zheap_entry_may_be_stale(desc->rs_rd, desc->rs_snapshot, scan->view.rows[scan->index].row);
	pgstat_count_heap_fetch(desc->rs_rd);
	return true;
}

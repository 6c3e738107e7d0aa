/*-------------------------------------------------------------------------
 *
 * zheap_analyze.c
 *	  The scan with which ANALYZE samples a table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_analyze.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/read.h"
#include "storage/bufmgr.h"

bool
zheap_scan_analyze_next_block(TableScanDesc desc, ReadStream *stream)
{
	Buffer		buffer = read_stream_next_buffer(stream, NULL);

	if (!BufferIsValid(buffer))
		return false;
	zheap_scan_view_page((ZHeapScan) desc, buffer, NULL, NULL, 0);
	return true;
}

/* Running transactions will report their own changes, so we go without them. */
bool
zheap_scan_analyze_next_tuple(TableScanDesc desc, TransactionId oldest_xmin,
							  double *liverows, double *deadrows, TupleTableSlot *slot)
{
	ZHeapScan	scan = (ZHeapScan) desc;

	if (scan->index + 1 >= scan->nrows)
	{
		*deadrows += scan->view.nabsent;
		ExecClearTuple(slot);
		return false;
	}
	zheap_scan_return_row(scan, ++scan->index, slot);
	*liverows += 1;
	return true;
}

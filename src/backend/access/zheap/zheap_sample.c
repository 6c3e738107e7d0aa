/*-------------------------------------------------------------------------
 *
 * zheap_sample.c
 *	  Scans whose blocks someone else chooses: a bitmap, TABLESAMPLE or ANALYZE.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_sample.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tsmapi.h"
#include "access/xact.h"
#include "access/zheap_am.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "pgstat.h"

static void
check_uses_view(const ZHeapScanData *scan)
{
	if (!scan->use_view)
		elog(ERROR, "this kind of zheap scan needs an MVCC snapshot");
}

BlockNumber
zheap_bitmap_next_block(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	ZHeapScan	scan = private_data;
	TBMIterateResult *result = per_buffer_data;

	/* Later blocks hold nothing visible, but may hold conflicts. */
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!tbm_iterate(&scan->base.st.rs_tbmiterator, result))
			return InvalidBlockNumber;
	} while (result->blockno >= scan->nblocks && !IsolationIsSerializable());
	return result->blockno;
}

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

	check_uses_view(scan);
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

	*recheck = scan->recheck;
	zheap_scan_return_row(scan, ++scan->index, slot);
	pgstat_count_heap_fetch(desc->rs_rd);
	return true;
}

bool
zheap_scan_sample_next_block(TableScanDesc desc, SampleScanState *state)
{
	ZHeapScan	scan = (ZHeapScan) desc;
	BlockNumber block = InvalidBlockNumber;

	check_uses_view(scan);
	if (scan->nblocks == 0)
		return false;

	scan->current = scan->started ? scan->current + 1 : 0;
	if (state->tsmroutine->NextSampleBlock != NULL)
		block = state->tsmroutine->NextSampleBlock(state, scan->nblocks);
	else if (scan->current < scan->nblocks)
		block = (scan->start + scan->current) % scan->nblocks;

	scan->started = BlockNumberIsValid(block);
	if (!scan->started)
		return false;

	CHECK_FOR_INTERRUPTS();
	zheap_scan_view_page(scan, ReadBufferExtended(desc->rs_rd, MAIN_FORKNUM, block,
												  RBM_NORMAL, scan->strategy),
						 NULL, NULL, 0);
	return true;
}

static int
compare_offset_with_row(const void *offset, const void *row)
{
	return (int) *(const OffsetNumber *) offset - (int) ((const ZHeapViewRow *) row)->offset;
}

bool
zheap_scan_sample_next_tuple(TableScanDesc desc, SampleScanState *state,
							 TupleTableSlot *slot)
{
	ZHeapScan	scan = (ZHeapScan) desc;
	const ZHeapView *view = &scan->view;
	const ZHeapViewRow *row = NULL;

	while (row == NULL)
	{
		OffsetNumber offset = state->tsmroutine->NextSampleTuple(state, view->block,
																 view->last_offset);

		if (!OffsetNumberIsValid(offset))
		{
			ExecClearTuple(slot);
			return false;
		}
		if (view->nrows > 0)
			row = bsearch(&offset, view->rows, view->nrows, sizeof(ZHeapViewRow),
						  compare_offset_with_row);
		CHECK_FOR_INTERRUPTS();
	}

	zheap_scan_return_row(scan, row - view->rows, slot);
	pgstat_count_heap_getnext(desc->rs_rd);
	return true;
}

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

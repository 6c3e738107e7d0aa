/*-------------------------------------------------------------------------
 *
 * zheap_sample.c
 *	  TABLESAMPLE scans.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_sample.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tsmapi.h"
#include "access/xact.h"
#include "access/zheap/read.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "pgstat.h"

bool
zheap_scan_sample_next_block(TableScanDesc desc, SampleScanState *state)
{
	ZHeapScan	scan = (ZHeapScan) desc;
	BlockNumber block = InvalidBlockNumber;

	zheap_scan_require_view(scan);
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

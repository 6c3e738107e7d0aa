/*-------------------------------------------------------------------------
 *
 * zheap_planner.c
 *	  Tells the planner how many rows a table has.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_planner.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/zheap/maintenance.h"
#include "storage/bufmgr.h"

/* The planner gives a table without statistics at least this size. */
#define ASSUMED_MIN_PAGES	10

#define SAMPLED_PAGES		3

static int
count_rows(Relation rel, BlockNumber block)
{
	Buffer		buffer = ReadBuffer(rel, block);
	Page		page = BufferGetPage(buffer);
	int			count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(buffer);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
		count += ItemIdIsNormal(PageGetItemId(page, offset));
	UnlockReleaseBuffer(buffer);
	return count;
}

/*
 * Without statistics the planner guesses the width of a row.  Heap's large
 * header softens a bad guess and ours does not, so look at a few pages instead.
 */
void
zheap_estimate_size(Relation rel, int32 *attr_widths, BlockNumber *pages,
					double *tuples, double *allvisfrac)
{
	int			sampled_rows = 0;

	table_block_relation_estimate_size(rel, attr_widths, pages, tuples, allvisfrac,
									   ZHEAP_ROW_HEADER_SIZE + sizeof(ItemIdData),
									   zheap_empty_page_bytes(rel));
	if ((rel->rd_rel->reltuples >= 0 && rel->rd_rel->relpages > 0) ||
		*pages <= ASSUMED_MIN_PAGES || RELATION_IS_OTHER_TEMP(rel))
		return;

	for (uint64 i = 0; i < SAMPLED_PAGES; i++)
		sampled_rows += count_rows(rel, *pages * (2 * i + 1) / (2 * SAMPLED_PAGES));
	if (sampled_rows > 0)
		*tuples = rint((double) sampled_rows * *pages / SAMPLED_PAGES);
}

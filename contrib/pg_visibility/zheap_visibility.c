/*-------------------------------------------------------------------------
 *
 * zheap_visibility.c
 *	  Checks the visibility map's claim about a zheap page.
 *
 * Both bits say only that each row exists for every snapshot.  Snapshots may
 * still see different versions of it, and nothing ever needs freezing.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pg_visibility/zheap_visibility.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/read.h"
#include "storage/bufmgr.h"
#include "zheap_visibility.h"

static bool
exists_for_all(Buffer buffer, OffsetNumber offset, const ZHeapVision *oldest)
{
	ZHeapRowBuffer scratch;
	ZHeapReading reading;

	return zheap_read_row(buffer, offset, oldest, &scratch, &reading) &&
		!reading.unborn && !(reading.page_state & ZHEAP_DELETED);
}

static List *
find_offsets(Buffer buffer, TransactionId oldest_xmin)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	ZHeapVision oldest = {
		.cutoff = FullTransactionIdFromAllowableAt(ReadNextFullTransactionId(), oldest_xmin)
	};
	List	   *offsets = NIL;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (ItemIdIsUsed(PageGetItemId(page, offset)) &&
			!exists_for_all(buffer, offset, &oldest))
			offsets = lappend_int(offsets, offset);
	}
	return offsets;
}

/*
 * The offsets on a locked page that contradict a set bit.  *oldest_xmin starts
 * out invalid or old, and is brought up to date before anything is reported.
 */
List *
zheap_find_not_all_visible(Relation rel, Buffer buffer, TransactionId *oldest_xmin,
						   OldestXminFinder find_oldest_xmin)
{
	zheap_check_page(buffer);
	if (TransactionIdIsValid(*oldest_xmin) && find_offsets(buffer, *oldest_xmin) == NIL)
		return NIL;

	*oldest_xmin = find_oldest_xmin(rel);
	return find_offsets(buffer, *oldest_xmin);
}

/*-------------------------------------------------------------------------
 *
 * pgstatzheap.c
 *	  Counts the rows and the free space of zheap pages.
 *
 * A row counts once, with the space that it has on the page.  Its older
 * versions are in undo, and take none.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pgstattuple/pgstatzheap.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "miscadmin.h"
#include "pgstatzheap.h"
#include "storage/bufmgr.h"

/*
 * A row that a running transaction deletes is live either way.  One that it
 * inserts is dead to VACUUM, which also takes ours for any other transaction.
 */
static bool
is_live(Buffer buffer, OffsetNumber offset, bool as_vacuum)
{
	ZHeapVision vision = zheap_latest_vision(as_vacuum ? FirstCommandId : InvalidCommandId);
	ZHeapRowBuffer scratch;
	ZHeapReading reading;

	if (!zheap_read_row(buffer, offset, &vision, &scratch, &reading) || reading.deleted)
		return false;
	return !reading.unborn || (!as_vacuum && reading.nunseen > 0);
}

static void
count_page(ZHeapCounts *counts, Buffer buffer, bool as_vacuum)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	zheap_check_page(buffer);
	counts->table_len += BLCKSZ;
	if (PageIsNew(page))
		return;
	counts->free_space += zheap_page_free_bytes(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId		item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item))
			continue;
		if (is_live(buffer, offset, as_vacuum))
		{
			counts->live_count++;
			counts->live_len += ItemIdGetLength(item);
		}
		else
		{
			counts->dead_count++;
			counts->dead_len += ItemIdGetLength(item);
		}
	}
}

ZHeapCounts
zheap_count_table(Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	ZHeapCounts counts = {0};

	for (BlockNumber block = 0; block < nblocks; block++)
	{
		Buffer		buffer;

		CHECK_FOR_INTERRUPTS();
		buffer = ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		count_page(&counts, buffer, false);
		UnlockReleaseBuffer(buffer);
	}
	FreeAccessStrategy(strategy);
	return counts;
}

/* The page must be locked. */
ZHeapCounts
zheap_count_page_as_vacuum(Buffer buffer)
{
	ZHeapCounts counts = {0};

	count_page(&counts, buffer, true);
	return counts;
}

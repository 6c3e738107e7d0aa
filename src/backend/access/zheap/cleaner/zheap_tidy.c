/*-------------------------------------------------------------------------
 *
 * zheap_tidy.c
 *	  A round's work on the table's own pages.
 *
 * Aborted changes are left for undo's workers to revert.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_tidy.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/zheap/cleaner.h"
#include "commands/vacuum.h"
#include "storage/freespace.h"

typedef struct UnfinishedScan
{
	const ZHeapRound *round;
	BlockNumber next;
	Buffer		map;
} UnfinishedScan;

static void
drop_pin(Buffer buffer)
{
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
}

/* Lock a pinned page, and pin its part of the map. */
static void
enter_page(const ZHeapRound *round, Buffer buffer, Buffer *map)
{
	vacuum_delay_point(false);
	visibilitymap_pin(round->rel, BufferGetBlockNumber(buffer), map);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	zheap_check_page(buffer);
}

/* Enter again a page that the scan has found unfinished. */
static Buffer
return_to_page(const ZHeapRound *round, BlockNumber block, Buffer *map)
{
	Buffer		buffer = ReadBufferExtended(round->rel, MAIN_FORKNUM, block, RBM_NORMAL,
											round->strategy);

	enter_page(round, buffer, map);
	if (PageIsNew(BufferGetPage(buffer)))
		zheap_report_corruption(buffer, _("The page has been emptied."));
	return buffer;
}

static void
leave_page(ZHeapRound *round, Buffer buffer, Buffer map, bool gained_room)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	int			room = zheap_page_room_for_row(BufferGetPage(buffer));

	if (zheap_mark_visible(round->rel, buffer, map, &round->removable))
	{
		round->unfinished--;
		round->marked++;
		zheap_tally(ZHEAP_TALLY_PAGES_MARKED, 1);
	}
	UnlockReleaseBuffer(buffer);
	if (gained_room)
		AnnouncePageWithFreeSpace(round->rel, block, room);
}

static void
collect_dead(ZHeapRound *round, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offsets[ZHEAP_MAX_OFFSET];
	int			count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (ItemIdIsDead(PageGetItemId(page, offset)))
			offsets[count++] = offset;
	}
	if (count > 0)
		TidStoreSetBlockOffsets(round->dead, BufferGetBlockNumber(buffer), offsets, count);
	round->ndead += count;
}

static void
scan_page(ZHeapRound *round, Buffer buffer, Buffer *map)
{
	Page		page = BufferGetPage(buffer);
	int			before;

	zheap_tally(ZHEAP_TALLY_PAGES_SCANNED, 1);
	enter_page(round, buffer, map);
	if (PageIsNew(page) || ZHeapPageGetMeta(page)->sequence == 0)
	{
		UnlockReleaseBuffer(buffer);
		return;
	}

	round->unfinished++;
	before = zheap_page_free_bytes(page);
	zheap_prune_page(round->rel, buffer, &round->removable, false);
	collect_dead(round, buffer);
	zheap_sweep_note_page(round->sweep, buffer);

	/* A revert moves no horizon, so nothing else would bring us back. */
	if (zheap_page_has_aborted(buffer))
		zheap_look_again_at(round, zheap_rounds_after(GetCurrentTimestamp(), 1));
	leave_page(round, buffer, *map, zheap_page_free_bytes(page) > before);
}

static BlockNumber
next_unfinished(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	UnfinishedScan *scan = private_data;

	while (scan->next < scan->round->nblocks &&
		   VM_ALL_VISIBLE(scan->round->rel, scan->next, &scan->map))
		scan->next++;
	return scan->next < scan->round->nblocks ? scan->next++ : InvalidBlockNumber;
}

/*
 * Go on through the pages that are not all-visible: prune and mark them, and collect dead line
 * pointers and rekeyed rows.  Returns false on stopping for lack of memory.
 */
bool
zheap_scan_unfinished(ZHeapRound *round, Size max_bytes)
{
	UnfinishedScan scan = {round, round->next_block};
	ReadStream *stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE, round->strategy,
													round->rel, MAIN_FORKNUM, next_unfinished,
													&scan, 0);
	Buffer		map = InvalidBuffer;
	Buffer		buffer;
	bool		has_room = true;

	while (has_room && BufferIsValid(buffer = read_stream_next_buffer(stream, NULL)))
	{
		round->next_block = BufferGetBlockNumber(buffer) + 1;
		scan_page(round, buffer, &map);
		has_room = round->ndead + round->sweep->nrows == 0 ||
			TidStoreMemoryUsage(round->dead) + zheap_sweep_memory(round->sweep) <= max_bytes;
	}
	read_stream_end(stream);
	drop_pin(scan.map);
	drop_pin(map);
	return has_room;
}

/* Call this after a pass over each index that can have stale entries. */
void
zheap_settle_swept(ZHeapRound *round)
{
	ZHeapSweep *sweep = round->sweep;
	Buffer		map = InvalidBuffer;
	int64		settled = 0;

	for (int i = 0; i < sweep->npages; i++)
	{
		Buffer		buffer = return_to_page(round, sweep->pages[i].block, &map);

		settled += zheap_sweep_settle(sweep, &sweep->pages[i], buffer);
		leave_page(round, buffer, map, false);
	}
	drop_pin(map);

	round->chore->memo.unsettled = sweep->nquiet - settled;
	round->reclaimed += settled;
	zheap_tally(ZHEAP_TALLY_ROWS_SETTLED, settled);
}

static int
keep_if(bool (*test) (const ZHeapRound *, const ItemPointerData *), const ZHeapRound *round,
		BlockNumber block, OffsetNumber *offsets, int count)
{
	int			kept = 0;

	for (int i = 0; i < count; i++)
	{
		ItemPointerData tid;

		ItemPointerSet(&tid, block, offsets[i]);
		if (test(round, &tid))
			offsets[kept++] = offsets[i];
	}
	return kept;
}

/* Settle the quiet rows whose stale entries went by their keys, on pages that have not changed. */
void
zheap_settle_by_key(ZHeapRound *round)
{
	TidStoreIter *iterator = TidStoreBeginIterate(round->sweep->quiet);
	TidStoreIterResult *result;
	Buffer		map = InvalidBuffer;

	for (const ZHeapSweptPage *page = round->sweep->pages; (result = TidStoreIterateNext(iterator)) != NULL; page++)
	{
		OffsetNumber offsets[ZHEAP_MAX_OFFSET];
		int			count = TidStoreGetBlockOffsets(result, offsets, lengthof(offsets));
		Buffer		buffer;

		Assert(page->block == result->blkno);
		if ((count = keep_if(zheap_old_keys_are_long_gone, round, page->block, offsets, count)) == 0)
			continue;
		buffer = return_to_page(round, page->block, &map);
		if (ZHeapPageGetMeta(BufferGetPage(buffer))->sequence == page->sequence)
		{
			zheap_settle_rows(round->rel, buffer, offsets, count);
			round->reclaimed += count;
			zheap_tally(ZHEAP_TALLY_ROWS_SETTLED, count);
		}
		leave_page(round, buffer, map, false);
	}
	TidStoreEndIterate(iterator);
	drop_pin(map);
}

/*
 * Free all the dead line pointers, after a pass over each index; or else those whose entries
 * no scan can still hold.  Returns how many.
 */
int64
zheap_free_unindexed(ZHeapRound *round, bool all)
{
	TidStoreIter *iterator = TidStoreBeginIterate(round->dead);
	TidStoreIterResult *result;
	Buffer		map = InvalidBuffer;
	int64		freed = 0;

	while ((result = TidStoreIterateNext(iterator)) != NULL)
	{
		OffsetNumber offsets[ZHEAP_MAX_OFFSET];
		int			count = TidStoreGetBlockOffsets(result, offsets, lengthof(offsets));
		Buffer		buffer;

		if (!all && (count = keep_if(zheap_is_long_unindexed, round, result->blkno, offsets, count)) == 0)
			continue;
		buffer = return_to_page(round, result->blkno, &map);
		freed += zheap_free_dead(round->rel, buffer, offsets, count);
		leave_page(round, buffer, map, true);
	}
	TidStoreEndIterate(iterator);
	drop_pin(map);

	round->reclaimed += freed;
	zheap_tally(ZHEAP_TALLY_ITEMS_FREED, freed);
	return freed;
}

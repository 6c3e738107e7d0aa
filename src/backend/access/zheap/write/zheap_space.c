/*-------------------------------------------------------------------------
 *
 * zheap_space.c
 *	  Finds a page with room for a new row, and extends the table if none has.
 *
 * Every page that fills up is entered in the free space map, whatever the
 * caller's options.  Undo workers cannot extend the map, so it must cover a
 * page by the time they have room there to announce.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_space.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hio.h"
#include "access/zheap/write.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#define MAX_EXTENSION_PAGES 64

/* The number of the last slot on a new page. */
static int
initial_last_slot(Relation rel)
{
	const ZHeapOptions *options = RelationGetTableAmOptions(rel);

	return ZHEAP_SHARED_SLOT + (options ? options->transaction_slots : ZHEAP_DEFAULT_SLOTS);
}

/* What a new page has for rows and their line pointers. */
int
zheap_empty_page_bytes(Relation rel)
{
	return ZHEAP_PAGE_ROOM(initial_last_slot(rel));
}

static int
room_of_empty_page(Relation rel)
{
	return zheap_empty_page_bytes(rel) - sizeof(ItemIdData);
}

/*
 * What fillfactor asks to be left after adding a row of this length.  A page
 * that is nearly empty is good enough for any row.
 */
static int
room_to_keep(Relation rel, int length)
{
	int			keep = RelationGetTargetPageFreeSpace(rel, HEAP_DEFAULT_FILLFACTOR);
	int			nearly_empty = room_of_empty_page(rel) - BLCKSZ / 32;

	return Max(0, Min(keep, nearly_empty - length));
}

/* A page is logged with its first row.  A very long one displaces slots. */
static void
prepare_empty_page(ZHeapEdit *edit, int length)
{
	int			last_slot = initial_last_slot(edit->rel);

	while (ZHEAP_PAGE_ROOM(last_slot) < length + (int) sizeof(ItemIdData))
		last_slot--;
	Assert(last_slot >= ZHEAP_SHARED_SLOT);
	zheap_page_init(edit->page, last_slot);
}

/* Lock a page, and return its room for a row after reclaiming what we may. */
static int
try_page(ZHeapEdit *edit, BlockNumber block, int length, int needed,
		 BulkInsertState bistate)
{
	const ZHeapPageMeta *meta;

	zheap_edit_pin(edit, block, bistate ? bistate->strategy : NULL);
	zheap_edit_lock(edit, block);
	meta = ZHeapPageGetMeta(edit->page);

	if (PageIsNew(edit->page) || meta->sequence == 0)
		prepare_empty_page(edit, length);
	else if (zheap_page_room_for_row(edit->page) < needed ||
			 ((meta->flags & ZHEAP_PAGE_HAS_DEAD) && !edit->rel->rd_rel->relhasindex))
		zheap_prune_for_room(edit->rel, edit->buffer);

	/* The flags of a damaged page could promise too much. */
	zheap_edit_begin_frozen(edit, InvalidFullTransactionId);
	return Max(zheap_edit_room_for_row(edit), 0);
}

static BlockNumber
first_block_to_try(Relation rel, int needed, bool use_map)
{
	BlockNumber block = RelationGetTargetBlock(rel);

	if (block == InvalidBlockNumber && use_map)
		block = GetPageWithFreeSpace(rel, needed);

	/* With no blocks, this gives InvalidBlockNumber. */
	return block != InvalidBlockNumber ? block : RelationGetNumberOfBlocks(rel) - 1;
}

static BlockNumber
next_block_to_try(Relation rel, BlockNumber full, int room, int needed,
				  bool use_map, BulkInsertState bistate)
{
	BlockNumber block = bistate ? bistate->next_free : InvalidBlockNumber;

	if (block == InvalidBlockNumber && use_map)
		return RecordAndGetPageWithFreeSpace(rel, full, room, needed);

	RecordPageWithFreeSpace(rel, full, room);
	if (block != InvalidBlockNumber)
		bistate->next_free = block < bistate->last_free ? block + 1 : InvalidBlockNumber;
	return block;
}

/* A load takes bigger steps as it grows, and so do inserters that collide. */
static uint32
pages_to_add(Relation rel, int npages, BulkInsertState bistate)
{
	uint32		count = npages;

	if (bistate != NULL)
		count = Max(count, bistate->already_extended_by / 64);
	if (!RELATION_IS_LOCAL(rel))
		count += count * RelationExtensionLockWaiterCount(rel);
	return Min(count, MAX_EXTENSION_PAGES);
}

/* Returns the first of the new blocks, and offers the others. */
static BlockNumber
extend_table(Relation rel, int npages, BulkInsertState bistate)
{
	Buffer		buffers[MAX_EXTENSION_PAGES];
	uint32		count = pages_to_add(rel, npages, bistate);
	BlockNumber first;

	first = ExtendBufferedRelBy(BMR_REL(rel), MAIN_FORKNUM,
								bistate ? bistate->strategy : NULL,
								0, count, buffers, &count);
	for (uint32 i = 0; i < count; i++)
		ReleaseBuffer(buffers[i]);

	for (uint32 i = 1; i < count; i++)
		RecordPageWithFreeSpace(rel, first + i, room_of_empty_page(rel));
	if (count > 1)
		FreeSpaceMapVacuumRange(rel, first + 1, first + count);

	if (bistate != NULL)
	{
		bistate->next_free = count > 1 ? first + 1 : InvalidBlockNumber;
		bistate->last_free = first + count - 1;
		bistate->already_extended_by += count;
	}
	return first;
}

/*
 * Leave "edit" with a locked page that has room for a row of this length.
 * npages is how many pages the caller's rows would fill.  If "edit" has a page
 * locked already, that one has turned out to be of no use.
 */
void
zheap_find_room(ZHeapEdit *edit, int length, int npages, int options,
				BulkInsertState bistate)
{
	Relation	rel = edit->rel;
	int			needed = length + room_to_keep(rel, length);
	bool		use_map = !(options & TABLE_INSERT_SKIP_FSM);
	BlockNumber block = edit->block;

	Assert(length <= ZHEAP_MAX_ROW_SIZE);
	if (edit->locked)
	{
		zheap_edit_close(edit);
		block = next_block_to_try(rel, block, 0, needed, use_map, bistate);
	}
	else
		block = first_block_to_try(rel, needed, use_map);
	for (;;)
	{
		int			room;

		CHECK_FOR_INTERRUPTS();
		if (block == InvalidBlockNumber)
			block = extend_table(rel, npages, bistate);

		room = try_page(edit, block, length, needed, bistate);
		if (room >= needed)
			break;
		zheap_edit_close(edit);
		block = next_block_to_try(rel, block, room, needed, use_map, bistate);
	}
	RelationSetTargetBlock(rel, block);
}

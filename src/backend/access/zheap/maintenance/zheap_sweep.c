/*-------------------------------------------------------------------------
 *
 * zheap_sweep.c
 *	  Removes the stale entries of rekeyed rows by a pass over each index, and settles the rows.
 *
 * A row is settled only if it was quiet before the passes, and its page has had no change since.
 * Then no entry can have been added behind our back, not even by an update that has been
 * reverted without a trace.
 *
 * To judge an entry takes a look at the table, in no useful order.  But if a quiet row has one
 * entry in an index that is not partial, that is the right one.  So a first pass counts, and
 * an index whose columns have not changed needs no second.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_sweep.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "access/zheap/maintenance.h"
#include "catalog/pg_index.h"
#include "common/int.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"

typedef struct IndexPass
{
	ZHeapSweep *sweep;
	TidStore   *dead;
	ZHeapEntryJudge *judge;
	bool		counting;
	bits8	   *once;			/* quiet rows, by number; NULL to judge them
								 * all */
	bits8	   *twice;
	bool		any_twice;
} IndexPass;

/* The vision must be an exact one.  max_bytes only guides allocation. */
ZHeapSweep *
zheap_sweep_begin(Relation rel, const ZHeapVision *removable, Size max_bytes)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "zheap sweep",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	ZHeapSweep *sweep = palloc0_object(ZHeapSweep);

	sweep->rel = rel;
	sweep->removable = removable;
	sweep->rekeyed = TidStoreCreateLocal(max_bytes / 2, true);
	sweep->quiet = TidStoreCreateLocal(max_bytes / 2, true);
	sweep->capacity = 16;
	sweep->pages = palloc_array(ZHeapSweptPage, sweep->capacity);
	sweep->context = context;
	MemoryContextSwitchTo(outer);
	return sweep;
}

void
zheap_sweep_end(ZHeapSweep *sweep)
{
	MemoryContextDelete(sweep->context);
}

Size
zheap_sweep_memory(const ZHeapSweep *sweep)
{
	return sweep->nrows > 0 ? MemoryContextMemAllocated(sweep->context, true) : 0;
}

static void
note_quiet_rows(ZHeapSweep *sweep, Buffer buffer, OffsetNumber *offsets, int count)
{
	ZHeapSweptPage page = {BufferGetBlockNumber(buffer), ZHeapPageGetMeta(BufferGetPage(buffer))->sequence,
	sweep->nnumbers};

	sweep->nnumbers += offsets[count - 1] + 1;
	TidStoreSetBlockOffsets(sweep->quiet, page.block, offsets, count);
	if (sweep->npages == sweep->capacity)
	{
		sweep->capacity *= 2;
		sweep->pages = repalloc_huge(sweep->pages, sweep->capacity * sizeof(ZHeapSweptPage));
	}
	sweep->pages[sweep->npages++] = page;
	sweep->nquiet += count;
}

/* The page is locked and checked. */
void
zheap_sweep_note_page(ZHeapSweep *sweep, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offsets[ZHEAP_MAX_OFFSET];
	bits8		changing[ZHEAP_OFFSET_SET_SIZE] = {0};
	int			count = 0;
	int			nquiet = 0;
	ZHeapWalk	walk;
	ZHeapStep	step;

	if (!(ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_REKEYED))
		return;

	zheap_walk_begin(&walk, buffer, sweep->removable, FirstOffsetNumber, last, NULL);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row == NULL || !ZHeapRowIsRekeyed(row))
			continue;
		offsets[count++] = offset;
		zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	}
	while (zheap_walk_next(&walk, &step))
	{
		zheap_set_add(changing, step.entry.offset);
		zheap_walk_drop(&walk, step.entry.offset);
	}
	zheap_walk_end(&walk);
	if (count == 0)
		return;

	TidStoreSetBlockOffsets(sweep->rekeyed, BufferGetBlockNumber(buffer), offsets, count);
	sweep->nrows += count;
	sweep->nblocks++;

	for (int i = 0; i < count; i++)
	{
		if (!zheap_set_has(changing, offsets[i]))
			offsets[nquiet++] = offsets[i];
	}
	if (nquiet > 0)
		note_quiet_rows(sweep, buffer, offsets, nquiet);
}

static int
compare_block_with_page(const void *block, const void *page)
{
	return pg_cmp_u32(*(const BlockNumber *) block, ((const ZHeapSweptPage *) page)->block);
}

static uint64
number_of_quiet_row(const ZHeapSweep *sweep, ItemPointer tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	const ZHeapSweptPage *page = bsearch(&block, sweep->pages, sweep->npages, sizeof(ZHeapSweptPage),
										 compare_block_with_page);

	return page->first_number + ItemPointerGetOffsetNumber(tid);
}

static bool
needs_judging(IndexPass *pass, ItemPointer tid)
{
	uint64		number;
	bits8		bit;

	if (pass->once == NULL || !TidStoreIsMember(pass->sweep->quiet, tid))
		return pass->counting && TidStoreIsMember(pass->sweep->rekeyed, tid);

	number = number_of_quiet_row(pass->sweep, tid);
	bit = 1 << (number % BITS_PER_BYTE);
	number /= BITS_PER_BYTE;
	if (!pass->counting)
		return (pass->twice[number] & bit) != 0;

	pass->any_twice |= (pass->once[number] & bit) != 0;
	pass->twice[number] |= pass->once[number] & bit;
	pass->once[number] |= bit;
	return false;
}

static bool
entry_can_go(IndexTuple entry, ItemPointer tid, void *arg)
{
	IndexPass  *pass = arg;

	return (pass->dead != NULL && TidStoreIsMember(pass->dead, tid)) ||
		(needs_judging(pass, tid) && zheap_entry_is_stale(entry, tid, pass->judge));
}

/* index_bulk_delete().  The entries of "dead", if given, go in the same pass. */
IndexBulkDeleteResult *
zheap_sweep_index(ZHeapSweep *sweep, IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
				  TidStore *dead)
{
	IndexPass	pass = {sweep, dead, zheap_judge_begin(sweep->rel, info->index, sweep->removable), true};
	Size		size = sweep->nnumbers / BITS_PER_BYTE + 1;

	Assert(IndexMayRepeatTids(info->index));

	if (heap_attisnull(info->index->rd_indextuple, Anum_pg_index_indpred, NULL))
	{
		pass.once = palloc_extended(2 * size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
		pass.twice = pass.once + size;
	}
	stats = btbulkdelete_entries(info, stats, entry_can_go, &pass);
	pass.counting = false;
	if (pass.any_twice)
		stats = btbulkdelete_entries(info, stats, entry_can_go, &pass);

	if (pass.once != NULL)
		pfree(pass.once);
	zheap_judge_end(pass.judge);
	INJECTION_POINT("zheap-sweep-after-index", NULL);
	return stats;
}

/* The page is locked exclusively, and checked.  Returns the number of rows settled. */
int
zheap_sweep_settle(ZHeapSweep *sweep, const ZHeapSweptPage *page, Buffer buffer)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	OffsetNumber offsets[ZHEAP_MAX_OFFSET];
	int			count = 0;

	Assert(BufferGetBlockNumber(buffer) == page->block);

	if (ZHeapPageGetMeta(BufferGetPage(buffer))->sequence != page->sequence)
		return 0;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemPointerData tid;

		ItemPointerSet(&tid, page->block, offset);
		if (TidStoreIsMember(sweep->quiet, &tid))
			offsets[count++] = offset;
	}
	zheap_settle_rows(sweep->rel, buffer, offsets, count);
	return count;
}

/*-------------------------------------------------------------------------
 *
 * zheap_map.c
 *	  Marks pages in the visibility map.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_map.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xloginsert.h"
#include "access/zheap/write.h"
#include "miscadmin.h"

static bool
all_rows_exist_for_all(Buffer buffer, const ZHeapVision *removable,
					   FullTransactionId *newest_seen)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool		exist = !(ZHeapPageGetMeta(page)->flags & (ZHEAP_PAGE_HAS_DEAD | ZHEAP_PAGE_HAS_REKEYED));
	ZHeapWalk	walk;
	ZHeapStep	step;

	zheap_walk_begin(&walk, buffer, removable, FirstOffsetNumber, last, NULL);
	for (OffsetNumber offset = FirstOffsetNumber; exist && offset <= last; offset++)
	{
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row == NULL)
			continue;
		exist = !ZHeapRowIsDeleted(row);
		zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	}
	while (exist && zheap_walk_next(&walk, &step))
		exist = !ZHeapEntryIsInsertion(step.entry.kind);
	zheap_walk_end(&walk);

	*newest_seen = walk.newest_seen;
	return exist;
}

/*
 * Set the page's bits in the visibility map, if each of its rows exists for every
 * snapshot.  Updates that leave all keys alone do not matter (invariant 7).  Returns whether they are
 * set now.  The page is locked exclusively, and "map" pinned.
 */
bool
zheap_mark_visible(Relation rel, Buffer buffer, Buffer map, const ZHeapVision *removable)
{
	Page		page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	ZHeapVision present = zheap_without_history(*removable);
	xl_zheap_visible xlrec;
	ZHeapPageLog log;

	Assert(BufferIsExclusiveLocked(buffer));
	Assert(visibilitymap_pin_ok(block, map));

	if (PageIsAllVisible(page) && VM_ALL_VISIBLE(rel, block, &map))
		return true;
	if (!all_rows_exist_for_all(buffer, &present, &xlrec.conflict_xid))
		return false;

	zheap_log_prepare(&log, rel, buffer);
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	PageSetAllVisible(page);
	MarkBufferDirty(buffer);
	visibilitymap_set_locked(block, map);
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		XLogRegisterData(&xlrec, sizeof(xlrec));
		XLogRegisterBuffer(ZHEAP_BLOCK_MAP, map, 0);
		PageSetLSN(BufferGetPage(map), zheap_log_page(&log, XLOG_ZHEAP_VISIBLE, NULL, 0));
	}
	END_CRIT_SECTION();
	LockBuffer(map, BUFFER_LOCK_UNLOCK);
	return true;
}

/*-------------------------------------------------------------------------
 *
 * zheap_visit.c
 *	  What zheap does with a page at the request of undo.
 *
 * The relation is a stand-in without catalogs, so we cannot tell whether it
 * has indexes, and leave line pointers dead.  The cleaner frees them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_visit.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/maintenance.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"

/*
 * A temporary table is cleaned just before the commit that would allow it.
 * Announce the room to come, and the inserter that is drawn to it will prune.
 */
static int
room_after_commit(Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	int			room = zheap_page_room_for_row(page);

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row != NULL)
			room += PageGetItemId(page, offset)->lp_len - (ZHeapRowIsDeleted(row) ? 0 : length);
	}
	return Min(room, ZHEAP_MAX_ROW_SIZE);
}

/* Returns the room for a row if that has grown, or else 0. */
static int
tidy_page(Relation rel, Buffer buffer, UndoTask task)
{
	ZHeapVision removable = zheap_removable_vision(rel, true);
	Page		page = BufferGetPage(buffer);
	int			before = zheap_page_free_bytes(page);
	bool		temp = RelationUsesLocalBuffers(rel);

	if (task == UNDO_TASK_CLEAN && temp)
		return room_after_commit(buffer);

	/* Taking back a row's growth leaves slack. */
	if (task == UNDO_TASK_CLEAN ||
		(zheap_revert_page(rel, buffer, !temp) &&
		 (ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_SLACK)))
		zheap_prune_page(rel, buffer, &removable, false);

	/* A writer may have got here first, and it tells nobody. */
	return zheap_page_free_bytes(page) > before || ZHeapPageGetMeta(page)->holes > 0 ?
		zheap_page_room_for_row(page) : 0;
}

/*
 * Our UndoVisitCallback.  A page that has never held a row shows nothing: it may
 * have been zeroed, or its file's number may have passed to another relation.
 */
UndoVisitResult
zheap_visit_page(Relation rel, BlockNumber block, UndoTask task)
{
	Buffer		buffer = ReadBuffer(rel, block);
	Page		page = BufferGetPage(buffer);
	UndoVisitResult result = UNDO_VISIT_NO_PAGE;
	int			room = 0;

	Assert(NoPageIsLockedByMe());

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	if (zheap_page_has_layout(page) && ZHeapPageGetMeta(page)->sequence != 0)
	{
		zheap_check_page(buffer);
		result = UNDO_VISIT_DONE;
		if (task != UNDO_TASK_PROBE)
			room = tidy_page(rel, buffer, task);
		else if (zheap_page_has_aborted(buffer))
			result = UNDO_VISIT_OWED;
	}
	UnlockReleaseBuffer(buffer);

	if (room > 0)
		AnnouncePageWithFreeSpace(rel, block, room);
	return result;
}

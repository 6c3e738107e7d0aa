/*-------------------------------------------------------------------------
 *
 * zheap_edit.c
 *	  Makes a change of a page: its undo record, the change itself, and its WAL.
 *
 * Inserts, updates, deletes and locks of any number of rows all come through
 * here, and become one undo record and one WAL record.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_edit.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "access/zheap/write.h"
#include "miscadmin.h"
#include "utils/rel.h"

/*
 * With may_need_undo, each lock on a page is preceded by making sure of room for
 * a record, so that no undo file is ever created or waited for under the lock.
 */
void
zheap_edit_open(ZHeapEdit *edit, Relation rel, bool may_need_undo)
{
	edit->rel = rel;
	edit->buffer = InvalidBuffer;
	edit->block = InvalidBlockNumber;
	edit->locked = false;
	edit->may_need_undo = may_need_undo;
}

/* Go to a page without locking it.  The pin on any other is dropped. */
void
zheap_edit_pin(ZHeapEdit *edit, BlockNumber block, BufferAccessStrategy strategy)
{
	Assert(!edit->locked);
	if (block == edit->block)
		return;
	zheap_edit_close(edit);
	edit->buffer = zheap_pin_page(edit->rel, block, strategy);
	edit->page = BufferGetPage(edit->buffer);
	edit->block = block;
}

/*
 * Lock a page exclusively, and check it.  No other may be locked, so table pages
 * cannot deadlock.
 */
void
zheap_edit_lock(ZHeapEdit *edit, BlockNumber block)
{
	Assert(NoPageIsLockedByMe());

	zheap_edit_pin(edit, block, NULL);
	if (edit->may_need_undo)
		UndoMakeRoom(edit->rel);
	LockBuffer(edit->buffer, BUFFER_LOCK_EXCLUSIVE);
	edit->locked = true;
	zheap_check_page(edit->buffer);
}

/* Keep the pin.  Entries that have not been committed are lost. */
void
zheap_edit_unlock(ZHeapEdit *edit)
{
	if (edit->locked)
		LockBuffer(edit->buffer, BUFFER_LOCK_UNLOCK);
	edit->locked = false;
}

/* Drop the lock and the pin.  The edit can be used again. */
void
zheap_edit_close(ZHeapEdit *edit)
{
	zheap_edit_unlock(edit);
	if (BufferIsValid(edit->buffer))
		ReleaseBuffer(edit->buffer);
	zheap_edit_open(edit, edit->rel, edit->may_need_undo);
}

/*
 * Changing a row that overlaps another would fail in a critical section.  Call this for each
 * row of a record, by rising offsets, with *limit at BLCKSZ at first.  Rows that lie in
 * descending order, as most do, need no closer look.
 */
void
zheap_edit_check_apart(const ZHeapEdit *edit, OffsetNumber offset, int *limit)
{
	ItemId		item = PageGetItemId(edit->page, offset);

	if (*limit < 0)
		return;
	if (item->lp_off + item->lp_len <= *limit)
		*limit = item->lp_off;
	else
	{
		zheap_check_page_items(edit->buffer);
		*limit = -1;
	}
}

/* Complete the undo record, and return the slot's new link. */
static ZHeapLink
prepare_undo(ZHeapEdit *edit, UndoAppend *append)
{
	ZHeapRecord *record = zheap_edit_record(edit);

	static const ZHeapLink empty = {{0}};
	ZHeapLink	link;
	int			size = SizeOfZHeapRecord + record->entries_size;

	record->previous = edit->place.slot > ZHeapPageGetLastSlot(edit->page) ? empty :
		*ZHeapPageGetLink(edit->page, edit->place.slot);
	record->sequence = zheap_next_sequence(edit->page);
	/* Invariant 8 */
	Assert(edit->place.slot == ZHEAP_SHARED_SLOT || record->depth > 1 ||
		   FullTransactionIdPrecedes(record->previous.xid, record->undo.xid));

	if (edit->in_run)
		record->undo.flags |= ZHEAP_RECORD_RUN;
	if (RelationIsPermanent(edit->rel) && !RelationNeedsWAL(edit->rel))
		record->undo.flags |= UNDO_RECORD_SKIPS_WAL;

	if (record->position % ZHEAP_SUMMARY_INTERVAL == 0)
		size += zheap_summarize(edit->buffer, edit->place.slot, edit->undo.data + size);
	if (edit->place.roster_size >= 0)
	{
		record->undo.flags |= ZHEAP_RECORD_ROSTER;
		memcpy(edit->undo.data + size, edit->place.roster, edit->place.roster_size);
		size += edit->place.roster_size;
	}
	record->undo.size = size;

	/*
	 * Readers go by the link to tell whether the record is still there.  That
	 * also keeps workers from a rewrite's history until the rewrite has
	 * ended.
	 */
	link.xid = FullTransactionIdNewer(record->undo.xid, record->previous.xid);
	UndoPrepareAppend(append, UndoKindOfRelation(edit->rel), &record->undo, link.xid);
	link.address = append->address;
	return link;
}

/* If the change ends the page's being all-visible, the pinned map page. */
static Buffer
pin_map(const ZHeapEdit *edit)
{
	Buffer		map = InvalidBuffer;

	if (edit->clears_map && PageIsAllVisible(edit->page))
		visibilitymap_pin(edit->rel, edit->block, &map);
	return map;
}

/*
 * Make the change, of at least one entry.  All that can fail comes before the critical
 * section.  The page stays locked, but its rows may have moved.
 */
void
zheap_edit_commit(ZHeapEdit *edit)
{
	ZHeapRecord *record = zheap_edit_record(edit);
	const PageHeaderData *header = (PageHeader) edit->page;
	int			last_slot = ZHeapPageGetLastSlot(edit->page);
	bool		initializes = ZHeapPageGetMeta(edit->page)->sequence == 0;
	Buffer		map = pin_map(edit);
	UndoAppend	append_space;
	UndoAppend *append = NULL;
	XLogRecPtr	lsn = InvalidXLogRecPtr;
	ZHeapPageLog log;
	ZHeapChange change = {
		.slot = edit->place.slot,
		.xid = GetCurrentTransactionIdIfAny(),
		.entries = record->entries,
		.entries_size = edit->link_only ? 0 : record->entries_size,
		.rows = edit->new_bytes,
		.rows_size = edit->rows_size
	};

	Assert(edit->locked && record->entries_size > 0);
	Assert(edit->room >= 0);

	if (edit->place.slot > last_slot || edit->allocated > header->pd_upper - header->pd_lower)
		zheap_check_page_items(edit->buffer);
	if (edit->rekeys && !edit->link_only)
		zheap_note_old_keys(edit->rel, edit->block, edit->page, record->entries, record->entries_size);
	zheap_log_prepare(&log, edit->rel, edit->buffer);

	if (!edit->has_undo)
	{
		change.link = *ZHeapPageGetLink(edit->page, edit->place.slot);
		change.link.xid = FullTransactionIdNewer(change.link.xid, edit->frozen_xid);
		edit->link.xid = edit->frozen_xid;
		edit->link.address = InvalidUndoAddress;
	}
	else if (edit->in_run && edit->extends_run)
	{
		edit->link.xid = record->undo.xid;
		edit->link.address = ZHeapPageGetLink(edit->page, edit->place.slot)->address;
	}
	else
	{
		append = &append_space;
		change.link = prepare_undo(edit, append);
		edit->link.xid = record->undo.xid;
		edit->link.address = append->address;
	}

	if (BufferIsValid(map))
		LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	if (append != NULL)
		UndoPerformAppend(append);
	zheap_apply_change(edit->page, &change);
	if (BufferIsValid(map))
	{
		PageClearAllVisible(edit->page);
		visibilitymap_clear_locked(edit->rel, edit->block, map, VISIBILITYMAP_VALID_BITS);
		MarkBufferDirty(map);
	}
	MarkBufferDirty(edit->buffer);

	if (RelationNeedsWAL(edit->rel))
		lsn = zheap_log_edit(edit, &log, &change.link, append, map, initializes ? last_slot : 0);
	else if (append != NULL && RelationIsPermanent(edit->rel))
		lsn = UndoLogAppend(append);
	if (append != NULL)
		UndoFinishAppend(append, lsn);
	END_CRIT_SECTION();

	if (append != NULL)
		zheap_remember_record(record, append->address);
	if (BufferIsValid(map))
		UnlockReleaseBuffer(map);
	if ((initializes || BufferIsValid(map)) && edit->rel->rd_rel->relhasindex)
		zheap_call_cleaner(edit->rel);
}

/* Confirm or withdraw a row that we have inserted.  Its undo stays as it is. */
void
zheap_edit_confirm(ZHeapEdit *edit, OffsetNumber offset, bool withdrawn)
{
	xl_zheap_confirm xlrec = {offset, withdrawn};
	ZHeapPageLog log;
	int			length;

	Assert(edit->locked);

	if (zheap_get_row(edit->buffer, offset, &length) == NULL)
		zheap_report_bad_row(edit->buffer, offset);

	zheap_log_prepare(&log, edit->rel, edit->buffer);
	START_CRIT_SECTION();
	zheap_apply_confirm(edit->page, offset, withdrawn, GetCurrentTransactionIdIfAny());
	MarkBufferDirty(edit->buffer);
	if (RelationNeedsWAL(edit->rel))
	{
		XLogBeginInsert();
		XLogRegisterData(&xlrec, SizeOfZHeapConfirm);
		zheap_log_page(&log, XLOG_ZHEAP_CONFIRM, NULL, 0);
	}
	END_CRIT_SECTION();
}

/*
 * We have left versions out of an index or a new file, as all our snapshots see
 * this xid.  Have a standby end those of its own that do not.
 */
void
zheap_log_conflict(Relation rel, FullTransactionId newest_seen)
{
	xl_zheap_conflict xlrec = {newest_seen, rel->rd_locator};

	if (!XLogStandbyInfoActive() || !RelationNeedsWAL(rel) ||
		!FullTransactionIdIsNormal(newest_seen))
		return;

	XLogBeginInsert();
	XLogRegisterData(&xlrec, SizeOfZHeapConflict);
	XLogInsert(RM_ZHEAP_ID, XLOG_ZHEAP_CONFLICT);
}

/*-------------------------------------------------------------------------
 *
 * zheap_xlog.c
 *	  Redo for zheap.
 *
 * The table page is locked first and held while undo is replayed, as on the
 * primary.  So a standby's readers never see one without the other.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_xlog.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/bufmask.h"
#include "access/undo.h"
#include "access/visibilitymap.h"
#include "access/xlogbytes.h"
#include "access/xlogutils.h"
#include "access/zheap/mvcc.h"
#include "access/zheap_xlog.h"
#include "storage/freespace.h"
#include "storage/smgr.h"
#include "storage/standby.h"
#include "utils/memutils.h"

/* The table page of a WAL record. */
typedef struct RedoPage
{
	RelFileLocator locator;
	BlockNumber block;
	Buffer		buffer;
	Page		page;			/* NULL unless the change is to be repeated */
} RedoPage;

static RedoPage
identify_page(XLogReaderState *record)
{
	RedoPage	target = {0};

	XLogRecGetBlockTag(record, ZHEAP_BLOCK_TABLE, &target.locator, NULL, &target.block);
	return target;
}

/*
 * Lock the page.  If the record has its bytes or its image, that is all it needs, and bytes may
 * not need it yet.
 */
static void
read_page(XLogReaderState *record, RedoPage *target)
{
	if (XLogRecGetInfo(record) & XLOG_ZHEAP_BYTES)
	{
		bool		frees = (XLogRecGetInfo(record) & XLOG_ZHEAP_OPMASK) != XLOG_ZHEAP_CHANGE;

		if (!XLogPostponeBytes(record, ZHEAP_BLOCK_TABLE, frees ? zheap_page_room_for_row : NULL))
			target->buffer = XLogRedoBytes(record, ZHEAP_BLOCK_TABLE);
	}
	else if (XLogReadBufferForRedo(record, ZHEAP_BLOCK_TABLE, &target->buffer) == BLK_NEEDS_REDO)
	{
		target->page = BufferGetPage(target->buffer);
		/* Invariant T2 */
		Assert(ZHeapPageGetTally(target->page) == 0);
	}
}

/* The page after redo; NULL if it is missing, broken or left for later. */
static Page
resulting_page(const RedoPage *target)
{
	if (!BufferIsValid(target->buffer) || PageIsBroken(BufferGetPage(target->buffer)))
		return NULL;
	return BufferGetPage(target->buffer);
}

/* A worker can reach a table just after the commit that drops it. */
static void
read_page_if_present(XLogReaderState *record, RedoPage *target)
{
	SMgrRelation smgr = smgropen(target->locator, INVALID_PROC_NUMBER);

	if (smgrexists(smgr, MAIN_FORKNUM) && target->block < smgrnblocks(smgr, MAIN_FORKNUM))
		read_page(record, target);
}

/* The free space map is not logged, so keep it roughly right from here. */
static void
release_page(XLogReaderState *record, const RedoPage *target, int record_below)
{
	bool		changed = target->page != NULL || (XLogRecGetInfo(record) & XLOG_ZHEAP_BYTES);
	Page		result = changed ? resulting_page(target) : NULL;
	int			room = result != NULL ? zheap_page_room_for_row(result) : 0;

	if (target->page != NULL)
	{
		PageSetLSN(target->page, record->EndRecPtr);
		MarkBufferDirty(target->buffer);
	}
	if (BufferIsValid(target->buffer))
		UnlockReleaseBuffer(target->buffer);
	if (result != NULL && room < record_below)
		XLogRecordPageWithFreeSpace(target->locator, target->block, room);
}

static void
redo_map(XLogReaderState *record, const RedoPage *target, bool set)
{
	Buffer		map;

	if (XLogReadBufferForRedoExtended(record, ZHEAP_BLOCK_MAP, RBM_ZERO_ON_ERROR, false,
									  &map) == BLK_NEEDS_REDO)
	{
		Relation	rel = CreateFakeRelcacheEntry(target->locator);

		if (PageIsNew(BufferGetPage(map)))
			PageInit(BufferGetPage(map), BLCKSZ, 0);
		if (set)
			visibilitymap_set_locked(target->block, map);
		else
			visibilitymap_clear_locked(rel, target->block, map, VISIBILITYMAP_VALID_BITS);
		PageSetLSN(BufferGetPage(map), record->EndRecPtr);
		MarkBufferDirty(map);
		FreeFakeRelcacheEntry(rel);
	}
	if (BufferIsValid(map))
		UnlockReleaseBuffer(map);
}

static void
redo_change(XLogReaderState *record)
{
	bool		clears_map = XLogRecHasBlockRef(record, ZHEAP_BLOCK_MAP);
	RedoPage	target = identify_page(record);
	Size		rows_size = 0;
	ParsedZHeapChange parsed;
	UndoRecordBuffer undo;

	if (!ParseZHeapChange(record, XLogRecGetFullXid(record), &parsed, &undo))
		elog(PANIC, "zheap_redo: malformed change");

	if (parsed.xlrec.flags & XLZ_CHANGE_NEW_PAGE)
	{
		target.buffer = XLogInitBufferForRedo(record, ZHEAP_BLOCK_TABLE);
		target.page = BufferGetPage(target.buffer);
		zheap_page_init(target.page, parsed.init_last_slot);
	}
	else
		read_page(record, &target);

	if (parsed.xlrec.flags & XLZ_CHANGE_HAS_UNDO)
		UndoRedoAppend(record, ZHEAP_BLOCK_UNDO, &parsed.append, &undo.header);
	if (clears_map)
		redo_map(record, &target, false);
	if (target.page != NULL)
	{
		ZHeapChange change = {
			.slot = parsed.xlrec.slot,
			.link = parsed.link,
			.xid = XLogRecGetXid(record),
			.entries = parsed.entries,
			.entries_size = parsed.xlrec.flags & XLZ_CHANGE_LINK_ONLY ? 0 : parsed.entries_size
		};

		change.rows = XLogRecGetBlockData(record, ZHEAP_BLOCK_TABLE, &rows_size);
		change.rows_size = rows_size;
		zheap_apply_change(target.page, &change);
		if (clears_map)
			PageClearAllVisible(target.page);
	}
	release_page(record, &target, rows_size > 0 ? BLCKSZ / 5 : 0);
}

static void
redo_revert(XLogReaderState *record)
{
	RedoPage	target = identify_page(record);
	xl_zheap_revert xlrec;
	Page		result;

	memcpy(&xlrec, XLogRecGetData(record), SizeOfZHeapRevert);
	read_page_if_present(record, &target);
	if (target.page != NULL)
	{
		Size		size;
		const char *entries = XLogRecGetBlockData(record, ZHEAP_BLOCK_TABLE, &size);

		if (!zheap_apply_revert(target.page, xlrec.slot, xlrec.link, entries, size))
			elog(PANIC, "zheap_redo: revert does not match its page");
	}
	if (XLogRecHasBlockRef(record, ZHEAP_BLOCK_UNDO))
		UndoRedoMarkReverted(record, ZHEAP_BLOCK_UNDO, xlrec.undo_offset);
	result = resulting_page(&target);
	release_page(record, &target,
				 result != NULL && ZHeapPageGetMeta(result)->holes > 0 ? BLCKSZ : 0);
}

static void
resolve_conflict(RelFileLocator locator, FullTransactionId xid)
{
	if (InHotStandby && FullTransactionIdIsNormal(xid))
		ResolveRecoveryConflictWithSnapshotFullXid(xid, false, locator);
}

static void
redo_prune(XLogReaderState *record)
{
	RedoPage	target = identify_page(record);
	xl_zheap_prune xlrec;
	Size		size;

	memcpy(&xlrec, XLogRecGetData(record), SizeOfZHeapPrune);
	resolve_conflict(target.locator, xlrec.conflict_xid);
	if (xlrec.nsettled > 0 && InHotStandby)
		zheap_announce_settling(target.locator);
	read_page_if_present(record, &target);
	if (target.page != NULL)
		zheap_apply_prune(target.page, &xlrec,
						  (OffsetNumber *) XLogRecGetBlockData(record, ZHEAP_BLOCK_TABLE, &size));
	release_page(record, &target, BLCKSZ);
}

static void
redo_confirm(XLogReaderState *record)
{
	const xl_zheap_confirm *xlrec = (xl_zheap_confirm *) XLogRecGetData(record);
	RedoPage	target = identify_page(record);

	read_page(record, &target);
	if (target.page != NULL)
		zheap_apply_confirm(target.page, xlrec->offset, xlrec->withdrawn, XLogRecGetXid(record));
	release_page(record, &target, 0);
}

static void
redo_visible(XLogReaderState *record)
{
	const xl_zheap_visible *xlrec = (xl_zheap_visible *) XLogRecGetData(record);
	RedoPage	target = identify_page(record);

	resolve_conflict(target.locator, xlrec->conflict_xid);
	read_page(record, &target);
	if (target.page != NULL)
		PageSetAllVisible(target.page);
	redo_map(record, &target, true);
	release_page(record, &target, BLCKSZ);
}

static void
redo_conflict(XLogReaderState *record)
{
	const xl_zheap_conflict *xlrec = (xl_zheap_conflict *) XLogRecGetData(record);

	resolve_conflict(xlrec->locator, xlrec->conflict_xid);
}

void
zheap_redo(XLogReaderState *record)
{
	uint8		info = XLogRecGetInfo(record) & XLOG_ZHEAP_OPMASK;

	switch (info)
	{
		case XLOG_ZHEAP_CHANGE:
			redo_change(record);
			break;
		case XLOG_ZHEAP_REVERT:
			redo_revert(record);
			break;
		case XLOG_ZHEAP_PRUNE:
			redo_prune(record);
			break;
		case XLOG_ZHEAP_CONFIRM:
			redo_confirm(record);
			break;
		case XLOG_ZHEAP_VISIBLE:
			redo_visible(record);
			break;
		case XLOG_ZHEAP_CONFLICT:
			redo_conflict(record);
			break;
		case XLOG_ZHEAP_LOGICAL:
			break;
		default:
			elog(PANIC, "zheap_redo: unknown op code %u", info);
	}
}

/* Our records also name undo and map pages.  None of the three has hints. */
void
zheap_mask(char *pagedata, BlockNumber blkno)
{
	mask_page_lsn_and_checksum(pagedata);
	if (!PageIsNew(pagedata))
		mask_unused_space(pagedata);
}

/*-------------------------------------------------------------------------
 *
 * undo_append.c
 *	  Writes undo records, and replays the writing.
 *
 * A caller that holds the lock on a table page goes through these steps:
 *
 *	UndoPrepareAppend		everything that can fail
 *	START_CRIT_SECTION
 *	UndoPerformAppend		and change the table page
 *	UndoRegisterAppend		into the WAL record of that change
 *	UndoFinishAppend
 *	END_CRIT_SECTION
 *
 * The first two are in lifetime/undo_xact.c, which knows where the record goes.
 * It becomes reachable when the table page is unlocked.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_append.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "utils/rel.h"

/* Undo is as durable as its table, so that a crash takes both or neither. */
UndoKind
UndoKindOfRelation(Relation rel)
{
	if (RelationIsPermanent(rel))
		return rel->rd_keeps_history ? UNDO_HISTORY : UNDO_PERMANENT;
	return RelationUsesLocalBuffers(rel) ? UNDO_TEMP : UNDO_UNLOGGED;
}

static bool
starts_page(UndoAddress address)
{
	return UndoAddressOffset(address) == UNDO_PAGE_START;
}

/* Where a record goes that follows "position"; invalid if it does not fit. */
UndoAddress
UndoPlaceRecord(UndoAddress position, Size size)
{
	UndoAddress address = position;
	UndoAddress last_page;

	if (UndoAddressOffset(position) == 0)
		address = position + UNDO_PAGE_START;
	else if (UndoAddressOffset(position) + size > UNDO_PAGE_END)
		address = UndoAddressPage(position) + BLCKSZ + UNDO_PAGE_START;

	last_page = size > UNDO_PAGE_CAPACITY ? address + BLCKSZ : address;
	if (UndoAddressSegment(last_page) != UndoAddressSegment(position))
		return InvalidUndoAddress;
	return address;
}

static void
keep_page_until(Page page, FullTransactionId xid)
{
	UndoPageOpaqueData *opaque = UndoPageGetOpaque(page);

	if (FullTransactionIdPrecedes(opaque->newest_xid, xid))
		opaque->newest_xid = xid;
}

static void
mark_next_written(Page page)
{
	UndoPageGetOpaque(page)->flags |= UNDO_PAGE_HAS_NEXT;
}

/* Write as much of a record as its first page takes. */
static void
write_head(Page page, UndoAddress address, const UndoRecordHeader *record,
		   FullTransactionId keep_until)
{
	uint32		offset = UndoAddressOffset(address);
	Size		size = Min(record->size, UNDO_PAGE_CAPACITY);

	if (starts_page(address))
		UndoInitPage(page);
	if (UndoAddressIsHistory(address))
		UndoPageGetOpaque(page)->flags |= UNDO_PAGE_HISTORY;
	memcpy(page + offset, record, size);
	keep_page_until(page, keep_until);
	((PageHeader) page)->pd_lower = MAXALIGN(offset + size);
	if (size < record->size)
		mark_next_written(page);
}

static void
write_continuation(Page page, const UndoRecordHeader *record,
				   FullTransactionId keep_until)
{
	Size		size = record->size - UNDO_PAGE_CAPACITY;

	UndoInitPage(page);
	memcpy(page + UNDO_PAGE_START,
		   (const char *) record + UNDO_PAGE_CAPACITY, size);
	UndoPageGetOpaque(page)->continuation = size;
	keep_page_until(page, keep_until);
	((PageHeader) page)->pd_lower = MAXALIGN(UNDO_PAGE_START + size);
}

/*
 * Lock the page of a record that cannot be discarded yet.  The caller has locked the
 * table page that shows its change.
 */
Buffer
UndoLockRecord(UndoAddress address)
{
	Buffer		buffer = UndoPinRecentPage(address);

	Assert(CritSectionCount == 0);

	if (!BufferIsValid(buffer))
		buffer = UndoReadPage(address, RBM_NORMAL);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	return buffer;
}

static Buffer
lock_written_page(UndoAddress address)
{
	Buffer		buffer = UndoLockRecord(address);

	UndoCheckPage(BufferGetPage(buffer), address);
	return buffer;
}

/*
 * The record is kept until keep_until is frozen, which must be no older than
 * its own xid.  It must stay untouched until UndoFinishAppend().
 */
void
UndoLockAppend(UndoAppend *append, UndoAddress address,
			   const UndoRecordHeader *record, FullTransactionId keep_until)
{

	Assert(record->size <= UNDO_MAX_RECORD_SIZE);
	Assert(FullTransactionIdFollowsOrEquals(keep_until, record->xid));

	append->address = address;
	append->record = record;
	append->keep_until = keep_until;
	append->previous_buffer = append->next_buffer = InvalidBuffer;

	if (!starts_page(address))
		append->buffer = lock_written_page(address);
	else if (UndoAddressBlock(address) == 0)
	{
		/* If we fail from here on, the ledger still expects this page. */
		append->buffer = UndoLockRecord(address);
	}
	else
	{
		append->previous_buffer = lock_written_page(address - BLCKSZ);
		append->buffer = UndoReadPage(address, RBM_ZERO_AND_LOCK);
	}

	if (record->size > UNDO_PAGE_CAPACITY)
		append->next_buffer = UndoReadPage(address + BLCKSZ, RBM_ZERO_AND_LOCK);
}

/* Returns where the record ends.  Needs the critical section. */
UndoAddress
UndoWriteAppend(UndoAppend *append)
{
	UndoAddress last_page = UndoAddressPage(append->address);
	Page		page = BufferGetPage(append->buffer);

	Assert(CritSectionCount > 0);
	Assert(BufferIsExclusiveLocked(append->buffer));

	write_head(page, append->address, append->record, append->keep_until);
	MarkBufferDirty(append->buffer);

	if (BufferIsValid(append->next_buffer))
	{
		last_page += BLCKSZ;
		page = BufferGetPage(append->next_buffer);
		write_continuation(page, append->record, append->keep_until);
		MarkBufferDirty(append->next_buffer);
	}

	if (BufferIsValid(append->previous_buffer))
	{
		mark_next_written(BufferGetPage(append->previous_buffer));
		MarkBufferDirty(append->previous_buffer);
	}

	return last_page + ((PageHeader) page)->pd_lower;
}

static char *
store_field(char *target, const void *field, Size size)
{
	memcpy(target, field, size);
	return target + size;
}

/* Fill in append->logged, as access/undo_xlog.h describes it.  Returns the size. */
static int
pack_append(UndoAppend *append, bool target_registered)
{
	const UndoRecordHeader *record = append->record;
	TransactionId xid = XidFromFullTransactionId(record->xid);
	char	   *out = UndoStoreNumber(append->logged + 1,
									  (append->address & ~UNDO_ADDRESS_HISTORY) / MAXIMUM_ALIGNOF);
	uint8		has = UndoAddressIsHistory(append->address) ? XLU_IS_HISTORY : 0;

	if (record->flags != 0)
	{
		has |= XLU_HAS_FLAGS;
		out = store_field(out, &record->flags, sizeof(record->flags));
	}
	if (!FullTransactionIdEquals(record->xid, GetCurrentFullTransactionIdIfAny()))
	{
		has |= XLU_HAS_XID;
		out = store_field(out, &record->xid, sizeof(record->xid));
	}
	if (record->top_xid != xid)
	{
		has |= XLU_HAS_TOP_XID;
		out = UndoStoreNumber(out, (TransactionId) (xid - record->top_xid));
	}
	if (!target_registered)
	{
		has |= XLU_HAS_TARGET;
		out = store_field(out, &record->owner, sizeof(record->owner));
		out = store_field(out, &record->locator, sizeof(record->locator));
		out = store_field(out, &record->block, sizeof(record->block));
	}
	if (!FullTransactionIdEquals(append->keep_until, record->xid))
	{
		has |= XLU_HAS_KEEP_UNTIL;
		out = UndoStoreNear(out, append->keep_until.value, record->xid.value);
	}
	append->logged[0] = (char) has;
	return out - append->logged;
}

/*
 * Add the append to the WAL record that is being built, with three block ids.  The
 * caller adds what follows the undo record's header.  target_registered says that
 * block 0 is the page that the undo record names, and that the WAL record is its
 * owner's.
 */
void
UndoRegisterAppend(UndoAppend *append, uint8 block_id, bool target_registered)
{
	Assert(CritSectionCount > 0);
	Assert(UndoAddressKind(append->address) == UNDO_PERMANENT);

	XLogRegisterBuffer(block_id, append->buffer, REGBUF_STANDARD |
					   (starts_page(append->address) ? REGBUF_WILL_INIT : REGBUF_IMAGE_ONLY));
	if (BufferIsValid(append->next_buffer))
		XLogRegisterBuffer(block_id + 1, append->next_buffer,
						   REGBUF_WILL_INIT | REGBUF_STANDARD);
	if (BufferIsValid(append->previous_buffer))
		XLogRegisterBuffer(block_id + 2, append->previous_buffer, REGBUF_STANDARD);
	XLogRegisterData(append->logged, pack_append(append, target_registered));
}

/*
 * Log the append alone, for a permanent table that skips WAL.  Its undo cannot
 * do likewise: it shares pages with other tables', and outlives the commit.
 */
XLogRecPtr
UndoLogAppend(UndoAppend *append)
{
	XLogBeginInsert();
	UndoRegisterAppend(append, 0, false);
	XLogRegisterData(append->record + 1, append->record->size - sizeof(UndoRecordHeader));
	return XLogInsert(RM_UNDO_ID, XLOG_UNDO_APPEND);
}

static inline void
release_written(Buffer buffer, XLogRecPtr lsn)
{
	if (!BufferIsValid(buffer))
		return;
	if (lsn != InvalidXLogRecPtr)
		PageSetLSN(BufferGetPage(buffer), lsn);
	UnlockReleaseBuffer(buffer);
}

/* Release the pages.  "lsn" is that of the WAL record, or invalid if there is none. */
void
UndoFinishAppend(UndoAppend *append, XLogRecPtr lsn)
{
	Assert((lsn != InvalidXLogRecPtr) == (UndoAddressKind(append->address) == UNDO_PERMANENT));

	release_written(append->buffer, lsn);
	release_written(append->next_buffer, lsn);
	release_written(append->previous_buffer, lsn);
}

/* As XLogReadBufferForRedo(), for a page that is not among the record's blocks. */
static XLogRedoAction
read_unnamed_page(XLogReaderState *xlog, UndoAddress address, Buffer *buffer)
{
	*buffer = XLogReadBufferExtended(UndoSegmentLocator(UndoAddressSegment(address)),
									 MAIN_FORKNUM, UndoAddressBlock(address),
									 RBM_NORMAL_NO_LOG, InvalidBuffer);
	if (!BufferIsValid(*buffer))
		return BLK_NOTFOUND;
	LockBuffer(*buffer, BUFFER_LOCK_EXCLUSIVE);
	return xlog->EndRecPtr <= PageGetLSN(BufferGetPage(*buffer)) ? BLK_DONE : BLK_NEEDS_REDO;
}

/*
 * Get an undo page for redo; invalid if there is nothing to do.  A page may be
 * missing, since the segment can have been discarded further on in the WAL.
 */
static Buffer
read_for_redo(XLogReaderState *xlog, uint8 block_id, UndoAddress address, bool initialize)
{
	Buffer		buffer;
	XLogRedoAction action;

	if (UndoRedoIsNeedless(xlog, UndoAddressSegment(address)))
		return InvalidBuffer;
	if (initialize)
		return XLogInitBufferForRedo(xlog, block_id);

	if (XLogRecHasBlockRef(xlog, block_id))
		action = XLogReadBufferForRedoExtended(xlog, block_id, RBM_NORMAL_NO_LOG, false, &buffer);
	else
		action = read_unnamed_page(xlog, address, &buffer);
	if (action == BLK_NEEDS_REDO && !PageIsNew(BufferGetPage(buffer)))
		return buffer;
	if (BufferIsValid(buffer))
		UnlockReleaseBuffer(buffer);
	return InvalidBuffer;
}

static void
finish_redo(XLogReaderState *xlog, Buffer buffer)
{
	PageSetLSN(BufferGetPage(buffer), xlog->EndRecPtr);
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
}

/* Replay an append.  The caller has rebuilt the whole undo record. */
void
UndoRedoAppend(XLogReaderState *xlog, uint8 block_id, const ParsedUndoAppend *parsed,
			   const UndoRecordHeader *record)
{
	UndoAddress address = parsed->address;
	Buffer		buffer = read_for_redo(xlog, block_id, address, starts_page(address));

	if (BufferIsValid(buffer))
	{
		write_head(BufferGetPage(buffer), address, record, parsed->keep_until);
		finish_redo(xlog, buffer);
	}

	if (record->size > UNDO_PAGE_CAPACITY &&
		BufferIsValid(buffer = read_for_redo(xlog, block_id + 1, address + BLCKSZ, true)))
	{
		write_continuation(BufferGetPage(buffer), record, parsed->keep_until);
		finish_redo(xlog, buffer);
	}

	if (XLogRecHasBlockRef(xlog, block_id + 2) &&
		BufferIsValid(buffer = read_for_redo(xlog, block_id + 2, address - BLCKSZ, false)))
	{
		mark_next_written(BufferGetPage(buffer));
		finish_redo(xlog, buffer);
	}
}

/*
 * The caller holds the lock on the table page, and logs this.  This is the only change
 * that a record ever gets (invariant E).
 */
void
UndoMarkReverted(Buffer buffer, uint32 offset)
{
	Assert(BufferIsExclusiveLocked(buffer));
	Assert(CritSectionCount > 0 || RecoveryInProgress());

	((UndoRecordHeader *) (BufferGetPage(buffer) + offset))->flags |=
		UNDO_RECORD_REVERTED;
	MarkBufferDirty(buffer);
}

/* Log that alone, for a permanent table that skips WAL. */
void
UndoLogReverted(Buffer buffer, uint16 offset)
{
	Assert(CritSectionCount > 0);

	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	XLogRegisterData(&offset, sizeof(offset));
	PageSetLSN(BufferGetPage(buffer), XLogInsert(RM_UNDO_ID, XLOG_UNDO_REVERTED));
}

/* Replay the mark.  The table page must be locked, as on the primary. */
void
UndoRedoMarkReverted(XLogReaderState *xlog, uint8 block_id, uint32 offset)
{
	RelFileLocator locator;
	BlockNumber block;
	Buffer		buffer;

	XLogRecGetBlockTag(xlog, block_id, &locator, NULL, &block);
	buffer = read_for_redo(xlog, block_id,
						   UndoSegmentStart(UndoLocatorSegment(locator)) + block * BLCKSZ, false);
	if (!BufferIsValid(buffer))
		return;
	UndoMarkReverted(buffer, offset);
	finish_redo(xlog, buffer);
}

/*-------------------------------------------------------------------------
 *
 * undo_read.c
 *	  Fetches undo records by their address.
 *
 * A record does not change once it is reachable, but for the bit that the lock
 * on its table page protects.  So a pin is enough to read it, and a pin also
 * makes a discard wait.  A reader lets go of one page before it asks for
 * another, or it could deadlock with that discard.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_read.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "access/xlog.h"

void
UndoReportCorruption(UndoAddress address, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("invalid undo in block %u of file \"%s\"",
					UndoAddressBlock(address),
					UndoSegmentPath(UndoAddressSegment(address)).str),
			 errdetail_internal("%s", detail)));
}

bool
UndoPageIsSound(const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;
	const UndoPageOpaqueData *opaque = UndoPageGetOpaque(page);

	return header->pd_special == UNDO_PAGE_END &&
		opaque->version == UNDO_FORMAT_VERSION &&
		header->pd_lower >= UNDO_PAGE_START + opaque->continuation &&
		header->pd_lower <= UNDO_PAGE_END;
}

/*
 * The record at this offset of a sound page, or NULL if there can be none.  Of
 * an oversize record, only UNDO_PAGE_CAPACITY bytes are here.
 */
const UndoRecordHeader *
UndoPageGetRecord(const PageData *page, uint32 offset)
{
	uint32		end = ((const PageHeaderData *) page)->pd_lower;
	const UndoRecordHeader *record;

	if (offset < UNDO_PAGE_START || offset != MAXALIGN(offset) ||
		offset + sizeof(UndoRecordHeader) > end)
		return NULL;

	record = (const UndoRecordHeader *) (page + offset);
	if (record->size < sizeof(UndoRecordHeader) ||
		record->size > UNDO_MAX_RECORD_SIZE ||
		offset + Min(record->size, UNDO_PAGE_CAPACITY) > end)
		return NULL;
	return record;
}

static void
release_page(UndoReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	reader->buffer = InvalidBuffer;
}

static Buffer
read_unless_frozen(FullTransactionId xid, UndoAddress address)
{
	Buffer		buffer = InvalidBuffer;

	if (UndoAddressKind(address) > UNDO_TEMP ||
		(uint32) UndoAddressSegment(address) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("invalid undo address %" PRIX64, address)));

	/* Make sure that UndoIsFrozen() has something to go by. */
	UndoGetFrozenBefore();

	UndoLockSegments(false);
	if (!UndoIsFrozen(xid, address))
		buffer = UndoReadPage(address, RBM_NORMAL);
	UndoUnlockSegments();
	return buffer;
}

static const PageData *
move_to_page(UndoReader *reader, FullTransactionId xid, UndoAddress address)
{
	if (BufferIsValid(reader->buffer) && reader->page == UndoAddressPage(address))
		return BufferGetPage(reader->buffer);

	release_page(reader);
	reader->page = UndoAddressPage(address);
	reader->buffer = UndoPinRecentPage(address);
	if (!BufferIsValid(reader->buffer))
		reader->buffer = read_unless_frozen(xid, address);
	if (!BufferIsValid(reader->buffer))
		return NULL;

	/* Redo may have zeroed a buffer for the page's image, and be filling it. */
	if (RecoveryInProgress())
	{
		LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
		LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
	}

	UndoCheckPage(BufferGetPage(reader->buffer), address);
	return BufferGetPage(reader->buffer);
}

static const UndoRecordHeader *
assemble_oversize(UndoReader *reader, FullTransactionId xid,
				  UndoAddress address, const UndoRecordHeader *head)
{
	Size		rest = head->size - UNDO_PAGE_CAPACITY;
	const PageData *page;

	if (UndoAddressBlock(address) == UNDO_SEGMENT_BLOCKS - 1)
		UndoReportCorruption(address, _("A record runs past the end of its file."));

	if (reader->assembled == NULL)
		reader->assembled = palloc(UNDO_MAX_RECORD_SIZE);
	memcpy(reader->assembled, head, UNDO_PAGE_CAPACITY);

	page = move_to_page(reader, xid, address + BLCKSZ);
	if (page == NULL)
		return NULL;
	if (UndoPageGetOpaque(page)->continuation != rest)
		UndoReportCorruption(address + BLCKSZ, _("The rest of a record is missing."));
	memcpy(reader->assembled + UNDO_PAGE_CAPACITY, page + UNDO_PAGE_START, rest);
	return (const UndoRecordHeader *) reader->assembled;
}

/*
 * Fetch a record that is kept at least until "xid" is frozen.  Returns NULL if
 * that has happened.  The result lasts until the reader's next use.
 */
const UndoRecordHeader *
UndoReadRecord(UndoReader *reader, FullTransactionId xid, UndoAddress address)
{
	const PageData *page = move_to_page(reader, xid, address);
	const UndoRecordHeader *record;

	if (page == NULL)
		return NULL;

	record = UndoPageGetRecord(page, UndoAddressOffset(address));
	if (record == NULL)
		UndoReportCorruption(address,
							 psprintf(_("There is no valid record at offset %u."),
									  UndoAddressOffset(address)));
	if (unlikely(record->size > UNDO_PAGE_CAPACITY))
		return assemble_oversize(reader, xid, address, record);
	return record;
}

void
UndoReaderRelease(UndoReader *reader)
{
	release_page(reader);
	if (reader->assembled != NULL)
		pfree(reader->assembled);
	reader->assembled = NULL;
}

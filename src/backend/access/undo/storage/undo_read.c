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
 *	  src/backend/access/undo/storage/undo_read.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "access/xlog.h"

static void
release_page(UndoReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	reader->buffer = InvalidBuffer;
}

/*
 * A new database's pages link to its template's undo, which goes by the template's
 * horizon.  Ours may lag behind that.  All our snapshots see those changes, though.
 */
static bool
went_with_template(FullTransactionId xid, UndoAddress address)
{
	UndoSegment segment = UndoAddressSegment(address);

	if (UndoSegmentKind(segment) == UNDO_TEMP || !UndoIsFrozenElsewhere(xid) ||
		!UndoLedgerHasStruck(segment))
		return false;

	/* A standby keeps the file for as long as its own snapshots need it. */
	return !UndoSegmentExists(segment);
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

	UndoLockSegments(false);
	(void) UndoGetFrozenBefore();
	if (!UndoIsFrozen(xid, address) && !went_with_template(xid, address))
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

/* Drop the pin, before a wait or the use of another reader.  This one can be used again. */
void
UndoReaderRelease(UndoReader *reader)
{
	release_page(reader);
	if (reader->assembled != NULL)
		pfree(reader->assembled);
	reader->assembled = NULL;
}

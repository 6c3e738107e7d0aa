/*-------------------------------------------------------------------------
 *
 * undo_page.c
 *	  The layout of an undo page, and checks of it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_page.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "storage/buf_internals.h"


RelPathStr
UndoSegmentPath(UndoSegment segment)
{
	return relpathbackend(UndoSegmentLocator(segment),
						  UndoOwnerOfKind(UndoSegmentKind(segment)),
						  MAIN_FORKNUM);
}

/* "detail" is a translated sentence. */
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

/* Can the page be searched for records without leaving it? */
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

void
UndoInitPage(Page page)
{
	PageInit(page, BLCKSZ, sizeof(UndoPageOpaqueData));
	UndoPageGetOpaque(page)->version = UNDO_FORMAT_VERSION;
}

/* Raise an error unless the page at this address is sound. */
void
UndoCheckPage(const PageData *page, UndoAddress address)
{
	uint16		version = UndoPageGetOpaque(page)->version;

	if (likely(UndoPageIsSound(page)))
		return;

	if (((const PageHeaderData *) page)->pd_special == UNDO_PAGE_END &&
		version != UNDO_FORMAT_VERSION)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("block %u of undo file \"%s\" has unsupported format version %u",
						UndoAddressBlock(address),
						UndoSegmentPath(UndoAddressSegment(address)).str,
						version),
				 errdetail("This server supports undo format version %d.",
						   UNDO_FORMAT_VERSION)));
	UndoReportCorruption(address,
						 PageIsNew(page) ? _("The page is empty, though it was written.") :
						 _("The page header is invalid."));
}

#ifdef USE_ASSERT_CHECKING

/* In either mode.  Local buffers have no locks. */
bool
PageIsLockedByMe(Buffer buffer)
{
	return BufferIsLocal(buffer) ||
		LWLockHeldByMe(BufferDescriptorGetContentLock(GetBufferDescriptor(buffer - 1)));
}

static void
note_content_lock(LWLock *lock, LWLockMode mode, void *found)
{
	*(bool *) found |= lock->tranche == LWTRANCHE_BUFFER_CONTENT;
}

bool
NoPageIsLockedByMe(void)
{
	bool		found = false;

	ForEachLWLockHeldByMe(note_content_lock, &found);
	return !found;
}

#endif

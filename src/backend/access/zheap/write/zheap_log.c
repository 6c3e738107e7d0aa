/*-------------------------------------------------------------------------
 *
 * zheap_log.c
 *	  The gate through which every change of a table page is logged.
 *
 * It chooses whether the page goes into the record as the change itself, as the
 * bytes that changed, or as an image.  See "Torn pages" in the README.
 *
 * Bytes make each record longer, so a page that keeps changing is better off with
 * one image.  Its tally says how much it has spent on bytes since the checkpoint,
 * in sixteenths of a page, and it gets the image when that runs over.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_log.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "access/zheap/write.h"
#include "miscadmin.h"

#define TALLY_UNIT			(BLCKSZ / (ZHEAP_MAX_TALLY + 1))

/* Small changes cost time, if little WAL.  So many of them count as a unit. */
#define CHANGES_PER_UNIT	4

/* GUC variable */
bool		zheap_full_page_images = false;

/*
 * Call this before changing a page that is locked exclusively, and then
 * zheap_log_page() if the table needs WAL.
 */
void
zheap_log_prepare(ZHeapPageLog *log, Relation rel, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	bool		image_is_due;

	Assert(BufferIsLocal(buffer) || BufferIsExclusiveLocked(buffer));

	log->buffer = buffer;
	log->tally = ZHeapPageGetTally(page);
	log->form = ZHEAP_LOG_CHANGE;
	if (!RelationNeedsWAL(rel))
		return;

	/*
	 * If a checkpoint begins after this, XLogInsert() adds an image to a
	 * plain change, and bytes need none.
	 */
	image_is_due = XLogImageIsDue(PageGetLSN(page));
	if (ZHeapPageGetMeta(page)->sequence == 0)
		log->form = ZHEAP_LOG_NEW_PAGE;
	else if (image_is_due || log->tally > 0)
	{
		/* Invariant T2 */
		log->form = zheap_full_page_images ? ZHEAP_LOG_IMAGE : ZHEAP_LOG_BYTES;
		log->spent = image_is_due ? 0 : log->tally;
		if (log->form == ZHEAP_LOG_BYTES)
			XLogRememberBytes(&log->bytes, page);
	}
}

/* Returns false if it is time for an image. */
static bool
collect_bytes(ZHeapPageLog *log, Page page)
{
	int			tally = log->spent;

	if (!XLogFindChangedBytes(&log->bytes, page))
		return false;

	tally += log->bytes.size / TALLY_UNIT;
	if (tally == 0 || ZHeapPageGetMeta(page)->sequence % CHANGES_PER_UNIT == 0)
		tally++;
	if (tally > ZHEAP_MAX_TALLY)
		return false;

	if (tally != log->tally)
	{
		ZHeapPageSetTally(page, tally);
		XLogAddChangedByte(&log->bytes, page, ZHEAP_META_OFFSET + offsetof(ZHeapPageMeta, flags));
	}
	return true;
}

/*
 * Add the changed page to the WAL record that is being built, insert that, and
 * set the page's LSN.  "data" is what redo needs only to repeat the change on
 * the page.  The page must not change any further.
 */
XLogRecPtr
zheap_log_page(ZHeapPageLog *log, uint8 info, const void *data, int size)
{
	static const uint8 buffer_flags[] = {
		[ZHEAP_LOG_CHANGE] = REGBUF_STANDARD,
		[ZHEAP_LOG_NEW_PAGE] = REGBUF_STANDARD | REGBUF_WILL_INIT,
		[ZHEAP_LOG_IMAGE] = REGBUF_STANDARD | REGBUF_FORCE_IMAGE,
	};
	Page		page = BufferGetPage(log->buffer);
	XLogRecPtr	lsn;

	Assert(CritSectionCount > 0);
	Assert((info & XLOG_ZHEAP_BYTES) == 0);
	Assert(ZHeapPageGetTally(page) == log->tally);

	/* Only a CHANGE can start a page afresh. */
	if (log->form == ZHEAP_LOG_NEW_PAGE && info != XLOG_ZHEAP_CHANGE)
		log->form = ZHEAP_LOG_IMAGE;
	if (log->form == ZHEAP_LOG_BYTES && !collect_bytes(log, page))
		log->form = ZHEAP_LOG_IMAGE;

	if (log->form == ZHEAP_LOG_BYTES)
	{
		XLogRegisterBytes(ZHEAP_BLOCK_TABLE, log->buffer, &log->bytes);
		info |= XLOG_ZHEAP_BYTES;
	}
	else
	{
		ZHeapPageSetTally(page, 0);
		XLogRegisterBuffer(ZHEAP_BLOCK_TABLE, log->buffer, buffer_flags[log->form]);
		if (size > 0)
			XLogRegisterBufData(ZHEAP_BLOCK_TABLE, data, size);
	}

	lsn = XLogInsert(RM_ZHEAP_ID, info);
	PageSetLSN(page, lsn);
	return lsn;
}

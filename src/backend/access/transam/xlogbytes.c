/*-------------------------------------------------------------------------
 *
 * xlogbytes.c
 *	  Logging the bytes that changed on a page, in place of its image.
 *
 * A torn page is a mixture of the states that it has had since the redo point.
 * If each change since then says "these bytes now have these values", replaying
 * them all gives the last state from any such mixture: a byte that never
 * changed is right in each state, and any other is written again.
 *
 * The access method must see to it that a record of this kind is followed only
 * by another, by an image, or by a record that initializes the page.  Its pages
 * must have the standard layout and no hints, and its redo must reproduce them
 * exactly, but for the hole between pd_lower and pd_upper.
 *
 * Until its last record, redo may hold a page that never existed.  It cannot
 * tell that from damage, so it marks any page that fails a record's CRC as
 * broken.  The mark is on the page, and goes to disk with it: such a page gets no
 * checksum, and only redo can read it.  One that is still broken when recovery
 * is consistent was damaged.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/transam/xlogbytes.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlogbytes.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/smgr.h"
#include "utils/hsearch.h"

/* The LSN and the checksum are neither logged nor compared. */
#define FIRST_LOGGED_BYTE	((int) offsetof(PageHeaderData, pd_flags))

/*
 * BufferTags of the pages that redo has left broken.  This serves only for the
 * warning, so a page may stay here when it is dropped or overwritten.
 */
static HTAB *suspects = NULL;

static pg_crc32c
crc_of_page(const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, page + FIRST_LOGGED_BYTE, header->pd_lower - FIRST_LOGGED_BYTE);
	COMP_CRC32C(crc, page + header->pd_upper, BLCKSZ - header->pd_upper);
	FIN_CRC32C(crc);
	return crc;
}

static bool
has_sane_hole(const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;

	return header->pd_lower >= SizeOfPageHeaderData &&
		header->pd_lower <= header->pd_upper && header->pd_upper <= BLCKSZ;
}

/* Call this before the change, with the page locked exclusively. */
void
XLogRememberBytes(XLogPageBytes *bytes, const PageData *page)
{
	Assert(has_sane_hole(page));

	memcpy(bytes->before.data, page, BLCKSZ);
}

static void
add_range(XLogPageBytes *bytes, const PageData *page, uint16 offset, uint8 length)
{
	char	   *range = bytes->ranges + bytes->size;

	bytes->size += XLOG_RANGE_HEADER_SIZE + length;
	Assert(bytes->size <= sizeof(bytes->ranges));

	memcpy(range, &offset, sizeof(offset));
	range[sizeof(offset)] = (char) length;
	memcpy(range + XLOG_RANGE_HEADER_SIZE, page + offset, length);
}

/* The first offset from "start" on where the pages differ, or "end". */
static inline int
next_difference(const char *a, const char *b, int start, int end)
{
	while (start + 32 <= end && memcmp(a + start, b + start, 32) == 0)
		start += 32;
	while (start + 8 <= end && memcmp(a + start, b + start, 8) == 0)
		start += 8;
	while (start < end && a[start] == b[start])
		start++;
	return start;
}

/* Returns false if the ranges would exceed the limit. */
static bool
add_differences(XLogPageBytes *bytes, const PageData *page, int start, int end, int limit)
{
	char	   *before = bytes->before.data;

	while ((start = next_difference(before, page, start, end)) < end)
	{
		int			longest = Min(end - start, PG_UINT8_MAX);
		int			length = 1;

		/* A few equal bytes cost less than another range. */
		for (int i = 1; i < longest && i - length <= XLOG_RANGE_HEADER_SIZE; i++)
		{
			if (before[start + i] != page[start + i])
				length = i + 1;
		}
		if (bytes->size + XLOG_RANGE_HEADER_SIZE + length > limit)
			return false;
		add_range(bytes, page, start, length);
		start += length;
	}
	return true;
}

static void
make_different(char *before, const PageData *page, int start, int end)
{
	for (int i = start; i < end; i++)
		before[i] = ~page[i];
}

/*
 * Call this once after the change.  Returns false if the bytes would take more
 * than half as much as an image.
 */
bool
XLogFindChangedBytes(XLogPageBytes *bytes, const PageData *page)
{
	int			old_lower = ((PageHeader) bytes->before.data)->pd_lower;
	int			old_upper = ((PageHeader) bytes->before.data)->pd_upper;
	int			lower = ((const PageHeaderData *) page)->pd_lower;
	int			upper = ((const PageHeaderData *) page)->pd_upper;
	int			limit = (BLCKSZ - (upper - lower)) / 2;

	Assert(has_sane_hole(page));

	/* Another copy of the page may have anything in what was the hole. */
	make_different(bytes->before.data, page, old_lower, Min(lower, old_upper));
	make_different(bytes->before.data, page, Max(upper, old_lower), old_upper);

	bytes->size = 0;
	return add_differences(bytes, page, FIRST_LOGGED_BYTE, lower, limit) &&
		add_differences(bytes, page, upper, BLCKSZ, limit);
}

/* One byte, and no more, may still change after XLogFindChangedBytes(). */
void
XLogAddChangedByte(XLogPageBytes *bytes, const PageData *page, int offset)
{
	add_range(bytes, page, offset, 1);
}

/*
 * In place of XLogRegisterBuffer().  The block can have no other data, and the
 * record must somehow tell its redo to call XLogRedoBytes().
 */
void
XLogRegisterBytes(uint8 block_id, Buffer buffer, XLogPageBytes *bytes)
{
	bytes->crc = crc_of_page(BufferGetPage(buffer));
	XLogRegisterBuffer(block_id, buffer, REGBUF_NO_IMAGE | REGBUF_STANDARD);
	XLogRegisterBufData(block_id, &bytes->crc, sizeof(bytes->crc));
	XLogRegisterBufData(block_id, bytes->ranges, bytes->size);
}

static void
mark_broken(Page page)
{
	PageHeader	header = (PageHeader) page;

	header->pd_flags = (header->pd_flags & PD_VALID_FLAG_BITS) | PD_BROKEN;
	header->pd_checksum = 0;	/* which no page's ever is */
}

/*
 * Lock a page in whatever state it is.  A short file is extended, as for an image:
 * either it is truncated later on, or the page will stay broken.  *was_read, if
 * wanted, is set if it was not in the buffer pool.
 */
Buffer
XLogLockUnverified(const BufferTag *tag, bool *was_read)
{
	RelFileLocator locator = BufTagGetRelFileLocator(tag);
	Buffer		buffer = XLogReadBufferExtended(locator, tag->forkNum, tag->blockNum,
												RBM_ZERO_AND_LOCK, InvalidBuffer);
	Page		page = BufferGetPage(buffer);

	/* That has left the page alone if it was in the buffer pool. */
	if (PageIsNew(page) && !PageIsBroken(page))
	{
		instr_time	start = pgstat_prepare_io_time(track_io_timing);

		/* If the read fails, nobody must find an empty page here. */
		mark_broken(page);
		smgrread(smgropen(locator, INVALID_PROC_NUMBER), tag->forkNum, tag->blockNum, page);
		pgstat_count_io_op_time(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_READ,
								start, 1, BLCKSZ);
		if (was_read != NULL)
			*was_read = true;
	}
	return buffer;
}

/* Write one record's bytes on the locked page.  XLogApplyLastBytes() must follow. */
void
XLogApplyBytes(Page page, const char *data, int size)
{
	const char *range = data + sizeof(pg_crc32c);
	const char *end = data + size;

	Assert(size >= sizeof(pg_crc32c));

	((PageHeader) page)->pd_flags &= PD_VALID_FLAG_BITS;
	while (range < end)
	{
		uint16		offset;
		uint8		length = (uint8) range[sizeof(offset)];

		memcpy(&offset, range, sizeof(offset));
		range += XLOG_RANGE_HEADER_SIZE;
		if (length > end - range || offset + length > BLCKSZ)
			elog(PANIC, "invalid range of bytes in WAL record");
		memcpy(page + offset, range, length);
		range += length;
	}
}

static void
remember_suspect(const BufferTag *tag)
{
	if (suspects == NULL)
	{
		HASHCTL		control = {.keysize = sizeof(BufferTag),.entrysize = sizeof(BufferTag)};

		suspects = hash_create("broken pages", 128, &control, HASH_ELEM | HASH_BLOBS);
	}
	hash_search(suspects, tag, HASH_ENTER, NULL);
}

/* The same, and judge the page by the record's CRC. */
void
XLogApplyLastBytes(Buffer buffer, const BufferTag *tag, const char *data, int size, XLogRecPtr lsn)
{
	Page		page = BufferGetPage(buffer);
	pg_crc32c	crc;

	XLogApplyBytes(page, data, size);
	memcpy(&crc, data, sizeof(crc));
	if (!has_sane_hole(page) || !EQ_CRC32C(crc, crc_of_page(page)))
	{
		mark_broken(page);
		remember_suspect(tag);
	}
	else if (suspects != NULL)
		hash_search(suspects, tag, HASH_REMOVE, NULL);

	PageSetLSN(page, lsn);
	MarkBufferDirty(buffer);
}

/*
 * Replay what XLogRegisterBytes() logged.  The page's LSN is not consulted, as it
 * speaks only for its own sector.  Returns the buffer, locked exclusively, with its
 * LSN set and marked dirty.  The caller must not look into a page that is broken.
 */
Buffer
XLogRedoBytes(XLogReaderState *record, uint8 block_id)
{
	const DecodedBkpBlock *block = XLogRecGetBlock(record, block_id);
	BufferTag	tag;
	Buffer		buffer;
	bool		was_read = false;

	Assert(block->in_use);

	InitBufferTag(&tag, &block->rlocator, block->forknum, block->blkno);
	buffer = XLogLockUnverified(&tag, &was_read);
	if (was_read)
		XLogReadAheadIfDense(&block->rlocator, block->forknum, block->blkno);
	XLogApplyLastBytes(buffer, &tag, block->data, block->data_len, record->EndRecPtr);
	return buffer;
}

static void
report_if_broken(const BufferTag *tag)
{
	RelFileLocator locator = BufTagGetRelFileLocator(tag);
	SMgrRelation smgr = smgropen(locator, INVALID_PROC_NUMBER);
	Buffer		buffer;
	bool		broken;
	bool		flushed;

	if (!smgrexists(smgr, tag->forkNum) || tag->blockNum >= smgrnblocks(smgr, tag->forkNum))
		return;

	buffer = XLogLockUnverified(tag, NULL);
	broken = PageIsBroken(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);

	/* Have its next reader verify it, and obey zero_damaged_pages. */
	EvictUnpinnedBuffer(buffer, &flushed);

	if (broken)
		ereport(WARNING,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("invalid page in block %u of relation \"%s\"",
						tag->blockNum, relpathperm(locator, tag->forkNum).str),
				 errdetail("The page does not match the write-ahead log, which has no image to restore it from.")));
}

/* Warn of the pages that are broken although recovery is consistent. */
void
XLogReportBrokenPages(void)
{
	HASH_SEQ_STATUS status;
	const BufferTag *tag;

	if (suspects == NULL)
		return;

	hash_seq_init(&status, suspects);
	while ((tag = hash_seq_search(&status)) != NULL)
		report_if_broken(tag);
	hash_destroy(suspects);
	suspects = NULL;
}

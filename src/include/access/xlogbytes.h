/*-------------------------------------------------------------------------
 *
 * xlogbytes.h
 *	  Logging the bytes that changed on a page, in place of its image.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/xlogbytes.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef XLOGBYTES_H
#define XLOGBYTES_H

#include "access/xlogreader.h"
#include "port/pg_crc32c.h"
#include "storage/buf.h"
#include "storage/bufpage.h"

/*
 * The block's data is a CRC of the resulting page, and then ranges: a 16-bit
 * offset, an 8-bit length, and the bytes.  Nothing is aligned.
 */
#define XLOG_RANGE_HEADER_SIZE	((int) (sizeof(uint16) + sizeof(uint8)))

/* Beyond this much, an image is the better buy. */
#define XLOG_MAX_RANGES_SIZE	(BLCKSZ / 2)

typedef struct XLogPageBytes
{
	PGAlignedBlock before;
	pg_crc32c	crc;
	int			size;			/* of the ranges */
	char		ranges[XLOG_MAX_RANGES_SIZE + XLOG_RANGE_HEADER_SIZE + 1];
} XLogPageBytes;

/*
 * A page is "broken" while it does not match the last record that redo has
 * applied.  No valid page has these bits in pd_flags.
 */
#define PD_BROKEN	0xBAD0

static inline bool
PageIsBroken(const PageData *page)
{
	return (((const PageHeaderData *) page)->pd_flags & ~PD_VALID_FLAG_BITS) == PD_BROKEN;
}

struct buftag;

/* xlog.c */
extern bool XLogImageIsDue(XLogRecPtr page_lsn);

/* xlogbytes.c */
extern void XLogRememberBytes(XLogPageBytes *bytes, const PageData *page);
extern bool XLogFindChangedBytes(XLogPageBytes *bytes, const PageData *page);
extern void XLogAddChangedByte(XLogPageBytes *bytes, const PageData *page, int offset);
extern void XLogRegisterBytes(uint8 block_id, Buffer buffer, XLogPageBytes *bytes);
extern Buffer XLogLockUnverified(const struct buftag *tag, bool *was_read);
extern void XLogApplyBytes(Page page, const char *data, int size);
extern void XLogApplyLastBytes(Buffer buffer, const struct buftag *tag, const char *data, int size,
							   XLogRecPtr lsn);
extern Buffer XLogRedoBytes(XLogReaderState *record, uint8 block_id);
extern void XLogReportBrokenPages(void);

/* xlogpostpone.c */
typedef int (*XLogFreeSpaceFunction) (const PageData *page);

extern bool XLogPostponeBytes(XLogReaderState *record, uint8 block_id, XLogFreeSpaceFunction free_space);
extern bool XLogIsPostponing(const RelFileLocator *locator);
extern void XLogSettlePostponed(XLogReaderState *record);
extern void XLogReplayPostponed(void);

/* xlogreadahead.c */

/* A request that nearly any device can take */
#define XLOG_READ_AHEAD_BLOCKS	(256 * 1024 / BLCKSZ)

extern bool XLogMayReadAhead(void);
extern void XLogReadAheadIfDense(const RelFileLocator *locator, ForkNumber fork,
								 BlockNumber block);
extern bool XLogWasReadAhead(const RelFileLocator *locator, ForkNumber fork,
							 BlockNumber block);

#endif							/* XLOGBYTES_H */

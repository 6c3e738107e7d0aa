/*-------------------------------------------------------------------------
 *
 * undo_xlog.h
 *	  WAL records of the undo resource manager.
 *
 * This file is safe to include in frontend code.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo_xlog.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_XLOG_H
#define UNDO_XLOG_H

#include "access/undo/ondisk.h"
#include "access/xlogreader.h"
#include "lib/stringinfo.h"

#define XLOG_UNDO_APPEND	0x00	/* for a table that skips WAL */
#define XLOG_UNDO_REVERTED	0x10	/* likewise; carries a 16-bit offset */
#define XLOG_UNDO_HORIZON	0x20	/* carries an UndoMetaData */
#define XLOG_UNDO_ENTER		0x30	/* carries the ledger's new UndoSegment */
#define XLOG_UNDO_STRIKE	0x40	/* likewise, one that may go */
#define XLOG_UNDO_TIME		0x50	/* comes just before a commit or a prepare */
#define XLOG_UNDO_COMPLETE	0x60	/* carries a time whose commits all
									 * precede it */

typedef struct xl_undo_time
{
	FullTransactionId xid;
	TimestampTz time;			/* UNDO_TIME_PREPARED for a prepare */
	TimestampTz clock;			/* earlier than that if it was set back */
	TransactionId subxids[FLEXIBLE_ARRAY_MEMBER];
} xl_undo_time;

#define SizeOfUndoTime		offsetof(xl_undo_time, subxids)

#define UNDO_TIME_PREPARED	DT_NOEND

/* A number takes 7 bits of each byte, lowest first.  The top bit says "more". */
#define UNDO_MAX_NUMBER_SIZE	10

static inline char *
UndoStoreNumber(char *target, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		*target++ = (char) (value | 0x80);
	*target++ = (char) value;
	return target;
}

/* Returns NULL if it is malformed, or "source" was NULL. */
static inline const char *
UndoLoadNumber(const char *source, const char *end, uint64 *value)
{
	*value = 0;
	for (int shift = 0; source != NULL && source < end && shift < 64; shift += 7)
	{
		*value |= (uint64) (*source & 0x7F) << shift;
		if (!(*source++ & 0x80))
			return source;
	}
	return NULL;
}

/* A value as its distance from a known one, with the sign in the lowest bit. */
static inline char *
UndoStoreNear(char *target, uint64 value, uint64 known)
{
	uint64		distance = value - known;

	return UndoStoreNumber(target, distance >> 63 ? ~(distance << 1) : distance << 1);
}

static inline const char *
UndoLoadNear(const char *source, const char *end, uint64 *value, uint64 known)
{
	uint64		number;

	source = UndoLoadNumber(source, end, &number);
	*value = known + (number & 1 ? ~(number >> 1) : number >> 1);
	return source;
}

/*
 * An append, in a WAL record of ours or of the undo record's owner, is a byte of
 * these bits, the address in units of MAXIMUM_ALIGNOF as a number, and the parts
 * that the bits name.  The rest of the undo record follows, in whatever form its
 * owner likes.  Each part is left out if it is as the comment says.
 *
 * The undo page is among the record's blocks only if it starts afresh or has an
 * image.  So tools must copy undo's files whole.
 */
#define XLU_HAS_FLAGS		0x01	/* 0 */
#define XLU_HAS_XID			0x02	/* the WAL record's */
#define XLU_HAS_TOP_XID		0x04	/* the xid; else a number, how far below */
#define XLU_HAS_TARGET		0x08	/* owner, locator and block: the WAL
									 * record's resource manager and block 0 */
#define XLU_HAS_KEEP_UNTIL	0x10	/* the xid; else near it */
#define XLU_IS_HISTORY		0x20	/* no field: the address has that mark */

#define UNDO_MAX_APPEND_SIZE	(1 + sizeof(UndoRecordHeader) + 3 * UNDO_MAX_NUMBER_SIZE)

/* The same, decoded. */
typedef struct ParsedUndoAppend
{
	UndoAddress address;
	UndoRecordHeader header;	/* but for its size */
	FullTransactionId keep_until;
} ParsedUndoAppend;

/* rmgrdesc/undodesc.c */
extern const char *UndoLoadField(const char *source, const char *end, void *field, int size);
extern const char *ParseUndoAppend(XLogReaderState *xlog, FullTransactionId xid,
								   const char *data, const char *end,
								   ParsedUndoAppend *parsed);
extern void undo_desc_address(StringInfo buf, UndoAddress address);
extern void undo_desc(StringInfo buf, XLogReaderState *record);
extern const char *undo_identify(uint8 info);

/* undo_xlog.c */
extern void undo_redo(XLogReaderState *record);
extern void undo_mask(char *pagedata, BlockNumber blkno);

#endif							/* UNDO_XLOG_H */

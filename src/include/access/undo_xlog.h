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

/*
 * An append, in a WAL record of ours or of the undo record's owner.  The parts
 * that "has" names follow in the order of their bits, then the undo record
 * without its header.  Nothing is aligned.
 *
 * The parts are left out when they repeat the WAL record's own xid, the block
 * registered as 0 and its resource manager, or the undo record's xid.
 */
typedef struct xl_undo_append
{
	uint16		offset;			/* in the undo page */
	uint8		flags;			/* of the undo record */
	uint8		has;
} xl_undo_append;

#define XLU_HAS_XIDS		0x01	/* xid and top_xid */
#define XLU_HAS_TARGET		0x02	/* owner, locator and block */
#define XLU_HAS_KEEP_UNTIL	0x04
#define XLU_IS_HISTORY		0x08	/* names no part */

/* The same, decoded.  Without XLU_HAS_XIDS, the xids lack their epoch. */
typedef struct ParsedUndoAppend
{
	UndoAddress address;
	UndoRecordHeader header;
	FullTransactionId keep_until;
	uint8		has;
	const char *body;
} ParsedUndoAppend;

/* rmgrdesc/undodesc.c */
extern bool ParseUndoAppend(XLogReaderState *xlog, uint8 block_id,
							const char *data, Size size,
							ParsedUndoAppend *parsed);
extern void undo_desc_address(StringInfo buf, UndoAddress address);
extern void undo_desc(StringInfo buf, XLogReaderState *record);
extern const char *undo_identify(uint8 info);

/* undo_xlog.c */
extern void undo_redo(XLogReaderState *record);
extern void undo_mask(char *pagedata, BlockNumber blkno);

#endif							/* UNDO_XLOG_H */

/*-------------------------------------------------------------------------
 *
 * zheap_xlog.h
 *	  WAL records of the zheap resource manager.
 *
 * This file is safe to include in frontend code.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap_xlog.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_XLOG_H
#define ZHEAP_XLOG_H

#include "access/undo_xlog.h"
#include "access/zheap/ondisk.h"

#define XLOG_ZHEAP_CHANGE		0x00
#define XLOG_ZHEAP_REVERT		0x10
#define XLOG_ZHEAP_PRUNE		0x20
#define XLOG_ZHEAP_CONFIRM		0x30
#define XLOG_ZHEAP_VISIBLE		0x40
#define XLOG_ZHEAP_LOGICAL		0x50
#define XLOG_ZHEAP_CONFLICT		0x60

/*
 * With this bit, the table block's data is not what is said below, but the bytes
 * that changed; see access/xlogbytes.h.
 */
#define XLOG_ZHEAP_BYTES		0x80
#define XLOG_ZHEAP_OPMASK		0x70

/* Block ids.  All but LOGICAL and CONFLICT have the table page. */
#define ZHEAP_BLOCK_TABLE		0
#define ZHEAP_BLOCK_UNDO		1	/* and the next two */
#define ZHEAP_BLOCK_MAP			4	/* the visibility map */

/*
 * Rows were inserted, updated, deleted or locked.  The parts that the flags name
 * follow in the order of their bits, and then the entries.  The table block's data
 * is the new bytes that the entries call for, each piece after its 16-bit size.
 */
typedef struct xl_zheap_change
{
	uint8		flags;
	uint8		slot;
} xl_zheap_change;

#define XLZ_CHANGE_LINK_ONLY	0x01	/* the rows already are as described */
#define XLZ_CHANGE_NEW_PAGE		0x02	/* a byte: its last slot */
#define XLZ_CHANGE_HAS_LINK		0x04	/* the slot's new one */
#define XLZ_CHANGE_HAS_UNDO		0x08	/* an append; then the fields of its
										 * ZHeapRecord, as numbers: */
#define XLZ_CHANGE_HAS_PREVIOUS 0x10	/* near the record's xid and address;
										 * else zeroes.  Then always sequence
										 * and position. */
#define XLZ_CHANGE_HAS_CID		0x20	/* else the first */
#define XLZ_CHANGE_HAS_DEPTH	0x40	/* else 1 */
#define XLZ_CHANGE_HAS_TAIL		0x80	/* entries_size; else they end the
										 * record */

/* The same, decoded.  What the flags do not name is zero. */
typedef struct ParsedZHeapChange
{
	xl_zheap_change xlrec;
	uint8		init_last_slot;
	ZHeapLink	link;
	const char *entries;
	int			entries_size;
	ParsedUndoAppend append;
} ParsedZHeapChange;

/*
 * An undo record was taken back.  Its entries are the table block's data.
 * The record is marked, and unlinked unless it is in the shared chain.
 */
typedef struct xl_zheap_revert
{
	ZHeapLink	link;
	uint16		undo_offset;
	uint8		slot;
} xl_zheap_revert;

#define SizeOfZHeapRevert	(offsetof(xl_zheap_revert, slot) + sizeof(uint8))

/*
 * Space was reclaimed.  The table block's data is the offsets of the rows that
 * died, of those that lost their slack, of the line pointers freed, and of the rows
 * that are no longer rekeyed.
 */
typedef struct xl_zheap_prune
{
	FullTransactionId conflict_xid;
	TransactionId prune_xid;
	uint16		ndead;
	uint16		ntrimmed;
	uint16		nfreed;
	uint16		nsettled;
} xl_zheap_prune;

#define SizeOfZHeapPrune	(offsetof(xl_zheap_prune, nsettled) + sizeof(uint16))

/* An inserter confirmed its speculative row, or withdrew a row. */
typedef struct xl_zheap_confirm
{
	OffsetNumber offset;
	bool		withdrawn;
} xl_zheap_confirm;

#define SizeOfZHeapConfirm	(offsetof(xl_zheap_confirm, withdrawn) + sizeof(bool))

/* The page was marked in the visibility map. */
typedef struct xl_zheap_visible
{
	FullTransactionId conflict_xid;
} xl_zheap_visible;

/* Snapshots that do not see this xid can no longer be served. */
typedef struct xl_zheap_conflict
{
	FullTransactionId conflict_xid;
	RelFileLocator locator;
} xl_zheap_conflict;

#define SizeOfZHeapConflict (offsetof(xl_zheap_conflict, locator) + sizeof(RelFileLocator))

/* What logical decoding needs of a change.  Heap tuples follow, old first. */
typedef enum ZHeapLogicalAction
{
	ZHEAP_LOGICAL_INSERT,
	ZHEAP_LOGICAL_UPDATE,
	ZHEAP_LOGICAL_DELETE,
	ZHEAP_LOGICAL_SPECULATE,
	ZHEAP_LOGICAL_CONFIRM,
	ZHEAP_LOGICAL_WITHDRAW,
	ZHEAP_LOGICAL_CHUNK,		/* an insert into a TOAST table */
} ZHeapLogicalAction;

typedef struct xl_zheap_logical
{
	RelFileLocator locator;
	uint32		old_size;
	uint16		new_size;
	uint8		action;
} xl_zheap_logical;

#define SizeOfZHeapLogical	(offsetof(xl_zheap_logical, action) + sizeof(uint8))

/* What precedes t_infomask2 concerns visibility, and is left out. */
#define ZHEAP_LOGICAL_SKIP	offsetof(HeapTupleHeaderData, t_infomask2)

/* rmgrdesc/zheapdesc.c */
extern bool ParseZHeapChange(XLogReaderState *record, FullTransactionId xid,
							 ParsedZHeapChange *parsed, UndoRecordBuffer *undo);
extern void zheap_desc(StringInfo buf, XLogReaderState *record);
extern const char *zheap_identify(uint8 info);
extern const char *zheap_entry_kind_name(ZHeapEntryKind kind);

/* write/zheap_log.c */
extern PGDLLIMPORT bool zheap_full_page_images;

/* zheap_xlog.c */
extern void zheap_redo(XLogReaderState *record);
extern void zheap_mask(char *pagedata, BlockNumber blkno);

#endif							/* ZHEAP_XLOG_H */

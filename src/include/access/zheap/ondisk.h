/*-------------------------------------------------------------------------
 *
 * ondisk.h
 *	  The on-disk format of zheap: rows, pages, and its undo records.
 *
 * This file is safe to include in frontend code.  See
 * src/backend/access/zheap/README for the meaning of it all.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/ondisk.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_ONDISK_H
#define ZHEAP_ONDISK_H

#include "access/undo/ondisk.h"
#include "nodes/lockoptions.h"
#include "storage/itemptr.h"

/*
 * Format 2 only gives meanings to bits and values that format 1 left unused.
 * So a page of format 1 needs no room to become one of format 2, which it does
 * with its next change.
 */
#define ZHEAP_FORMAT_VERSION		2
#define ZHEAP_OLDEST_FORMAT_VERSION 1

/* Nothing in a row or an entry is aligned. */
static inline uint16
zheap_load16(const char *source)
{
	uint16		value;

	memcpy(&value, source, sizeof(value));
	return value;
}

static inline void
zheap_store16(char *target, uint16 value)
{
	memcpy(target, &value, sizeof(value));
}

/*
 * Rows
 *
 * A state byte, a 16-bit info word, perhaps a stamp, a null bitmap if there are
 * nulls, and the values without padding.  The line pointer gives the space
 * allocated, which may end in slack: bytes that the row has given up, the last
 * one or two of which say how many.
 */
#define ZHEAP_ROW_HEADER_SIZE	3

/* the state byte */
#define ZHEAP_SLOT_MASK			0x3F	/* the chain of the last change */
#define ZHEAP_DELETED			0x40
#define ZHEAP_LOCKED			0x80	/* there may be lockers */

/* the info word */
#define ZHEAP_NATTS_MASK		0x07FF
#define ZHEAP_HASNULL			0x0800
#define ZHEAP_HASEXTERNAL		0x1000
#define ZHEAP_HASSLACK			0x2000
#define ZHEAP_SPECULATIVE		0x4000	/* with ZHEAP_DELETED: withdrawn */
#define ZHEAP_REKEYED			0x8000	/* an index may have entries for other
										 * keys */

/* These bits, like the state byte, do not belong to a version of the row. */
#define ZHEAP_INFO_STATE		(ZHEAP_HASSLACK | ZHEAP_SPECULATIVE | ZHEAP_REKEYED)

/*
 * A stamp keeps the xid that made the version for when its undo is gone.  It is
 * announced by a number of attributes that no table can have, and is a 64-bit
 * word: the true number (11 bits), spare bits (5), and the xid (48).
 */
#define ZHEAP_NATTS_STAMPED		ZHEAP_NATTS_MASK
#define ZHEAP_STAMP_SIZE		((int) sizeof(uint64))
#define ZHEAP_STAMP_XID_SHIFT	16

static inline uint8
ZHeapRowGetState(const char *row)
{
	return (uint8) row[0];
}

static inline int
ZHeapRowGetSlot(const char *row)
{
	return ZHeapRowGetState(row) & ZHEAP_SLOT_MASK;
}

static inline uint16
ZHeapRowGetInfo(const char *row)
{
	return zheap_load16(row + 1);
}

static inline void
ZHeapRowSetInfo(char *row, uint16 info)
{
	zheap_store16(row + 1, info);
}

static inline bool
ZHeapRowIsStamped(const char *row)
{
	return (ZHeapRowGetInfo(row) & ZHEAP_NATTS_MASK) == ZHEAP_NATTS_STAMPED;
}

/* 0 if the row has none, or is too short for it. */
static inline uint64
ZHeapRowGetStamp(const char *row, int length)
{
	uint64		stamp = 0;

	if (ZHeapRowIsStamped(row) && length >= ZHEAP_ROW_HEADER_SIZE + ZHEAP_STAMP_SIZE)
		memcpy(&stamp, row + ZHEAP_ROW_HEADER_SIZE, sizeof(stamp));
	return stamp;
}

/* Invalid if the row has no stamp. */
static inline FullTransactionId
ZHeapRowGetStampedXid(const char *row, int length)
{
	return FullTransactionIdFromU64(ZHeapRowGetStamp(row, length) >> ZHEAP_STAMP_XID_SHIFT);
}

static inline bool
ZHeapRowIsDeleted(const char *row)
{
	return (ZHeapRowGetState(row) & ZHEAP_DELETED) != 0;
}

/* Its inserter took it back, so that nobody ever sees it. */
static inline bool
ZHeapRowIsWithdrawn(const char *row)
{
	return ZHeapRowIsDeleted(row) && (ZHeapRowGetInfo(row) & ZHEAP_SPECULATIVE);
}

static inline bool
ZHeapRowIsRekeyed(const char *row)
{
	return (ZHeapRowGetInfo(row) & ZHEAP_REKEYED) != 0;
}

/* It may have moved and lent its room, so that only undo has its values. */
static inline bool
ZHeapRowIsStub(const char *row)
{
	return ZHeapRowIsDeleted(row) && (ZHeapRowGetInfo(row) & ZHEAP_NATTS_MASK) == 0;
}

/* Less than a header's size if the row is damaged. */
static inline int
ZHeapRowGetLength(const char *row, int allocated)
{
	int			slack;

	if (likely(!(ZHeapRowGetInfo(row) & ZHEAP_HASSLACK)))
		return allocated;
	slack = (uint8) row[allocated - 1];
	if (slack >= 0x80)
		slack = (slack & 0x7F) << 8 | (uint8) row[allocated - 2];
	return allocated - slack;
}

/*
 * Pages
 *
 * The special space holds the transaction slots, highest number first, and
 * then ZHeapPageMeta.  Each slot is a link to the head of a chain of undo
 * records.
 */
typedef struct ZHeapLink
{
	FullTransactionId xid;		/* the highest in the chain so far */
	UndoAddress address;		/* invalid if the chain has no records */
} ZHeapLink;

typedef struct ZHeapPageMeta
{
	uint32		sequence;		/* counts changes; 0 before the first */
	uint16		holes;			/* bytes that compaction would gain */
	uint8		flags;
	uint8		version;
} ZHeapPageMeta;

#define ZHEAP_PAGE_HAS_SLACK	0x01
#define ZHEAP_PAGE_HAS_DEAD		0x02	/* LP_DEAD line pointers */
#define ZHEAP_PAGE_HAS_UNUSED	0x04
#define ZHEAP_PAGE_HAS_REKEYED	0x08
#define ZHEAP_PAGE_TALLY		0xF0	/* not 0 if the last change was logged
										 * as bytes; see write/zheap_log.c */
#define ZHEAP_TALLY_SHIFT		4
#define ZHEAP_MAX_TALLY			(ZHEAP_PAGE_TALLY >> ZHEAP_TALLY_SHIFT)

#define ZHEAP_NO_SLOT			0	/* of a row that format 1 stored frozen */
#define ZHEAP_SHARED_SLOT		1
#define ZHEAP_FIRST_SLOT		2
#define ZHEAP_LAST_SLOT			ZHEAP_SLOT_MASK

/* These two leave out the shared slot. */
#define ZHEAP_DEFAULT_SLOTS		4
#define ZHEAP_MAX_SLOTS			(ZHEAP_LAST_SLOT - ZHEAP_SHARED_SLOT)

/* GIN stores offsets in 11 bits, as our entries do.  Each takes 4 bytes. */
#define ZHEAP_MAX_OFFSET		Min(2047, BLCKSZ / 4)

#define ZHEAP_META_OFFSET		(BLCKSZ - sizeof(ZHeapPageMeta))

/* The room on an empty page whose last slot has this number. */
#define ZHEAP_PAGE_ROOM(last_slot) \
	((int) (ZHEAP_META_OFFSET - (last_slot) * sizeof(ZHeapLink) - SizeOfPageHeaderData))

/* No less than any row that heap could store. */
#define ZHEAP_MAX_ROW_SIZE \
	(ZHEAP_PAGE_ROOM(ZHEAP_SHARED_SLOT) - (int) sizeof(ItemIdData))

static inline ZHeapPageMeta *
ZHeapPageGetMeta(const PageData *page)
{
	return (ZHeapPageMeta *) (page + ZHEAP_META_OFFSET);
}

static inline int
ZHeapPageGetTally(const PageData *page)
{
	return ZHeapPageGetMeta(page)->flags >> ZHEAP_TALLY_SHIFT;
}

static inline void
ZHeapPageSetTally(Page page, int tally)
{
	ZHeapPageMeta *meta = ZHeapPageGetMeta(page);

	meta->flags = (meta->flags & ~ZHEAP_PAGE_TALLY) | tally << ZHEAP_TALLY_SHIFT;
}

static inline ZHeapLink *
ZHeapPageGetLink(const PageData *page, int slot)
{
	return (ZHeapLink *) (page + ZHEAP_META_OFFSET) - slot;
}

static inline int
ZHeapPageGetLastSlot(const PageData *page)
{
	return (ZHEAP_META_OFFSET - ((const PageHeaderData *) page)->pd_special) /
		sizeof(ZHeapLink);
}

/*
 * Undo records
 *
 * One record describes what one command did to one page: this header, entries
 * for the rows, and in some records a summary, a roster, or both.
 */
typedef struct ZHeapRecord
{
	UndoRecordHeader undo;
	ZHeapLink	previous;
	uint32		sequence;		/* the page's, after this change */
	CommandId	cid;

	/*
	 * In an ordinary chain, how many records this top-level transaction has
	 * in it so far.  In the shared chain, how many records from this one back
	 * may be unfinished.
	 */
	uint32		depth;
	uint16		position;		/* counts the chain's records, and wraps */
	uint16		entries_size;
	char		entries[FLEXIBLE_ARRAY_MEMBER];
} ZHeapRecord;

#define SizeOfZHeapRecord		offsetof(ZHeapRecord, entries)

/* in undo.flags */
#define ZHEAP_RECORD_SHARED		0x10	/* is in the shared chain */
#define ZHEAP_RECORD_RUN		0x20	/* ends with ZHEAP_ENTRY_RUN */
#define ZHEAP_RECORD_HISTORY	0x40	/* was copied by a rewrite */
#define ZHEAP_RECORD_ROSTER		0x80	/* ends with a roster */

/*
 * A record whose position is a multiple of this has a near summary of the
 * records behind it, and perhaps a far one too.  Each is this header, then two
 * bitmaps: of the offsets that the records change, and of those that they lock.
 */
#define ZHEAP_SUMMARY_INTERVAL	16

typedef struct ZHeapSummaryHeader
{
	ZHeapLink	skip;			/* leads past those records */
	uint16		count;			/* how many they are */
	uint16		size;			/* of each bitmap */
	uint8		has_next;		/* the far summary follows */
} ZHeapSummaryHeader;

#define SizeOfZHeapSummaryHeader (offsetof(ZHeapSummaryHeader, has_next) + sizeof(uint8))

/*
 * A roster stands for all the unfinished records behind its own.  It fills the
 * rest of the record with these headers, each followed by lock entries.
 */
typedef struct ZHeapRosterItem
{
	FullTransactionId xid;
	TransactionId top_xid;
	uint32		distance;		/* to the oldest record meant; 1 is the next */
	uint8		is_family;		/* stands for changes by any of top_xid's
								 * subtransactions */
	uint16		locks_size;		/* 0 if the records change rows */
} ZHeapRosterItem;

#define SizeOfZHeapRosterItem	(offsetof(ZHeapRosterItem, locks_size) + sizeof(uint16))

/*
 * An entry starts with a 16-bit word: offset (11 bits), kind (3), lock mode
 * (2).  Kinds from ZHEAP_ENTRY_PATCH on go on with a byte that holds the row's
 * former slot.  "Sized" data is preceded by its size, as a varint.
 */
typedef enum ZHeapEntryKind
{
	ZHEAP_ENTRY_RUN,			/* inserted this chain's rows from here up */
	ZHEAP_ENTRY_INSERT,
	ZHEAP_ENTRY_SPECULATIVE,	/* a 32-bit token */
	ZHEAP_ENTRY_LOCK,
	ZHEAP_ENTRY_PATCH,			/* sized: any number of (gap, size, XOR) */
	ZHEAP_ENTRY_SPLICE,			/* sized: a sized XOR of the header, prefix,
								 * suffix, the old middle */
	ZHEAP_ENTRY_DELETE,
	ZHEAP_ENTRY_MOVE,			/* the new TID */
} ZHeapEntryKind;

/* In the slot byte: nobody held a lock, so ZHEAP_LOCKED was cleared. */
#define ZHEAP_ENTRY_UNLOCKS		0x80

/* In the slot byte: a byte with the following flags comes next. */
#define ZHEAP_ENTRY_HAS_FLAGS	0x40

#define ZHEAP_ENTRY_REKEYS		0x01	/* the update changed an index's entry */
#define ZHEAP_ENTRY_HAS_ANNEX	0x02	/* a sized annex precedes the data */

/*
 * A MOVE's annex is the row, of which only a stub was left on the page.  A SPLICE's
 * is up to this many loans, by which its row grew into the slack of such stubs.
 */
#define ZHEAP_MAX_LOANS			4

typedef struct ZHeapLoan
{
	OffsetNumber lender;
	uint16		size;
} ZHeapLoan;

#define ZHeapEntryIsInsertion(kind) ((kind) <= ZHEAP_ENTRY_SPECULATIVE)
#define ZHeapEntryIsRemoval(kind)	((kind) >= ZHEAP_ENTRY_DELETE)

/* An entry, decoded. */
typedef struct ZHeapEntry
{
	ZHeapEntryKind kind;
	LockTupleMode mode;
	OffsetNumber offset;
	uint8		previous_slot;
	bool		unlocks;
	bool		rekeys;
	int			size;
	int			annex_size;
	const char *data;
	const char *annex;
} ZHeapEntry;

static inline bool
ZHeapEntryLeavesStub(const ZHeapEntry *entry)
{
	return entry->kind == ZHEAP_ENTRY_MOVE && entry->annex_size > 0;
}

/* A varint is one byte below 0x80, else two.  Returns NULL past the end. */
static inline const char *
zheap_load_varint(const char *source, const char *end, int *value)
{
	if (source == NULL || source >= end)
		return NULL;
	*value = (uint8) *source++;
	if (*value < 0x80)
		return source;
	if (source >= end)
		return NULL;
	*value = (*value & 0x7F) << 8 | (uint8) *source;
	return source + 1;
}

static inline char *
zheap_store_varint(char *target, int value)
{
	Assert(value >= 0 && value < 0x8000);
	if (value >= 0x80)
		*target++ = (char) (value >> 8 | 0x80);
	*target++ = (char) value;
	return target;
}

/* Decode the flags and the annex.  Returns what follows, or NULL. */
static inline const char *
zheap_decode_flags(const char *source, const char *end, ZHeapEntry *entry)
{
	uint8		flags;

	if (source >= end)
		return NULL;
	flags = (uint8) *source++;
	entry->rekeys = (flags & ZHEAP_ENTRY_REKEYS) != 0;
	if (!(flags & ZHEAP_ENTRY_HAS_ANNEX))
		return source;

	entry->annex = zheap_load_varint(source, end, &entry->annex_size);
	if (entry->annex == NULL || end - entry->annex < entry->annex_size)
		return NULL;
	if (entry->kind == ZHEAP_ENTRY_MOVE ?
		entry->annex_size < ZHEAP_ROW_HEADER_SIZE || entry->annex_size > ZHEAP_MAX_ROW_SIZE :
		entry->kind != ZHEAP_ENTRY_SPLICE || entry->annex_size % sizeof(ZHeapLoan) != 0)
		return NULL;
	return entry->annex + entry->annex_size;
}

/* Returns where the next entry starts, or NULL if this one is malformed. */
static inline const char *
zheap_decode_entry(const char *source, const char *end, ZHeapEntry *entry)
{
	uint16		word;

	if (end - source < 2)
		return NULL;
	word = zheap_load16(source);
	source += 2;
	entry->offset = word & 0x07FF;
	entry->kind = (ZHeapEntryKind) (word >> 11 & 7);
	entry->mode = (LockTupleMode) (word >> 14);
	entry->previous_slot = ZHEAP_NO_SLOT;
	entry->unlocks = entry->rekeys = false;
	entry->size = entry->annex_size = 0;

	if (entry->kind >= ZHEAP_ENTRY_PATCH)
	{
		if (source >= end)
			return NULL;
		entry->previous_slot = *source & ZHEAP_SLOT_MASK;
		entry->unlocks = (*source & ZHEAP_ENTRY_UNLOCKS) != 0;
		if (*source++ & ZHEAP_ENTRY_HAS_FLAGS)
			source = zheap_decode_flags(source, end, entry);
	}

	if (entry->kind == ZHEAP_ENTRY_PATCH || entry->kind == ZHEAP_ENTRY_SPLICE)
		source = zheap_load_varint(source, end, &entry->size);
	else if (entry->kind == ZHEAP_ENTRY_MOVE)
		entry->size = sizeof(ItemPointerData);
	else if (entry->kind == ZHEAP_ENTRY_SPECULATIVE)
		entry->size = sizeof(uint32);

	if (source == NULL || end - source < entry->size ||
		entry->offset == InvalidOffsetNumber || entry->offset > ZHEAP_MAX_OFFSET)
		return NULL;
	entry->data = source;
	return source + entry->size;
}

#endif							/* ZHEAP_ONDISK_H */

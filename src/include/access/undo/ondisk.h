/*-------------------------------------------------------------------------
 *
 * ondisk.h
 *	  The on-disk format of undo: addresses, pages and record headers.
 *
 * This file is safe to include in frontend code.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo/ondisk.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_ONDISK_H
#define UNDO_ONDISK_H

#include "access/transam.h"
#include "common/undo_path.h"
#include "datatype/timestamp.h"
#include "storage/bufpage.h"
#include "storage/relfilelocator.h"

#define UNDO_FORMAT_VERSION		2

/*
 * An address holds a kind (2 bits), a segment number (42) and a byte offset
 * (20).  An UndoSegment is the first two of these.  No number has the highest of its
 * bits, which marks the address of a record that is kept as history.
 */
typedef uint64 UndoAddress;
typedef uint64 UndoSegment;

#define InvalidUndoAddress		((UndoAddress) 0)

#define UNDO_OFFSET_BITS		20
#define UNDO_NUMBER_BITS		42
#define UNDO_SEGMENT_SIZE		(1 << UNDO_OFFSET_BITS)
#define UNDO_SEGMENT_BLOCKS		(UNDO_SEGMENT_SIZE / BLCKSZ)
#define UNDO_ADDRESS_HISTORY	(UINT64CONST(1) << (UNDO_OFFSET_BITS + UNDO_NUMBER_BITS - 1))

/*
 * The first permanent and the first unlogged segment hold no records.  Block 0
 * of the former has UndoMetaData, and the other blocks have UndoLedgerData.
 */
#define UNDO_META_NUMBER		1
#define UNDO_META_SEGMENT		((UndoSegment) UNDO_META_NUMBER)
#define UNDO_META_BLOCKS		16
#define UNDO_FIRST_NUMBER		2

static inline UndoSegment
MakeUndoSegment(UndoKind kind, uint64 number)
{
	return (uint64) kind << UNDO_NUMBER_BITS | number;
}

static inline UndoKind
UndoSegmentKind(UndoSegment segment)
{
	return (UndoKind) (segment >> UNDO_NUMBER_BITS);
}

static inline uint64
UndoSegmentNumber(UndoSegment segment)
{
	return segment & ((UINT64CONST(1) << UNDO_NUMBER_BITS) - 1);
}

static inline UndoAddress
UndoSegmentStart(UndoSegment segment)
{
	return segment << UNDO_OFFSET_BITS;
}

static inline RelFileLocator
UndoSegmentLocator(UndoSegment segment)
{
	RelFileLocator locator;

	locator.spcOid = UndoSegmentSpcOid(UndoSegmentKind(segment),
									   UndoSegmentNumber(segment));
	locator.dbOid = UNDO_DB_OID;
	locator.relNumber = (RelFileNumber) segment;
	return locator;
}

static inline UndoSegment
UndoLocatorSegment(RelFileLocator locator)
{
	uint64		code = locator.spcOid - UNDO_FIRST_SPC_OID;

	return MakeUndoSegment((UndoKind) (code % 4),
						   (code / 4) << 32 | locator.relNumber);
}

static inline UndoSegment
UndoAddressSegment(UndoAddress address)
{
	return (address & ~UNDO_ADDRESS_HISTORY) >> UNDO_OFFSET_BITS;
}

/* Only the address that an append gave out says so; one from a scan does not. */
static inline bool
UndoAddressIsHistory(UndoAddress address)
{
	return (address & UNDO_ADDRESS_HISTORY) != 0;
}

static inline UndoKind
UndoAddressKind(UndoAddress address)
{
	return UndoSegmentKind(UndoAddressSegment(address));
}

static inline BlockNumber
UndoAddressBlock(UndoAddress address)
{
	return (BlockNumber) (address % UNDO_SEGMENT_SIZE / BLCKSZ);
}

static inline uint32
UndoAddressOffset(UndoAddress address)
{
	return (uint32) (address % BLCKSZ);
}

/* The address of the first byte of the page that holds this one. */
static inline UndoAddress
UndoAddressPage(UndoAddress address)
{
	return (address & ~UNDO_ADDRESS_HISTORY) - UndoAddressOffset(address);
}

/*
 * Records follow the standard page header, and end at pd_lower.  Only a record
 * that is larger than a page continues on the next one.
 */
typedef struct UndoPageOpaqueData
{
	FullTransactionId newest_xid;	/* keep the page until this is frozen */
	uint16		continuation;	/* bytes that end the previous page's record */
	uint16		flags;
	uint16		unused;
	uint16		version;
} UndoPageOpaqueData;

#define UNDO_PAGE_HAS_NEXT		0x0001	/* the next page has been written */
#define UNDO_PAGE_HISTORY		0x0002	/* its records are kept as history */

#define UNDO_PAGE_START			MAXALIGN(SizeOfPageHeaderData)
#define UNDO_PAGE_END			(BLCKSZ - sizeof(UndoPageOpaqueData))
#define UNDO_PAGE_CAPACITY		(UNDO_PAGE_END - UNDO_PAGE_START)
#define UNDO_MAX_RECORD_SIZE	Min(2 * UNDO_PAGE_CAPACITY, PG_UINT16_MAX)

#define UndoPageGetOpaque(page) \
	((UndoPageOpaqueData *) ((char *) (page) + UNDO_PAGE_END))

/* Starts each record, at a MAXALIGNed address.  The rest is the owner's. */
typedef struct UndoRecordHeader
{
	FullTransactionId xid;		/* the subtransaction that made the change */
	TransactionId top_xid;
	uint16		size;			/* of the whole record, without padding */
	uint8		flags;
	uint8		owner;			/* a resource manager's id */
	RelFileLocator locator;		/* the page that was changed */
	BlockNumber block;
} UndoRecordHeader;

/* Room for any record. */
typedef union UndoRecordBuffer
{
	UndoRecordHeader header;
	char		data[UNDO_MAX_RECORD_SIZE];
} UndoRecordBuffer;

#define UNDO_RECORD_PASSIVE		0x01	/* never needs rolling back */
#define UNDO_RECORD_CLEANUP		0x02	/* visit the page before discarding */
#define UNDO_RECORD_REVERTED	0x04	/* the only bit that is set in place */
#define UNDO_RECORD_SKIPS_WAL	0x08	/* the file is new, and not logged */
#define UNDO_RECORD_OWNER_FLAGS	0xF0

/* A database whose horizon is older than the others'. */
typedef struct UndoLaggard
{
	FullTransactionId xid;
	Oid			database;
	uint32		unused;
} UndoLaggard;

#define UNDO_MAX_LAGGARDS		(BLCKSZ / 64)

/* An xid for each database. */
typedef struct UndoHorizons
{
	FullTransactionId others;	/* of those that are not listed */
	uint64		nlaggards;
	UndoLaggard laggards[UNDO_MAX_LAGGARDS];
} UndoHorizons;

/* The times that mean nothing, as the clock was set back and showed them twice. */
typedef struct UndoClockDoubt
{
	TimestampTz before;			/* all that are earlier */
	TimestampTz from;			/* and this period, without its end */
	TimestampTz until;
} UndoClockDoubt;

/* How far back the tables that keep history can be read, in all databases. */
typedef struct UndoHistoryMeta
{
	FullTransactionId horizon;	/* the history of older xids may be gone */
	TimestampTz earliest;		/* none of those committed later */
	TimestampTz last_commit;	/* 0 if no table has ever kept history */
	UndoClockDoubt doubt;
	FullTransactionId counted;	/* between the horizon and this xid, */
	uint64		count;			/* so many commit times must be there */
} UndoHistoryMeta;

/* What must be remembered when no segment is left. */
typedef struct UndoMetaData
{
	uint64		next_number;	/* no segment so far is numbered this high */
	uint64		oldest_number;	/* lower permanent segments are discarded */
	UndoHistoryMeta history;
	UndoHorizons horizons;		/* older xids are committed or reverted */
} UndoMetaData;

/* The laggards that are not in use are not stored. */
#define SizeOfUndoMetaData(nlaggards) \
	(offsetof(UndoMetaData, horizons.laggards) + (nlaggards) * sizeof(UndoLaggard))

/* A bit for each segment that must exist.  Ranges take the pages in turn. */
#define UNDO_LEDGER_BYTES		(UNDO_PAGE_CAPACITY - 2 * sizeof(uint64))
#define UNDO_LEDGER_NUMBERS		(UNDO_LEDGER_BYTES * BITS_PER_BYTE)

typedef struct UndoLedgerData
{
	uint64		first_number;	/* entered since the page took up its range */
	uint32		crc;			/* of the bits, for reading them before redo */
	uint32		unused;
	bits8		bits[UNDO_LEDGER_BYTES];
} UndoLedgerData;

#endif							/* UNDO_ONDISK_H */

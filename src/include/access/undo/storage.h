/*-------------------------------------------------------------------------
 *
 * storage.h
 *	  The lowest layer of undo: its files, pages and records.
 *
 * Nothing here knows which transactions are running.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo/storage.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_STORAGE_H
#define UNDO_STORAGE_H

#include "access/undo/ondisk.h"
#include "access/undo_xlog.h"
#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

/* settings */
extern PGDLLIMPORT int undo_max_size;

/* undo_page.c */
extern void UndoInitPage(Page page);
extern bool UndoPageIsSound(const PageData *page);
extern void UndoCheckPage(const PageData *page, UndoAddress address);
extern const UndoRecordHeader *UndoPageGetRecord(const PageData *page, uint32 offset);
extern RelPathStr UndoSegmentPath(UndoSegment segment);
pg_noreturn extern void UndoReportCorruption(UndoAddress address, const char *detail);

static inline ProcNumber
UndoOwnerOfKind(UndoKind kind)
{
	return kind == UNDO_TEMP ? MyProcNumber : INVALID_PROC_NUMBER;
}

#ifdef USE_ASSERT_CHECKING
extern bool PageIsLockedByMe(Buffer buffer);
extern bool NoPageIsLockedByMe(void);
#endif

/* undo_segment.c */
extern SMgrRelation UndoOpenSegmentFile(UndoSegment segment);
extern void UndoCreateSegment(UndoSegment segment);
extern bool UndoSegmentExists(UndoSegment segment);
extern BlockNumber UndoSegmentBlocks(UndoSegment segment);
extern void UndoRemoveSegment(UndoSegment segment);
extern int	UndoSortSegments(UndoSegment *segments, int count);
extern UndoSegment *UndoListSegments(int *count);
extern Buffer UndoPinRecentPage(UndoAddress address);
extern Buffer UndoReadPage(UndoAddress address, ReadBufferMode mode);
extern Relation UndoMakeStandIn(RelFileLocator locator, UndoKind kind);
extern void UndoLockSegments(bool exclusive);
extern void UndoUnlockSegments(void);

static inline bool
UndoIsStandIn(Relation rel)
{
	return !OidIsValid(RelationGetRelid(rel));
}

static inline uint64
UndoNumberAfter(uint64 number)
{
	/* The low half is a RelFileNumber, which cannot be zero. */
	return (uint32) (number + 1) == 0 ? number + 2 : number + 1;
}

/* undo_ledger.c */
extern void UndoFormatLedgerPage(Page page);
extern void UndoLedgerEnter(UndoSegment segment);
extern void UndoLedgerStrike(UndoSegment segment);
extern void UndoLedgerSync(void);
extern UndoSegment UndoRedoLedger(XLogReaderState *record, bool enter);
extern bool UndoLedgerHas(UndoSegment segment);
extern bool UndoLedgerHasStruck(UndoSegment segment);
extern UndoSegment *UndoListExpectedSegments(int *count);
extern void UndoLedgerStartRedo(void);
extern void UndoLedgerEndRedo(void);
extern bool UndoRedoIsNeedless(XLogReaderState *record, UndoSegment segment);

/* undo_horizons.c */
extern void UndoHorizonsInit(UndoHorizons *horizons, FullTransactionId xid);
extern FullTransactionId UndoHorizonOf(const UndoHorizons *horizons, Oid database);
extern void UndoLowerHorizon(UndoHorizons *horizons, Oid database, FullTransactionId xid);
extern void UndoLowerHorizons(UndoHorizons *horizons, const UndoHorizons *limits);
extern void UndoRaiseHorizons(UndoHorizons *horizons, const UndoHorizons *floors);

/* undo_meta.c */

/* This process's copies, for the database that it judges.  They may be behind. */
extern PGDLLIMPORT FullTransactionId UndoFrozenBefore;
extern PGDLLIMPORT FullTransactionId UndoHistoryFrozenBefore;
extern PGDLLIMPORT UndoAddress UndoTempSettledBefore;

/*
 * Is the change that xid recorded at this address visible to everyone?  If so,
 * its undo may be gone.  A false answer may be out of date, unless it follows a
 * call of UndoGetFrozenBefore().
 */
static inline bool
UndoIsFrozen(FullTransactionId xid, UndoAddress address)
{
	if (unlikely(UndoAddressKind(address) == UNDO_TEMP))
		return address < UndoTempSettledBefore;
	if (unlikely(UndoAddressIsHistory(address)))
		return FullTransactionIdPrecedes(xid, UndoHistoryFrozenBefore);
	return address == InvalidUndoAddress || FullTransactionIdPrecedes(xid, UndoFrozenBefore);
}

extern Size UndoMetaShmemSize(void);
extern void UndoMetaShmemInit(void);
extern void UndoJudgeAs(Oid database);
extern FullTransactionId UndoGetFrozenBefore(void);
extern FullTransactionId UndoGetHorizon(void);
extern const UndoHistoryMeta *UndoGetHistory(void);
extern bool UndoIsFrozenElsewhere(FullTransactionId xid);
extern void UndoGetMeta(UndoMetaData *meta);
extern void UndoGetFrozen(UndoHorizons *frozen);
extern void UndoFormatMetaPage(Page page, const UndoMetaData *meta);
extern void UndoLogMeta(const UndoMetaData *meta, bool flush);
extern void UndoRedoMeta(XLogReaderState *record);
extern void UndoAdvanceFrozen(const UndoHorizons *limits);
extern FullTransactionId UndoRecordTopXid(const UndoRecordHeader *record);

/* undo_append.c */

/* An append in progress.  Callers may read the address. */
typedef struct UndoAppend
{
	UndoAddress address;
	const UndoRecordHeader *record;
	FullTransactionId keep_until;
	Buffer		buffer;
	Buffer		next_buffer;	/* for the rest of an oversize record */
	Buffer		previous_buffer;	/* if the record starts a further page */
	char		logged[UNDO_MAX_APPEND_SIZE];
} UndoAppend;

extern UndoKind UndoKindOfRelation(Relation rel);
extern UndoAddress UndoPlaceRecord(UndoAddress position, Size size);
extern void UndoLockAppend(UndoAppend *append, UndoAddress address,
						   const UndoRecordHeader *record, FullTransactionId keep_until);
extern UndoAddress UndoWriteAppend(UndoAppend *append);
extern void UndoRegisterAppend(UndoAppend *append, uint8 block_id,
							   bool target_registered);
extern XLogRecPtr UndoLogAppend(UndoAppend *append);
extern void UndoFinishAppend(UndoAppend *append, XLogRecPtr lsn);
extern void UndoRedoAppend(XLogReaderState *xlog, uint8 block_id,
						   const ParsedUndoAppend *parsed, const UndoRecordHeader *record);

extern Buffer UndoLockRecord(UndoAddress address);
extern void UndoMarkReverted(Buffer buffer, uint32 offset);
extern void UndoLogReverted(Buffer buffer, uint16 offset);
extern void UndoRedoMarkReverted(XLogReaderState *xlog, uint8 block_id,
								 uint32 offset);

/* undo_read.c */

/* Holds the record that was read last.  Start with all zeroes. */
typedef struct UndoReader
{
	Buffer		buffer;
	UndoAddress page;
	char	   *assembled;		/* an oversize record, in one piece */
} UndoReader;

extern const UndoRecordHeader *UndoReadRecord(UndoReader *reader,
											  FullTransactionId xid,
											  UndoAddress address);
extern void UndoReaderRelease(UndoReader *reader);

/* undo_scan.c */

/* Goes through the record headers in a range of one segment. */
typedef struct UndoScan
{
	UndoAddress next;
	UndoAddress end;
	UndoAddress address;		/* of the header returned last */
	UndoAddress loaded;			/* the page that "copy" holds */
	FullTransactionId newest_xid;	/* of the pages so far */
	bool		is_history;		/* as those say */
	bool		intact;			/* else look at every page, empty or not */
	PGAlignedBlock copy;
} UndoScan;

extern void UndoBeginScan(UndoScan *scan, UndoAddress start, UndoAddress end);
extern void UndoBeginSegmentScan(UndoScan *scan, UndoSegment segment);
extern const UndoRecordHeader *UndoScanNext(UndoScan *scan);

#endif							/* UNDO_STORAGE_H */

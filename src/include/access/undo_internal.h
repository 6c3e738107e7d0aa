/*-------------------------------------------------------------------------
 *
 * undo_internal.h
 *	  What the files of the undo subsystem share among themselves.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo_internal.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_INTERNAL_H
#define UNDO_INTERNAL_H

#include "access/undo.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

/* undo_segment.c */
extern SMgrRelation UndoOpenSegmentFile(UndoSegment segment);
extern RelPathStr UndoSegmentPath(UndoSegment segment);
extern void UndoCreateSegment(UndoSegment segment);
extern bool UndoSegmentExists(UndoSegment segment);
extern BlockNumber UndoSegmentBlocks(UndoSegment segment);
extern void UndoRemoveSegment(UndoSegment segment);
extern int	UndoSortSegments(UndoSegment *segments, int count);
extern UndoSegment *UndoListSegments(int *count);
extern int	UndoRemoveSegmentsBefore(uint64 number);
extern Buffer UndoPinRecentPage(UndoAddress address);
extern Buffer UndoReadPage(UndoAddress address, ReadBufferMode mode);
extern void UndoInitPage(Page page);
extern void UndoCheckPage(const PageData *page, UndoAddress address);
extern Relation UndoMakeStandIn(RelFileLocator locator, UndoKind kind);

static inline uint64
UndoNumberAfter(uint64 number)
{
	/* The low half is a RelFileNumber, which cannot be zero. */
	return (uint32) (number + 1) == 0 ? number + 2 : number + 1;
}

/* undo_ledger.c */
extern void UndoLedgerEnter(UndoSegment segment);
extern XLogRecPtr UndoLedgerStrike(UndoSegment segment);
extern void UndoRedoLedger(XLogReaderState *record, bool enter);
extern bool UndoLedgerHas(UndoSegment segment);
extern UndoSegment *UndoListExpectedSegments(int *count);

/* undo_limit.c */
extern void UndoCheckLimit(void);

/* undo_pool.c */

/* A segment that can still be appended to, as the discard worker sees it. */
typedef struct UndoOpenSegment
{
	UndoSegment segment;
	UndoAddress released;		/* no transaction is writing below here */
	int			pid;			/* of its borrower, or 0 */
} UndoOpenSegment;

typedef struct UndoPoolSnapshot
{
	uint64		next_number;
	FullTransactionId oldest_writer;	/* or invalid */
	int			nopen;
	UndoOpenSegment open[FLEXIBLE_ARRAY_MEMBER];
} UndoPoolSnapshot;

extern Size UndoPoolShmemSize(void);
extern void UndoPoolShmemInit(void);
extern void UndoPoolStart(uint64 next_number, int nsegments);
extern UndoAddress UndoPoolAcquire(UndoKind kind, bool fresh);
extern void UndoPoolRelease(UndoKind kind, UndoAddress end, uint64 written);
extern UndoPoolSnapshot *UndoPoolInspect(FullTransactionId close_before);
extern const UndoOpenSegment *UndoPoolFindOpen(const UndoPoolSnapshot *snapshot,
											   uint64 number);
extern void UndoPoolSetCount(uint64 next_number, int nsegments);
extern void UndoPoolNoteDiscarded(int nsegments);
extern uint64 UndoPoolCount(void);
extern void UndoPoolTotals(uint64 *written, uint64 *discarded);

/* undo_xact.c */
extern bool UndoMayNeedSegment(UndoKind kind, UndoSegment *current);
extern UndoAddress UndoReserve(UndoKind kind, Size size);
extern void UndoAdvance(UndoAddress end, Size size);

/* undo_temp.c */
extern UndoAddress UndoTempNewSegment(void);
extern void UndoTempNoteRecord(uint8 flags);
extern void UndoTempSettle(UndoAddress end);
extern void UndoTempEndTransaction(UndoAddress end, bool isCommit);

/* undo_horizon.c */
extern Size UndoHorizonShmemSize(void);
extern void UndoHorizonShmemInit(void);
extern UndoMetaData UndoGetMeta(XLogRecPtr *lsn);
extern void UndoLogMeta(const UndoMetaData *meta, bool flush);
extern void UndoRedoMeta(XLogReaderState *record);
extern FullTransactionId UndoOldestXmin(void);
extern void UndoAdvanceFrozenBefore(FullTransactionId xmin);
extern FullTransactionId UndoRecordTopXid(const UndoRecordHeader *record);
extern void UndoLockSegments(bool exclusive);
extern void UndoUnlockSegments(void);

/* undo_scan.c */

/* Goes through the record headers in a range of one segment. */
typedef struct UndoScan
{
	UndoAddress next;
	UndoAddress end;
	UndoAddress address;		/* of the header returned last */
	UndoAddress loaded;			/* the page that "copy" holds */
	FullTransactionId newest_xid;	/* of the pages so far */
	bool		intact;			/* else look at every page, empty or not */
	PGAlignedBlock copy;
} UndoScan;

extern void UndoBeginScan(UndoScan *scan, UndoAddress start, UndoAddress end);
extern void UndoBeginSegmentScan(UndoScan *scan, UndoSegment segment);
extern const UndoRecordHeader *UndoScanNext(UndoScan *scan);

/* undo_visit.c */
extern PGDLLIMPORT int MyUndoVisitor;

extern Size UndoVisitShmemSize(void);
extern void UndoVisitShmemInit(void);
extern bool UndoLockTarget(RelFileLocator locator);
extern bool UndoVisitPage(const UndoRecordHeader *record, UndoKind kind,
						  UndoTask task);

/* undo_rollback.c */

#define UNDO_ERROR_LENGTH	256

/* A range of one segment, with a task for the pages that it names. */
typedef struct UndoSweep
{
	UndoAddress start;
	UndoAddress end;
	bool		has_gaps;		/* empty pages are no error */
	bool		incomplete;		/* some page was busy, or failed */
	char		error[UNDO_ERROR_LENGTH];	/* the last failure, if any */
} UndoSweep;

extern void UndoBeginWork(void);
extern void UndoEndWork(void);
extern void UndoRecoverFromError(MemoryContext context, int elevel, char *message);
extern void UndoRunSweep(UndoSweep *sweep, UndoTask task);

/* undo_queue.c */

/* A rollback that is owed, as pg_stat_progress_rollback shows it. */
typedef struct UndoRollbackProgress
{
	FullTransactionId xid;
	Oid			database;
	TimestampTz since;
	uint64		bytes_total;
	uint64		bytes_done;
	int			failures;
	TimestampTz retry_at;
	char		error[UNDO_ERROR_LENGTH];
} UndoRollbackProgress;

#define UNDO_MAX_REPORTED_ROLLBACKS 128

extern Size UndoQueueShmemSize(void);
extern void UndoQueueShmemInit(void);
extern void UndoQueueReset(void);
extern void UndoQueueAdd(FullTransactionId top_xid, Oid database,
						 UndoAddress start, UndoAddress end);
extern int	UndoQueueDispatch(void);
extern FullTransactionId UndoQueueOldestXid(void);
extern bool UndoQueueHasJobs(void);
extern bool UndoQueueRunJob(void);
extern int	UndoQueueGetProgress(UndoRollbackProgress *progress);

/* undo_survey.c */

typedef struct SurveyedSegment
{
	UndoSegment segment;
	UndoAddress surveyed;		/* we have seen everything below here */
	UndoAddress cleaned;		/* and had the pages cleaned, below here */
	bool		complete;		/* closed, and surveyed to its end */
	bool		has_gaps;		/* closed, and not in the ledger */
	bool		struck;			/* off the ledger, by us */
	bool		needs_cleanup;
	FullTransactionId newest_xid;
	TimestampTz retry_at;		/* 0 unless a part could not be read */
} SurveyedSegment;

/* What the discard worker knows of undo.  Start with all zeroes. */
typedef struct UndoInventory
{
	List	   *segments;		/* oldest first, in TopMemoryContext */
	uint64		unknown_number; /* the first that it has not looked for */
} UndoInventory;

extern bool UndoSurvey(UndoInventory *inventory, const UndoPoolSnapshot *pool);

/* undo_retention.c */
extern FullTransactionId UndoApplyRetention(FullTransactionId xmin);

/* undo_discard.c */
extern void UndoDiscardRound(void);
extern void UndoStandbyRound(void);

/* undo_worker.c */
extern Size UndoWorkerShmemSize(void);
extern void UndoWorkerShmemInit(void);
extern bool UndoHasDiscardWorker(void);
extern void UndoWakeDiscardWorker(void);
extern uint64 UndoRoundsDone(void);
extern void UndoSetDamagedSegment(UndoSegment segment);
extern UndoSegment UndoGetDamagedSegment(void);
extern void UndoSetRetainedXid(TransactionId xid);
extern TransactionId UndoGetRetainedXid(void);

/* undo_holder.c */

typedef enum UndoHolderKind
{
	UNDO_HOLDER_NONE,
	UNDO_HOLDER_PROCESS,
	UNDO_HOLDER_PREPARED,
	UNDO_HOLDER_SLOT,
	UNDO_HOLDER_ROLLBACK,
	UNDO_HOLDER_DAMAGE,
	UNDO_HOLDER_RETENTION,
} UndoHolderKind;

/* What keeps the oldest undo from being discarded. */
typedef struct UndoHolder
{
	UndoHolderKind kind;
	TransactionId xid;
	int			pid;			/* of a process */
	Oid			role;			/* of a process */
	char		name[256];		/* of a prepared transaction, slot or file */
} UndoHolder;

extern void UndoFindHolder(UndoHolder *holder);
extern int	errdetail_undo_holder(const UndoHolder *holder);
extern TimestampTz UndoHorizonSince(void);

#endif							/* UNDO_INTERNAL_H */

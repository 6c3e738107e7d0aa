/*-------------------------------------------------------------------------
 *
 * workers.h
 *	  The top layer of undo: rolling back, and discarding.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo/workers.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_WORKERS_H
#define UNDO_WORKERS_H

#include "access/undo/history.h"
#include "access/undo/lifetime.h"
#include "nodes/pg_list.h"

/* settings */
extern PGDLLIMPORT int max_undo_workers;
extern PGDLLIMPORT int undo_discard_delay;
extern PGDLLIMPORT bool ignore_damaged_undo;

/* undo_visit.c */

/* What undo asks of the owner of a page that its records name. */
typedef enum UndoTask
{
	UNDO_TASK_REVERT,			/* take back aborted changes */
	UNDO_TASK_PROBE,			/* say whether there are any */
	UNDO_TASK_CLEAN,			/* reclaim what no snapshot needs */
} UndoTask;

typedef enum UndoVisitResult
{
	UNDO_VISIT_DONE,			/* as the page itself shows */
	UNDO_VISIT_OWED,			/* UNDO_TASK_PROBE found aborted changes */
	UNDO_VISIT_NO_PAGE,			/* the block is empty, or not the owner's */
	UNDO_VISIT_NO_BLOCK,
	UNDO_VISIT_NO_FILE,
} UndoVisitResult;

/* "rel" is a stand-in, and has the block. */
typedef UndoVisitResult (*UndoVisitCallback) (Relation rel, BlockNumber block, UndoTask task);

extern PGDLLIMPORT int MyUndoVisitor;

/* Every snapshot sees the commits before this.  Invalid in most processes. */
extern PGDLLIMPORT FullTransactionId UndoCleanupCutoff;

extern Size UndoVisitShmemSize(void);
extern void UndoVisitShmemInit(void);
extern void UndoRegisterOwner(RmgrId owner, UndoVisitCallback visit);
extern void UndoExcludeWorkers(void);
extern void UndoAdmitWorkers(void);
extern void UndoKeepWorkersFrom(RelFileLocator locator);
extern bool UndoLockTarget(RelFileLocator locator);
extern UndoVisitResult UndoVisitPage(const UndoRecordHeader *record, UndoKind kind,
									 UndoTask task);

/* undo_proof.c */

/* The files that one database's catalog names.  Start with all zeroes. */
typedef struct UndoFileList
{
	MemoryContext context;		/* but for this, in which to keep them */
	Oid			database;
	int			count;
	RelFileLocator *locators;	/* sorted */
} UndoFileList;

extern bool UndoDatabaseIsGone(Oid database);
extern bool UndoDatabaseIsAllHeap(Oid database);
extern bool UndoFileIsDropped(UndoFileList *files, RelFileLocator locator);
pg_noreturn extern void UndoReportNoProof(const UndoRecordHeader *record,
										  UndoVisitResult result);

/* undo_settle.c */
extern void UndoSettleAborted(void);
extern void UndoSettleWhenIdle(void);
extern void PreCommit_Undo(void);

/* undo_rollback.c */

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
extern void UndoRunSweep(UndoSweep *sweep, UndoTask task, const UndoHorizons *cutoffs);
extern void UndoFinishRollbacks(Oid dboid);

/* undo_queue.c */
extern Size UndoQueueShmemSize(void);
extern void UndoQueueShmemInit(void);
extern void UndoQueueReset(void);
extern void UndoQueueAdd(FullTransactionId top_xid, Oid database,
						 UndoAddress start, UndoAddress end);
extern int	UndoQueueDispatch(void);
extern void UndoQueueHoldBack(UndoHorizons *horizons);
extern bool UndoQueueRunJob(void);

/* undo_outline.c */

/* Whose undo a segment holds, and how new it is. */
typedef struct UndoOutline
{
	List	   *databases;		/* OIDs, in TopMemoryContext; InvalidOid for
								 * all */
	FullTransactionId newest_xid;
	bool		is_history;
} UndoOutline;

extern void UndoOutlineAdd(UndoOutline *outline, Oid database);
extern void UndoOutlineRead(UndoOutline *outline, UndoSegment segment);
extern Oid	UndoOutlineLaggard(const UndoOutline *outline, const UndoHorizons *horizons);
extern bool UndoOutlineIsRetained(const UndoOutline *outline);
extern bool UndoOutlineIsBehind(const UndoOutline *outline, const UndoHorizons *horizons);
extern bool UndoIsDiscarded(UndoSegment segment, const UndoMetaData *meta);

/* undo_survey.c */

typedef struct SurveyedSegment
{
	UndoSegment segment;
	UndoAddress surveyed;		/* we have seen everything below here */
	UndoAddress cleaned;		/* and had the pages cleaned, below here */
	bool		complete;		/* closed, and surveyed to its end */
	bool		has_gaps;		/* closed, and not in the ledger */
	bool		struck;			/* off the ledger */
	bool		needs_cleanup;
	UndoOutline outline;
	TimestampTz retry_at;		/* 0 unless a part could not be read */
} SurveyedSegment;

/* What the discard worker knows of undo.  Start with all zeroes. */
typedef struct UndoInventory
{
	List	   *segments;		/* oldest first, in TopMemoryContext */
	uint64		unknown_number; /* the first that it has not looked for */
} UndoInventory;

extern UndoSegment UndoSurvey(UndoInventory *inventory, const UndoPoolSnapshot *pool);

/* undo_discard.c */
extern void UndoFindRollbacks(void);
extern void UndoDiscardRound(void);
extern TransactionId UndoLimitFrozenXid(TransactionId frozenXid);

/* undo_standby.c */
extern void UndoStandbyRound(void);

/* undo_worker.c */

/* They come on top of max_worker_processes. */
#define NUM_UNDO_WORKERS	(1 + max_undo_workers)
#define NUM_UNDO_OWNER_WORKERS	3
#define NUM_RESERVED_WORKERS	(NUM_UNDO_WORKERS + NUM_UNDO_OWNER_WORKERS)

/* For an owner to start those: a primary's discard worker calls it before each sleep. */
extern PGDLLIMPORT void (*UndoOwnerHook) (void);

extern void UndoRegisterDiscardWorker(void);
pg_noreturn extern void UndoDiscardWorkerMain(Datum arg);
pg_noreturn extern void UndoApplyWorkerMain(Datum arg);

#endif							/* UNDO_WORKERS_H */

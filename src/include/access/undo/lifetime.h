/*-------------------------------------------------------------------------
 *
 * lifetime.h
 *	  The middle layer of undo: who writes where, and how long it must be kept.
 *
 * This layer asks for the workers' help, and shows their progress, only through the
 * shared state in undo_status.c.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo/lifetime.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_LIFETIME_H
#define UNDO_LIFETIME_H

#include "access/undo/storage.h"

/* settings */
extern PGDLLIMPORT int undo_retention;

#define MAX_UNDO_WORKERS	32

/* A rollback with no more undo than this is not worth hurrying, or a worker. */
#define UNDO_SMALL_ROLLBACK 1024

/* undo_status.c */

#define UNDO_ERROR_LENGTH	256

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

/* What the discard worker's last round found in its way. */
typedef struct UndoObstacles
{
	UndoSegment damaged;		/* the oldest that is unreadable; 0 if none */
	Oid			database;		/* that keeps the oldest segment, if known */
	TimestampTz since;			/* when that database's horizon last moved */
	TransactionId retained;		/* where undo_retention holds it, if it does */
	bool		is_history;		/* or rather history_retention */
} UndoObstacles;

extern Size UndoStatusShmemSize(void);
extern void UndoStatusShmemInit(void);
extern void UndoEnlistWorker(int number);
extern bool UndoWakeWorker(int number);
extern void UndoRequestRound(void);
extern bool UndoTakeRoundRequest(void);
extern void UndoFinishRound(const UndoObstacles *obstacles);
extern uint64 UndoRoundsDone(void);
extern UndoObstacles UndoGetObstacles(void);
extern void UndoReportRollbacks(const UndoRollbackProgress *rollbacks, int count, bool busy);
extern int	UndoGetRollbacks(UndoRollbackProgress *rollbacks);
extern bool UndoRollbacksAreBusy(void);

/* Have the discard worker look for aborted transactions now. */
static inline void
UndoHurryRollbacks(void)
{
	UndoWakeWorker(0);
}

/* undo_horizon.c */

typedef enum UndoXidStatus
{
	UNDO_XID_FROZEN,			/* committed, and visible to every snapshot */
	UNDO_XID_COMMITTED,
	UNDO_XID_MINE,
	UNDO_XID_RUNNING,
	UNDO_XID_ABORTED,			/* or crashed */
} UndoXidStatus;

extern UndoXidStatus UndoGetXidStatus(FullTransactionId xid, UndoAddress address);
extern UndoXidStatus UndoGetEndedXidStatus(FullTransactionId xid, UndoAddress address);
extern bool UndoCommitIsDurable(FullTransactionId xid);

/* undo_snapshots.c */
extern Size UndoSnapshotsShmemSize(void);
extern void UndoSnapshotsShmemInit(void);
extern void UndoNoteImportedSnapshot(void);
extern void UndoFindLimits(UndoHorizons *limits);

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
	UndoHorizons writers;		/* the oldest borrowers */
	int			nopen;
	UndoOpenSegment open[FLEXIBLE_ARRAY_MEMBER];
} UndoPoolSnapshot;

extern Size UndoPoolShmemSize(void);
extern void UndoPoolShmemInit(void);
extern void UndoPoolStart(uint64 next_number, int nsegments);
extern UndoAddress UndoPoolBorrow(UndoKind kind, bool may_create);
extern UndoAddress UndoPoolCreate(UndoKind kind);
extern void UndoPoolRelease(UndoKind kind, UndoAddress end, uint64 written);
extern UndoPoolSnapshot *UndoPoolInspect(const UndoHorizons *close_before);
extern const UndoOpenSegment *UndoPoolFindOpen(const UndoPoolSnapshot *snapshot,
											   uint64 number);
extern void UndoPoolSetCount(uint64 next_number, int nsegments);
extern void UndoPoolNoteDiscarded(int nsegments);
extern void UndoPoolNoteTemp(int nsegments);
extern uint64 UndoPoolCount(void);
extern uint64 UndoPoolCountWithTemp(void);
extern void UndoPoolTotals(uint64 *written, uint64 *discarded);

/* undo_retention.c */
extern void UndoApplyRetention(UndoHorizons *limits);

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

/* undo_limit.c */
extern bool UndoIsHalfFull(void);
extern bool UndoWaitAtLimit(void);
pg_noreturn extern void UndoReportLimit(void);

/* undo_temp.c */

/* Our temporary records that are not settled, and what they may call for. */
typedef struct UndoTempState
{
	uint64		oldest_number;	/* our files go from here to next_number - 1 */
	uint64		next_number;
	UndoAddress end;
	bool		revert_needed;	/* there are some of a transaction that
								 * aborted */
	bool		cleanup_needed;
} UndoTempState;

extern PGDLLIMPORT UndoTempState UndoTemp;

extern UndoAddress UndoTempNewSegment(void);
extern void UndoTempMarkSettled(void);

/* undo_xact.c */

/* The bytes of undo that this process has written. */
extern PGDLLIMPORT uint64 UndoBytesWritten;

/* Might a page hold changes of ours beneath aborted ones? */
extern PGDLLIMPORT bool UndoSubxactAborted;

extern void UndoReserve(UndoKind kind);
extern void UndoPrepareAppend(UndoAppend *append, UndoKind kind,
							  const UndoRecordHeader *record, FullTransactionId keep_until);
extern void UndoPerformAppend(UndoAppend *append);
extern void AtEOXact_Undo(bool isCommit);
extern void AtSubAbort_Undo(void);

#endif							/* UNDO_LIFETIME_H */

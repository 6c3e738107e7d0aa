/*-------------------------------------------------------------------------
 *
 * history.h
 *	  The part of undo's middle layer that keeps the past, and tells its time.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo/history.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef HISTORY_H
#define HISTORY_H

#include "access/undo/storage.h"
#include "storage/sync.h"

/* undo_times.c */

/* What UndoPassTimes() has met.  Start with all zeroes. */
typedef struct UndoTimesPassed
{
	TimestampTz latest;
	uint64		count;
	bool		missed_page;
} UndoTimesPassed;

extern Size UndoTimesShmemSize(void);
extern void UndoTimesShmemInit(void);
extern void StartupUndoTimes(void);
extern void CheckPointUndoTimes(void);
extern int	UndoTimesSyncFileTag(const FileTag *ftag, char *path);
extern void UndoStoreTime(FullTransactionId xid, TimestampTz time);
extern bool UndoHasTime(FullTransactionId xid);
extern TimestampTz UndoGetCommitTime(FullTransactionId xid);
extern FullTransactionId UndoPassTimes(FullTransactionId xid, FullTransactionId end,
									   TimestampTz limit, UndoTimesPassed *passed);
extern void UndoTruncateTimes(XLogRecPtr logged);

/* undo_clock.c */

typedef enum UndoTimeVerdict
{
	UNDO_TIME_SETTLED,			/* all its commits show, and no more will come */
	UNDO_TIME_FUTURE,
	UNDO_TIME_NOT_REPLAYED,
	UNDO_TIME_AMBIGUOUS,		/* the clock was set back over it */
} UndoTimeVerdict;

/* Set this to have the current transaction's commit time stored. */
extern PGDLLIMPORT bool UndoNeedsCommitTime;

extern Size UndoClockShmemSize(void);
extern void UndoClockShmemInit(void);
extern void UndoStartClock(const UndoMetaData *meta);
extern void UndoSaveClock(UndoHistoryMeta *history);
extern TimestampTz UndoTimeCommit(int nsubxids, const TransactionId *subxids);
extern void AtPrepare_UndoClock(void);
extern TimestampTz UndoTimePreparedCommit(TransactionId xid, int nsubxids,
										  const TransactionId *subxids);
extern void AtEOXact_UndoClock(void);
extern TimestampTz UndoLatestTime(void);
extern UndoTimeVerdict UndoSettleTime(TimestampTz time, TimestampTz *nearest);
extern void UndoLogCompleteTime(void);
extern void UndoRedoTime(XLogReaderState *record);
extern void UndoRedoCompleteTime(XLogReaderState *record);

/* undo_history.c */
extern PGDLLIMPORT int history_retention;

extern Size UndoHistoryShmemSize(void);
extern void UndoHistoryShmemInit(void);
extern int	UndoHistorySeconds(void);
extern void UndoPinHistory(TimestampTz time);
extern void UndoUnpinHistory(void);
extern void UndoExpireHistory(UndoMetaData *meta, FullTransactionId forced);
extern void UndoRecheckHistory(TimestampTz time);
extern void UndoRecheckPinnedHistory(void);

#endif							/* HISTORY_H */

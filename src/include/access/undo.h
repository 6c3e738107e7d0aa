/*-------------------------------------------------------------------------
 *
 * undo.h
 *	  What a table access method uses of undo.
 *
 * See src/backend/access/undo/README.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_H
#define UNDO_H

#include "access/undo_format.h"
#include "access/undo_system.h"
#include "access/undo_xlog.h"
#include "port/atomics.h"
#include "storage/buf.h"
#include "utils/relcache.h"

/* undo_horizon.c */

typedef enum UndoXidStatus
{
	UNDO_XID_FROZEN,			/* committed, and visible to every snapshot */
	UNDO_XID_COMMITTED,
	UNDO_XID_MINE,
	UNDO_XID_RUNNING,
	UNDO_XID_ABORTED,			/* or crashed */
} UndoXidStatus;

extern PGDLLIMPORT pg_atomic_uint64 *UndoFrozenBefore;
extern PGDLLIMPORT UndoAddress UndoTempSettledBefore;

/*
 * Is the change that xid recorded at this address visible to everyone?  If so,
 * its undo may be gone.  A false answer may be out of date.
 */
static inline bool
UndoIsFrozen(FullTransactionId xid, UndoAddress address)
{
	if (unlikely(UndoAddressKind(address) == UNDO_TEMP))
		return address < UndoTempSettledBefore;
	return address == InvalidUndoAddress ||
		U64FromFullTransactionId(xid) < pg_atomic_read_u64(UndoFrozenBefore);
}

extern UndoXidStatus UndoGetXidStatus(FullTransactionId xid, UndoAddress address);
extern UndoXidStatus UndoGetEndedXidStatus(FullTransactionId xid, UndoAddress address);
extern FullTransactionId UndoGetFrozenBefore(void);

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
	xl_undo_append xlrec;
} UndoAppend;

/* The bytes of undo that this process has written. */
extern PGDLLIMPORT uint64 UndoBytesWritten;

extern UndoKind UndoKindOfRelation(Relation rel);
extern void UndoPrepareAppend(UndoAppend *append, UndoKind kind,
							  const UndoRecordHeader *record,
							  FullTransactionId keep_until);
extern void UndoPerformAppend(UndoAppend *append);
extern void UndoRegisterAppend(UndoAppend *append, uint8 block_id,
							   bool target_registered);
extern XLogRecPtr UndoLogAppend(UndoAppend *append);
extern void UndoFinishAppend(UndoAppend *append, XLogRecPtr lsn);
extern UndoAddress UndoRedoAppend(XLogReaderState *xlog, uint8 block_id,
								  const char *data, Size size,
								  UndoRecordHeader *record);

extern Buffer UndoLockRecord(UndoAddress address);
extern void UndoMarkReverted(Buffer buffer, uint32 offset);
extern void UndoLogReverted(Buffer buffer, uint16 offset);
extern void UndoRedoMarkReverted(XLogReaderState *xlog, uint8 block_id,
								 uint32 offset);

/* undo_limit.c */

extern void UndoWaitAtLimit(Relation rel);

/* Call this before locking a page that may get undo, with no other locked. */
static inline void
UndoAwaitRoom(Relation rel)
{
	if (unlikely(undo_max_size >= 0))
		UndoWaitAtLimit(rel);
}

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
extern bool UndoPageIsSound(const PageData *page);
extern const UndoRecordHeader *UndoPageGetRecord(const PageData *page,
												 uint32 offset);
pg_noreturn extern void UndoReportCorruption(UndoAddress address,
											 const char *detail);

/* undo_xact.c */
extern PGDLLIMPORT bool UndoSubxactAborted;

/* undo_discard.c */

/* Every snapshot sees the commits before this.  Invalid in most processes. */
extern PGDLLIMPORT FullTransactionId UndoCleanupCutoff;

/* undo_visit.c */

/* What undo asks of the owner of a page that its records name. */
typedef enum UndoTask
{
	UNDO_TASK_REVERT,			/* take back aborted changes */
	UNDO_TASK_PROBE,			/* say whether there are any */
	UNDO_TASK_CLEAN,			/* reclaim what no snapshot needs */
} UndoTask;

/* "rel" is a stand-in.  Returns whether UNDO_TASK_PROBE found anything. */
typedef bool (*UndoVisitCallback) (Relation rel, BlockNumber block, UndoTask task);

extern void UndoRegisterOwner(RmgrId owner, UndoVisitCallback visit);
extern void UndoKeepWorkersFrom(RelFileLocator locator);

#endif							/* UNDO_H */

/*-------------------------------------------------------------------------
 *
 * undo_horizon.c
 *	  What became of the xids that undo and table pages hold.
 *
 * Behind the horizon each has committed, and the commit log may be gone.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_horizon.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/lifetime.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"

/* The commits that we have looked up; nothing else is final. */
#define COMMIT_CACHE_SIZE 1024
static uint64 commit_cache[COMMIT_CACHE_SIZE];

static bool
is_behind_horizon(FullTransactionId xid)
{
	return FullTransactionIdPrecedes(xid, UndoGetHorizon());
}

static uint64 *
commit_cache_entry(FullTransactionId xid)
{
	return &commit_cache[U64FromFullTransactionId(xid) % COMMIT_CACHE_SIZE];
}

/* The first test is made without the lock, and only spares us the second. */
static void
check_is_assigned(FullTransactionId xid, UndoAddress address)
{
	if (unlikely(FullTransactionIdFollowsOrEquals(xid, TransamVariables->nextXid)) &&
		FullTransactionIdFollowsOrEquals(xid, ReadNextFullTransactionId()))
		UndoReportCorruption(address,
							 psprintf(_("The record, or a link to it, names transaction %" PRIu64 ", which has not begun."),
									  U64FromFullTransactionId(xid)));
}

/* Answer without shared locks if possible; else say UNDO_XID_RUNNING. */
static UndoXidStatus
known_status(FullTransactionId xid, UndoAddress address)
{
	FullTransactionId horizon = UndoGetHorizon();
	FullTransactionId mine;

	if (UndoIsFrozen(xid, address))
		return UNDO_XID_FROZEN;

	if (UndoAddressKind(address) != UNDO_TEMP &&
		(*commit_cache_entry(xid) == U64FromFullTransactionId(xid) ||
		 FullTransactionIdPrecedes(xid, horizon)))
		return UNDO_XID_COMMITTED;

	mine = GetTopFullTransactionIdIfAny();
	if (FullTransactionIdIsValid(mine) &&
		FullTransactionIdFollowsOrEquals(xid, mine) &&
		TransactionIdIsCurrentTransactionId(XidFromFullTransactionId(xid)))
		return UNDO_XID_MINE;

	check_is_assigned(xid, address);

	/* See undo_temp.c. */
	return UndoAddressKind(address) == UNDO_TEMP ? UNDO_XID_ABORTED : UNDO_XID_RUNNING;
}

static UndoXidStatus
look_up_outcome(FullTransactionId xid)
{
	bool		committed;

	/* Our xmin does not protect the commit log for xids older than itself. */
	LWLockAcquire(XactTruncationLock, LW_SHARED);
	committed = is_behind_horizon(xid) ||
		TransactionIdDidCommit(XidFromFullTransactionId(xid));
	LWLockRelease(XactTruncationLock);

	if (!committed)
		return UNDO_XID_ABORTED;
	*commit_cache_entry(xid) = U64FromFullTransactionId(xid);
	return UNDO_XID_COMMITTED;
}

/*
 * What became of the xid that wrote the record at this address?
 *
 * An aborted xid passes for committed once the horizon has passed it.  So the
 * caller must hold the lock on a page that still shows the xid's change.
 */
UndoXidStatus
UndoGetXidStatus(FullTransactionId xid, UndoAddress address)
{
	UndoXidStatus status = known_status(xid, address);

	if (status != UNDO_XID_RUNNING ||
		TransactionIdIsInProgress(XidFromFullTransactionId(xid)))
		return status;
	return look_up_outcome(xid);
}

/* The same for an xid that is ours, or that a snapshot says has ended. */
UndoXidStatus
UndoGetEndedXidStatus(FullTransactionId xid, UndoAddress address)
{
	UndoXidStatus status = known_status(xid, address);

	return status != UNDO_XID_RUNNING ? status : look_up_outcome(xid);
}

/* Given that the xid has committed, is its commit on disk? */
bool
UndoCommitIsDurable(FullTransactionId xid)
{
	XLogRecPtr	lsn = InvalidXLogRecPtr;

	/* A horizon is flushed, and follows the commits behind it (invariant B). */
	LWLockAcquire(XactTruncationLock, LW_SHARED);
	if (!is_behind_horizon(xid))
		lsn = TransactionIdGetCommitLSN(XidFromFullTransactionId(xid));
	LWLockRelease(XactTruncationLock);
	return !XLogNeedsFlush(lsn);
}

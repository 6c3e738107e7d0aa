/*-------------------------------------------------------------------------
 *
 * undo_horizon.c
 *	  How far undo has been discarded, and what became of the xids in it.
 *
 * Two values divide the 64-bit xids that undo and table pages hold:
 *
 *	horizon			Each older xid has committed, or is gone from every page.
 *					It is WAL-logged, in the meta page.
 *	frozen_before	Each older xid is also visible to every snapshot on this
 *					server, and its undo may be gone.
 *
 * They differ only on a standby, or just after its promotion.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_horizon.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

typedef struct UndoHorizonControl
{
	/* Both are zero until someone has read the meta page. */
	pg_atomic_uint64 frozen_before;
	pg_atomic_uint64 horizon;

	slock_t		mutex;			/* protects all changes, and these three */
	UndoMetaData meta;
	XLogRecPtr	meta_lsn;
	TimestampTz advanced_at;

	/* keep the busy lock off the cache line that every reader needs */
	char		padding[PG_CACHE_LINE_SIZE];
	LWLock		segments_lock;	/* exclusive while a segment is removed */
} UndoHorizonControl;

static UndoHorizonControl *control;

pg_atomic_uint64 *UndoFrozenBefore;

/* The commits that we have looked up; nothing else is final. */
#define COMMIT_CACHE_SIZE 1024
static uint64 commit_cache[COMMIT_CACHE_SIZE];

Size
UndoHorizonShmemSize(void)
{
	return sizeof(UndoHorizonControl);
}

void
UndoHorizonShmemInit(void)
{
	bool		found;

	control = ShmemInitStruct("Undo Horizon", UndoHorizonShmemSize(), &found);
	UndoFrozenBefore = &control->frozen_before;
	if (found)
		return;
	memset(control, 0, sizeof(UndoHorizonControl));
	pg_atomic_init_u64(&control->frozen_before, 0);
	pg_atomic_init_u64(&control->horizon, 0);
	SpinLockInit(&control->mutex);
	LWLockInitialize(&control->segments_lock, LWTRANCHE_UNDO_DISCARD);
}

void
UndoLockSegments(bool exclusive)
{
	LWLockAcquire(&control->segments_lock, exclusive ? LW_EXCLUSIVE : LW_SHARED);
}

void
UndoUnlockSegments(void)
{
	LWLockRelease(&control->segments_lock);
}

/* The first values that we learn are also frozen: no snapshot used others. */
static void
publish_meta(const UndoMetaData *meta, XLogRecPtr lsn, bool only_if_first)
{
	uint64		horizon = U64FromFullTransactionId(meta->horizon);
	TimestampTz now = GetCurrentTimestamp();
	uint64		previous;

	SpinLockAcquire(&control->mutex);
	previous = pg_atomic_read_u64(&control->horizon);
	if (previous == 0 || !only_if_first)
	{
		control->meta = *meta;
		control->meta_lsn = lsn;
		if (horizon != previous)
			control->advanced_at = now;
		pg_atomic_write_membarrier_u64(&control->horizon, horizon);
		if (previous == 0)
			pg_atomic_write_u64(&control->frozen_before, horizon);
	}
	SpinLockRelease(&control->mutex);
}

/*
 * Read the meta page at its first use.  The start of recovery would be too
 * early, as the page may be torn until redo has rewritten it.
 */
static void
load_meta(void)
{
	UndoAddress address = UndoSegmentStart(UNDO_META_SEGMENT);
	UndoMetaData meta;
	Buffer		buffer;

	if (likely(pg_atomic_read_u64(&control->frozen_before) != 0))
		return;

	buffer = UndoReadPage(address, RBM_NORMAL);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	UndoCheckPage(BufferGetPage(buffer), address);
	memcpy(&meta, BufferGetPage(buffer) + UNDO_PAGE_START, sizeof(meta));
	UnlockReleaseBuffer(buffer);
	publish_meta(&meta, InvalidXLogRecPtr, true);
}

/* *lsn, if wanted, is that of the WAL record which set these values. */
UndoMetaData
UndoGetMeta(XLogRecPtr *lsn)
{
	UndoMetaData meta;

	load_meta();
	SpinLockAcquire(&control->mutex);
	meta = control->meta;
	if (lsn != NULL)
		*lsn = control->meta_lsn;
	SpinLockRelease(&control->mutex);
	return meta;
}

TimestampTz
UndoHorizonSince(void)
{
	TimestampTz since;

	SpinLockAcquire(&control->mutex);
	since = control->advanced_at;
	SpinLockRelease(&control->mutex);
	return since;
}

static void
write_meta_page(Buffer buffer, const UndoMetaData *meta)
{
	Page		page = BufferGetPage(buffer);

	UndoInitPage(page);
	memcpy(page + UNDO_PAGE_START, meta, sizeof(UndoMetaData));
	((PageHeader) page)->pd_lower = UNDO_PAGE_START + sizeof(UndoMetaData);
	MarkBufferDirty(buffer);
}

/*
 * Store new values.  A new horizon needs "flush": nobody may rely on it while
 * a crash could bring back the changes that it says are gone.
 */
void
UndoLogMeta(const UndoMetaData *meta, bool flush)
{
	Buffer		buffer;
	XLogRecPtr	lsn;

	buffer = UndoReadPage(UndoSegmentStart(UNDO_META_SEGMENT), RBM_ZERO_AND_LOCK);

	START_CRIT_SECTION();
	write_meta_page(buffer, meta);
	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_WILL_INIT | REGBUF_STANDARD);
	XLogRegisterData(meta, sizeof(UndoMetaData));
	lsn = XLogInsert(RM_UNDO_ID, XLOG_UNDO_HORIZON);
	PageSetLSN(BufferGetPage(buffer), lsn);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);

	if (flush)
		XLogFlush(lsn);
	else
		XLogSetAsyncXactLSN(lsn);
	publish_meta(meta, lsn, false);
}

void
UndoRedoMeta(XLogReaderState *record)
{
	UndoMetaData meta;
	Buffer		buffer;

	/* Queries that are running need the earlier value for frozen_before. */
	if (HotStandbyActive())
		load_meta();

	memcpy(&meta, XLogRecGetData(record), sizeof(meta));
	buffer = XLogInitBufferForRedo(record, 0);
	write_meta_page(buffer, &meta);
	PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
	UnlockReleaseBuffer(buffer);
	publish_meta(&meta, record->EndRecPtr, false);
}

FullTransactionId
UndoGetFrozenBefore(void)
{
	load_meta();
	return FullTransactionIdFromU64(pg_atomic_read_u64(&control->frozen_before));
}

/* Follow the horizon, as far as the oldest snapshot allows. */
void
UndoAdvanceFrozenBefore(FullTransactionId xmin)
{
	uint64		limit = U64FromFullTransactionId(xmin);

	load_meta();
	limit = Min(limit, pg_atomic_read_u64(&control->horizon));
	pg_atomic_monotonic_advance_u64(&control->frozen_before, limit);
}

/*
 * The oldest xid that is running, or that a snapshot in any database or on a
 * standby might not see.  Logical slots need only catalogs, and do not count.
 */
FullTransactionId
UndoOldestXmin(void)
{
	TransactionId xmin;
	TransactionId catalog_xmin;

	GetReplicationHorizons(&xmin, &catalog_xmin);
	return FullTransactionIdFromAllowableAt(ReadNextFullTransactionId(), xmin);
}

FullTransactionId
UndoRecordTopXid(const UndoRecordHeader *record)
{
	uint32		distance = XidFromFullTransactionId(record->xid) - record->top_xid;

	return FullTransactionIdFromU64(U64FromFullTransactionId(record->xid) - distance);
}

static bool
is_behind_horizon(FullTransactionId xid)
{
	return U64FromFullTransactionId(xid) < pg_atomic_read_u64(&control->horizon);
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
	FullTransactionId mine;

	load_meta();
	if (UndoIsFrozen(xid, address))
		return UNDO_XID_FROZEN;

	if (UndoAddressKind(address) != UNDO_TEMP &&
		(*commit_cache_entry(xid) == U64FromFullTransactionId(xid) ||
		 is_behind_horizon(xid)))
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

/*
 * Keep the commit log, and hold off wraparound, for the xids that undo has
 * yet to decide.  Without any undo, the horizon stands still and means
 * nothing; it may then be older than the commit log.
 */
TransactionId
UndoLimitFrozenXid(TransactionId frozenXid)
{
	FullTransactionId next;
	FullTransactionId limit;
	TransactionId oldest;

	if (UndoPoolCount() == 0)
		return frozenXid;

	/* Single-user mode is the last resort, and has no worker to wait for. */
	if (!IsUnderPostmaster)
		UndoDiscardRound();

	LWLockAcquire(XidGenLock, LW_SHARED);
	next = TransamVariables->nextXid;
	oldest = TransamVariables->oldestXid;
	LWLockRelease(XidGenLock);

	limit = FullTransactionIdNewer(UndoGetMeta(NULL).horizon,
								   FullTransactionIdFromAllowableAt(next, oldest));
	return TransactionIdOlder(frozenXid, XidFromFullTransactionId(limit));
}

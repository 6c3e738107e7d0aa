/*-------------------------------------------------------------------------
 *
 * undo_meta.c
 *	  The meta page, and how far undo has been discarded.
 *
 * In each database, two values divide the 64-bit xids that undo and table pages hold:
 *
 *	horizon			Each older xid has committed, or is gone from every page.
 *					It is WAL-logged, in the meta page.
 *	frozen_before	Each older xid is also visible to every snapshot on this
 *					server, and its undo may be gone.
 *
 * They differ only on a standby, or just after its promotion.
 *
 * History has one horizon for all databases, and is frozen when behind both.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_meta.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

typedef struct UndoMetaControl
{
	pg_atomic_uint64 generation;	/* counts changes; 0 until the page is
									 * read */

	/* protected by UndoMetaLock */
	UndoMetaData meta;
	UndoHorizons frozen;
} UndoMetaControl;

static UndoMetaControl *control;

FullTransactionId UndoFrozenBefore;
FullTransactionId UndoHistoryFrozenBefore;
UndoAddress UndoTempSettledBefore = InvalidUndoAddress;

/* The rest of this process's copy, and what it was made from. */
static FullTransactionId my_horizon;
static UndoHistoryMeta my_history;
static FullTransactionId others_frozen_before;
static uint64 my_generation = PG_UINT64_MAX;
static Oid	judged_database = InvalidOid;

Size
UndoMetaShmemSize(void)
{
	return sizeof(UndoMetaControl);
}

void
UndoMetaShmemInit(void)
{
	bool		found;

	control = ShmemInitStruct("Undo Horizon", UndoMetaShmemSize(), &found);
	if (found)
		return;

	memset(control, 0, sizeof(UndoMetaControl));
	pg_atomic_init_u64(&control->generation, 0);
}

/* The first values that we learn are also frozen: no snapshot used others. */
static void
publish_meta(const UndoMetaData *meta, bool only_if_first)
{
	bool		first;

	LWLockAcquire(UndoMetaLock, LW_EXCLUSIVE);
	first = pg_atomic_read_u64(&control->generation) == 0;
	if (first)
		control->frozen = meta->horizons;
	if (first || !only_if_first)
	{
		control->meta = *meta;
		pg_atomic_fetch_add_u64(&control->generation, 1);
	}
	LWLockRelease(UndoMetaLock);
}

/* Returns false if the bytes are not an UndoMetaData. */
static bool
parse_meta(UndoMetaData *meta, const char *data, Size size)
{
	if (size < SizeOfUndoMetaData(0) || size > sizeof(UndoMetaData))
		return false;
	memcpy(meta, data, size);
	return meta->horizons.nlaggards <= UNDO_MAX_LAGGARDS &&
		size == SizeOfUndoMetaData(meta->horizons.nlaggards);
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
	Page		page;

	if (likely(pg_atomic_read_u64(&control->generation) != 0))
		return;

	buffer = UndoReadPage(address, RBM_NORMAL);
	page = BufferGetPage(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	UndoCheckPage(page, address);
	if (!parse_meta(&meta, page + UNDO_PAGE_START, ((PageHeader) page)->pd_lower - UNDO_PAGE_START))
		UndoReportCorruption(address, _("The list of horizons is invalid."));
	UnlockReleaseBuffer(buffer);

	publish_meta(&meta, true);
}

static pg_noinline void
renew_copy(void)
{
	Oid			database = OidIsValid(judged_database) ? judged_database : MyDatabaseId;

	load_meta();
	LWLockAcquire(UndoMetaLock, LW_SHARED);
	my_generation = pg_atomic_read_u64(&control->generation);
	my_horizon = UndoHorizonOf(&control->meta.horizons, database);
	UndoFrozenBefore = UndoHorizonOf(&control->frozen, database);
	others_frozen_before = control->frozen.others;
	my_history = control->meta.history;
	UndoHistoryFrozenBefore = FullTransactionIdPrecedes(my_history.horizon, UndoFrozenBefore) ?
		my_history.horizon : UndoFrozenBefore;
	LWLockRelease(UndoMetaLock);
}

static inline void
refresh_copy(void)
{
	if (unlikely(my_generation != pg_atomic_read_u64(&control->generation)))
		renew_copy();
}

/*
 * Judge the xids of this database from now on; for InvalidOid, of our own.  A process
 * without one then goes by the oldest horizon.  This cannot fail.
 */
void
UndoJudgeAs(Oid database)
{
	if (database == judged_database)
		return;
	judged_database = database;
	my_generation = PG_UINT64_MAX;
	UndoFrozenBefore = UndoHistoryFrozenBefore = InvalidFullTransactionId;
}

/* Bring UndoFrozenBefore up to date, and return it. */
FullTransactionId
UndoGetFrozenBefore(void)
{
	refresh_copy();
	return UndoFrozenBefore;
}

/* Likewise, but return the horizon. */
FullTransactionId
UndoGetHorizon(void)
{
	refresh_copy();
	return my_horizon;
}

/* Likewise.  The result changes with the next call of any of these. */
const UndoHistoryMeta *
UndoGetHistory(void)
{
	refresh_copy();
	return &my_history;
}

/* Would the xid be frozen, were it of a database that does not lag? */
bool
UndoIsFrozenElsewhere(FullTransactionId xid)
{
	refresh_copy();
	return FullTransactionIdPrecedes(xid, others_frozen_before);
}

/* A copy of what was last logged, or replayed. */
void
UndoGetMeta(UndoMetaData *meta)
{
	load_meta();
	LWLockAcquire(UndoMetaLock, LW_SHARED);
	*meta = control->meta;
	LWLockRelease(UndoMetaLock);
}

/* A copy of frozen_before, for every database. */
void
UndoGetFrozen(UndoHorizons *frozen)
{
	load_meta();
	LWLockAcquire(UndoMetaLock, LW_SHARED);
	*frozen = control->frozen;
	LWLockRelease(UndoMetaLock);
}

void
UndoFormatMetaPage(Page page, const UndoMetaData *meta)
{
	Size		size = SizeOfUndoMetaData(meta->horizons.nlaggards);

	UndoInitPage(page);
	memcpy(page + UNDO_PAGE_START, meta, size);
	((PageHeader) page)->pd_lower = UNDO_PAGE_START + size;
}

/*
 * Store new values.  A new horizon needs "flush": nobody may rely on it while
 * a crash could bring back the changes that it says are gone (invariant B).
 */
void
UndoLogMeta(const UndoMetaData *meta, bool flush)
{
	Buffer		buffer = UndoReadPage(UndoSegmentStart(UNDO_META_SEGMENT), RBM_ZERO_AND_LOCK);
	XLogRecPtr	lsn;

	Assert(!RecoveryInProgress());
	Assert(meta->oldest_number <= meta->next_number);

	START_CRIT_SECTION();
	UndoFormatMetaPage(BufferGetPage(buffer), meta);
	MarkBufferDirty(buffer);
	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_WILL_INIT | REGBUF_STANDARD);
	XLogRegisterData(meta, SizeOfUndoMetaData(meta->horizons.nlaggards));
	lsn = XLogInsert(RM_UNDO_ID, XLOG_UNDO_HORIZON);
	PageSetLSN(BufferGetPage(buffer), lsn);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);

	if (flush)
		XLogFlush(lsn);
	else
		XLogSetAsyncXactLSN(lsn);
	publish_meta(meta, false);
}

/* Replay UndoLogMeta().  frozen_before is left for UndoAdvanceFrozen(). */
void
UndoRedoMeta(XLogReaderState *record)
{
	UndoMetaData meta;
	Buffer		buffer;

	/* Queries that are running need the earlier value for frozen_before. */
	if (HotStandbyActive())
		load_meta();

	if (!parse_meta(&meta, XLogRecGetData(record), XLogRecGetDataLen(record)))
		elog(PANIC, "malformed undo horizons");
	buffer = XLogInitBufferForRedo(record, 0);
	UndoFormatMetaPage(BufferGetPage(buffer), &meta);
	PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
	publish_meta(&meta, false);
}

/* Have frozen_before follow the horizons, as far as this server's snapshots allow. */
void
UndoAdvanceFrozen(const UndoHorizons *limits)
{
	UndoHorizons frozen = *limits;

	load_meta();
	LWLockAcquire(UndoMetaLock, LW_EXCLUSIVE);
	UndoLowerHorizons(&frozen, &control->meta.horizons);
	UndoRaiseHorizons(&control->frozen, &frozen);
	pg_atomic_fetch_add_u64(&control->generation, 1);
	LWLockRelease(UndoMetaLock);
}

/* A top level is never 2^32 xids older than its subtransaction. */
FullTransactionId
UndoRecordTopXid(const UndoRecordHeader *record)
{
	uint32		distance = XidFromFullTransactionId(record->xid) - record->top_xid;

	return FullTransactionIdFromU64(U64FromFullTransactionId(record->xid) - distance);
}

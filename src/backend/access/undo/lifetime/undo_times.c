/*-------------------------------------------------------------------------
 *
 * undo_times.c
 *	  Stores the commit times of the transactions that wrote history.
 *
 * pg_commit_ts will not do.  It is optional, goes with the commit log, and on a
 * subscriber has the publisher's times.  This SLRU goes by 64-bit xids, has pages only
 * where there are such transactions, and ends at the horizon of history.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_times.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/slru.h"
#include "access/undo/history.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/shmem.h"

#define TIMES_DIRECTORY		"pg_history"
#define TIMES_PER_PAGE		(BLCKSZ / sizeof(TimestampTz))
#define TIMES_BUFFERS		64
#define TIME_CACHE_SIZE		1024

typedef struct KnownCommitTime
{
	FullTransactionId xid;
	TimestampTz time;
} KnownCommitTime;

static SlruCtlData times;
static KnownCommitTime time_cache[TIME_CACHE_SIZE];

static int64
page_of(FullTransactionId xid)
{
	return U64FromFullTransactionId(xid) / TIMES_PER_PAGE;
}

static TimestampTz *
entry_of(int slot, FullTransactionId xid)
{
	return (TimestampTz *) times.shared->page_buffer[slot] +
		U64FromFullTransactionId(xid) % TIMES_PER_PAGE;
}

static bool
page_precedes(int64 a, int64 b)
{
	return a < b;
}

Size
UndoTimesShmemSize(void)
{
	return SimpleLruShmemSize(TIMES_BUFFERS, 0);
}

void
UndoTimesShmemInit(void)
{
	times.PagePrecedes = page_precedes;
	SimpleLruInit(&times, "Undo Commit Times", TIMES_BUFFERS, 0, TIMES_DIRECTORY,
				  UndoTimesLock->tranche, UndoTimesLock->tranche, SYNC_HANDLER_UNDO_TIMES, true);
}

/* Before redo. */
void
StartupUndoTimes(void)
{
	if (MakePGDirectory(TIMES_DIRECTORY) == 0)
		fsync_fname(".", true);
	else if (errno != EEXIST)
		ereport(ERROR,
				(errcode_for_file_access(),
				 errmsg("could not create directory \"%s\": %m", TIMES_DIRECTORY)));
}

void
CheckPointUndoTimes(void)
{
	SimpleLruWriteAll(&times, true);
}

int
UndoTimesSyncFileTag(const FileTag *ftag, char *path)
{
	return SlruSyncFileTag(&times, ftag, path);
}

/* A page is written as it is made, so that the files alone tell which there are. */
static void
ensure_page(int64 page)
{
	static int64 known_page = -1;
	LWLock	   *bank = SimpleLruGetBankLock(&times, page);

	if (page == known_page)
		return;

	LWLockAcquire(UndoTimesLock, LW_EXCLUSIVE);
	if (!SimpleLruDoesPhysicalPageExist(&times, page))
	{
		LWLockAcquire(bank, LW_EXCLUSIVE);
		SimpleLruWritePage(&times, SimpleLruZeroPage(&times, page));
		LWLockRelease(bank);
	}
	LWLockRelease(UndoTimesLock);
	known_page = page;
}

/*
 * Call this before the time is logged: a checkpoint that would skip the WAL record
 * then has the page.  The time means nothing unless the xid commits.
 */
void
UndoStoreTime(FullTransactionId xid, TimestampTz time)
{
	LWLock	   *bank = SimpleLruGetBankLock(&times, page_of(xid));
	int			slot;

	ensure_page(page_of(xid));
	LWLockAcquire(bank, LW_EXCLUSIVE);
	slot = SimpleLruReadPage(&times, page_of(xid), true, XidFromFullTransactionId(xid));
	*entry_of(slot, xid) = time;
	times.shared->page_dirty[slot] = true;
	LWLockRelease(bank);
}

static TimestampTz
read_time(FullTransactionId xid)
{
	int			slot = SimpleLruReadPage_ReadOnly(&times, page_of(xid),
												  XidFromFullTransactionId(xid));
	TimestampTz time = *entry_of(slot, xid);

	LWLockRelease(SimpleLruGetBankLock(&times, page_of(xid)));
	return time;
}

/* Has anything been stored for an xid that is still running? */
bool
UndoHasTime(FullTransactionId xid)
{
	return SimpleLruDoesPhysicalPageExist(&times, page_of(xid)) && read_time(xid) != 0;
}

/*
 * When did an xid commit that is known to have, and to have needed its time?  The
 * answer may be -infinity if that is no later than the earliest time of history.
 */
TimestampTz
UndoGetCommitTime(FullTransactionId xid)
{
	KnownCommitTime *known = &time_cache[U64FromFullTransactionId(xid) % TIME_CACHE_SIZE];
	TimestampTz time = DT_NOBEGIN;

	if (FullTransactionIdEquals(known->xid, xid))
		return known->time;

	LWLockAcquire(UndoTimesLock, LW_SHARED);
	if (FullTransactionIdFollowsOrEquals(xid, UndoGetHistory()->horizon))
		time = read_time(xid);
	LWLockRelease(UndoTimesLock);

	if (time == 0 || time == UNDO_TIME_PREPARED)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("commit time of transaction %" PRIu64 " is missing from \"%s\"",
						U64FromFullTransactionId(xid), TIMES_DIRECTORY)));
	known->xid = xid;
	known->time = time;
	return time;
}

/* "arg" has a page, and the first page of the lowest file after it so far. */
static bool
note_later_file(SlruCtl ctl, char *name, int64 first_page, void *arg)
{
	int64	   *pages = arg;

	if (first_page > pages[0])
		pages[1] = Min(pages[1], first_page);
	return false;
}

/*
 * Go from "xid" toward "end", and return the first that committed after "limit", or
 * else "end".  Only for the one process that truncates.
 */
FullTransactionId
UndoPassTimes(FullTransactionId xid, FullTransactionId end, TimestampTz limit,
			  UndoTimesPassed *passed)
{
	while (FullTransactionIdPrecedes(xid, end))
	{
		int64		page = page_of(xid);
		int			slot;

		CHECK_FOR_INTERRUPTS();
		if (!SimpleLruDoesPhysicalPageExist(&times, page))
		{
			int64		pages[2] = {page, page_of(end) + 1};

			SlruScanDirectory(&times, note_later_file, pages);
			passed->missed_page = true;
			xid = FullTransactionIdFromU64(pages[1] * TIMES_PER_PAGE);
			continue;
		}

		slot = SimpleLruReadPage_ReadOnly(&times, page, XidFromFullTransactionId(xid));
		for (; page_of(xid) == page && FullTransactionIdPrecedes(xid, end); xid.value++)
		{
			TimestampTz time = *entry_of(slot, xid);

			if (time == 0 || time == UNDO_TIME_PREPARED)
				continue;
			if (time > limit)
			{
				end = xid;
				break;
			}
			passed->latest = Max(passed->latest, time);
			passed->count++;
		}
		LWLockRelease(SimpleLruGetBankLock(&times, page));
	}
	return end;
}

/* Remove the files behind the horizon of history, which was logged up to here. */
void
UndoTruncateTimes(XLogRecPtr logged)
{
	static int64 truncated = 0;
	UndoMetaData meta;
	int64		page;

	UndoGetMeta(&meta);
	page = page_of(meta.history.horizon);
	page -= page % SLRU_PAGES_PER_SEGMENT;
	if (page <= truncated || meta.history.last_commit == 0)
		return;

	/* After a restart, queries must not begin before this is replayed. */
	XLogFlush(logged);

	/* An SLRU would take a cutoff past its latest page for a wraparound. */
	LWLockAcquire(UndoTimesLock, LW_EXCLUSIVE);
	pg_atomic_monotonic_advance_u64(&times.shared->latest_page_number, page);
	SimpleLruTruncate(&times, page);
	LWLockRelease(UndoTimesLock);
	truncated = page;
}

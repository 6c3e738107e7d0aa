/*-------------------------------------------------------------------------
 *
 * xlogwatch.c
 *	  Learns from WAL which blocks of a table have changed.
 *
 * Only the records' block references are read.  So this serves any access method that logs its
 * changes page by page, and needs no more than wal_level = replica.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/transam/xlogwatch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "access/xlogwatch.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

/* The caller gets a turn after this many. */
#define RECORDS_AT_A_TIME	1000

#define FIRST_PATIENCE_MS	1000
#define POLL_MS				10

typedef struct UnfinishedChange
{
	TransactionId xid;
	BlockNumber block;
} UnfinishedChange;

struct XLogWatch
{
	MemoryContext context;
	RelFileLocator locator;
	XLogReaderState *reader;
	TIDBitmap  *finished;		/* blocks changed by transactions that have
								 * ended */
	HTAB	   *unfinished;		/* of UnfinishedChange */
};

static void
start_bitmap(XLogWatch *watch)
{
	MemoryContext outer = MemoryContextSwitchTo(watch->context);

	watch->finished = tbm_create(maintenance_work_mem * (Size) 1024, NULL);
	MemoryContextSwitchTo(outer);
}

/* Returns false if they have not all ended in time. */
static bool
poll_for_writers(const LOCKTAG *tag, int64 patience)
{
	TimestampTz limit = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), patience);
	const VirtualTransactionId *writer = GetLockConflicts(tag, ShareLock, NULL);

	while (VirtualTransactionIdIsValid(*writer) && GetCurrentTimestamp() < limit)
	{
		if (VirtualXactLock(*writer, false))
		{
			writer++;
			continue;
		}
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS,
						 WAIT_EVENT_CONVERT_TABLE_RETRY);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return !VirtualTransactionIdIsValid(*writer);
}

/*
 * Keep WAL from a point after which all of the table's running writers have begun, and return
 * that.  Nothing is kept while we wait for one that takes long, as that could fill the disk.
 */
static XLogRecPtr
reserve_wal_for(Relation rel)
{
	LOCKTAG		tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(rel));
	for (int64 patience = FIRST_PATIENCE_MS;; patience *= 2)
	{
		XLogRecPtr	start;

		/* An ephemeral slot goes with an error or a crash. */
		ReplicationSlotCreate(psprintf("pg_convert_%u_%u", MyDatabaseId, RelationGetRelid(rel)),
							  false, RS_EPHEMERAL, false, false, false);
		ReplicationSlotReserveWal();
		start = GetXLogInsertRecPtr();
		if (poll_for_writers(&tag, patience))
			return start;
		ReplicationSlotRelease();
		WaitForLockers(tag, ShareLock, false);
	}
}

/*
 * The table must be locked against getting another file.  This waits for its writers, so that
 * the watch misses nothing that a later snapshot does not see.
 */
XLogWatch *
XLogWatchBegin(Relation rel)
{
	XLogWatch  *watch = palloc0_object(XLogWatch);
	HASHCTL		ctl = {
		.keysize = sizeof(UnfinishedChange),
		.entrysize = sizeof(UnfinishedChange),
		.hcxt = CurrentMemoryContext
	};

	watch->context = CurrentMemoryContext;
	watch->locator = rel->rd_locator;
	watch->unfinished = hash_create("unfinished changes", 256, &ctl, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	start_bitmap(watch);
	watch->reader = XLogReaderAllocate(wal_segment_size, NULL,
									   XL_ROUTINE(.page_read = read_local_xlog_page,
												  .segment_open = wal_segment_open,
												  .segment_close = wal_segment_close), NULL);
	if (watch->reader == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));

	XLogBeginRead(watch->reader, reserve_wal_for(rel));
	return watch;
}

/* A record without a transaction, such as pruning's, changes nobody's rows. */
static void
note_record(XLogWatch *watch, Snapshot snapshot)
{
	UnfinishedChange change = {XLogRecGetXid(watch->reader)};

	if (!TransactionIdIsValid(change.xid))
		return;

	for (int id = 0; id <= XLogRecMaxBlockId(watch->reader); id++)
	{
		RelFileLocator locator;
		ForkNumber	fork;

		if (!XLogRecGetBlockTagExtended(watch->reader, id, &locator, &fork, &change.block, NULL) ||
			fork != MAIN_FORKNUM || !RelFileLocatorEquals(locator, watch->locator))
			continue;
		if (XidInMVCCSnapshot(change.xid, snapshot))
			hash_search(watch->unfinished, &change, HASH_ENTER, NULL);
		else
			tbm_add_page(watch->finished, change.block);
	}
}

static void
advance_slot(XLogRecPtr lsn)
{
	SpinLockAcquire(&MyReplicationSlot->mutex);
	MyReplicationSlot->data.restart_lsn = lsn;
	SpinLockRelease(&MyReplicationSlot->mutex);
	ReplicationSlotsComputeRequiredLSN();
}

/* The reader's file is not one that an error would close. */
static void
close_segment(XLogReaderState *reader)
{
	if (reader->seg.ws_file >= 0)
		wal_segment_close(reader);
}

static void
read_records(XLogWatch *watch, Snapshot snapshot, XLogRecPtr end)
{
	XLogReaderState *reader = watch->reader;

	for (int i = 0; i < RECORDS_AT_A_TIME && reader->EndRecPtr < end; i++)
	{
		char	   *problem = NULL;

		if (XLogReadRecord(reader, &problem) == NULL)
			ereport(ERROR,
					(errcode(ERRCODE_DATA_CORRUPTED),
					 errmsg("could not read WAL at %X/%X", LSN_FORMAT_ARGS(reader->EndRecPtr)),
					 problem != NULL ? errdetail_internal("%s", problem) : 0));
		note_record(watch, snapshot);
	}
}

/*
 * Read on toward the end of a record, and return true on getting there.  No snapshot may be older
 * than that of an earlier call.
 */
bool
XLogWatchRead(XLogWatch *watch, Snapshot snapshot, XLogRecPtr end)
{
	MemoryContext outer = MemoryContextSwitchTo(watch->context);

	CHECK_FOR_INTERRUPTS();
	XLogFlush(end);
	PG_TRY();
	{
		read_records(watch, snapshot, end);
	}
	PG_FINALLY();
	{
		close_segment(watch->reader);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);

	if (watch->reader->EndRecPtr < end)
		return false;
	advance_slot(watch->reader->EndRecPtr);
	return true;
}

/*
 * Return the blocks in which this snapshot may see other rows than that of the last call, or any
 * from after the watch began.  WAL must have been read up to where it ended after the snapshot.
 */
TIDBitmap *
XLogWatchTakeBlocks(XLogWatch *watch, Snapshot snapshot)
{
	TIDBitmap  *blocks = watch->finished;
	HASH_SEQ_STATUS scan;
	UnfinishedChange *change;

	hash_seq_init(&scan, watch->unfinished);
	while ((change = hash_seq_search(&scan)) != NULL)
	{
		if (XidInMVCCSnapshot(change->xid, snapshot))
			continue;
		tbm_add_page(blocks, change->block);
		hash_search(watch->unfinished, change, HASH_REMOVE, NULL);
	}
	start_bitmap(watch);
	return blocks;
}

void
XLogWatchEnd(XLogWatch *watch)
{
	ReplicationSlotRelease();
	XLogReaderFree(watch->reader);
	hash_destroy(watch->unfinished);
	tbm_free(watch->finished);
	pfree(watch);
}

/*-------------------------------------------------------------------------
 *
 * undo_startup.c
 *	  Shared memory for undo, and its part in starting the server.
 *
 * Nothing is rolled back here.  The discard worker finds what is owed once
 * the server is up.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_startup.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "access/undo.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

Size
UndoShmemSize(void)
{
	Size		size = UndoPoolShmemSize();

	size = add_size(size, UndoMetaShmemSize());
	size = add_size(size, UndoSnapshotsShmemSize());
	size = add_size(size, UndoVisitShmemSize());
	size = add_size(size, UndoQueueShmemSize());
	size = add_size(size, UndoTimesShmemSize());
	size = add_size(size, UndoClockShmemSize());
	size = add_size(size, UndoHistoryShmemSize());
	return add_size(size, UndoStatusShmemSize());
}

void
UndoShmemInit(void)
{
	UndoPoolShmemInit();
	UndoMetaShmemInit();
	UndoSnapshotsShmemInit();
	UndoVisitShmemInit();
	UndoQueueShmemInit();
	UndoTimesShmemInit();
	UndoClockShmemInit();
	UndoHistoryShmemInit();
	UndoStatusShmemInit();
}

static bool
is_transient(const char *name)
{
	UndoKind	kind;
	uint64		number;

	return IsTempUndoSegmentName(name) ||
		(InRecovery && ParseUndoSegmentName(name, &kind, &number) && kind == UNDO_UNLOGGED);
}

/* Remove the undo of tables that do not survive this start. */
static void
remove_transient_files(void)
{
	DIR		   *dir = AllocateDir(UNDO_DIRECTORY);
	struct dirent *entry;

	while ((entry = ReadDir(dir, UNDO_DIRECTORY)) != NULL)
	{
		char		path[MAXPGPATH * 2];

		if (!is_transient(entry->d_name))
			continue;
		snprintf(path, sizeof(path), "%s/%s", UNDO_DIRECTORY, entry->d_name);
		if (unlink(path) < 0)
			ereport(ERROR,
					(errcode_for_file_access(),
					 errmsg("could not remove file \"%s\": %m", path)));
	}
	FreeDir(dir);
}

/*
 * No xid that undo has yet to decide is older than the commit log.  After pg_upgrade
 * there is none at all: it has made sure that no rollback was pending, and no snapshot
 * survives it.  So the old cluster's undo, of whatever format, is not needed.
 */
static void
init_meta_block(Page page, BlockNumber block)
{
	FullTransactionId next = TransamVariables->nextXid;
	UndoMetaData meta = {
		.next_number = UNDO_FIRST_NUMBER,
		.oldest_number = UNDO_FIRST_NUMBER
	};

	UndoHorizonsInit(&meta.horizons, IsBinaryUpgrade ? next :
					 FullTransactionIdFromAllowableAt(next, TransamVariables->oldestXid));
	meta.history.horizon = meta.history.counted = meta.horizons.others;
	if (!IsBootstrapProcessingMode())
		meta.history.earliest = GetCurrentTimestamp();
	if (block == 0)
		UndoFormatMetaPage(page, &meta);
	else
		UndoFormatLedgerPage(page);
	PageSetChecksumInplace(page, block);
}

/* Redo may yet mend a torn page, but no crash leaves one of these empty. */
static bool
meta_block_is_lost(SMgrRelation smgr, BlockNumber block)
{
	PGIOAlignedBlock page;

	if (block >= smgrnblocks(smgr, MAIN_FORKNUM))
		return true;
	smgrread(smgr, MAIN_FORKNUM, block, page.data);
	return PageIsNew(page.data) ||
		(ignore_damaged_undo &&
		 !(PageIsVerified(page.data, block, 0, NULL) && UndoPageIsSound(page.data)));
}

static void
report_lost_meta_block(UndoSegment segment, BlockNumber block)
{
	ereport(ignore_damaged_undo ? WARNING : FATAL,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("block %u of undo file \"%s\" is lost",
					block, UndoSegmentPath(segment).str),
			 ignore_damaged_undo ? errdetail("The file's lost blocks are made anew.") :
			 errhint("Restore the cluster from a backup, or see \"%s\".",
					 "ignore_damaged_undo")));
}

/* Make a kind's first segment if is_new, and otherwise see that it is whole. */
static void
prepare_meta_file(UndoKind kind, bool is_new)
{
	UndoSegment segment = MakeUndoSegment(kind, UNDO_META_NUMBER);
	SMgrRelation smgr = UndoOpenSegmentFile(segment);
	bool		exists = smgrexists(smgr, MAIN_FORKNUM);
	bool		written = false;

	for (BlockNumber block = 0; block < UNDO_META_BLOCKS; block++)
	{
		PGIOAlignedBlock page;

		if (exists && !meta_block_is_lost(smgr, block))
			continue;
		if (!is_new && !written)
			report_lost_meta_block(segment, block);

		smgrcreate(smgr, MAIN_FORKNUM, true);
		init_meta_block(page.data, block);
		if (block < smgrnblocks(smgr, MAIN_FORKNUM))
			smgrwrite(smgr, MAIN_FORKNUM, block, page.data, true);
		else
			smgrextend(smgr, MAIN_FORKNUM, block, page.data, true);
		written = true;
	}

	if (written)
	{
		smgrimmedsync(smgr, MAIN_FORKNUM);
		fsync_fname(UNDO_DIRECTORY, true);
	}
}

/* Before redo. */
void
StartupUndo(void)
{
	if (MakePGDirectory(UNDO_DIRECTORY) == 0)
		fsync_fname("base", true);
	else if (errno != EEXIST)
		ereport(ERROR,
				(errcode_for_file_access(),
				 errmsg("could not create directory \"%s\": %m", UNDO_DIRECTORY)));

	StartupUndoTimes();
	remove_transient_files();
	prepare_meta_file(UNDO_PERMANENT, IsBootstrapProcessingMode());
	prepare_meta_file(UNDO_UNLOGGED, IsBootstrapProcessingMode() || InRecovery);
	if (InRecovery)
		UndoLedgerStartRedo();
}

/* Transactions behind the horizon would pass for committed as they begin. */
static void
check_horizon(FullTransactionId horizon)
{
	FullTransactionId next = ReadNextFullTransactionId();

	if (FullTransactionIdFollows(horizon, next))
		ereport(FATAL,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("next transaction ID %u:%u is older than the undo horizon %u:%u",
						EpochFromFullTransactionId(next), XidFromFullTransactionId(next),
						EpochFromFullTransactionId(horizon), XidFromFullTransactionId(horizon)),
				 errhint("Use pg_resetwal to set an epoch and a next transaction ID that are no older.")));
}

/* A power cut can undo an unlink.  Only a standby's snapshots could need the file. */
static void
remove_discarded_segments(const UndoMetaData *meta)
{
	int			count;
	UndoSegment *segments = UndoListSegments(&count);

	for (int i = 0; i < count; i++)
	{
		if (UndoIsDiscarded(segments[i], meta))
			UndoRemoveSegment(segments[i]);
	}
	pfree(segments);
}

/* After redo: number new segments above all that there have been. */
void
FinishUndoRecovery(void)
{
	int			count;
	UndoSegment *segments;
	UndoMetaData meta;
	uint64		next_number;

	UndoLedgerEndRedo();
	UndoGetMeta(&meta);
	check_horizon(meta.horizons.others);
	UndoStartClock(&meta);

	segments = UndoListExpectedSegments(&count);

	next_number = meta.next_number;
	if (count > 0)
		next_number = Max(next_number,
						  UndoNumberAfter(UndoSegmentNumber(segments[count - 1])));
	pfree(segments);

	if (!HotStandbyActive())
		remove_discarded_segments(&meta);
	pfree(UndoListExpectedSegments(&count));
	UndoPoolStart(next_number, count);
}

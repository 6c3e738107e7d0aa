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

#include "access/undo_internal.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/shmem.h"

Size
UndoShmemSize(void)
{
	Size		size = UndoPoolShmemSize();

	size = add_size(size, UndoHorizonShmemSize());
	size = add_size(size, UndoVisitShmemSize());
	size = add_size(size, UndoQueueShmemSize());
	return add_size(size, UndoWorkerShmemSize());
}

void
UndoShmemInit(void)
{
	UndoPoolShmemInit();
	UndoHorizonShmemInit();
	UndoVisitShmemInit();
	UndoQueueShmemInit();
	UndoWorkerShmemInit();
}

/* Before redo: remove the undo of tables that do not survive this start. */
void
StartupUndo(void)
{
	DIR		   *dir;
	struct dirent *entry;

	if (MakePGDirectory(UNDO_DIRECTORY) == 0)
		fsync_fname("base", true);
	else if (errno != EEXIST)
		ereport(ERROR,
				(errcode_for_file_access(),
				 errmsg("could not create directory \"%s\": %m", UNDO_DIRECTORY)));

	dir = AllocateDir(UNDO_DIRECTORY);
	while ((entry = ReadDir(dir, UNDO_DIRECTORY)) != NULL)
	{
		char		path[MAXPGPATH * 2];

		if (entry->d_name[0] != 't' && !(entry->d_name[0] == 'u' && InRecovery))
			continue;
		snprintf(path, sizeof(path), "%s/%s", UNDO_DIRECTORY, entry->d_name);
		if (unlink(path) < 0)
			ereport(ERROR,
					(errcode_for_file_access(),
					 errmsg("could not remove file \"%s\": %m", path)));
	}
	FreeDir(dir);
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

/* After redo: number new segments above all that there have been. */
void
FinishUndoRecovery(void)
{
	int			count;
	UndoSegment *segments = UndoListSegments(&count);
	uint64		next_number = UndoGetMeta(NULL).next_number;

	check_horizon(UndoGetMeta(NULL).horizon);
	if (count > 0)
		next_number = Max(next_number,
						  UndoNumberAfter(UndoSegmentNumber(segments[count - 1])));
	UndoPoolStart(next_number, count);
	pfree(segments);
}

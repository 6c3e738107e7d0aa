/*-------------------------------------------------------------------------
 *
 * undo_temp.c
 *	  The undo of temporary tables, which their own backend rolls back and discards.
 *
 * Before each commit the backend reverts whatever has aborted since the last
 * one.  So every record is either settled, and then frozen, or belongs to the
 * current transaction, or has aborted.  The commit log is never asked, and an
 * idle connection holds back nothing.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_temp.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "access/undo_internal.h"
#include "storage/ipc.h"

UndoAddress UndoTempSettledBefore = InvalidUndoAddress;

/* Our files are those from "oldest" up to, but not including, "next". */
static uint64 oldest_number = UNDO_FIRST_NUMBER;
static uint64 next_number = UNDO_FIRST_NUMBER;

/* What the unsettled records may call for. */
static bool revert_needed = false;
static bool cleanup_needed = false;

static void
remove_segments_before(uint64 number)
{
	while (oldest_number < number)
	{
		UndoRemoveSegment(MakeUndoSegment(UNDO_TEMP, oldest_number));
		oldest_number = UndoNumberAfter(oldest_number);
	}
}

/*
 * This must follow the transaction that drops the temporary tables, whose
 * commit may read undo.  The buffers die with the process.
 */
static void
unlink_segments_at_exit(int code, Datum arg)
{
	for (uint64 n = oldest_number; n < next_number; n = UndoNumberAfter(n))
	{
		RelPathStr	path = UndoSegmentPath(MakeUndoSegment(UNDO_TEMP, n));

		if (unlink(path.str) < 0 && errno != ENOENT)
			ereport(LOG,
					(errcode_for_file_access(),
					 errmsg("could not remove file \"%s\": %m", path.str)));
	}
}

UndoAddress
UndoTempNewSegment(void)
{
	static bool exit_registered = false;
	UndoSegment segment = MakeUndoSegment(UNDO_TEMP, next_number);

	if (!exit_registered)
	{
		on_shmem_exit(unlink_segments_at_exit, 0);
		exit_registered = true;
	}
	UndoCreateSegment(segment);
	next_number = UndoNumberAfter(next_number);
	return UndoSegmentStart(segment);
}

void
UndoTempNoteRecord(uint8 flags)
{
	if (flags & UNDO_RECORD_CLEANUP)
		cleanup_needed = true;
}

static void
settle_range(UndoAddress start, UndoAddress end)
{
	UndoScan	scan;
	const UndoRecordHeader *record;

	UndoBeginScan(&scan, start, end);
	while ((record = UndoScanNext(&scan)) != NULL)
	{
		if (record->flags & UNDO_RECORD_PASSIVE)
			continue;
		if (UndoGetXidStatus(record->xid, scan.address) == UNDO_XID_ABORTED)
			UndoVisitPage(record, UNDO_TEMP, UNDO_TASK_REVERT);
		else if (record->flags & UNDO_RECORD_CLEANUP)
			UndoVisitPage(record, UNDO_TEMP, UNDO_TASK_CLEAN);
	}
}

/* Leave nothing below "end" that would be wrong to take for committed. */
void
UndoTempSettle(UndoAddress end)
{
	if (!revert_needed && !cleanup_needed && !UndoSubxactAborted)
		return;

	for (uint64 n = oldest_number; n < next_number; n = UndoNumberAfter(n))
	{
		UndoAddress start = UndoSegmentStart(MakeUndoSegment(UNDO_TEMP, n));

		settle_range(Max(start, UndoTempSettledBefore),
					 Min(start + UNDO_SEGMENT_SIZE, end));
	}
}

void
UndoTempEndTransaction(UndoAddress end, bool isCommit)
{
	revert_needed = !isCommit;
	if (!isCommit)
		return;

	cleanup_needed = false;
	UndoTempSettledBefore = end;
	remove_segments_before(UndoSegmentNumber(UndoAddressSegment(end)));
}

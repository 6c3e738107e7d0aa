/*-------------------------------------------------------------------------
 *
 * undo_temp.c
 *	  The files that hold the undo of a backend's temporary tables.
 *
 * Their own backend rolls them back, in workers/undo_settle.c.  So every record is
 * either settled, and then frozen, or belongs to the current transaction, or has
 * aborted.  The commit log is never asked, and an idle connection holds back nothing.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_temp.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "access/undo/lifetime.h"
#include "storage/ipc.h"

UndoTempState UndoTemp = {UNDO_FIRST_NUMBER, UNDO_FIRST_NUMBER};

/*
 * This must follow the transaction that drops the temporary tables, whose
 * commit may read undo.  The buffers die with the process.
 */
static void
unlink_segments_at_exit(int code, Datum arg)
{
	for (uint64 n = UndoTemp.oldest_number; n < UndoTemp.next_number; n = UndoNumberAfter(n))
	{
		RelPathStr	path = UndoSegmentPath(MakeUndoSegment(UNDO_TEMP, n));

		if (n > UndoTemp.oldest_number)
			UndoPoolNoteTemp(-1);
		if (unlink(path.str) < 0 && errno != ENOENT)
			ereport(LOG,
					(errcode_for_file_access(),
					 errmsg("could not remove file \"%s\": %m", path.str)));
	}
}

/* Create our next temporary segment, and return where to append. */
UndoAddress
UndoTempNewSegment(void)
{
	static bool exit_registered = false;
	UndoSegment segment = MakeUndoSegment(UNDO_TEMP, UndoTemp.next_number);

	if (!exit_registered)
	{
		on_shmem_exit(unlink_segments_at_exit, 0);
		exit_registered = true;
	}
	UndoCreateSegment(segment);
	if (UndoTemp.next_number > UndoTemp.oldest_number)
		UndoPoolNoteTemp(1);
	UndoTemp.next_number = UndoNumberAfter(UndoTemp.next_number);
	return UndoSegmentStart(segment);
}

/* No page shows an aborted change any more.  Keep only the segment in use. */
void
UndoTempMarkSettled(void)
{
	Assert(UndoTemp.end >= UndoTempSettledBefore);

	UndoTempSettledBefore = UndoTemp.end;
	UndoTemp.revert_needed = UndoTemp.cleanup_needed = false;

	while (UndoNumberAfter(UndoTemp.oldest_number) < UndoTemp.next_number)
	{
		UndoRemoveSegment(MakeUndoSegment(UNDO_TEMP, UndoTemp.oldest_number));
		UndoTemp.oldest_number = UndoNumberAfter(UndoTemp.oldest_number);
		UndoPoolNoteTemp(-1);
	}
}

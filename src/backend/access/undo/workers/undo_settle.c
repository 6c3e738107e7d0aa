/*-------------------------------------------------------------------------
 *
 * undo_settle.c
 *	  Rolls back temporary tables, which no worker can reach.
 *
 * An abort cannot do it, as it must not fail.  So the backend does it when it next
 * commits, or writes to a temporary table, or is about to go idle with much undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_settle.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "access/xact.h"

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

/* Leave nothing that would be wrong to take for committed once we commit. */
static void
settle_all(void)
{
	for (uint64 n = UndoTemp.oldest_number; n < UndoTemp.next_number; n = UndoNumberAfter(n))
	{
		UndoAddress start = UndoSegmentStart(MakeUndoSegment(UNDO_TEMP, n));

		settle_range(Max(start, UndoTempSettledBefore),
					 Min(start + UNDO_SEGMENT_SIZE, UndoTemp.end));
	}
}

/* Before this transaction's first temporary record, and with no page locked. */
void
UndoSettleAborted(void)
{
	Assert(NoPageIsLockedByMe());
	Assert(UndoTemp.revert_needed);
	settle_all();
	UndoTempMarkSettled();
}

/* Outside a transaction.  If this fails, it is not tried again for the same undo. */
void
UndoSettleWhenIdle(void)
{
	static UndoAddress tried = InvalidUndoAddress;

	if (!UndoTemp.revert_needed || tried == UndoTemp.end ||
		UndoNumberAfter(UndoTemp.oldest_number) == UndoTemp.next_number)
		return;

	tried = UndoTemp.end;
	StartTransactionCommand();
	CommitTransactionCommand();
}

/* Must follow everything that can run user code. */
void
PreCommit_Undo(void)
{
	if (UndoTemp.end > UndoTempSettledBefore &&
		(UndoTemp.revert_needed || UndoTemp.cleanup_needed || UndoSubxactAborted))
		settle_all();
}

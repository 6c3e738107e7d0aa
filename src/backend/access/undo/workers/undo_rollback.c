/*-------------------------------------------------------------------------
 *
 * undo_rollback.c
 *	  Goes through undo and has the pages that it names reverted or cleaned.
 *
 * Reverting a page takes back every aborted change on it, so the order of
 * visits does not matter, and a second visit finds nothing to do.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_rollback.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/workers.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "tcop/utility.h"
#include "utils/fmgrprotos.h"
#include "utils/injection_point.h"
#include "utils/snapmgr.h"

/* The record that we acted on last, to spare lookups and visits. */
typedef struct SweepMemory
{
	FullTransactionId xid;
	bool		owed;
	bool		top_aborted;
	RelFileLocator locator;
	BlockNumber block;
	UndoFileList files;
} SweepMemory;

bool		ignore_damaged_undo = false;

/*
 * Workers use short transactions, for locks and buffer pins.  Looking up an
 * xid's status needs a recent snapshot too.  In single-user mode the caller's
 * transaction serves.
 */
void
UndoBeginWork(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (!IsUnderPostmaster)
		return;
	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(context);
}

/* End what UndoBeginWork() began, and so release its locks. */
void
UndoEndWork(void)
{
	MemoryContext context = CurrentMemoryContext;

	UndoJudgeAs(InvalidOid);
	if (!IsUnderPostmaster)
		return;
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

/*
 * In a worker's PG_CATCH: log the error at elevel, keep its message if wanted,
 * and end the transaction.
 */
void
UndoRecoverFromError(MemoryContext context, int elevel, char *message)
{
	ErrorData  *error;

	UndoJudgeAs(InvalidOid);
	if (!IsUnderPostmaster)
		PG_RE_THROW();

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	LWLockReleaseAll();
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(context);
	RESUME_INTERRUPTS();

	if (message != NULL)
		strlcpy(message, error->message, UNDO_ERROR_LENGTH);
	error->elevel = elevel;
	ThrowErrorData(error);
	FreeErrorData(error);
}

/*
 * Is this the record of an aborted transaction?  A subtransaction's waits for
 * the top level to end: only its backend knows whether the table skips WAL.
 */
static bool
rollback_is_owed(const UndoRecordHeader *record, UndoAddress address,
				 SweepMemory *last)
{
	if (record->flags & (UNDO_RECORD_PASSIVE | UNDO_RECORD_REVERTED))
		return false;
	if (!FullTransactionIdEquals(record->xid, last->xid))
	{
		last->xid = record->xid;
		last->block = InvalidBlockNumber;
		last->owed = UndoGetXidStatus(record->xid, address) == UNDO_XID_ABORTED &&
			!TransactionIdIsInProgress(record->top_xid);
		last->top_aborted = last->owed &&
			UndoGetXidStatus(UndoRecordTopXid(record), address) == UNDO_XID_ABORTED;
	}

	/* Such a file goes with its transaction.  A crash leaves it in any state. */
	if ((record->flags & UNDO_RECORD_SKIPS_WAL) && last->top_aborted)
		return false;
	return last->owed;
}

static bool
needs_visit(const UndoRecordHeader *record, UndoAddress address, UndoTask task,
			SweepMemory *last)
{
	UndoJudgeAs(record->locator.dbOid);
	if (task == UNDO_TASK_CLEAN ? !(record->flags & UNDO_RECORD_CLEANUP) :
		!rollback_is_owed(record, address, last))
		return false;
	if (record->block == last->block &&
		RelFileLocatorEquals(record->locator, last->locator))
		return false;
	last->locator = record->locator;
	last->block = record->block;
	return true;
}

/* Look at the record itself, not a scan's copy.  If it is gone, so is the need. */
static bool
is_reverted_now(const UndoRecordHeader *record, UndoAddress address)
{
	UndoReader	reader = {0};
	const UndoRecordHeader *now = UndoReadRecord(&reader, record->xid, address);
	bool		reverted = now == NULL || (now->flags & UNDO_RECORD_REVERTED);

	UndoReaderRelease(&reader);
	return reverted;
}

/* Visit a locked target.  Returns whether a probe finds a rollback owed there. */
static bool
visit_with_proof(const UndoRecordHeader *record, UndoAddress address, UndoTask task,
				 SweepMemory *last)
{
	UndoVisitResult result = UndoVisitPage(record, UndoAddressKind(address), task);

	if (result < UNDO_VISIT_NO_PAGE || task == UNDO_TASK_CLEAN)
		return result == UNDO_VISIT_OWED;

	/* VACUUM may have reverted and truncated since we read the record. */
	if (UndoFileIsDropped(&last->files, record->locator) || is_reverted_now(record, address))
		return false;
	if (task == UNDO_TASK_REVERT)
		UndoReportNoProof(record, result);
	return true;
}

static void
continue_sweep(UndoSweep *sweep, UndoScan *scan, UndoTask task,
			   const UndoHorizons *cutoffs, SweepMemory *last)
{
	const UndoRecordHeader *record;

	while ((record = UndoScanNext(scan)) != NULL)
	{
		if (!needs_visit(record, scan->address, task, last))
			continue;
		if (task == UNDO_TASK_REVERT)
			INJECTION_POINT("undo-before-revert", NULL);
		if (cutoffs != NULL)
			UndoCleanupCutoff = UndoHorizonOf(cutoffs, record->locator.dbOid);

		if (UndoLockTarget(record->locator))
			visit_with_proof(record, scan->address, task, last);
		else
			sweep->incomplete = true;
	}
}

static void
sweep_error_context(void *arg)
{
	const UndoSweep *sweep = arg;

	errcontext("processing undo file \"%s\"",
			   UndoSegmentPath(UndoAddressSegment(sweep->start)).str);
}

/*
 * Do a task for a range that cannot be discarded meanwhile.  A page that fails
 * does not keep the others from their turn; only the first failure is logged.
 * Cleaning needs "cutoffs", before which every snapshot sees all commits.
 */
void
UndoRunSweep(UndoSweep *sweep, UndoTask task, const UndoHorizons *cutoffs)
{
	MemoryContext context = CurrentMemoryContext;
	UndoScan   *scan = palloc_object(UndoScan);
	SweepMemory *last = palloc0_object(SweepMemory);
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = sweep_error_context,
		.arg = sweep
	};

	Assert(task != UNDO_TASK_PROBE);
	Assert((task == UNDO_TASK_CLEAN) == (cutoffs != NULL));

	last->files.context = context;
	sweep->incomplete = false;
	sweep->error[0] = '\0';
	UndoBeginScan(scan, sweep->start, sweep->end);
	scan->intact = !sweep->has_gaps;

	while (scan->next < scan->end)
	{
		UndoBeginWork();
		PG_TRY();
		{
			error_context_stack = &callback;
			continue_sweep(sweep, scan, task, cutoffs, last);
			UndoEndWork();
		}
		PG_CATCH();
		{
			if (!ignore_damaged_undo || geterrcode() != ERRCODE_DATA_CORRUPTED)
				sweep->incomplete = true;
			UndoRecoverFromError(context, sweep->error[0] ? DEBUG1 : WARNING,
								 sweep->error);
		}
		PG_END_TRY();
	}
	UndoCleanupCutoff = InvalidFullTransactionId;
	if (last->files.locators != NULL)
		pfree(last->files.locators);
	pfree(last);
	pfree(scan);
}

/* The next record of a segment that the discard worker may remove. */
static const UndoRecordHeader *
next_unless_discarded(UndoScan *scan)
{
	const UndoRecordHeader *record = NULL;
	UndoAddress page = UndoAddressPage(scan->next);

	if (scan->next >= scan->end)
		return NULL;
	if (page == scan->loaded &&
		UndoAddressOffset(scan->next) < ((PageHeader) scan->copy.data)->pd_lower)
		return UndoScanNext(scan);

	UndoLockSegments(false);
	if (UndoLedgerHas(UndoAddressSegment(page)) ||
		(!UndoLedgerHasStruck(UndoAddressSegment(page)) && UndoSegmentExists(UndoAddressSegment(page))))
		record = UndoScanNext(scan);
	UndoUnlockSegments();
	CHECK_FOR_INTERRUPTS();
	return record;
}

/*
 * In a backend: do a task for all rollbacks owed in one database, which the
 * caller has locked, or in every one.
 */
static bool
search_all_segments(Oid database, UndoTask task)
{
	int			count;
	UndoSegment *segments = UndoListExpectedSegments(&count);
	SweepMemory last = {.files.context = CurrentMemoryContext};
	bool		found = false;

	for (int i = 0; i < count && !found; i++)
	{
		UndoScan	scan;
		const UndoRecordHeader *record;

		UndoLockSegments(false);
		UndoBeginSegmentScan(&scan, segments[i]);
		UndoUnlockSegments();

		while (!found && (record = next_unless_discarded(&scan)) != NULL)
		{
			if (OidIsValid(database) && record->locator.dbOid != database)
				continue;
			if (needs_visit(record, scan.address, task, &last))
				found = (!OidIsValid(database) && !UndoLockTarget(record->locator)) ||
					visit_with_proof(record, scan.address, task, &last);
		}
	}
	pfree(segments);
	return found;
}

/* The same, and then go back to judging our own database's xids. */
static bool
visit_owed_pages(Oid database, UndoTask task)
{
	volatile bool found = false;

	PG_TRY();
	{
		found = search_all_segments(database, task);
	}
	PG_FINALLY();
	{
		UndoJudgeAs(InvalidOid);
	}
	PG_END_TRY();
	return found;
}

/*
 * Before a database's files are copied: aborted changes would become permanent
 * in the copy.  The caller's lock keeps everyone else out of the database.
 */
void
UndoFinishRollbacks(Oid dboid)
{
	if (UndoPoolCount() > 0 && !UndoDatabaseIsAllHeap(dboid))
		visit_owed_pages(dboid, UNDO_TASK_REVERT);
}

/*
 * For pg_upgrade: does any page still hold the change of an aborted transaction?
 * This reads all of undo, and needs no worker.
 */
Datum
binary_upgrade_rollback_is_pending(PG_FUNCTION_ARGS)
{
	if (!IsBinaryUpgrade && !superuser())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be superuser to look for pending rollbacks")));
	PreventCommandDuringRecovery("binary_upgrade_rollback_is_pending()");
	PG_RETURN_BOOL(visit_owed_pages(InvalidOid, UNDO_TASK_PROBE));
}

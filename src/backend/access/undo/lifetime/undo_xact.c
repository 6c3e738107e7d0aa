/*-------------------------------------------------------------------------
 *
 * undo_xact.c
 *	  Where the current transaction appends, and what happens when it ends.
 *
 * Abort does nothing here that could fail, and records nothing: the discard worker
 * finds aborted transactions by reading their undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/lifetime/undo_xact.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/history.h"
#include "access/undo/lifetime.h"
#include "access/xact.h"
#include "miscadmin.h"

uint64		UndoBytesWritten = 0;
bool		UndoSubxactAborted = false;

typedef struct UndoWriter
{
	bool		borrowed;		/* the pool must hear of our end */
	UndoAddress position;		/* the end of the last record; or invalid */
	uint64		written;
} UndoWriter;

static UndoWriter writers[UNDO_NUM_KINDS];

static void
report_holder_of_full_disk(void *arg)
{
	UndoHolder	holder;

	if (geterrcode() != ERRCODE_DISK_FULL)
		return;
	UndoFindHolder(&holder);
	errdetail_undo_holder(&holder);
}

static bool
has_room_after(UndoAddress position)
{
	return position != InvalidUndoAddress &&
		UndoPlaceRecord(position, UNDO_MAX_RECORD_SIZE) != InvalidUndoAddress;
}

static UndoAddress
create_segment(UndoKind kind)
{
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = report_holder_of_full_disk
	};
	UndoAddress position;

	error_context_stack = &callback;
	position = kind == UNDO_TEMP ? UndoTempNewSegment() : UndoPoolCreate(kind);
	error_context_stack = callback.previous;
	return position;
}

static pg_noinline void
change_segment(UndoKind kind)
{
	UndoWriter *writer = &writers[kind];
	bool		first = writer->position == InvalidUndoAddress;

	if (kind != UNDO_TEMP)
	{
		/* Close a full one before any wait, so that it is not in the way. */
		if (!first)
			UndoPoolRelease(kind, InvalidUndoAddress, 0);
		writer->position = InvalidUndoAddress;
		writer->borrowed = true;
		UndoNeedsCommitTime |= kind == UNDO_HISTORY;

		/* Whoever has filled one segment is likely to fill the next. */
		if (first)
			writer->position = UndoPoolBorrow(kind, !UndoIsHalfFull());
		if (writer->position != InvalidUndoAddress)
			return;
	}

	/* A backend keeps one temporary segment for good, so that is not counted. */
	if (!(kind == UNDO_TEMP && first) && !UndoWaitAtLimit())
		UndoReportLimit();
	writer->position = create_segment(kind);
}

/*
 * See to it that our segment of this kind has room for any record.  This may wait for
 * the workers, so no page may be locked.
 */
void
UndoReserve(UndoKind kind)
{
	Assert(NoPageIsLockedByMe());

	(void) GetCurrentTransactionId();
	if (unlikely(!has_room_after(writers[kind].position)))
		change_segment(kind);
	Assert(has_room_after(writers[kind].position));
}

/* Lock the pages for the one record that UndoReserve() has made room for. */
void
UndoPrepareAppend(UndoAppend *append, UndoKind kind, const UndoRecordHeader *record,
				  FullTransactionId keep_until)
{
	UndoAddress address;

	Assert(CritSectionCount == 0);
	Assert(record->size >= sizeof(UndoRecordHeader));

	if (unlikely(!has_room_after(writers[kind].position)))
		elog(ERROR, "no room was reserved for undo");
	address = UndoPlaceRecord(writers[kind].position, record->size);
	UndoLockAppend(append, kind == UNDO_HISTORY ? address | UNDO_ADDRESS_HISTORY : address,
				   record, keep_until);
}

/* Write the record, in the critical section that changes its table page. */
void
UndoPerformAppend(UndoAppend *append)
{
	UndoKind	kind = UndoAddressIsHistory(append->address) ? UNDO_HISTORY :
		UndoAddressKind(append->address);
	UndoWriter *writer = &writers[kind];

	Assert(CritSectionCount > 0);
	writer->position = UndoWriteAppend(append);
	writer->written += append->record->size;
	UndoBytesWritten += append->record->size;

	if (kind == UNDO_TEMP)
	{
		UndoTemp.end = writer->position;
		UndoTemp.cleanup_needed |= (append->record->flags & UNDO_RECORD_CLEANUP) != 0;
	}
}

/*
 * Call this once we have left the running transactions.  PREPARE counts as an abort:
 * neither settles temporary tables.
 */
void
AtEOXact_Undo(bool isCommit)
{
	AtEOXact_UndoClock();
	UndoUnpinHistory();

	for (int kind = 0; kind < UNDO_NUM_KINDS; kind++)
	{
		UndoWriter *writer = &writers[kind];

		if (!writer->borrowed)
			continue;
		UndoPoolRelease(kind, has_room_after(writer->position) ? writer->position : InvalidUndoAddress,
						writer->written);
		if ((!isCommit || UndoSubxactAborted) && writer->written > UNDO_SMALL_ROLLBACK)
			UndoHurryRollbacks();
		memset(writer, 0, sizeof(UndoWriter));
	}

	if (UndoTemp.end > UndoTempSettledBefore)
	{
		UndoTemp.revert_needed = true;
		if (isCommit)
			UndoTempMarkSettled();
	}
	UndoSubxactAborted = false;
}

/* Only a subtransaction with an xid can have left changes to revert. */
void
AtSubAbort_Undo(void)
{
	if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		UndoSubxactAborted = true;
}

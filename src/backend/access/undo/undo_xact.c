/*-------------------------------------------------------------------------
 *
 * undo_xact.c
 *	  Where the current transaction appends, and what happens when it ends.
 *
 * Abort does nothing here that could fail, and requests nothing: the discard
 * worker finds aborted transactions by reading their undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_xact.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "access/xact.h"

/* Might a page hold changes of ours beneath aborted ones? */
bool		UndoSubxactAborted = false;

typedef struct UndoWriter
{
	bool		borrowed;		/* the pool must hear of our end */
	UndoAddress position;		/* the end of the last record; or invalid */
	uint64		written;
} UndoWriter;

static UndoWriter writers[UNDO_NUM_KINDS];

/* Where a record goes that follows "position"; invalid if it does not fit. */
static UndoAddress
place_record(UndoAddress position, Size size)
{
	UndoAddress address = position;
	UndoAddress last_page;

	if (UndoAddressOffset(position) == 0)
		address = position + UNDO_PAGE_START;
	else if (UndoAddressOffset(position) + size > UNDO_PAGE_END)
		address = UndoAddressPage(position) + BLCKSZ + UNDO_PAGE_START;

	last_page = size > UNDO_PAGE_CAPACITY ? address + BLCKSZ : address;
	if (UndoAddressSegment(last_page) != UndoAddressSegment(position))
		return InvalidUndoAddress;
	return address;
}

/* Might the next record not fit *current, our segment?  That is 0 if none. */
bool
UndoMayNeedSegment(UndoKind kind, UndoSegment *current)
{
	UndoAddress position = writers[kind].position;

	*current = UndoAddressSegment(position);
	return position == InvalidUndoAddress ||
		place_record(position, UNDO_MAX_RECORD_SIZE) == InvalidUndoAddress;
}

/* Find room for a record.  It is taken only by UndoAdvance(). */
UndoAddress
UndoReserve(UndoKind kind, Size size)
{
	UndoWriter *writer = &writers[kind];

	for (;;)
	{
		bool		full = writer->position != InvalidUndoAddress;

		if (full)
		{
			UndoAddress address = place_record(writer->position, size);

			if (address != InvalidUndoAddress)
				return address;
		}

		if (kind == UNDO_TEMP)
			writer->position = UndoTempNewSegment();
		else
		{
			writer->borrowed = true;
			writer->position = InvalidUndoAddress;	/* in case of error */
			writer->position = UndoPoolAcquire(kind, full);
		}
	}
}

void
UndoAdvance(UndoAddress end, Size size)
{
	UndoWriter *writer = &writers[UndoAddressKind(end)];

	writer->position = end;
	writer->written += size;
}

/* Must follow everything that can run user code. */
void
PreCommit_Undo(void)
{
	if (writers[UNDO_TEMP].position > UndoTempSettledBefore)
		UndoTempSettle(writers[UNDO_TEMP].position);
}

/* PREPARE counts as an abort: neither settles temporary tables. */
void
AtEOXact_Undo(bool isCommit)
{
	for (int kind = 0; kind < UNDO_TEMP; kind++)
	{
		UndoWriter *writer = &writers[kind];

		if (!writer->borrowed)
			continue;
		UndoPoolRelease(kind, writer->position, writer->written);
		memset(writer, 0, sizeof(UndoWriter));
	}

	if (writers[UNDO_TEMP].position > UndoTempSettledBefore)
		UndoTempEndTransaction(writers[UNDO_TEMP].position, isCommit);
	UndoSubxactAborted = false;
}

void
AtSubAbort_Undo(void)
{
	if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		UndoSubxactAborted = true;
}

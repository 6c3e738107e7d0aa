/*-------------------------------------------------------------------------
 *
 * undo_ledger.c
 *	  Remembers which segments must exist.
 *
 * Rollbacks are found by reading undo, so a lost file would pass for one
 * without aborted changes.  A segment is entered here before its first record,
 * and struck off when the horizon has passed all that it holds.  Only after
 * that may recovery find its file missing, or with gaps.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_ledger.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* The block ids of our WAL records. */
#define BLOCK_LEDGER		0
#define BLOCK_FIRST_PAGE	1

static UndoLedgerData *
ledger_of(Buffer buffer)
{
	return (UndoLedgerData *) (BufferGetPage(buffer) + UNDO_PAGE_START);
}

static Buffer
lock_ledger_block(UndoKind kind, BlockNumber block, int mode)
{
	UndoAddress address = UndoSegmentStart(MakeUndoSegment(kind, UNDO_META_NUMBER)) +
		block * BLCKSZ;
	Buffer		buffer = UndoReadPage(address, RBM_NORMAL);

	LockBuffer(buffer, mode);
	UndoCheckPage(BufferGetPage(buffer), address);
	return buffer;
}

static Buffer
lock_ledger_for(UndoSegment segment, int mode)
{
	uint64		range = UndoSegmentNumber(segment) / UNDO_LEDGER_NUMBERS;

	return lock_ledger_block(UndoSegmentKind(segment),
							 1 + range % (UNDO_META_BLOCKS - 1), mode);
}

static bool
has_number(const UndoLedgerData *ledger, uint64 number)
{
	uint64		bit = number - ledger->first_number;

	return bit < UNDO_LEDGER_NUMBERS &&
		(ledger->bits[bit / BITS_PER_BYTE] & 1 << bit % BITS_PER_BYTE) != 0;
}

static bool
is_blank(const UndoLedgerData *ledger)
{
	return pg_memory_is_all_zeros(ledger->bits, sizeof(ledger->bits));
}

/* While its page still serves an earlier range, a number cannot be entered. */
static void
set_number(UndoLedgerData *ledger, uint64 number, bool present)
{
	uint64		bit = number % UNDO_LEDGER_NUMBERS;

	if (ledger->first_number != number - bit && !is_blank(ledger))
		return;
	ledger->first_number = number - bit;
	if (present)
		ledger->bits[bit / BITS_PER_BYTE] |= 1 << bit % BITS_PER_BYTE;
	else
		ledger->bits[bit / BITS_PER_BYTE] &= ~(1 << bit % BITS_PER_BYTE);
}

/* Enter a new segment, and give it the first page that a scan will expect. */
void
UndoLedgerEnter(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_EXCLUSIVE);
	Buffer		first = UndoReadPage(UndoSegmentStart(segment), RBM_ZERO_AND_LOCK);

	START_CRIT_SECTION();
	set_number(ledger_of(ledger), UndoSegmentNumber(segment), true);
	UndoInitPage(BufferGetPage(first));
	MarkBufferDirty(ledger);
	MarkBufferDirty(first);
	if (UndoSegmentKind(segment) == UNDO_PERMANENT)
	{
		XLogRecPtr	lsn;

		XLogBeginInsert();
		XLogRegisterBuffer(BLOCK_LEDGER, ledger, REGBUF_STANDARD);
		XLogRegisterBuffer(BLOCK_FIRST_PAGE, first, REGBUF_WILL_INIT | REGBUF_STANDARD);
		XLogRegisterData(&segment, sizeof(segment));
		lsn = XLogInsert(RM_UNDO_ID, XLOG_UNDO_ENTER);
		PageSetLSN(BufferGetPage(ledger), lsn);
		PageSetLSN(BufferGetPage(first), lsn);
	}
	END_CRIT_SECTION();
	UnlockReleaseBuffer(first);
	UnlockReleaseBuffer(ledger);
}

/* The file must stay until WAL is flushed up to the result. */
XLogRecPtr
UndoLedgerStrike(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_EXCLUSIVE);
	XLogRecPtr	lsn = InvalidXLogRecPtr;

	START_CRIT_SECTION();
	set_number(ledger_of(ledger), UndoSegmentNumber(segment), false);
	MarkBufferDirty(ledger);
	if (UndoSegmentKind(segment) == UNDO_PERMANENT)
	{
		XLogBeginInsert();
		XLogRegisterBuffer(BLOCK_LEDGER, ledger, REGBUF_STANDARD);
		XLogRegisterData(&segment, sizeof(segment));
		lsn = XLogInsert(RM_UNDO_ID, XLOG_UNDO_STRIKE);
		PageSetLSN(BufferGetPage(ledger), lsn);
	}
	END_CRIT_SECTION();
	UnlockReleaseBuffer(ledger);
	return lsn;
}

void
UndoRedoLedger(XLogReaderState *record, bool enter)
{
	UndoSegment segment;
	Buffer		buffer;

	memcpy(&segment, XLogRecGetData(record), sizeof(segment));
	if (enter)
	{
		buffer = XLogInitBufferForRedo(record, BLOCK_FIRST_PAGE);
		UndoInitPage(BufferGetPage(buffer));
		PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
		MarkBufferDirty(buffer);
		UnlockReleaseBuffer(buffer);
	}

	if (XLogReadBufferForRedo(record, BLOCK_LEDGER, &buffer) == BLK_NEEDS_REDO)
	{
		set_number(ledger_of(buffer), UndoSegmentNumber(segment), enter);
		PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
		MarkBufferDirty(buffer);
	}
	if (BufferIsValid(buffer))
		UnlockReleaseBuffer(buffer);
}

bool
UndoLedgerHas(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_SHARE);
	bool		found = has_number(ledger_of(ledger), UndoSegmentNumber(segment));

	UnlockReleaseBuffer(ledger);
	return found;
}

/* Add the segments that one page of a ledger has to a palloc'd array. */
static UndoSegment *
append_entered(UndoSegment *segments, int *count, UndoKind kind, BlockNumber block)
{
	Buffer		buffer = lock_ledger_block(kind, block, BUFFER_LOCK_SHARE);
	const UndoLedgerData *ledger = ledger_of(buffer);

	if (!is_blank(ledger))
	{
		segments = repalloc_array(segments, UndoSegment, *count + UNDO_LEDGER_NUMBERS);
		for (uint64 i = 0; i < UNDO_LEDGER_NUMBERS; i++)
		{
			if (has_number(ledger, ledger->first_number + i))
				segments[(*count)++] = MakeUndoSegment(kind, ledger->first_number + i);
		}
	}
	UnlockReleaseBuffer(buffer);
	return segments;
}

/* The segments that are on disk or should be, oldest first. */
UndoSegment *
UndoListExpectedSegments(int *count)
{
	UndoSegment *segments = UndoListSegments(count);

	for (int kind = 0; kind < UNDO_TEMP; kind++)
	{
		for (BlockNumber block = 1; block < UNDO_META_BLOCKS; block++)
			segments = append_entered(segments, count, kind, block);
	}
	*count = UndoSortSegments(segments, *count);
	return segments;
}

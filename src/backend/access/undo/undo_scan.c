/*-------------------------------------------------------------------------
 *
 * undo_scan.c
 *	  Reads the record headers of a segment in the order of their writing.
 *
 * The scan works on a copy of each page, and so holds nothing between calls.
 * It moves on before it raises an error, so that a caller can carry on past
 * damage.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_scan.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_internal.h"
#include "miscadmin.h"

void
UndoBeginScan(UndoScan *scan, UndoAddress start, UndoAddress end)
{
	scan->next = start;
	scan->end = end;
	scan->address = scan->loaded = InvalidUndoAddress;
	scan->newest_xid = InvalidFullTransactionId;
	scan->past_gaps = false;
}

/* Scan a whole file.  Hold UndoLockSegments() unless it cannot go. */
void
UndoBeginSegmentScan(UndoScan *scan, UndoSegment segment)
{
	UndoAddress start = UndoSegmentStart(segment);

	UndoBeginScan(scan, start, start + (uint64) UndoSegmentBlocks(segment) * BLCKSZ);
}

/* Returns false for a page that was never written. */
static bool
load_page(UndoScan *scan, UndoAddress address)
{
	Buffer		buffer = UndoPinRecentPage(address);
	FullTransactionId newest;

	CHECK_FOR_INTERRUPTS();

	if (!BufferIsValid(buffer))
		buffer = UndoReadPage(address, RBM_NORMAL);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(scan->copy.data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);

	if (PageIsNew(scan->copy.data))
		return false;
	UndoCheckPage(scan->copy.data, address);

	newest = UndoPageGetOpaque(scan->copy.data)->newest_xid;
	scan->newest_xid = FullTransactionIdNewer(scan->newest_xid, newest);
	scan->loaded = UndoAddressPage(address);
	return true;
}

const UndoRecordHeader *
UndoScanNext(UndoScan *scan)
{
	while (scan->next < scan->end)
	{
		UndoAddress address = scan->next;
		UndoAddress page = UndoAddressPage(address);
		uint32		offset = UndoAddressOffset(address);
		const UndoRecordHeader *record;

		scan->next = page + BLCKSZ;
		if (scan->loaded != page && !load_page(scan, address))
		{
			/*
			 * Pages are written in order.  Redo leaves gaps only in segments
			 * that had been discarded.
			 */
			if (scan->loaded != page - BLCKSZ && !scan->past_gaps)
				scan->next = scan->end;
			continue;
		}

		if (offset == 0)
			offset = MAXALIGN(UNDO_PAGE_START +
							  UndoPageGetOpaque(scan->copy.data)->continuation);
		if (offset >= ((PageHeader) scan->copy.data)->pd_lower ||
			page + offset >= scan->end)
			continue;

		record = UndoPageGetRecord(scan->copy.data, offset);
		if (record == NULL)
			UndoReportCorruption(address,
								 psprintf(_("There is no valid record at offset %u."),
										  offset));

		scan->address = page + offset;
		if (record->size <= UNDO_PAGE_CAPACITY)
			scan->next = scan->address + MAXALIGN(record->size);
		return record;
	}
	return NULL;
}

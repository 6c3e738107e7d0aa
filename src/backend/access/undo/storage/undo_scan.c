/*-------------------------------------------------------------------------
 *
 * undo_scan.c
 *	  Reads the record headers of a segment in the order of their writing.
 *
 * The scan works on a copy of each page, and so holds nothing between calls.
 * It moves on before it raises an error, so that a caller can carry on past
 * damage.
 *
 * Each page says whether the next one was written, so an empty page is never
 * taken for the end.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_scan.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "miscadmin.h"

/*
 * Scan a range of one segment that has been written, and that cannot be discarded
 * meanwhile.
 */
void
UndoBeginScan(UndoScan *scan, UndoAddress start, UndoAddress end)
{
	scan->next = start;
	scan->end = end;
	scan->address = scan->loaded = InvalidUndoAddress;
	scan->newest_xid = InvalidFullTransactionId;
	scan->is_history = false;
	scan->intact = true;
}

/*
 * Scan a whole segment.  Hold UndoLockSegments() unless it cannot go.  One that
 * is not in the ledger may have been discarded, and partly rebuilt by redo.
 */
void
UndoBeginSegmentScan(UndoScan *scan, UndoSegment segment)
{
	UndoAddress start = UndoSegmentStart(segment);

	UndoBeginScan(scan, start, start + UNDO_SEGMENT_SIZE);
	if (UndoLedgerHas(segment))
		return;
	scan->intact = false;
	scan->end = start + (uint64) UndoSegmentBlocks(segment) * BLCKSZ;
}

/* Returns false for a page that has no records, and need not have. */
static bool
load_page(UndoScan *scan, UndoAddress address)
{
	bool		intact = scan->intact;
	Buffer		buffer;
	FullTransactionId newest;

	CHECK_FOR_INTERRUPTS();

	if (intact && scan->loaded != InvalidUndoAddress &&
		!(UndoPageGetOpaque(scan->copy.data)->flags & UNDO_PAGE_HAS_NEXT))
	{
		scan->next = scan->end;
		return false;
	}

	scan->intact = false;		/* in case of error */
	buffer = UndoPinRecentPage(address);
	if (!BufferIsValid(buffer))
		buffer = UndoReadPage(address, RBM_NORMAL);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(scan->copy.data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);

	if (!intact && PageIsNew(scan->copy.data))
		return false;
	UndoCheckPage(scan->copy.data, address);
	scan->intact = intact;

	newest = UndoPageGetOpaque(scan->copy.data)->newest_xid;
	scan->newest_xid = FullTransactionIdNewer(scan->newest_xid, newest);
	scan->is_history |= (UndoPageGetOpaque(scan->copy.data)->flags & UNDO_PAGE_HISTORY) != 0;
	scan->loaded = UndoAddressPage(address);
	return true;
}

/*
 * NULL at the end.  The record lasts until the next call; of an oversize one, only the
 * first page is there.
 */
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
			continue;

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

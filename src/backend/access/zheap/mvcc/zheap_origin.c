/*-------------------------------------------------------------------------
 *
 * zheap_origin.c
 *	  Finds the transaction and the command that made a version of a row.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_origin.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"

/* Somewhat short of 2^31, as age() may go by a later xid than we do. */
#define ANCIENT_XID_AGE 2100000000

static bool
record_changes_row(const ZHeapRecord *record, UndoAddress address, OffsetNumber offset)
{
	ZHeapEntries entries = zheap_entries_of(record, address);
	ZHeapEntry	entry;

	if (record->undo.flags & UNDO_RECORD_REVERTED)
		return false;
	while (zheap_next_entry(&entries, &entry))
	{
		if (entry.kind == ZHEAP_ENTRY_RUN ? entry.offset <= offset :
			entry.kind != ZHEAP_ENTRY_LOCK && entry.offset == offset)
			return true;
	}
	return false;
}

static bool
summary_changes_row(const ZHeapSummary *summary, const void *offset)
{
	return zheap_summary_has(summary, summary->changed, *(const OffsetNumber *) offset);
}

/*
 * Search from the version's origin for the record that made it.  With
 * only_mine, give up where no more records of ours can follow.
 *
 * The walk that set the origin has passed every unfinished change of this row,
 * so the page may have changed at will since.
 */
static void
search_origin(ZHeapVersion *version, const ItemPointerData *tid, bool only_mine)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);
	ZHeapCursor cursor = {version->origin, ItemPointerGetBlockNumber(tid), 0, -1};
	UndoReader	reader = {0};
	const ZHeapRecord *record = zheap_cursor_peek(&cursor, &reader);

	if (record != NULL)
		cursor.base = record->sequence;

	while ((record = zheap_cursor_read(&cursor, &reader)) != NULL &&
		   !record_changes_row(record, cursor.link.address, offset))
	{
		if (only_mine &&
			(record->undo.flags & ZHEAP_RECORD_SHARED ?
			 FullTransactionIdPrecedes(cursor.link.xid, GetTopFullTransactionIdIfAny()) :
			 !zheap_xid_is_mine(record->undo.xid)))
		{
			UndoReaderRelease(&reader);
			return;
		}
		cursor.link = zheap_longest_skip(record, summary_changes_row, &offset).skip;
	}

	version->resolved = true;
	version->origin.xid = record ? record->undo.xid : cursor.link.xid;
	version->origin.address = record ? cursor.link.address : InvalidUndoAddress;
	version->cmin = record ? record->cid : FirstCommandId;
	UndoReaderRelease(&reader);
}

/* The cost grows with the page's changes since, so do this only on demand. */
void
zheap_version_resolve(ZHeapVersion *version, const ItemPointerData *tid)
{
	if (!version->resolved)
		search_origin(version, tid, false);
}

/*
 * Did we make the version?  That goes for rows that we stored frozen too, and
 * thus for all those that we have rewritten.
 */
bool
zheap_version_is_mine(ZHeapVersion *version, const ItemPointerData *tid)
{
	FullTransactionId top = GetTopFullTransactionIdIfAny();

	if (!FullTransactionIdIsValid(top) ||
		FullTransactionIdPrecedes(version->origin.xid, top))
		return false;
	if (!version->resolved)
		search_origin(version, tid, true);
	return version->resolved && zheap_xid_is_mine(version->origin.xid);
}

/*
 * What the version shows as its xmin.  "row" may be NULL.
 *
 * Without a stamp or a record, that is the xid of the frozen link at which the
 * search ends.  It is no lower than the true one, and no other version of the
 * row has shown it or will (invariant 8).
 */
TransactionId
zheap_version_xmin(ZHeapVersion *version, const ItemPointerData *tid, const char *row,
				   int length)
{
	FullTransactionId xid = row ? ZHeapRowGetStampedXid(row, length) : InvalidFullTransactionId;

	if (!FullTransactionIdIsValid(xid))
	{
		zheap_version_resolve(version, tid);
		xid = version->origin.xid;
	}

	/* The low half of an ancient xid would pass for a recent or a future one. */
	if (!FullTransactionIdIsNormal(xid) ||
		U64FromFullTransactionId(xid) + ANCIENT_XID_AGE < U64FromFullTransactionId(TransamVariables->nextXid))
		return FrozenTransactionId;
	return XidFromFullTransactionId(xid);
}

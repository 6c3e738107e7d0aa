/*-------------------------------------------------------------------------
 *
 * zheap_chain.c
 *	  Follows a chain of undo records, checking each.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_chain.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/rmgr.h"
#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"

void
zheap_report_bad_record(UndoAddress address)
{
	UndoReportCorruption(address,
						 psprintf(_("The zheap record at offset %u is malformed, or does not belong to its page."),
								  UndoAddressOffset(address)));
}

/* Where a record's entries and summaries end; past its size if it is damaged. */
int
zheap_roster_offset(const ZHeapRecord *record)
{
	int			offset = SizeOfZHeapRecord + record->entries_size;
	bool		more = record->position % ZHEAP_SUMMARY_INTERVAL == 0;

	for (int i = 0; more; i++)
	{
		ZHeapSummaryHeader header;

		if (i == ZHEAP_MAX_SUMMARIES || offset + SizeOfZHeapSummaryHeader > record->undo.size)
			return INT_MAX;
		memcpy(&header, (const char *) record + offset, SizeOfZHeapSummaryHeader);
		if (header.size > ZHEAP_OFFSET_SET_SIZE)
			return INT_MAX;
		offset += SizeOfZHeapSummaryHeader + 2 * header.size;
		more = header.has_next != 0;
	}
	return offset;
}

/* Do the record's parts fill it exactly?  Entries are checked as they are read. */
bool
zheap_record_is_sound(const UndoRecordHeader *undo)
{
	const ZHeapRecord *record = (const ZHeapRecord *) undo;

	if (undo->owner != RM_ZHEAP_ID || undo->size < SizeOfZHeapRecord || record->depth == 0)
		return false;
	return undo->flags & ZHEAP_RECORD_ROSTER ? zheap_roster_offset(record) <= undo->size :
		zheap_roster_offset(record) == undo->size;
}

/* Can a link with this xid lead to the record?  (Invariant 8.) */
bool
zheap_record_matches_link(const ZHeapRecord *record, FullTransactionId xid)
{
	/* Rows that are stored frozen raise the shared link without a record. */
	if (record->undo.flags & ZHEAP_RECORD_SHARED)
		return FullTransactionIdPrecedesOrEquals(record->undo.xid, xid);
	return FullTransactionIdEquals(FullTransactionIdNewer(record->undo.xid, record->previous.xid),
								   xid);
}

/* Start at the head of a chain.  The page must stay locked while the cursor is in use. */
void
zheap_cursor_start(ZHeapCursor *cursor, Buffer buffer, int slot)
{
	Page		page = BufferGetPage(buffer);

	/* Invariant 4 */
	Assert(PageIsLockedByMe(buffer));
	Assert(slot >= ZHEAP_SHARED_SLOT && slot <= ZHeapPageGetLastSlot(page));

	cursor->link = *ZHeapPageGetLink(page, slot);
	cursor->block = BufferGetBlockNumber(buffer);
	cursor->base = ZHeapPageGetMeta(page)->sequence;
	cursor->age = -1;
	cursor->window = PG_UINT32_MAX;
}

/* The record that the cursor's link leads to; NULL if that is frozen. */
const ZHeapRecord *
zheap_cursor_peek(const ZHeapCursor *cursor, UndoReader *reader)
{
	const UndoRecordHeader *undo;
	const ZHeapRecord *record;

	if (UndoIsFrozen(cursor->link.xid, cursor->link.address))
		return NULL;
	undo = UndoReadRecord(reader, cursor->link.xid, cursor->link.address);
	if (undo == NULL)
		return NULL;

	/* The locator may differ: pages are copied with their links. */
	record = (const ZHeapRecord *) undo;
	if (!zheap_record_is_sound(undo) || undo->block != cursor->block ||
		!zheap_record_matches_link(record, cursor->link.xid))
		zheap_report_bad_record(cursor->link.address);
	return record;
}

/* The same, once for each record.  The caller then sets the next link. */
const ZHeapRecord *
zheap_cursor_read(ZHeapCursor *cursor, UndoReader *reader)
{
	const ZHeapRecord *record = zheap_cursor_peek(cursor, reader);
	uint32		age;

	if (record == NULL)
		return NULL;
	age = cursor->base - record->sequence;
	if (age <= cursor->age)
		zheap_report_bad_record(cursor->link.address);
	cursor->age = age;
	return record;
}

/*
 * Step over the shared chain's next record, and return it and its address; or
 * NULL once none of the rest can be unfinished (invariant 6).
 */
const ZHeapRecord *
zheap_cursor_next_shared(ZHeapCursor *cursor, UndoReader *reader, UndoAddress *address)
{
	const ZHeapRecord *record = cursor->window > 0 ? zheap_cursor_read(cursor, reader) : NULL;

	if (record != NULL)
	{
		*address = cursor->link.address;
		cursor->window = Min(cursor->window, record->depth) - 1;
		cursor->link = record->previous;
	}
	return record;
}

/*-------------------------------------------------------------------------
 *
 * zheap_chain.c
 *	  Follows a chain of undo records, and summarizes long stretches of one.
 *
 * A row that changes often would make every look at its neighbors slow.  So every
 * 16th record of a chain says which rows the records before it name, and links
 * past them.  The record at position p covers as many as p's lowest set bit,
 * itself included, as in a Fenwick tree:
 *
 *	position	16	32	48	64	80	96
 *	links to	0	0	32	0	64	64
 *
 * A walk thus needs O(log n) reads to pass records that do not concern it.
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

static bool
has_summary(const ZHeapRecord *record)
{
	return record->position % ZHEAP_SUMMARY_INTERVAL == 0;
}

static ZHeapSummaryHeader
summary_header_of(const ZHeapRecord *record)
{
	ZHeapSummaryHeader header;

	memcpy(&header, record->entries + record->entries_size, SizeOfZHeapSummaryHeader);
	return header;
}

/* Where a sound record's entries and summary end, and any roster begins. */
int
zheap_roster_offset(const ZHeapRecord *record)
{
	int			offset = SizeOfZHeapRecord + record->entries_size;

	if (has_summary(record))
		offset += SizeOfZHeapSummaryHeader + 2 * summary_header_of(record).size;
	return offset;
}

/* Do the record's parts fill it exactly?  Entries are checked as they are read. */
bool
zheap_record_is_sound(const UndoRecordHeader *undo)
{
	const ZHeapRecord *record = (const ZHeapRecord *) undo;

	if (undo->owner != RM_ZHEAP_ID || undo->size < SizeOfZHeapRecord || record->depth == 0)
		return false;
	if (has_summary(record) &&
		(SizeOfZHeapRecord + record->entries_size + SizeOfZHeapSummaryHeader > undo->size ||
		 summary_header_of(record).size > ZHEAP_OFFSET_SET_SIZE))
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

void
zheap_cursor_start(ZHeapCursor *cursor, Buffer buffer, int slot)
{
	Page		page = BufferGetPage(buffer);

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

/*
 * Returns false if the record has no summary.  One leaves out the entries of the
 * record that holds it, and lasts as long as that record.
 */
bool
zheap_get_summary(const ZHeapRecord *record, ZHeapSummary *summary)
{
	ZHeapSummaryHeader header;

	if (!has_summary(record))
		return false;

	header = summary_header_of(record);
	summary->skip = header.skip;
	summary->count = header.count;
	summary->depth = record->depth - 1 > header.count ? record->depth - 1 - header.count : 0;
	summary->size = header.size;
	summary->changed = (const bits8 *) record->entries + record->entries_size +
		SizeOfZHeapSummaryHeader;
	summary->locked = summary->changed + summary->size;
	return true;
}

static void
add_entries(ZHeapEntries entries, OffsetNumber last, bits8 *changed, bits8 *locked)
{
	ZHeapEntry	entry;

	while (zheap_next_entry(&entries, &entry))
	{
		OffsetNumber end = entry.kind == ZHEAP_ENTRY_RUN ? last : Min(entry.offset, last);

		for (OffsetNumber offset = entry.offset; offset <= end; offset++)
			zheap_set_add(entry.kind == ZHEAP_ENTRY_LOCK ? locked : changed, offset);
	}
}

/*
 * Write the summary for a record that we are about to put at this position of a
 * chain, and return its size.  It ends early at a frozen link.
 */
int
zheap_summarize(Buffer buffer, int slot, uint16 position, char *target)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	ZHeapSummaryHeader header = {.size = last / BITS_PER_BYTE + 1};
	bits8	   *changed = (bits8 *) target + SizeOfZHeapSummaryHeader;
	bits8	   *locked = changed + header.size;
	uint16		wanted = (position & -position) - 1;
	UndoReader	reader = {0};
	ZHeapCursor cursor;
	const ZHeapRecord *record;

	Assert(position % ZHEAP_SUMMARY_INTERVAL == 0);
	memset(changed, 0, 2 * header.size);

	zheap_cursor_start(&cursor, buffer, slot);
	while (header.count < wanted && (record = zheap_cursor_read(&cursor, &reader)) != NULL)
	{
		ZHeapSummary summary;

		if (record->position != (uint16) (position - ++header.count))
			zheap_report_bad_record(cursor.link.address);
		add_entries(zheap_entries_of(record, cursor.link.address), last, changed, locked);
		cursor.link = record->previous;
		if (!zheap_get_summary(record, &summary))
			continue;

		for (int i = 0; i < Min(header.size, summary.size); i++)
		{
			changed[i] |= summary.changed[i];
			locked[i] |= summary.locked[i];
		}
		cursor.link = summary.skip;
		header.count += summary.count;
	}
	UndoReaderRelease(&reader);

	header.skip = cursor.link;
	memcpy(target, &header, SizeOfZHeapSummaryHeader);
	return SizeOfZHeapSummaryHeader + 2 * header.size;
}

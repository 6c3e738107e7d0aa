/*-------------------------------------------------------------------------
 *
 * zheap_chain.c
 *	  Follows a chain of undo records, and summarizes long stretches of one.
 *
 * A transaction that changes one page often would make every look at the
 * page's other rows slow.  So every 16th record that it puts in an ordinary
 * chain says which rows the records before it name, and links past them.  The
 * record at depth d covers as many as d's lowest set bit, as in a Fenwick tree:
 *
 *	depth	16	32	48	64	80	96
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

static int
summary_size_of(const ZHeapRecord *record)
{
	return record->undo.size - (int) SizeOfZHeapRecord - record->entries_size;
}

static bool
has_summary(const ZHeapRecord *record)
{
	return record->depth % ZHEAP_SUMMARY_INTERVAL == 0 &&
		!(record->undo.flags & ZHEAP_RECORD_SHARED);
}

bool
zheap_record_is_sound(const UndoRecordHeader *undo)
{
	const ZHeapRecord *record = (const ZHeapRecord *) undo;
	int			size;

	if (undo->owner != RM_ZHEAP_ID || undo->size < SizeOfZHeapRecord ||
		record->depth == 0)
		return false;
	size = summary_size_of(record);
	return has_summary(record) ?
		size >= (int) sizeof(ZHeapLink) && size <= (int) ZHEAP_MAX_SUMMARY_SIZE :
		size == 0;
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
		(undo->flags & ZHEAP_RECORD_SHARED ?
		 FullTransactionIdFollows(undo->xid, cursor->link.xid) :
		 !FullTransactionIdEquals(undo->xid, cursor->link.xid)))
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

static uint32
depth_before_summary(uint32 depth)
{
	return depth & (depth - 1);
}

/* A summary leaves out the entries of the record that holds it. */
bool
zheap_get_summary(const ZHeapRecord *record, ZHeapSummary *summary)
{
	const char *data = record->entries + record->entries_size;

	if (!has_summary(record))
		return false;
	memcpy(&summary->skip, data, sizeof(ZHeapLink));
	summary->depth = depth_before_summary(record->depth);
	summary->size = (summary_size_of(record) - sizeof(ZHeapLink)) / 2;
	summary->changed = (const bits8 *) data + sizeof(ZHeapLink);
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
 * Write the summary for a record that we are about to put at this depth of our
 * slot.  Returns its size.
 */
int
zheap_summarize(Buffer buffer, int slot, uint32 depth, char *target)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	int			size = last / BITS_PER_BYTE + 1;
	bits8	   *changed = (bits8 *) target + sizeof(ZHeapLink);
	bits8	   *locked = changed + size;
	uint32		goal = depth_before_summary(depth);
	UndoReader	reader = {0};
	ZHeapCursor cursor;

	memset(changed, 0, 2 * size);
	zheap_cursor_start(&cursor, buffer, slot);

	for (depth--; depth > goal;)
	{
		const ZHeapRecord *record = zheap_cursor_read(&cursor, &reader);
		ZHeapSummary summary;

		if (record == NULL || record->depth != depth)
			zheap_report_bad_record(cursor.link.address);
		add_entries(zheap_entries_of(record, cursor.link.address), last, changed, locked);

		if (!zheap_get_summary(record, &summary))
		{
			cursor.link = record->previous;
			depth--;
			continue;
		}
		for (int i = 0; i < Min(size, summary.size); i++)
		{
			changed[i] |= summary.changed[i];
			locked[i] |= summary.locked[i];
		}
		cursor.link = summary.skip;
		depth = summary.depth;
	}
	UndoReaderRelease(&reader);

	memcpy(target, &cursor.link, sizeof(ZHeapLink));
	return sizeof(ZHeapLink) + 2 * size;
}

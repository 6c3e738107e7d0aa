/*-------------------------------------------------------------------------
 *
 * zheap_summary.c
 *	  Summarizes long stretches of a chain, so that a reader can pass them.
 *
 * A row that changes often would make every look at its neighbors slow.  So every
 * 16th record of a chain has a near summary, which says what rows the 15 records
 * behind it name, and links past them.  If the two stretches that come next are of
 * equal length, it also has a far summary, of all three:
 *
 *	position		16	32	48	64	80	96	112	128
 *	near link to	0	16	32	48	64	80	96	112
 *	far link to				0			48	0
 *
 * That is a skew-binary tree, in which the last change of any row is O(log n) reads
 * away.  All of this needs what access/zheap/chain.h says.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_summary.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/chain.h"
#include "storage/bufmgr.h"

/* A summary in the making.  Its bitmaps lie where they are to be stored. */
typedef struct Draft
{
	ZHeapSummaryHeader header;
	OffsetNumber last;
	bits8	   *changed;
	bits8	   *locked;
} Draft;

/* Fill in a sound record's summaries, the near one first.  Returns how many. */
int
zheap_get_summaries(const ZHeapRecord *record, ZHeapSummary *summaries)
{
	const char *next = record->entries + record->entries_size;
	bool		more = record->position % ZHEAP_SUMMARY_INTERVAL == 0;
	int			count = 0;

	while (more)
	{
		ZHeapSummary *summary = &summaries[count++];
		ZHeapSummaryHeader header;

		Assert(count <= ZHEAP_MAX_SUMMARIES);
		memcpy(&header, next, SizeOfZHeapSummaryHeader);
		summary->skip = header.skip;
		summary->count = header.count;
		summary->depth = record->depth - 1 > header.count ? record->depth - 1 - header.count : 0;
		summary->size = header.size;
		summary->changed = (const bits8 *) next + SizeOfZHeapSummaryHeader;
		summary->locked = summary->changed + summary->size;
		next = (const char *) summary->locked + summary->size;
		more = header.has_next != 0;
	}
	return count;
}

/*
 * Where to go on from a record: its longest summary that "concerns" says no to,
 * or else an empty one that leads to the next record.  NULL says no to all.
 */
ZHeapSummary
zheap_longest_skip(const ZHeapRecord *record, ZHeapSummaryFilter concerns, const void *arg)
{
	ZHeapSummary summaries[ZHEAP_MAX_SUMMARIES];
	ZHeapSummary none = {.skip = record->previous,.depth = record->depth - 1};

	for (int i = zheap_get_summaries(record, summaries) - 1; i >= 0; i--)
	{
		if (concerns == NULL || !concerns(&summaries[i], arg))
			return summaries[i];
	}
	return none;
}

static void
add_range(bits8 *set, OffsetNumber first, OffsetNumber last)
{
	for (int i = first / BITS_PER_BYTE; i <= last / BITS_PER_BYTE; i++)
	{
		int			low = Max(first - i * BITS_PER_BYTE, 0);
		int			high = Min(last - i * BITS_PER_BYTE, BITS_PER_BYTE - 1);

		set[i] |= (2 << high) - (1 << low);
	}
}

static void
add_record(Draft *draft, const ZHeapRecord *record, UndoAddress address)
{
	ZHeapEntries entries = zheap_entries_of(record, address);
	ZHeapEntry	entry;

	while (zheap_next_entry(&entries, &entry))
	{
		if (entry.offset > draft->last)
			continue;
		if (entry.kind == ZHEAP_ENTRY_RUN)
			add_range(draft->changed, entry.offset, draft->last);
		else
			zheap_set_add(entry.kind == ZHEAP_ENTRY_LOCK ? draft->locked : draft->changed, entry.offset);
	}
	draft->header.count++;
	draft->header.skip = record->previous;
}

/* Add the next record and its longest summary.  Returns the latter's count; -1 if frozen. */
static int
add_stretch(Draft *draft, ZHeapCursor *cursor, UndoReader *reader)
{
	const ZHeapRecord *record = zheap_cursor_read(cursor, reader);
	ZHeapSummary summary;

	if (record == NULL)
		return -1;
	add_record(draft, record, cursor->link.address);

	summary = zheap_longest_skip(record, NULL, NULL);
	for (int i = 0; i < Min(draft->header.size, summary.size); i++)
	{
		draft->changed[i] |= summary.changed[i];
		draft->locked[i] |= summary.locked[i];
	}
	draft->header.count += summary.count;
	draft->header.skip = cursor->link = summary.skip;
	return summary.count;
}

static Draft
start_draft(char *target, OffsetNumber last, ZHeapLink link)
{
	Draft		draft = {.header = {.skip = link,.size = last / BITS_PER_BYTE + 1},.last = last};

	draft.changed = (bits8 *) target + SizeOfZHeapSummaryHeader;
	draft.locked = draft.changed + draft.header.size;
	memset(draft.changed, 0, 2 * draft.header.size);
	return draft;
}

/*
 * Write the summaries for the record that we are about to put in a chain, and
 * return their size.  A summary ends early at a frozen link.
 */
int
zheap_summarize(Buffer buffer, int slot, char *target)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	UndoReader	reader = {0};
	ZHeapCursor cursor;
	Draft		near_draft;
	Draft		far_draft;
	int			size;
	int			count;

	zheap_cursor_start(&cursor, buffer, slot);
	near_draft = start_draft(target, last, cursor.link);
	while (near_draft.header.count < ZHEAP_SUMMARY_INTERVAL - 1 &&
		   add_stretch(&near_draft, &cursor, &reader) >= 0)
		continue;
	size = SizeOfZHeapSummaryHeader + 2 * near_draft.header.size;

	far_draft = start_draft(target + size, last, cursor.link);
	far_draft.header.count = near_draft.header.count;
	memcpy(far_draft.changed, near_draft.changed, 2 * near_draft.header.size);
	count = add_stretch(&far_draft, &cursor, &reader);
	near_draft.header.has_next = count > 0 && count < PG_UINT16_MAX / 2 - ZHEAP_SUMMARY_INTERVAL &&
		add_stretch(&far_draft, &cursor, &reader) == count;
	UndoReaderRelease(&reader);

	memcpy(target, &near_draft.header, SizeOfZHeapSummaryHeader);
	if (!near_draft.header.has_next)
		return size;
	memcpy(target + size, &far_draft.header, SizeOfZHeapSummaryHeader);
	return 2 * size;
}

/*-------------------------------------------------------------------------
 *
 * zheap_bulk.c
 *	  Takes back, in a view, the patches of an update of many rows.
 *
 * All this does what zheap_walk_next() and its caller would, several times faster.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_bulk.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"

/* Of a patch without flags: a word, the row's former slot, and a size of one byte. */
#define HEADER_SIZE		4
#define PATCH_KIND		(ZHEAP_ENTRY_PATCH << 11)

/* Looking for patches of one shape does not pay in a record that has such runs of them. */
#define SHORT_RUN		4
#define MAX_SHORT_RUNS	4

#define PREFETCHED_BYTES 2048

static inline uint16
kind_and_offset(const uint8 *entry)
{
	return zheap_load16((const char *) entry) & 0x3FFF;
}

/* If it is a patch, has it that header and this slot, and is it far enough from the end? */
static inline bool
is_plain_entry(const uint8 *entry, const uint8 *end, int slot)
{
	return end - entry >= HEADER_SIZE && (entry[2] & ~ZHEAP_ENTRY_UNLOCKS) == slot &&
		entry[3] < 0x80 && end - entry >= HEADER_SIZE + entry[3] + ZHEAP_PATCH_PADDING;
}

/* Returns the next entry. */
static pg_always_inline const uint8 *
patch_row(const ZHeapViewRow *row, const uint8 *entry, const ZHeapStep *step)
{
	const uint8 *data = entry + HEADER_SIZE;
	const uint8 *end = data + entry[3];

	if (unlikely(!zheap_patch_padded_row(row->row, row->length, data, end)))
		zheap_report_bad_record(step->link.address);
	return end;
}

/*
 * Pass the entries that come next in the record of the last step, for as long as they
 * are small patches that send their rows to one chain, and take them back in the view.
 * index_of[] leads from offsets to the view's rows.
 */
void
zheap_patch_following(ZHeapWalk *walk, const ZHeapStep *last, ZHeapView *view,
					  const uint16 *index_of)
{
	const uint8 *next = (const uint8 *) walk->entries.next;
	const uint8 *end = (const uint8 *) walk->entries.end;
	const int	from = walk->slot;
	const int	to = last->entry.previous_slot;
	const OffsetNumber first = walk->first;
	const OffsetNumber span = walk->last - first;
	const TransactionId xid = XidFromFullTransactionId(last->link.xid);
	const CommandId cid = last->cid;
	ZHeapViewRow *rows = view->rows;
	ZHeapVersion *versions = view->versions;
	int			count = 0;

	Assert(last->entry.kind == ZHEAP_ENTRY_PATCH);
	if (last->status == UNDO_XID_ABORTED || walk->chains[to].ended)
		return;

	while (is_plain_entry(next, end, to))
	{
		/* Any other kind of entry is out of range. */
		OffsetNumber offset = kind_and_offset(next) - PATCH_KIND;

		if ((OffsetNumber) (offset - first) > span || walk->waits_for[offset] != from)
			break;
		next = patch_row(&rows[index_of[offset]], next, last);

		walk->waits_for[offset] = to;
		versions[offset].xmax = xid;
		versions[offset].cmax = cid;
		count++;
	}

	/* The last step's row keeps the chain that these go to active. */
	walk->entries.next = (const char *) next;
	walk->chains[to].nrows += count;
	if ((walk->chains[from].nrows -= count) == 0)
		walk->active &= ~(UINT64CONST(1) << from);
}

/* Is this piece's header of two bytes, and its change of no more than a word? */
static inline bool
is_short_piece(const uint8 *piece)
{
	return piece[0] < 0x80 && piece[1] <= sizeof(uint64);
}

/*
 * Patch rows for as long as their entries differ from the one before, which has been
 * applied, only in the bytes to change.  Moves *next, and returns the first row left.
 */
static pg_always_inline const ZHeapViewRow *
repeat_pieces(const ZHeapViewRow *row, const ZHeapViewRow *stop, const uint8 *model,
			  const uint8 **next, const uint8 *end, bool two_pieces)
{
	const uint8 *entry = *next;
	const Size	stride = entry - model;
	const uint8 *last = end - stride - ZHEAP_PATCH_PADDING;
	const uint8 *first = model + HEADER_SIZE;
	const Size	second = HEADER_SIZE + 2 + first[1];	/* where in an entry */
	const uint16 second_header = zheap_load16((const char *) model + second);
	const Size	position = first[0];
	const Size	second_position = position + first[1] + model[second];
	const Size	reach = two_pieces ? second_position + model[second + 1] : position + first[1];
	const uint64 mask = zheap_leading_bytes(first[1]);
	const uint64 second_mask = two_pieces ? zheap_leading_bytes(model[second + 1]) : 0;
	uint32		shape;			/* the slot, the size, the first piece's
								 * header */

	memcpy(&shape, model + 2, sizeof(shape));
	for (; row < stop && entry <= last; row++, entry += stride)
	{
		char	   *bytes = row->row;

		if (kind_and_offset(entry) != PATCH_KIND + row->offset ||
			memcmp(entry + 2, &shape, sizeof(shape)) != 0 || row->length < reach ||
			(two_pieces && zheap_load16((const char *) entry + second) != second_header))
			break;
		zheap_flip_word(bytes + position, entry + HEADER_SIZE + 2, mask);
		if (two_pieces)
			zheap_flip_word(bytes + second_position, entry + second + 2, second_mask);
	}
	*next = entry;
	return row;
}

/* The usual patch changes one column, and perhaps a stamp. */
static pg_noinline const ZHeapViewRow *
repeat_patch(const ZHeapViewRow *row, const ZHeapViewRow *stop, const uint8 *model,
			 const uint8 **next, const uint8 *end)
{
	const uint8 *piece = model + HEADER_SIZE;

	if (piece == *next || !is_short_piece(piece))
		return row;
	piece += 2 + piece[1];
	if (piece == *next)
		return repeat_pieces(row, stop, model, next, end, false);
	if (is_short_piece(piece) && piece + 2 + piece[1] == *next)
		return repeat_pieces(row, stop, model, next, end, true);
	return row;
}

/* Take back the next entry, of any form.  Returns false if it is not this row's. */
static pg_noinline bool
patch_row_slowly(ZHeapWalk *walk, const ZHeapViewRow *row, const ZHeapStep *lead)
{
	ZHeapEntries rest = walk->entries;
	ZHeapEntry	entry;

	if (!zheap_next_entry(&rest, &entry) || entry.kind != ZHEAP_ENTRY_PATCH ||
		entry.offset != row->offset || entry.previous_slot != lead->entry.previous_slot)
		return false;
	if (!zheap_patch_row(row->row, row->length, &entry))
		zheap_report_bad_record(lead->link.address);
	walk->entries = rest;
	return true;
}

/*
 * A scan reads as many stretches of undo in turn as there have been updates, which the
 * processor does not foresee.  The next page's record probably follows this one.
 */
static void
prefetch_next_record(const ZHeapRecord *record)
{
	zheap_prefetch_memory((uintptr_t) record + record->undo.size, Min(record->undo.size, PREFETCHED_BYTES));
}

/* Take back the first row's step, and the like for as many as follow it.  Returns how many. */
static int
follow_lead(ZHeapWalk *walk, const ZHeapView *view, const ZHeapStep *lead)
{
	const ZHeapViewRow *row = view->rows;
	const ZHeapViewRow *stop = row + view->nrows;
	const uint8 *end = (const uint8 *) walk->entries.end;
	const int	slot = lead->entry.previous_slot;
	int			short_runs = 0;

	prefetch_next_record(walk->record);
	zheap_undo_step(lead, row->row, row->length);
	do
	{
		const uint8 *next = (const uint8 *) walk->entries.next;

		row++;
		while (row < stop && is_plain_entry(next, end, slot) &&
			   kind_and_offset(next) == PATCH_KIND + row->offset)
		{
			const uint8 *model = next;

			next = patch_row(row++, model, lead);
			if (short_runs < MAX_SHORT_RUNS)
			{
				const ZHeapViewRow *start = row;
				const uint8 *after = next;

				row = repeat_patch(start, stop, model, &after, end);
				next = after;
				short_runs += row - start < SHORT_RUN;
			}
		}
		walk->entries.next = (const char *) next;
	} while (row < stop && patch_row_slowly(walk, row, lead));
	return row - view->rows;
}

/*
 * Begin a walk for a view whose rows all name one slot, which has none added yet.  While each
 * record patches all of them alike, the first row stands for the rest.  Returns true if that
 * has finished them.  Otherwise all have been added, and have their versions so far.
 */
bool
zheap_patch_together(ZHeapWalk *walk, ZHeapView *view)
{
	const ZHeapViewRow *rows = view->rows;
	ZHeapVersion *versions = view->versions;
	int			nrows = view->nrows;
	int			nahead = nrows; /* rows that have taken the last step */
	int			slot = ZHeapRowGetSlot(rows[0].row);
	int			slot_behind = slot;
	ZHeapVersion version = {0};
	ZHeapVersion version_behind = {0};
	ZHeapStep	step;

	zheap_walk_add(walk, rows[0].offset, slot);
	while (nahead == nrows && zheap_walk_lead(walk, &step))
	{
		slot_behind = slot;
		version_behind = version;
		slot = step.entry.previous_slot;
		zheap_version_note_step(&version, &step);
		nahead = follow_lead(walk, view, &step);
	}

	/* Without a step, some rows may be deleted. */
	if (nahead == nrows && walk->active == 0 && TransactionIdIsValid(version.xmax))
	{
		version.origin = view->origins[rows[0].offset];
		for (int i = 0; i < nrows; i++)
			versions[rows[i].offset] = version;
		return true;
	}

	versions[rows[0].offset] = version;
	for (int i = 1; i < nrows; i++)
	{
		versions[rows[i].offset] = i < nahead ? version : version_behind;
		zheap_walk_add(walk, rows[i].offset, i < nahead ? slot : slot_behind);
	}
	return false;
}

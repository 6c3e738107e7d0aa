/*-------------------------------------------------------------------------
 *
 * zheap_entry.c
 *	  Collects the entries of a change, before anything shows on the page.
 *
 * Each function keeps count of the room that the change will take, so that
 * zheap_edit_commit() cannot run out of it in its critical section.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_entry.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/write.h"

/* An entry's word, slot byte, flags and loans, and two sizes. */
#define ENTRY_HEADER_SIZE	((int) (4 + ZHEAP_MAX_LOANS * sizeof(ZHeapLoan) + 4))

/* A record of several entries stays within an undo page. */
#define MAX_BATCH_SIZE \
	((int) (UNDO_PAGE_CAPACITY - SizeOfZHeapRecord - ZHEAP_MAX_SUMMARY_SIZE))

StaticAssertDecl(SizeOfZHeapRecord + ENTRY_HEADER_SIZE + ZHEAP_MAX_ROW_SIZE +
				 ZHEAP_DELTA_OVERHEAD + ZHEAP_MAX_SUMMARY_SIZE +
				 ZHEAP_MAX_ROSTER_SIZE <= UNDO_MAX_RECORD_SIZE,
				 "the undo of any one update must fit a record");

static void
begin_change(ZHeapEdit *edit)
{
	ZHeapRecord *record = zheap_edit_record(edit);

	Assert(edit->locked);
	edit->has_undo = edit->link_only = edit->extends_run = false;
	edit->in_run = edit->clears_map = edit->rekeys = false;
	edit->allocated = edit->place.slot > ZHeapPageGetLastSlot(edit->page) ? sizeof(ZHeapLink) : 0;
	edit->room = zheap_page_free_bytes(edit->page) - edit->allocated;
	edit->last_offset = PageGetMaxOffsetNumber(edit->page);
	edit->next_unused = ZHeapPageGetMeta(edit->page)->flags & ZHEAP_PAGE_HAS_UNUSED ?
		FirstOffsetNumber : InvalidOffsetNumber;
	edit->rows_size = 0;
	edit->lender = FirstOffsetNumber;
	edit->lent = 0;
	record->entries_size = 0;
	record->undo.flags = 0;
}

/*
 * Begin to insert rows that all are to see, without undo.  They join the shared
 * chain, whose link is raised to "xid" so that they have an xmin.
 */
void
zheap_edit_begin_frozen(ZHeapEdit *edit, FullTransactionId xid)
{
	edit->place.slot = ZHEAP_SHARED_SLOT;
	edit->place.needs_stamps = false;
	edit->frozen_xid = xid;
	begin_change(edit);
}

static void
begin_record(ZHeapEdit *edit, FullTransactionId xid, TransactionId top_xid, CommandId cid)
{
	ZHeapRecord *record = zheap_edit_record(edit);

	Assert(edit->may_need_undo);
	begin_change(edit);
	edit->has_undo = true;
	edit->extends_run = edit->place.after_own_run;

	/*
	 * A record stays passive in the shared chain for as long as it only
	 * locks.
	 */
	record->undo.xid = xid;
	record->undo.top_xid = top_xid;
	record->undo.flags = edit->place.slot == ZHEAP_SHARED_SLOT ?
		ZHEAP_RECORD_SHARED | UNDO_RECORD_PASSIVE : 0;
	record->undo.owner = RM_ZHEAP_ID;
	record->undo.locator = edit->rel->rd_locator;
	record->undo.block = edit->block;
	record->cid = cid;
	record->depth = edit->place.depth;
	record->position = edit->place.position;
}

/*
 * Begin a change by the current command that needs "reserve" bytes.  Aborted
 * changes of other rows may be reverted, which can move any row.  If place.needs_stamps comes out set, the
 * caller may add no version that lacks a stamp.
 */
void
zheap_edit_begin(ZHeapEdit *edit, CommandId cid, int reserve)
{
	zheap_choose_place(&edit->place, edit->rel, edit->buffer, cid, reserve);
	begin_record(edit, GetCurrentFullTransactionId(), GetTopTransactionId(), cid);
}

/*
 * Begin a record on behalf of another xid: a lock that follows a moved row, or
 * the history of a row that is on the page already.
 */
void
zheap_edit_begin_passive(ZHeapEdit *edit, FullTransactionId xid,
						 TransactionId top_xid, CommandId cid, bool history)
{
	zheap_choose_passive_place(&edit->place, edit->rel, edit->buffer, history);
	begin_record(edit, xid, top_xid, cid);
	if (history)
		zheap_edit_record(edit)->undo.flags |= ZHEAP_RECORD_HISTORY;
	edit->link_only = history;
}

/* May an entry with this much data join the record?  The first always may. */
bool
zheap_edit_can_take(const ZHeapEdit *edit, int entry_size)
{
	ZHeapRecord *record = zheap_edit_record(edit);

	return record->entries_size == 0 ||
		record->entries_size + ENTRY_HEADER_SIZE + entry_size <= MAX_BATCH_SIZE;
}

/* Write an entry up to its data, and return where that goes. */
static inline char *
start_entry(ZHeapEdit *edit, const ZHeapEntry *entry, ZHeapEntryKind kind)
{
	ZHeapRecord *record = zheap_edit_record(edit);
	char	   *out = record->entries + record->entries_size;
	uint8		flags = (entry->rekeys ? ZHEAP_ENTRY_REKEYS : 0) |
		(entry->annex_size > 0 ? ZHEAP_ENTRY_HAS_ANNEX : 0);

	zheap_store16(out, entry->offset | kind << 11 | entry->mode << 14);
	out += sizeof(uint16);
	if (kind != ZHEAP_ENTRY_LOCK && !edit->link_only)
		record->undo.flags &= ~UNDO_RECORD_PASSIVE;
	if (kind < ZHEAP_ENTRY_PATCH)
		return out;

	*out++ = (char) (entry->previous_slot | (entry->unlocks ? ZHEAP_ENTRY_UNLOCKS : 0) |
					 (flags ? ZHEAP_ENTRY_HAS_FLAGS : 0));
	if (flags)
	{
		*out++ = (char) flags;
		edit->rekeys |= entry->rekeys;
	}
	if (entry->annex_size > 0)
		out = (char *) memcpy(zheap_store_varint(out, entry->annex_size), entry->annex,
							  entry->annex_size) + entry->annex_size;
	return out;
}

static inline void
add_new_bytes(ZHeapEdit *edit, const char *bytes, int size)
{
	char	   *out = edit->new_bytes + edit->rows_size;

	Assert(edit->rows_size + sizeof(uint16) + size <= sizeof(edit->new_bytes));
	zheap_store16(out, size);
	memcpy(out + sizeof(uint16), bytes, size);
	edit->rows_size += sizeof(uint16) + size;
}

/* Add an entry of a kind that needs no new bytes here. */
void
zheap_edit_add(ZHeapEdit *edit, const ZHeapEntry *entry)
{
	ZHeapRecord *record = zheap_edit_record(edit);
	char	   *out = start_entry(edit, entry, entry->kind);

	Assert(!edit->in_run);
	if (entry->size > 0)
		memcpy(out, entry->data, entry->size);
	record->entries_size = out + entry->size - record->entries;

	if (ZHeapEntryIsRemoval(entry->kind))
		record->undo.flags |= UNDO_RECORD_CLEANUP;
	edit->clears_map |= entry->kind != ZHEAP_ENTRY_LOCK;
}

/* The offset that the next row would get; past the end if none is unused. */
OffsetNumber
zheap_edit_next_offset(ZHeapEdit *edit)
{
	if (edit->next_unused != InvalidOffsetNumber)
	{
		OffsetNumber last = PageGetMaxOffsetNumber(edit->page);

		for (; edit->next_unused <= last; edit->next_unused++)
		{
			if (!ItemIdIsUsed(PageGetItemId(edit->page, edit->next_unused)))
				return edit->next_unused;
		}
		edit->next_unused = InvalidOffsetNumber;
	}
	return edit->last_offset + 1;
}

/* The length of the longest row that zheap_edit_insert() would take now. */
int
zheap_edit_room_for_row(ZHeapEdit *edit)
{
	OffsetNumber offset = zheap_edit_next_offset(edit);

	if (offset <= edit->last_offset)
		return edit->room;
	return offset > ZHEAP_MAX_OFFSET ? 0 : edit->room - (int) sizeof(ItemIdData);
}

/* No other kind of entry may follow, as this may start a run. */
OffsetNumber
zheap_edit_insert(ZHeapEdit *edit, const char *row, int length, const uint32 *token)
{
	ZHeapRecord *record = zheap_edit_record(edit);
	ZHeapEntry	entry = {.kind = ZHEAP_ENTRY_INSERT,.offset = zheap_edit_next_offset(edit)};
	int			size = length;

	Assert(!edit->place.needs_stamps || ZHeapRowIsStamped(row));
	if (entry.offset <= edit->last_offset)
		edit->next_unused++;
	else
	{
		edit->last_offset++;
		size += sizeof(ItemIdData);
		if (edit->place.slot != ZHEAP_SHARED_SLOT || !edit->has_undo)
			entry.kind = ZHEAP_ENTRY_RUN;
	}

	if (token != NULL)
	{
		entry.kind = ZHEAP_ENTRY_SPECULATIVE;
		entry.data = (const char *) token;
		entry.size = sizeof(uint32);
	}

	if (!edit->in_run)
	{
		edit->extends_run &= record->entries_size == 0;
		zheap_edit_add(edit, &entry);
		edit->in_run = entry.kind == ZHEAP_ENTRY_RUN;
	}

	add_new_bytes(edit, row, length);
	edit->room -= size;
	edit->allocated += size;
	Assert(edit->room >= 0);
	return entry.offset;
}

/* Borrow this much.  Returns the number of loans, or -1 if it would take too many. */
static int
find_loans(const ZHeapEdit *edit, int needed, ZHeapLoan *loans)
{
	OffsetNumber last = PageGetMaxOffsetNumber(edit->page);
	int			count = 0;

	for (OffsetNumber lender = edit->lender; needed > 0; lender++)
	{
		int			size;

		if (lender > last || count == ZHEAP_MAX_LOANS)
			return -1;
		size = zheap_page_lendable(edit->page, lender, edit->place.slot) -
			(lender == edit->lender ? edit->lent : 0);
		if (size == 0)
			continue;
		loans[count].lender = lender;
		loans[count].size = Min(size, needed);
		needed -= loans[count++].size;
	}
	return count;
}

/* Is there room, free or to be borrowed, for a row to outgrow its space by this much? */
bool
zheap_edit_can_grow(const ZHeapEdit *edit, int growth)
{
	ZHeapLoan	loans[ZHEAP_MAX_LOANS];

	return growth <= edit->room || find_loans(edit, growth - edit->room, loans) >= 0;
}

/* Account for a row's growth, and return the number of loans that it takes. */
static int
take_room(ZHeapEdit *edit, int growth, ZHeapLoan *loans)
{
	int			count = find_loans(edit, growth - edit->room, loans);

	Assert(count >= 0);
	edit->room = Max(edit->room - growth, 0);
	if (count > 0)
	{
		const ZHeapLoan *last = &loans[count - 1];

		edit->lent = last->size + (last->lender == edit->lender ? edit->lent : 0);
		edit->lender = last->lender;
	}
	return count;
}

/*
 * Add an update in place; of "entry", the kind, data and annex are not used.  The row
 * must be able to grow.  new_row's state is overwritten.
 */
void
zheap_edit_update(ZHeapEdit *edit, const ZHeapEntry *entry, const char *old_row,
				  int old_length, char *new_row, int new_length)
{
	ZHeapRecord *record = zheap_edit_record(edit);
	ZHeapEntry	update = *entry;
	ZHeapLoan	loans[ZHEAP_MAX_LOANS];
	ZHeapDelta	delta;
	char	   *size_at;

	Assert(!edit->place.needs_stamps || ZHeapRowIsStamped(new_row));

	update.annex = (const char *) loans;
	update.annex_size = 0;
	if (new_length != old_length && !edit->link_only)
	{
		int			growth = new_length - (int) PageGetItemId(edit->page, entry->offset)->lp_len;

		if (growth < 0)
			record->undo.flags |= UNDO_RECORD_CLEANUP;
		else if (growth > 0)
		{
			update.annex_size = take_room(edit, growth, loans) * sizeof(ZHeapLoan);
			edit->allocated += new_length;
		}
	}
	edit->clears_map |= entry->rekeys;

	/* Most deltas are short enough for a size of one byte. */
	size_at = start_entry(edit, &update,
						  new_length == old_length ? ZHEAP_ENTRY_PATCH : ZHEAP_ENTRY_SPLICE);
	zheap_make_delta(old_row, old_length, new_row, new_length, size_at + 1, &delta);
	if (delta.size >= 0x80)
		memmove(size_at + 2, size_at + 1, delta.size);
	record->entries_size = zheap_store_varint(size_at, delta.size) + delta.size -
		record->entries;

	if (delta.kind == ZHEAP_ENTRY_SPLICE && !edit->link_only)
		add_new_bytes(edit, delta.middle, delta.middle_size);
}

/*-------------------------------------------------------------------------
 *
 * zheap_apply.c
 *	  Every change of a zheap page, as a function of the page and a record.
 *
 * The running system and redo both come here, with the same arguments.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/format/zheap_apply.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/format.h"
#include "access/zheap_xlog.h"

static char *
row_at(Page page, OffsetNumber offset, int *length)
{
	if (offset == InvalidOffsetNumber || offset > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, offset)))
		return NULL;
	return zheap_item_get_row(page, *PageGetItemId(page, offset), length);
}

static void
set_slot(char *row, int slot)
{
	row[0] = (char) ((ZHeapRowGetState(row) & ~ZHEAP_SLOT_MASK) | slot);
}

/* Step over the next piece of a change's new bytes. */
static const char *
next_piece(const char **rows, int *size)
{
	const char *piece = *rows + sizeof(uint16);

	*size = zheap_load16(*rows);
	*rows = piece + *size;
	return piece;
}

static void
insert_row(Page page, const ZHeapChange *change, const ZHeapEntry *entry,
		   OffsetNumber offset, const char **rows)
{
	int			length;
	const char *piece = next_piece(rows, &length);
	char	   *row = zheap_page_add_row(page, offset, piece, length);

	set_slot(row, change->slot);
	if (entry->kind == ZHEAP_ENTRY_SPECULATIVE)
		ZHeapRowSetInfo(row, ZHeapRowGetInfo(row) | ZHEAP_SPECULATIVE);

	/* A rewrite brings along rows that are deleted or rekeyed already. */
	if (ZHeapRowIsDeleted(row))
		PageSetPrunable(page, change->xid);
	if (ZHeapRowIsRekeyed(row))
		ZHeapPageGetMeta(page)->flags |= ZHEAP_PAGE_HAS_REKEYED;
}

static ZHeapLoan
loan_at(const ZHeapEntry *entry, int position)
{
	ZHeapLoan	loan;

	memcpy(&loan, entry->annex + position, sizeof(loan));
	return loan;
}

static bool
take_loans(Page page, const ZHeapEntry *entry)
{
	for (int i = 0; i < entry->annex_size; i += sizeof(ZHeapLoan))
	{
		ZHeapLoan	loan = loan_at(entry, i);
		int			length;

		if (row_at(page, loan.lender, &length) == NULL ||
			!zheap_page_resize_row(page, loan.lender, -loan.size))
			return false;
	}
	return true;
}

static char *
splice_row(Page page, const char *row, int length, const ZHeapEntry *entry,
		   const char **rows)
{
	ZHeapRowBuffer result;
	int			size;
	const char *middle = next_piece(rows, &size);

	length = zheap_splice_row(row, length, entry, middle, size, result.data);
	return length < 0 || !take_loans(page, entry) ? NULL :
		zheap_page_replace_row(page, entry->offset, result.data, length);
}

static char *
leave_stub(Page page, const char *row, OffsetNumber offset)
{
	char		stub[ZHEAP_ROW_HEADER_SIZE] = {row[0]};

	ZHeapRowSetInfo(stub, ZHeapRowGetInfo(row) & ZHEAP_INFO_STATE);
	return zheap_page_replace_row(page, offset, stub, sizeof(stub));
}

static bool
change_row(Page page, const ZHeapChange *change, const ZHeapEntry *entry,
		   const char **rows)
{
	int			length;
	char	   *row = row_at(page, entry->offset, &length);

	if (row == NULL)
		return false;

	if (entry->kind == ZHEAP_ENTRY_LOCK)
	{
		row[0] |= ZHEAP_LOCKED;
		return true;
	}

	if (entry->kind == ZHEAP_ENTRY_PATCH)
		row = zheap_patch_row(row, length, entry) ? row : NULL;
	else if (entry->kind == ZHEAP_ENTRY_SPLICE)
		row = splice_row(page, row, length, entry, rows);
	else
	{
		row[0] |= ZHEAP_DELETED;
		PageSetPrunable(page, change->xid);
		if (ZHeapEntryLeavesStub(entry))
			row = leave_stub(page, row, entry->offset);
	}
	if (row == NULL)
		return false;

	set_slot(row, change->slot);
	if (entry->unlocks)
		row[0] &= ~ZHEAP_LOCKED;
	if (entry->rekeys)
	{
		ZHeapRowSetInfo(row, ZHeapRowGetInfo(row) | ZHEAP_REKEYED);
		ZHeapPageGetMeta(page)->flags |= ZHEAP_PAGE_HAS_REKEYED;
	}
	return true;
}

static void
forget_unused_if_none(Page page, OffsetNumber last_taken)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	/* They are taken in order, so any that are left come later. */
	for (OffsetNumber offset = last_taken + 1; offset <= last; offset++)
	{
		if (!ItemIdIsUsed(PageGetItemId(page, offset)))
			return;
	}
	ZHeapPageGetMeta(page)->flags &= ~ZHEAP_PAGE_HAS_UNUSED;
}

/*
 * Make a change that zheap_entry.c has found room for.  Any mismatch is a panic, as
 * this runs in a critical section or in redo.
 */
void
zheap_apply_change(Page page, const ZHeapChange *change)
{
	const char *next = change->entries;
	const char *end = next + change->entries_size;
	const char *rows = change->rows;
	OffsetNumber last_taken = InvalidOffsetNumber;

	Assert(change->slot >= ZHEAP_SHARED_SLOT && change->slot <= ZHeapPageGetLastSlot(page) + 1);

	if (change->slot > ZHeapPageGetLastSlot(page))
		zheap_page_add_slot(page);
	if (FullTransactionIdIsValid(change->link.xid))
		*ZHeapPageGetLink(page, change->slot) = change->link;
	ZHeapPageGetMeta(page)->sequence = zheap_next_sequence(page);
	ZHeapPageGetMeta(page)->version = ZHEAP_FORMAT_VERSION;

	while (next < end)
	{
		ZHeapEntry	entry;

		next = zheap_decode_entry(next, end, &entry);
		if (next == NULL)
			elog(PANIC, "malformed zheap entry");

		if (entry.kind == ZHEAP_ENTRY_RUN)
		{
			for (OffsetNumber offset = entry.offset;
				 rows < change->rows + change->rows_size; offset++)
				insert_row(page, change, &entry, offset, &rows);
		}
		else if (ZHeapEntryIsInsertion(entry.kind))
		{
			insert_row(page, change, &entry, entry.offset, &rows);
			last_taken = entry.offset;
		}
		else if (!change_row(page, change, &entry, &rows))
			elog(PANIC, "zheap entry does not match row %u", entry.offset);
	}

	if (last_taken != InvalidOffsetNumber)
		forget_unused_if_none(page, last_taken);
}

static void
revert_run(Page page, int slot, OffsetNumber first)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = first; offset <= last; offset++)
	{
		int			length;
		const char *row = row_at(page, offset, &length);

		if (row != NULL && ZHeapRowGetSlot(row) == slot)
			zheap_page_remove_row(page, offset);
	}
}

static char *
unsplice_row(Page page, const char *row, int length, const ZHeapEntry *entry)
{
	ZHeapRowBuffer result;

	length = zheap_unsplice_row(row, length, entry, result.data);
	if (length < 0 || length > PageGetItemId(page, entry->offset)->lp_len)
		return NULL;
	return zheap_page_replace_row(page, entry->offset, result.data, length);
}

/* A lender whose move has committed may be gone, and needs nothing back. */
static bool
repay_loans(Page page, const ZHeapEntry *entry)
{
	if (entry->annex_size > 0 && !zheap_page_items_are_sound(page))
		return false;

	for (int i = 0; i < entry->annex_size; i += sizeof(ZHeapLoan))
	{
		ZHeapLoan	loan = loan_at(entry, i);
		int			length;

		if (row_at(page, loan.lender, &length) != NULL &&
			!(zheap_page_resize_row(page, entry->offset, -loan.size) &&
			  zheap_page_resize_row(page, loan.lender, loan.size)))
			return false;
	}
	return true;
}

/*
 * ZHEAP_LOCKED stays as it is, since others may have locked the row.  So does
 * ZHEAP_REKEYED, since the aborted key's entry is still in its index.
 */
static bool
revert_row(Page page, int slot, const ZHeapEntry *entry)
{
	int			length;
	char	   *row = row_at(page, entry->offset, &length);

	if (row == NULL || ZHeapRowGetSlot(row) != slot ||
		entry->previous_slot > ZHeapPageGetLastSlot(page))
		return false;

	if (ZHeapEntryIsInsertion(entry->kind))
	{
		zheap_page_remove_row(page, entry->offset);
		return true;
	}

	if (entry->kind == ZHEAP_ENTRY_PATCH)
		row = zheap_patch_row(row, length, entry) ? row : NULL;
	else if (entry->kind == ZHEAP_ENTRY_SPLICE || ZHeapEntryLeavesStub(entry))
		row = unsplice_row(page, row, length, entry);
	if (row == NULL)
		return false;

	if (ZHeapEntryIsRemoval(entry->kind))
		row[0] &= ~ZHEAP_DELETED;
	set_slot(row, entry->previous_slot);
	return entry->kind != ZHEAP_ENTRY_SPLICE || repay_loans(page, entry);
}

/*
 * Take back a record's entries, and put "link" in its slot.  Returns false,
 * perhaps halfway, if they do not match the page.
 */
bool
zheap_apply_revert(Page page, int slot, ZHeapLink link, const char *entries,
				   int entries_size)
{
	const char *end = entries + entries_size;

	while (entries < end)
	{
		ZHeapEntry	entry;

		entries = zheap_decode_entry(entries, end, &entry);
		if (entries == NULL)
			return false;

		if (entry.kind == ZHEAP_ENTRY_RUN)
			revert_run(page, slot, entry.offset);
		else if (entry.kind != ZHEAP_ENTRY_LOCK && !revert_row(page, slot, &entry))
			return false;
	}
	*ZHeapPageGetLink(page, slot) = link;
	return true;
}

/*
 * "offsets" has the rows that die, those that are trimmed, the line pointers to free,
 * and the rows that cease to be rekeyed.
 */
void
zheap_apply_prune(Page page, const xl_zheap_prune *prune, const OffsetNumber *offsets)
{
	for (int i = 0; i < prune->ndead; i++)
		zheap_page_remove_row(page, *offsets++);
	for (int i = 0; i < prune->ntrimmed; i++)
		zheap_page_trim_row(page, *offsets++);
	for (int i = 0; i < prune->nfreed; i++)
	{
		ItemId		item = PageGetItemId(page, *offsets++);

		/* Invariant 5 */
		Assert(ItemIdIsDead(item));
		ItemIdSetUnused(item);
	}
	for (int i = 0; i < prune->nsettled; i++)
	{
		char	   *row = page + PageGetItemId(page, *offsets++)->lp_off;

		ZHeapRowSetInfo(row, ZHeapRowGetInfo(row) & ~ZHEAP_REKEYED);
	}

	((PageHeader) page)->pd_prune_xid = prune->prune_xid;
	zheap_page_take_stock(page);
}

/* Confirm a speculative row, or withdraw any that "xid" has just inserted. */
void
zheap_apply_confirm(Page page, OffsetNumber offset, bool withdrawn, TransactionId xid)
{
	int			length;
	char	   *row = row_at(page, offset, &length);

	if (row == NULL)
		elog(PANIC, "zheap row %u is missing", offset);

	if (withdrawn)
	{
		row[0] |= ZHEAP_DELETED;
		ZHeapRowSetInfo(row, ZHeapRowGetInfo(row) | ZHEAP_SPECULATIVE);
		PageSetPrunable(page, xid);
	}
	else
		ZHeapRowSetInfo(row, ZHeapRowGetInfo(row) & ~ZHEAP_SPECULATIVE);
}

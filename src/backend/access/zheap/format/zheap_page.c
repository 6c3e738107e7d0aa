/*-------------------------------------------------------------------------
 *
 * zheap_page.c
 *	  The space on a zheap page, and checks of its structure.
 *
 *	+--------+---------------+--------+----------------+---------+------+
 *	| header | line pointers |  free  | rows and holes |  slots  | meta |
 *	+--------+---------------+--------+----------------+---------+------+
 *	                     pd_lower  pd_upper        pd_special
 *
 * Readers copy what they need, so rows may move under a pin.  A page is
 * compacted only when its free space runs short, and always to the same
 * result, since redo repeats it.  Callers see to it that there is room.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/format/zheap_page.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlogbytes.h"
#include "access/zheap/format.h"
#include "storage/bufmgr.h"
#include "storage/procnumber.h"

/* An empty page, with slots numbered up to last_slot. */
void
zheap_page_init(Page page, int last_slot)
{
	Assert(last_slot >= ZHEAP_SHARED_SLOT && last_slot <= ZHEAP_LAST_SLOT);

	PageInit(page, BLCKSZ, sizeof(ZHeapPageMeta) + last_slot * sizeof(ZHeapLink));
	ZHeapPageGetMeta(page)->version = ZHEAP_FORMAT_VERSION;
}

/* No other kind of page has special space of such a size. */
bool
zheap_page_has_layout(const PageData *page)
{
	int			special = ((const PageHeaderData *) page)->pd_special;
	int			slot_bytes = (int) ZHEAP_META_OFFSET - special;

	return slot_bytes >= (int) (ZHEAP_SHARED_SLOT * sizeof(ZHeapLink)) &&
		slot_bytes <= (int) (ZHEAP_LAST_SLOT * sizeof(ZHeapLink)) &&
		slot_bytes % sizeof(ZHeapLink) == 0;
}

/* Can the header be trusted?  Line pointers are checked as they are used. */
bool
zheap_page_is_sound(const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;

	return zheap_page_has_layout(page) && !PageIsBroken(page) &&
		zheap_format_is_known(ZHeapPageGetMeta(page)->version) &&
		header->pd_lower >= SizeOfPageHeaderData &&
		header->pd_lower <= header->pd_upper &&
		header->pd_upper + ZHeapPageGetMeta(page)->holes <= header->pd_special &&
		PageGetMaxOffsetNumber(page) <=
		(ZHeapPageGetMeta(page)->sequence == 0 ? 0 : ZHEAP_MAX_OFFSET);
}

/* In a bitmap of the page's bytes, mark a row's.  None may be marked yet. */
static inline bool
take_bytes(uint64 *taken, ItemIdData item)
{
	uint32		last = item.lp_off + item.lp_len - 1;
	uint64		bits = PG_UINT64_MAX << item.lp_off % 64;

	for (uint32 word = item.lp_off / 64; word <= last / 64; word++)
	{
		if (word == last / 64)
			bits &= PG_UINT64_MAX >> (63 - last % 64);
		if (taken[word] & bits)
			return false;
		taken[word] |= bits;
		bits = PG_UINT64_MAX;
	}
	return true;
}

/* Is it safe to move the rows of a sound page about? */
bool
zheap_page_items_are_sound(const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int			used = ZHeapPageGetMeta(page)->holes;
	uint64		taken[BLCKSZ / 64] = {0};

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemIdData	item = header->pd_linp[offset - 1];
		int			length;

		if (!ItemIdIsNormal(&item))
			continue;
		if (zheap_item_get_row(page, item, &length) == NULL || !take_bytes(taken, item))
			return false;
		used += item.lp_len;
	}
	return used == header->pd_special - header->pd_upper;
}

static RelPathStr
path_of_buffer(Buffer buffer)
{
	RelFileLocator locator;
	ForkNumber	fork;
	BlockNumber block;

	BufferGetTag(buffer, &locator, &fork, &block);
	return relpathbackend(locator,
						  BufferIsLocal(buffer) ? MyProcNumber : INVALID_PROC_NUMBER,
						  fork);
}

void
zheap_report_corruption(Buffer buffer, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("invalid zheap page in block %u of relation \"%s\"",
					BufferGetBlockNumber(buffer), path_of_buffer(buffer).str),
			 errdetail_internal("%s", detail)));
}

void
zheap_report_bad_row(Buffer buffer, OffsetNumber offset)
{
	zheap_report_corruption(buffer, psprintf(_("Row %u is malformed."), offset));
}

/* A page that is still all zeroes passes, and has no line pointers. */
void
zheap_check_page(Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	uint8		version = ZHeapPageGetMeta(page)->version;

	if (likely(zheap_page_is_sound(page)))
		return;

	/* A standby's reader can get here before redo has evicted the page. */
	if (PageIsBroken(page))
		zheap_report_corruption(buffer, _("The page does not match the write-ahead log."));
	if (PageIsNew(page) && ((PageHeader) page)->pd_lower == 0)
		return;

	if (zheap_page_has_layout(page) && !zheap_format_is_known(version))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("block %u of relation \"%s\" has unsupported zheap format version %u",
						BufferGetBlockNumber(buffer), path_of_buffer(buffer).str,
						version),
				 errdetail("This server supports zheap format versions %d to %d.",
						   ZHEAP_OLDEST_FORMAT_VERSION, ZHEAP_FORMAT_VERSION)));
	zheap_report_corruption(buffer, _("The page header is invalid."));
}

/* Before rows are moved in a critical section, where damage would be a panic. */
void
zheap_check_page_items(Buffer buffer)
{
	if (!zheap_page_items_are_sound(BufferGetPage(buffer)))
		zheap_report_corruption(buffer, _("The line pointers are invalid."));
}

/* The row at any offset of a checked page; NULL if there is none. */
char *
zheap_get_row(Buffer buffer, OffsetNumber offset, int *length)
{
	Page		page = BufferGetPage(buffer);
	char	   *row;

	if (offset == InvalidOffsetNumber || offset > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, offset)))
		return NULL;

	row = zheap_item_get_row(page, *PageGetItemId(page, offset), length);
	if (row == NULL || ZHeapRowGetSlot(row) > ZHeapPageGetLastSlot(page))
		zheap_report_bad_row(buffer, offset);
	return row;
}

/* The length of the longest row that could be added. */
int
zheap_page_room_for_row(const PageData *page)
{
	if (ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_UNUSED)
		return zheap_page_free_bytes(page);
	if (PageGetMaxOffsetNumber(page) >= ZHEAP_MAX_OFFSET)
		return 0;
	return Max(zheap_page_free_bytes(page) - (int) sizeof(ItemIdData), 0);
}

/*
 * The slack that a row can lend to later changes in its chain.  They are reverted, and
 * repay it, before the row's own removal is (invariant 3).
 */
int
zheap_page_lendable(const PageData *page, OffsetNumber offset, int slot)
{
	ItemIdData	item = ((const PageHeaderData *) page)->pd_linp[offset - 1];
	int			length;
	const char *row = ItemIdIsNormal(&item) ? zheap_item_get_row(page, item, &length) : NULL;

	if (row == NULL || !ZHeapRowIsStub(row) || ZHeapRowGetSlot(row) != slot || slot < ZHEAP_FIRST_SLOT)
		return 0;
	return item.lp_len - length;
}

/* Pack the rows in offset order, below this boundary. */
static void
pack_rows(Page page, int special)
{
	PageHeader	header = (PageHeader) page;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int			upper = special;
	PGAlignedBlock before;

	memcpy(before.data + header->pd_upper, page + header->pd_upper,
		   header->pd_special - header->pd_upper);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId		item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item))
			continue;
		upper -= item->lp_len;
		memcpy(page + upper, before.data + item->lp_off, item->lp_len);
		item->lp_off = upper;
	}

	Assert(upper >= header->pd_lower);
	header->pd_upper = upper;
	header->pd_special = special;
	ZHeapPageGetMeta(page)->holes = 0;
}

/* The page must have that many free bytes.  Rows move. */
void
zheap_page_add_slot(Page page)
{
	int			special = ((PageHeader) page)->pd_special - sizeof(ZHeapLink);

	Assert(ZHeapPageGetLastSlot(page) < ZHEAP_LAST_SLOT);

	pack_rows(page, special);
	memset(page + special, 0, sizeof(ZHeapLink));
}

/* The offset must be unused, or the next after the last. */
char *
zheap_page_add_row(Page page, OffsetNumber offset, const char *row, int length)
{
	PageHeader	header = (PageHeader) page;
	int			lower = header->pd_lower;

	if (offset > PageGetMaxOffsetNumber(page))
		lower += sizeof(ItemIdData);
	if (header->pd_upper - lower < length)
		pack_rows(page, header->pd_special);
	if (header->pd_upper - lower < length ||
		SizeOfPageHeaderData + offset * sizeof(ItemIdData) > lower)
		elog(PANIC, "no room for zheap row %u of %d bytes", offset, length);

	header->pd_lower = lower;
	header->pd_upper -= length;
	ItemIdSetNormal(PageGetItemId(page, offset), header->pd_upper, length);
	return memcpy(page + header->pd_upper, row, length);
}

static void
set_slack(Page page, char *row, int allocated, int slack)
{
	uint16		info = ZHeapRowGetInfo(row) & ~ZHEAP_HASSLACK;

	ZHeapRowSetInfo(row, slack > 0 ? info | ZHEAP_HASSLACK : info);
	if (slack == 0)
		return;

	if (slack < 0x80)
		row[allocated - 1] = (char) slack;
	else
	{
		row[allocated - 1] = (char) (slack >> 8 | 0x80);
		row[allocated - 2] = (char) slack;
	}
	ZHeapPageGetMeta(page)->flags |= ZHEAP_PAGE_HAS_SLACK;
}

/* A row never loses space here, so that a rollback finds what it needs. */
char *
zheap_page_replace_row(Page page, OffsetNumber offset, const char *row, int length)
{
	ItemId		item = PageGetItemId(page, offset);
	char	   *stored;

	Assert(ItemIdIsNormal(item) && length >= ZHEAP_ROW_HEADER_SIZE);

	if (length <= item->lp_len)
		stored = memcpy(page + item->lp_off, row, length);
	else
	{
		ZHeapPageGetMeta(page)->holes += item->lp_len;
		ItemIdSetUnused(item);
		stored = zheap_page_add_row(page, offset, row, length);
	}
	set_slack(page, stored, item->lp_len, item->lp_len - length);
	return stored;
}

/*
 * Take slack from a row, or give it more, in which case rows move.  Returns false if
 * there is not that much to be had.
 */
bool
zheap_page_resize_row(Page page, OffsetNumber offset, int change)
{
	ItemId		item = PageGetItemId(page, offset);
	char	   *row = page + item->lp_off;
	int			length = ZHeapRowGetLength(row, item->lp_len);
	int			allocated = item->lp_len + change;

	if (allocated < length || change > zheap_page_free_bytes(page))
		return false;

	if (change > 0)
	{
		ZHeapRowBuffer copy;

		memcpy(copy.data, row, length);
		memset(copy.data + length, 0, allocated - length);
		row = zheap_page_replace_row(page, offset, copy.data, allocated);
	}
	else
	{
		ZHeapPageGetMeta(page)->holes -= change;
		item->lp_len = allocated;
	}
	set_slack(page, row, allocated, allocated - length);
	return true;
}

/* The line pointer stays, as an index may still lead to it. */
void
zheap_page_remove_row(Page page, OffsetNumber offset)
{
	ItemId		item = PageGetItemId(page, offset);

	Assert(ItemIdIsNormal(item));

	ZHeapPageGetMeta(page)->holes += item->lp_len;
	ZHeapPageGetMeta(page)->flags |= ZHEAP_PAGE_HAS_DEAD;
	ItemIdSetDead(item);
}

/* Give up the slack of a row whose last change has committed (invariant 3). */
void
zheap_page_trim_row(Page page, OffsetNumber offset)
{
	ItemId		item = PageGetItemId(page, offset);
	char	   *row = page + item->lp_off;
	int			length = ZHeapRowGetLength(row, item->lp_len);

	ZHeapPageGetMeta(page)->holes += item->lp_len - length;
	item->lp_len = length;
	set_slack(page, row, length, 0);
}

/* Drop unused line pointers from the end, and make the flags exact. */
void
zheap_page_take_stock(Page page)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	uint8		flags = ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_TALLY;

	while (last > 0 && !ItemIdIsUsed(PageGetItemId(page, last)))
		last--;
	((PageHeader) page)->pd_lower = SizeOfPageHeaderData + last * sizeof(ItemIdData);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId		item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item))
			flags |= ItemIdIsUsed(item) ? ZHEAP_PAGE_HAS_DEAD : ZHEAP_PAGE_HAS_UNUSED;
		else
		{
			if (ZHeapRowGetInfo(page + item->lp_off) & ZHEAP_HASSLACK)
				flags |= ZHEAP_PAGE_HAS_SLACK;
			if (ZHeapRowIsRekeyed(page + item->lp_off))
				flags |= ZHEAP_PAGE_HAS_REKEYED;
		}
	}
	ZHeapPageGetMeta(page)->flags = flags;
}

/* Dead line pointers do not count. */
bool
zheap_page_has_rows(const PageData *page)
{
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		if (ItemIdIsNormal(&((const PageHeaderData *) page)->pd_linp[offset - 1]))
			return true;
	}
	return false;
}

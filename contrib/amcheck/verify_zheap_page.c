/*-------------------------------------------------------------------------
 *
 * verify_zheap_page.c
 *	  Checks the header and the line pointers of a zheap page.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/amcheck/verify_zheap_page.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "verify_zheap.h"

static bool
verify_header(ZHeapCheck *check, const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;
	const ZHeapPageMeta *meta = ZHeapPageGetMeta(page);

	if (!zheap_page_has_layout(page))
		zheap_verify_report(check, "special space at %u is not that of a zheap page",
							header->pd_special);
	else if (!zheap_format_is_known(meta->version))
		zheap_verify_report(check, "page has format version %u, expected %d",
							meta->version, ZHEAP_FORMAT_VERSION);
	else if (meta->sequence == 0 && PageGetMaxOffsetNumber(page) > 0)
		zheap_verify_report(check, "page has line pointers, but counts no change");
	else if (!zheap_page_is_sound(page))
		zheap_verify_report(check, "page bounds are inconsistent: lower %u, upper %u, special %u, holes %u",
							header->pd_lower, header->pd_upper, header->pd_special, meta->holes);
	else
		return true;
	return false;
}

/* "owners" has, for each byte of the page, the row that holds it. */
static bool
verify_row_space(ZHeapCheck *check, const PageData *page, ItemIdData item,
				 OffsetNumber *owners)
{
	int			length;
	const char *row = zheap_item_get_row(page, item, &length);

	if (row == NULL)
	{
		zheap_verify_report(check, "line pointer to %u bytes at %u does not hold a valid row",
							item.lp_len, item.lp_off);
		return false;
	}

	for (int i = item.lp_off; i < item.lp_off + item.lp_len; i++)
	{
		if (owners[i] != InvalidOffsetNumber)
		{
			zheap_verify_report(check, "row overlaps row %u", owners[i]);
			return false;
		}
		owners[i] = check->offset;
	}
	return true;
}

static void
verify_rowless_item(ZHeapCheck *check, const PageData *page, ItemIdData item)
{
	if (ItemIdIsRedirected(&item))
		zheap_verify_report(check, "line pointer is a redirect");
	else if (ItemIdHasStorage(&item))
		zheap_verify_report(check, "dead or unused line pointer has length %u", item.lp_len);
	else if (ItemIdIsDead(&item) && !(ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_DEAD))
		zheap_verify_report(check, "line pointer is dead, but the page's flags say none is");
	else if (ItemIdIsDead(&item) && PageIsAllVisible(page))
		zheap_verify_report(check, "line pointer is dead on an all-visible page");
}

/* Returns whether the slots and the rows can be found. */
bool
zheap_verify_layout(ZHeapCheck *check)
{
	Page		page = BufferGetPage(check->buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int64		nreports = check->nreports;
	OffsetNumber *owners;
	bool		rows_apart = true;

	if (!verify_header(check, page))
		return false;

	owners = palloc0_array(OffsetNumber, BLCKSZ);
	for (check->offset = FirstOffsetNumber; check->offset <= last; check->offset++)
	{
		ItemId		item = PageGetItemId(page, check->offset);

		if (ItemIdIsNormal(item))
			rows_apart &= verify_row_space(check, page, *item, owners);
		else
			verify_rowless_item(check, page, *item);
	}
	check->offset = InvalidOffsetNumber;

	if (check->nreports == nreports && !zheap_page_items_are_sound(page))
		zheap_verify_report(check, "rows and %u bytes of holes do not add up to the space in use",
							ZHeapPageGetMeta(page)->holes);
	return rows_apart;
}

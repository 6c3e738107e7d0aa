/*-------------------------------------------------------------------------
 *
 * zheapfuncs.c
 *	  Decodes images of zheap pages, which may hold any bytes at all.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pageinspect/zheapfuncs.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pageinspect.h"
#include "zheapinspect.h"

PG_FUNCTION_INFO_V1(zheap_page_meta);
PG_FUNCTION_INFO_V1(zheap_page_slots);
PG_FUNCTION_INFO_V1(zheap_page_items);

/* Start a function whose argument is a page.  NULL if it is a new one. */
static Page
begin_with_page(FunctionCallInfo fcinfo)
{
	Page		page;

	inspect_begin(fcinfo);
	page = get_page_from_raw(PG_GETARG_BYTEA_P(0));
	if (PageIsNew(page))
		return NULL;
	if (!zheap_page_is_sound(page))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("input page is not a valid %s page", "zheap")));
	return page;
}

/* For heap_page_items(), which takes any bytes for heap tuples. */
void
refuse_zheap_page(bytea *raw_page)
{
	if (VARSIZE(raw_page) - VARHDRSZ == BLCKSZ && zheap_page_is_sound(VARDATA(raw_page)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("input page is a zheap page"),
				 errhint("Use zheap_page_items() instead.")));
}

Datum
zheap_page_meta(PG_FUNCTION_ARGS)
{
	static const InspectFlag flags[] = {
		{ZHEAP_PAGE_HAS_SLACK, "HAS_SLACK"},
		{ZHEAP_PAGE_HAS_DEAD, "HAS_DEAD"},
		{ZHEAP_PAGE_HAS_UNUSED, "HAS_UNUSED"},
		{ZHEAP_PAGE_HAS_REKEYED, "HAS_REKEYED"},
		{0}
	};
	Page		page = begin_with_page(fcinfo);
	InspectRow	row = {0};
	const ZHeapPageMeta *meta;

	if (page == NULL)
		return (Datum) 0;

	meta = ZHeapPageGetMeta(page);
	inspect_add(&row, Int32GetDatum(meta->version));
	inspect_add(&row, Int64GetDatum(meta->sequence));
	inspect_add(&row, Int32GetDatum(ZHeapPageGetLastSlot(page)));
	inspect_add(&row, Int32GetDatum(meta->holes));
	inspect_add(&row, Int32GetDatum(zheap_page_free_bytes(page)));
	inspect_add_flags(&row, meta->flags, flags);
	inspect_emit(fcinfo, &row);
	return (Datum) 0;
}

Datum
zheap_page_slots(PG_FUNCTION_ARGS)
{
	Page		page = begin_with_page(fcinfo);
	int			last_slot = page ? ZHeapPageGetLastSlot(page) : 0;

	for (int slot = ZHEAP_SHARED_SLOT; slot <= last_slot; slot++)
	{
		InspectRow	row = {0};

		inspect_add(&row, Int32GetDatum(slot));
		inspect_add_link(&row, *ZHeapPageGetLink(page, slot));
		inspect_emit(fcinfo, &row);
	}
	return (Datum) 0;
}

static void
add_row_columns(InspectRow *row, const char *stored, int length)
{
	/* The state byte goes above the info word. */
	static const InspectFlag flags[] = {
		{ZHEAP_DELETED << 16, "DELETED"},
		{ZHEAP_LOCKED << 16, "LOCKED"},
		{ZHEAP_HASNULL, "HASNULL"},
		{ZHEAP_HASEXTERNAL, "HASEXTERNAL"},
		{ZHEAP_HASSLACK, "HASSLACK"},
		{ZHEAP_SPECULATIVE, "SPECULATIVE"},
		{ZHEAP_REKEYED, "REKEYED"},
		{1 << 24, "STAMPED"},
		{0}
	};
	uint16		info = ZHeapRowGetInfo(stored);
	ZHeapRowLayout layout = zheap_row_layout(stored, length);
	int			natts = layout.natts;
	int			start = layout.data_offset;
	char		bits[ZHEAP_NATTS_MASK];

	inspect_add(row, Int32GetDatum(ZHeapRowGetSlot(stored)));
	inspect_add(row, Int32GetDatum(natts));
	inspect_add_flags(row, ZHeapRowIsStamped(stored) << 24 | ZHeapRowGetState(stored) << 16 | info, flags);
	if (start > length)
		return;

	for (int i = 0; i < natts; i++)
		bits[i] = zheap_row_is_null(layout.nulls, i) ? '0' : '1';
	inspect_add_bytes(row, info & ZHEAP_HASNULL ? bits : NULL, natts);
	inspect_add_bytes(row, stored + start, length - start);
}

Datum
zheap_page_items(PG_FUNCTION_ARGS)
{
	Page		page = begin_with_page(fcinfo);
	OffsetNumber last = page ? PageGetMaxOffsetNumber(page) : 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId		item = PageGetItemId(page, offset);
		InspectRow	row = {0};
		const char *stored;
		int			length;

		inspect_add(&row, Int32GetDatum(offset));
		inspect_add(&row, Int32GetDatum(ItemIdGetOffset(item)));
		inspect_add(&row, Int32GetDatum(ItemIdGetFlags(item)));
		inspect_add(&row, Int32GetDatum(ItemIdGetLength(item)));
		if (ItemIdIsNormal(item) && (stored = zheap_item_get_row(page, *item, &length)) != NULL)
			add_row_columns(&row, stored, length);
		inspect_emit(fcinfo, &row);
	}
	return (Datum) 0;
}

/*-------------------------------------------------------------------------
 *
 * fuzz_page.c
 *	  Damages private copies of a page and its undo record, and works on them.
 *
 * Unlike a shared buffer, a copy has ends that AddressSanitizer watches.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/fuzz_page.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "fmgr.h"
#include "fuzz.h"

PG_FUNCTION_INFO_V1(fuzz_page);

typedef struct PageTrial
{
	Page		page;
	int			slot;
	ZHeapRecord *record;
	int			record_size;
} PageTrial;

static bool
is_wholly_sound(const PageData *page)
{
	return zheap_page_is_sound(page) && zheap_page_items_are_sound(page);
}

/* What pruning and compaction do to a page that has passed their check. */
static void
rearrange(Page page)
{
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		if (!ItemIdIsNormal(PageGetItemId(page, offset)))
			continue;
		if (random_below(8) == 0)
			zheap_page_remove_row(page, offset);
		else
			zheap_page_trim_row(page, offset);
	}
	zheap_page_take_stock(page);
	if (ZHeapPageGetLastSlot(page) < ZHEAP_LAST_SLOT &&
		zheap_page_free_bytes(page) >= (int) sizeof(ZHeapLink))
		zheap_page_add_slot(page);
}

static void
read_summary(const ZHeapRecord *record)
{
	ZHeapSummary summary = zheap_longest_skip(record, NULL, NULL);

	if (summary.locked != NULL)
		require((const char *) summary.locked + summary.size <=
				(const char *) record + record->undo.size,
				"a summary lies outside its record");
}

static void
try_page(void *arg)
{
	PageTrial  *trial = arg;
	Page		page = trial->page;
	const ZHeapRecord *record = trial->record;
	FuzzParts	parts = {0};
	bool		items_were_sound;
	bool		reverted;

	require(is_wholly_sound(page) && zheap_record_is_sound(&record->undo),
			"a sound page or record was refused");
	find_table_page_parts(&parts, page);
	find_record_parts(&parts, trial->record, trial->record_size);
	damage_parts(&parts);

	/* UndoPageGetRecord() vouches for the record's size. */
	if (!zheap_page_is_sound(page) || trial->slot > ZHeapPageGetLastSlot(page) ||
		record->undo.size > trial->record_size || !zheap_record_is_sound(&record->undo))
		refuse();
	read_summary(record);

	items_were_sound = zheap_page_items_are_sound(page);
	reverted = zheap_apply_revert(page, trial->slot, record->previous, record->entries,
								  record->entries_size);
	if (!items_were_sound || !reverted)
		refuse();
	require(is_wholly_sound(page), "reverting has damaged a page");
	rearrange(page);
	require(is_wholly_sound(page), "compacting has damaged a page");
}

/* The arguments are a page, a slot, the record at its head, and a seed. */
Datum
fuzz_page(PG_FUNCTION_ARGS)
{
	bytea	   *page = PG_GETARG_BYTEA_PP(0);
	bytea	   *record = PG_GETARG_BYTEA_PP(2);
	PageTrial	trial = {.slot = PG_GETARG_INT32(1),.record_size = VARSIZE_ANY_EXHDR(record)};

	require(VARSIZE_ANY_EXHDR(page) == BLCKSZ && trial.record_size >= SizeOfZHeapRecord,
			"the page or the record has the wrong size");
	trial.page = exact_copy(VARDATA_ANY(page), BLCKSZ);
	trial.record = (ZHeapRecord *) exact_copy(VARDATA_ANY(record), trial.record_size);
	fuzz_seed(PG_GETARG_INT64(3));
	return run_trial(try_page, &trial, PG_GETARG_INT64(3));
}

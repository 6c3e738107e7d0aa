/*-------------------------------------------------------------------------
 *
 * damage.c
 *	  Seeded damage to bytes, aimed at the parts of pages and records.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/damage.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "common/pg_prng.h"
#include "fuzz.h"

typedef struct FuzzPart
{
	char	   *bytes;
	int			size;
} FuzzPart;

static pg_prng_state rng;

void
fuzz_seed(int64 seed)
{
	pg_prng_seed(&rng, seed);
}

int
random_below(int limit)
{
	return (int) pg_prng_uint64_range(&rng, 0, limit - 1);
}

/* Slight changes get past the first checks, so they are the most common. */
static void
damage_bytes(char *bytes, int size)
{
	static const uint8 extremes[] = {0x00, 0x01, 0x7F, 0x80, 0xFF};
	int			position;
	int			span;

	if (size == 0)
		return;
	position = random_below(size);
	span = 1 + random_below(Min(size - position, 8));

	switch (random_below(6))
	{
		case 0:
		case 1:
			bytes[position] ^= 1 << random_below(BITS_PER_BYTE);
			break;
		case 2:
			bytes[position] += random_below(9) - 4;
			break;
		case 3:
			memset(bytes + position, extremes[random_below(lengthof(extremes))], span);
			break;
		case 4:
			memmove(bytes + position, bytes + random_below(size - span + 1), span);
			break;
		default:
			while (span-- > 0)
				bytes[position++] = (char) random_below(256);
			break;
	}
}

/* The nearer a byte is to the front, where headers are, the likelier a hit. */
void
damage_front(char *bytes, int size)
{
	int			reach = 4 << random_below(11);

	damage_bytes(bytes, Min(size, reach));
}

static void
add_part(FuzzParts *parts, PartKind kind, const void *bytes, int size)
{
	FuzzPart   *part;

	if (size <= 0)
		return;
	part = palloc_object(FuzzPart);
	part->bytes = unconstify(void *, bytes);
	part->size = size;
	parts->of_kind[kind] = lappend(parts->of_kind[kind], part);
}

/* The LSN and the checksum are the buffer manager's. */
static void
add_page_header(FuzzParts *parts, Page page)
{
	int			start = offsetof(PageHeaderData, pd_flags);

	add_part(parts, PART_PAGE_HEADER, page + start, SizeOfPageHeaderData - start);
}

void
find_table_page_parts(FuzzParts *parts, Page page)
{
	add_page_header(parts, page);
	add_part(parts, PART_PAGE_TRAILER, ZHeapPageGetMeta(page), sizeof(ZHeapPageMeta));
	for (int slot = ZHeapPageGetLastSlot(page); slot >= ZHEAP_SHARED_SLOT; slot--)
		add_part(parts, PART_SLOT, ZHeapPageGetLink(page, slot), sizeof(ZHeapLink));

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId		item = PageGetItemId(page, offset);

		add_part(parts, PART_LINE_POINTER, item, sizeof(ItemIdData));
		if (!ItemIdIsNormal(item))
			continue;
		add_part(parts, PART_ROW_HEADER, page + item->lp_off, ZHEAP_ROW_HEADER_SIZE);
		add_part(parts, PART_ROW, page + item->lp_off, item->lp_len);
	}
}

/* Of an oversize record, only the first bytes may be at hand. */
void
find_record_parts(FuzzParts *parts, ZHeapRecord *record, int available)
{
	const char *next = record->entries;
	const char *end = next + Min(record->entries_size, available - SizeOfZHeapRecord);

	add_part(parts, PART_RECORD_HEADER, record, sizeof(UndoRecordHeader));
	add_part(parts, PART_RECORD_LINK, &record->previous, sizeof(ZHeapLink));
	add_part(parts, PART_RECORD_COUNTERS, &record->sequence,
			 SizeOfZHeapRecord - offsetof(ZHeapRecord, sequence));
	add_part(parts, PART_SUMMARY, end, (char *) record + available - end);

	while (next < end)
	{
		const char *start = next;
		ZHeapEntry	entry;

		next = zheap_decode_entry(start, end, &entry);
		if (next == NULL)
		{
			add_part(parts, PART_ENTRY_HEADER, start, Min(end - start, 8));
			break;
		}
		add_part(parts, PART_ENTRY_HEADER, start, entry.data - start);
		add_part(parts, PART_ENTRY_DATA, entry.data, entry.size);
	}
}

void
find_undo_page_parts(FuzzParts *parts, Page page)
{
	add_page_header(parts, page);
	add_part(parts, PART_PAGE_TRAILER, UndoPageGetOpaque(page), sizeof(UndoPageOpaqueData));
}

static const FuzzPart *
random_part(const List *list)
{
	return list_nth(list, random_below(list_length(list)));
}

/* Another part's bytes are plausible: they make duplicates, and cycles. */
static void
damage_one_part(const FuzzParts *parts)
{
	const FuzzPart *part;
	const FuzzPart *model;
	PartKind	kind;

	do
		kind = random_below(NUM_PART_KINDS);
	while (parts->of_kind[kind] == NIL);
	part = random_part(parts->of_kind[kind]);

	if (random_below(4) > 0)
	{
		damage_bytes(part->bytes, part->size);
		return;
	}
	if (kind == PART_RECORD_LINK && parts->of_kind[PART_SLOT] != NIL && random_below(2))
		kind = PART_SLOT;
	model = random_part(parts->of_kind[kind]);
	memmove(part->bytes, model->bytes, Min(part->size, model->size));
}

void
damage_parts(const FuzzParts *parts)
{
	for (int count = 1 << random_below(4); count > 0; count--)
		damage_one_part(parts);
}

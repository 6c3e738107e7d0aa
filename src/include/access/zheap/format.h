/*-------------------------------------------------------------------------
 *
 * format.h
 *	  zheap's rows and pages as bytes, without regard to transactions or WAL.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/format.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_FORMAT_H
#define ZHEAP_FORMAT_H

#include "access/tupdesc.h"
#include "access/zheap/ondisk.h"
#include "storage/buf.h"
#include "varatt.h"

/* A set of offsets. */
#define ZHEAP_OFFSET_SET_SIZE	(ZHEAP_MAX_OFFSET / BITS_PER_BYTE + 1)

static inline void
zheap_set_add(bits8 *set, OffsetNumber offset)
{
	set[offset / BITS_PER_BYTE] |= 1 << (offset % BITS_PER_BYTE);
}

static inline bool
zheap_set_has(const bits8 *set, OffsetNumber offset)
{
	return (set[offset / BITS_PER_BYTE] & 1 << (offset % BITS_PER_BYTE)) != 0;
}

/* Ask the processor for these bytes.  They need not exist. */
static inline void
zheap_prefetch_memory(uintptr_t start, int size)
{
#ifdef __GNUC__
	for (int i = 0; i < size; i += 64)
		__builtin_prefetch((const void *) (start + i));
#endif
}

/* zheap_row.c */

/* Room for any row that a page could hold. */
typedef struct ZHeapRowBuffer
{
	char		data[BLCKSZ];
} ZHeapRowBuffer;

/* Where the parts of a row are. */
typedef struct ZHeapRowLayout
{
	int			natts;
	const char *nulls;			/* the bitmap, or NULL */
	int			data_offset;	/* past the row's end if it is damaged */
} ZHeapRowLayout;

static inline ZHeapRowLayout
zheap_row_layout(const char *row, int length)
{
	uint16		info = ZHeapRowGetInfo(row);
	ZHeapRowLayout layout = {info & ZHEAP_NATTS_MASK, NULL, ZHEAP_ROW_HEADER_SIZE};

	if (unlikely(layout.natts == ZHEAP_NATTS_STAMPED))
	{
		layout.natts = ZHeapRowGetStamp(row, length) & ZHEAP_NATTS_MASK;
		layout.data_offset += ZHEAP_STAMP_SIZE;
	}
	if (info & ZHEAP_HASNULL)
	{
		layout.nulls = row + layout.data_offset;
		layout.data_offset += (layout.natts + 7) / 8;
	}
	return layout;
}

static inline bool
zheap_row_is_null(const char *nulls, int index)
{
	return nulls != NULL && !(nulls[index / 8] & 1 << (index % 8));
}

extern int	zheap_long_value_size(const CompactAttribute *attribute,
								  const char *value, int available);

/* The size of a stored value; more than "available" if it is damaged. */
static inline int
zheap_value_size(const CompactAttribute *attribute, const char *value, int available)
{
	if (attribute->attlen > 0)
		return attribute->attlen;
	if (attribute->attlen == -1 && available > 0 &&
		VARATT_IS_1B(value) && !VARATT_IS_1B_E(value))
		return VARSIZE_1B(value);
	return zheap_long_value_size(attribute, value, available);
}

extern int	zheap_form_row(TupleDesc desc, const Datum *values,
						   const bool *isnull, char *row, int limit);
extern int	zheap_stamp_row(char *row, int length, FullTransactionId xid);
extern bool zheap_row_is_sound(TupleDesc desc, const char *row, int length);
extern bool zheap_row_find_changes(TupleDesc desc, const char *row, int length,
								   const Datum *values, const bool *isnull,
								   const uint64 *roles, int nroles, uint64 *changed);

/* zheap_delta.c */

/* The most that a delta's data can exceed the old row's length by. */
#define ZHEAP_DELTA_OVERHEAD	16

/* How one version of a row differs from the next. */
typedef struct ZHeapDelta
{
	ZHeapEntryKind kind;		/* PATCH or SPLICE */
	int			size;			/* of the entry's data */
	const char *middle;			/* for SPLICE, the new bytes */
	int			middle_size;
} ZHeapDelta;

extern void zheap_make_delta(const char *old_row, int old_length,
							 char *new_row, int new_length,
							 char *data, ZHeapDelta *delta);
extern bool zheap_patch_row(char *row, int length, const ZHeapEntry *entry);
extern int	zheap_splice_row(const char *row, int length, const ZHeapEntry *entry,
							 const char *middle, int middle_size, char *result);
extern int	zheap_unsplice_row(const char *row, int length,
							   const ZHeapEntry *entry, char *result);

#define ZHEAP_PATCH_PADDING ((int) sizeof(uint64))

/* A mask for so many of a word's bytes, in the order of memory. */
static inline uint64
zheap_leading_bytes(Size count)
{
	static const uint8 ones[2 * sizeof(uint64)] = {255, 255, 255, 255, 255, 255, 255, 255};
	uint64		mask;

	memcpy(&mask, ones + sizeof(uint64) - count, sizeof(uint64));
	return mask;
}

static inline void
zheap_flip_word(char *target, const uint8 *source, uint64 mask)
{
	uint64		bytes;
	uint64		change;

	memcpy(&bytes, target, sizeof(uint64));
	memcpy(&change, source, sizeof(uint64));
	bytes ^= change & mask;
	memcpy(target, &bytes, sizeof(uint64));
}

/*
 * zheap_patch_row() for a patch of less than 128 bytes.  It and the row are each followed by
 * padding which may be read, and written back.  A patch never touches the row's state, unless
 * it is damaged.
 */
static pg_always_inline bool
zheap_patch_padded_row(char *row, Size length, const uint8 *data, const uint8 *end)
{
	Size		position = 0;

	while (data < end)
	{
		Size		gap = *data++;
		Size		count;

		if (unlikely(gap >= 0x80))
			gap = (gap & 0x7F) << 8 | *data++;
		position += gap;
		count = *data++;
		if (unlikely(position == 0 || position + count > length || data + count > end))
			return false;
		for (; unlikely(count > sizeof(uint64)); count--)
			row[position++] ^= *data++;

		zheap_flip_word(row + position, data, zheap_leading_bytes(count));
		position += count;
		data += count;
	}
	return true;
}

/* zheap_page.c */
static inline bool
zheap_format_is_known(uint8 version)
{
	return version >= ZHEAP_OLDEST_FORMAT_VERSION && version <= ZHEAP_FORMAT_VERSION;
}

extern void zheap_page_init(Page page, int last_slot);
extern bool zheap_page_has_layout(const PageData *page);
extern bool zheap_page_is_sound(const PageData *page);
extern bool zheap_page_items_are_sound(const PageData *page);
extern void zheap_check_page(Buffer buffer);
extern void zheap_check_page_items(Buffer buffer);
pg_noreturn extern void zheap_report_corruption(Buffer buffer, const char *detail);
pg_noreturn extern void zheap_report_bad_row(Buffer buffer, OffsetNumber offset);

/* The row of a normal line pointer on a sound page; NULL if it is damaged. */
static inline char *
zheap_item_get_row(const PageData *page, ItemIdData item, int *length)
{
	const PageHeaderData *header = (const PageHeaderData *) page;
	char	   *row = (char *) page + item.lp_off;

	if (unlikely(item.lp_off < header->pd_upper ||
				 item.lp_off + item.lp_len > header->pd_special ||
				 item.lp_len < ZHEAP_ROW_HEADER_SIZE))
		return NULL;
	*length = ZHeapRowGetLength(row, item.lp_len);
	return likely(*length >= ZHEAP_ROW_HEADER_SIZE) ? row : NULL;
}

extern char *zheap_get_row(Buffer buffer, OffsetNumber offset, int *length);

/* Bytes to be had on a page, if need be by compacting it. */
static inline int
zheap_page_free_bytes(const PageData *page)
{
	const PageHeaderData *header = (const PageHeaderData *) page;

	return header->pd_upper - header->pd_lower + ZHeapPageGetMeta(page)->holes;
}

extern int	zheap_page_room_for_row(const PageData *page);
extern int	zheap_page_lendable(const PageData *page, OffsetNumber offset, int slot);
extern void zheap_page_add_slot(Page page);
extern char *zheap_page_add_row(Page page, OffsetNumber offset,
								const char *row, int length);
extern char *zheap_page_replace_row(Page page, OffsetNumber offset,
									const char *row, int length);
extern bool zheap_page_resize_row(Page page, OffsetNumber offset, int change);
extern void zheap_page_remove_row(Page page, OffsetNumber offset);
extern void zheap_page_trim_row(Page page, OffsetNumber offset);
extern void zheap_page_take_stock(Page page);
extern bool zheap_page_has_rows(const PageData *page);

/* zheap_apply.c: each change of a page, for the running system and for redo */

typedef struct ZHeapChange
{
	int			slot;
	ZHeapLink	link;			/* the slot's new one; all zeroes to keep it */
	TransactionId xid;
	const char *entries;
	int			entries_size;
	const char *rows;			/* new bytes, each piece after its size */
	int			rows_size;
} ZHeapChange;

struct xl_zheap_prune;

static inline uint32
zheap_next_sequence(const PageData *page)
{
	return Max(ZHeapPageGetMeta(page)->sequence + 1, 1);
}

extern void zheap_apply_change(Page page, const ZHeapChange *change);
extern bool zheap_apply_revert(Page page, int slot, ZHeapLink link,
							   const char *entries, int entries_size);
extern void zheap_apply_prune(Page page, const struct xl_zheap_prune *prune,
							  const OffsetNumber *offsets);
extern void zheap_apply_confirm(Page page, OffsetNumber offset, bool withdrawn,
								TransactionId xid);

#endif							/* ZHEAP_FORMAT_H */

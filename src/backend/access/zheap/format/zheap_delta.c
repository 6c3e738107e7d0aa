/*-------------------------------------------------------------------------
 *
 * zheap_delta.c
 *	  The difference between two versions of a row.
 *
 * Versions of equal length differ by a patch: the XOR of the bytes that
 * changed, which leads either way.  Others differ by a splice, which replaces
 * what lies between their common prefix and suffix.
 *
 * The state byte and ZHEAP_INFO_STATE change on their own, and no delta
 * touches them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/format/zheap_delta.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/format.h"

/* A piece's gap and size take as much as this many equal bytes. */
#define PIECE_HEADER_SIZE	4

static void
copy_state(char *target, const char *source)
{
	target[0] = source[0];
	ZHeapRowSetInfo(target, (ZHeapRowGetInfo(target) & ~ZHEAP_INFO_STATE) |
					(ZHeapRowGetInfo(source) & ZHEAP_INFO_STATE));
}

/* The first position from "start" on where the rows differ, or "length". */
static int
skip_equal(const char *a, const char *b, int start, int length)
{
	while (start + sizeof(uint64) <= length &&
		   memcmp(a + start, b + start, sizeof(uint64)) == 0)
		start += sizeof(uint64);
	while (start < length && a[start] == b[start])
		start++;
	return start;
}

static int
make_patch(const char *old_row, const char *new_row, int length, char *data)
{
	char	   *out = data;
	int			done = 0;
	int			start;

	while ((start = skip_equal(old_row, new_row, done, length)) < length)
	{
		int			end = start + 1;

		for (int i = end; i < length && i - end < PIECE_HEADER_SIZE; i++)
		{
			if (old_row[i] != new_row[i])
				end = i + 1;
		}

		out = zheap_store_varint(out, start - done);
		out = zheap_store_varint(out, end - start);
		for (int i = start; i < end; i++)
			*out++ = old_row[i] ^ new_row[i];
		done = end;
	}
	return out - data;
}

/*
 * The number of bytes after the state byte that it takes to cover all differences in the rows'
 * headers.  Patching those keeps a new column or null from putting the whole row in the middle.
 */
static int
head_size(const char *old_row, int old_length, const char *new_row, int new_length)
{
	int			end = Min(zheap_row_layout(old_row, old_length).data_offset,
						  zheap_row_layout(new_row, new_length).data_offset);

	end = Min(end, Min(old_length, new_length));
	while (end > 1 && old_row[end - 1] == new_row[end - 1])
		end--;
	return end - 1;
}

static void
make_splice(const char *old_row, int old_length, const char *new_row,
			int new_length, char *data, ZHeapDelta *delta)
{
	int			shorter = Min(old_length, new_length);
	int			head = head_size(old_row, old_length, new_row, new_length);
	int			prefix = skip_equal(old_row, new_row, 1 + head, shorter);
	int			suffix = 0;
	char	   *out = zheap_store_varint(data, head);

	/* So a suffix never reaches into the header, whose state may change. */
	Assert(prefix >= ZHEAP_ROW_HEADER_SIZE);
	while (prefix + suffix < shorter &&
		   old_row[old_length - suffix - 1] == new_row[new_length - suffix - 1])
		suffix++;

	for (int i = 1; i <= head; i++)
		*out++ = old_row[i] ^ new_row[i];
	out = zheap_store_varint(out, prefix);
	out = zheap_store_varint(out, suffix);
	memcpy(out, old_row + prefix, old_length - prefix - suffix);

	delta->size = out - data + old_length - prefix - suffix;
	delta->middle = new_row + prefix;
	delta->middle_size = new_length - prefix - suffix;
}

/*
 * Write an entry's data, of at most old_length + ZHEAP_DELTA_OVERHEAD bytes.
 * The new row is given the old one's state.
 */
void
zheap_make_delta(const char *old_row, int old_length, char *new_row,
				 int new_length, char *data, ZHeapDelta *delta)
{
	copy_state(new_row, old_row);
	if (old_length == new_length)
	{
		delta->kind = ZHEAP_ENTRY_PATCH;
		delta->size = make_patch(old_row, new_row, old_length, data);
		delta->middle = NULL;
		delta->middle_size = 0;
	}
	else
	{
		delta->kind = ZHEAP_ENTRY_SPLICE;
		make_splice(old_row, old_length, new_row, new_length, data, delta);
	}
}

/* Returns false, perhaps halfway, if the patch does not fit the row. */
bool
zheap_patch_row(char *row, int length, const ZHeapEntry *entry)
{
	const char *data = entry->data;
	const char *end = data + entry->size;
	char		before[ZHEAP_ROW_HEADER_SIZE];
	int			position = 0;

	memcpy(before, row, sizeof(before));
	while (data < end)
	{
		int			gap = 0;
		int			size = 0;

		data = zheap_load_varint(zheap_load_varint(data, end, &gap), end, &size);
		position += gap;
		if (data == NULL || size > end - data || size > length - position)
			return false;
		for (int i = 0; i < size; i++)
			row[position++] ^= *data++;
	}
	copy_state(row, before);
	return true;
}

typedef struct Splice
{
	const char *head;			/* to XOR with the bytes after the state byte */
	int			head_size;
	int			prefix;
	int			suffix;
} Splice;

/* Returns where the old middle starts, or NULL if the entry is malformed. */
static const char *
read_splice(const ZHeapEntry *entry, Splice *splice)
{
	const char *end = entry->data + entry->size;
	const char *rest;

	*splice = (Splice)
	{
		0
	};
	splice->head = zheap_load_varint(entry->data, end, &splice->head_size);
	if (splice->head == NULL || splice->head_size > end - splice->head)
		return NULL;
	rest = zheap_load_varint(splice->head + splice->head_size, end, &splice->prefix);
	rest = zheap_load_varint(rest, end, &splice->suffix);
	return splice->head_size < splice->prefix ? rest : NULL;
}

static int
apply_splice(const char *row, int length, const Splice *splice,
			 const char *middle, int middle_size, char *result)
{
	int			result_length = splice->prefix + middle_size + splice->suffix;

	if (splice->prefix + splice->suffix > length ||
		result_length < ZHEAP_ROW_HEADER_SIZE || result_length > ZHEAP_MAX_ROW_SIZE)
		return -1;

	memcpy(result, row, splice->prefix);
	for (int i = 0; i < splice->head_size; i++)
		result[1 + i] ^= splice->head[i];
	memcpy(result + splice->prefix, middle, middle_size);
	memcpy(result + splice->prefix + middle_size, row + length - splice->suffix, splice->suffix);
	copy_state(result, row);
	return result_length;
}

/*
 * Build in "result" the row with this middle.  Returns its length, or -1 if
 * the splice does not fit the row.
 */
int
zheap_splice_row(const char *row, int length, const ZHeapEntry *entry,
				 const char *middle, int middle_size, char *result)
{
	Splice		splice;

	if (read_splice(entry, &splice) == NULL)
		return -1;
	return apply_splice(row, length, &splice, middle, middle_size, result);
}

/* The same, with the old middle that the entry holds.  For a stub, that is all. */
int
zheap_unsplice_row(const char *row, int length, const ZHeapEntry *entry,
				   char *result)
{
	Splice		splice;
	const char *middle;

	if (ZHeapEntryLeavesStub(entry))
	{
		memcpy(result, entry->annex, entry->annex_size);
		copy_state(result, row);
		return entry->annex_size;
	}

	middle = read_splice(entry, &splice);
	if (middle == NULL)
		return -1;
	return apply_splice(row, length, &splice, middle, entry->data + entry->size - middle, result);
}

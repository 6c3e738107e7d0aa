/*-------------------------------------------------------------------------
 *
 * zheap_row.c
 *	  Forms zheap rows, and compares them with new values.
 *
 * Values are stored as heap stores them, less the padding.  read/zheap_deform.c has
 * the deformer.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/format/zheap_row.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "access/htup_details.h"
#include "access/zheap/format.h"
#include "fmgr.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"

/* zheap_value_size(), for all but its common cases. */
int
zheap_long_value_size(const CompactAttribute *attribute, const char *value,
					  int available)
{
	varattrib_4b header;

	if (available <= 0)
		return INT_MAX;
	if (attribute->attlen == -2)
		return strnlen(value, available) + 1;
	if (VARATT_IS_1B_E(value))
		return available >= VARHDRSZ_EXTERNAL && VARTAG_1B_E(value) == VARTAG_ONDISK ?
			VARHDRSZ_EXTERNAL + sizeof(varatt_external) : INT_MAX;

	if (available < VARHDRSZ)
		return INT_MAX;
	memcpy(&header, value, VARHDRSZ);
	if (VARSIZE_4B(&header) < (VARATT_IS_4B_C(&header) ? VARHDRSZ_COMPRESSED : VARHDRSZ))
		return INT_MAX;
	return VARSIZE_4B(&header);
}

static pg_always_inline void
store_by_value(char *target, Datum value, int size)
{
	if (size == sizeof(int32))
	{
		int32		word = DatumGetInt32(value);

		memcpy(target, &word, sizeof(word));
	}
	else if (size == sizeof(Datum))
		memcpy(target, &value, sizeof(Datum));
	else if (size == sizeof(int16))
		zheap_store16(target, DatumGetUInt16(value));
	else
		*target = DatumGetChar(value);
}

static Size
store_expanded(char *target, Size available, Datum value)
{
	ExpandedObjectHeader *object = DatumGetEOHP(value);
	Size		size = EOH_get_flat_size(object);
	char	   *flat;

	if (size > available)
		return size;

	/* Flattening needs aligned memory. */
	flat = palloc(size);
	EOH_flatten_into(object, flat, size);
	memcpy(target, flat, size);
	pfree(flat);
	return size;
}

/* Returns the value's size, having stored nothing if that is too much. */
static Size
store_by_reference(char *target, Size available,
				   const CompactAttribute *attribute, Datum value, uint16 *info)
{
	const char *source = DatumGetPointer(value);
	Size		size;

	if (attribute->attlen > 0)
		size = attribute->attlen;
	else if (attribute->attlen == -2)
		size = strlen(source) + 1;
	else if (VARATT_IS_EXTERNAL_EXPANDED(source))
		return store_expanded(target, available, value);
	else if (attribute->attispackable && VARATT_CAN_MAKE_SHORT(source))
	{
		size = VARATT_CONVERTED_SHORT_SIZE(source);
		if (size <= available)
		{
			SET_VARSIZE_SHORT(target, size);
			memcpy(target + VARHDRSZ_SHORT, VARDATA(source), size - VARHDRSZ_SHORT);
		}
		return size;
	}
	else
	{
		size = VARSIZE_ANY(source);
		if (VARATT_IS_EXTERNAL(source))
			*info |= ZHEAP_HASEXTERNAL;
	}

	if (size <= available)
		memcpy(target, source, size);
	return size;
}

static void
store_null_bitmap(char *row, const bool *isnull, int natts)
{
	char	   *bitmap = row + ZHEAP_ROW_HEADER_SIZE;

	memset(bitmap, 0, BITMAPLEN((uint16) natts));
	for (int i = 0; i < natts; i++)
	{
		if (!isnull[i])
			bitmap[i / 8] |= 1 << (i % 8);
	}
}

/* Returns the row's length, or -1 if that would exceed the limit. */
int
zheap_form_row(TupleDesc desc, const Datum *values, const bool *isnull,
			   char *row, int limit)
{
	int			natts = desc->natts;
	uint16		info = natts;
	int			length;

	for (int i = 0; i < natts; i++)
		info |= isnull[i] ? ZHEAP_HASNULL : 0;
	length = ZHEAP_ROW_HEADER_SIZE + (info & ZHEAP_HASNULL ? BITMAPLEN(natts) : 0);
	if (length > limit)
		return -1;
	if (info & ZHEAP_HASNULL)
		store_null_bitmap(row, isnull, natts);

	for (int i = 0; i < natts; i++)
	{
		const CompactAttribute *attribute = TupleDescCompactAttr(desc, i);
		Size		available = limit - length;
		Size		size = attribute->attlen;

		if (isnull[i])
			continue;
		if (!attribute->attbyval)
			size = store_by_reference(row + length, available, attribute,
									  values[i], &info);
		else if (size <= available)
			store_by_value(row + length, values[i], size);
		if (size > available)
			return -1;
		length += size;
	}

	row[0] = ZHEAP_NO_SLOT;
	ZHeapRowSetInfo(row, info);
	return length;
}

/*
 * Stamp a row that has just been formed, in a buffer with room for any row, and
 * return its new length.  The very longest rows are left as they are.
 */
int
zheap_stamp_row(char *row, int length, FullTransactionId xid)
{
	uint16		info = ZHeapRowGetInfo(row);
	uint64		stamp = U64FromFullTransactionId(xid) << ZHEAP_STAMP_XID_SHIFT |
		(info & ZHEAP_NATTS_MASK);
	char	   *rest = row + ZHEAP_ROW_HEADER_SIZE;

	Assert(FullTransactionIdIsNormal(xid));
	if (ZHeapRowIsStamped(row) || length + ZHEAP_STAMP_SIZE > ZHEAP_MAX_ROW_SIZE)
		return length;

	memmove(rest + ZHEAP_STAMP_SIZE, rest, length - ZHEAP_ROW_HEADER_SIZE);
	memcpy(rest, &stamp, sizeof(stamp));
	ZHeapRowSetInfo(row, info | ZHEAP_NATTS_STAMPED);
	return length + ZHEAP_STAMP_SIZE;
}

/* Do the values fill the row exactly? */
bool
zheap_row_is_sound(TupleDesc desc, const char *row, int length)
{
	ZHeapRowLayout layout = zheap_row_layout(row, length);
	int			natts = layout.natts;
	int			position = layout.data_offset;

	if (natts > desc->natts || position > length)
		return false;
	for (int i = 0; i < natts; i++)
	{
		int			size;

		if (zheap_row_is_null(layout.nulls, i))
			continue;
		size = zheap_value_size(TupleDescCompactAttr(desc, i), row + position,
								length - position);
		if (size > length - position)
			return false;
		position += size;
	}
	return position == length;
}

/* Would this value be stored as these bytes? */
static bool
is_stored_as(const CompactAttribute *attribute, Datum value,
			 const char *stored, int size)
{
	const char *source = DatumGetPointer(value);
	char		bytes[sizeof(Datum)];

	if (attribute->attbyval)
	{
		store_by_value(bytes, value, size);
		source = bytes;
	}
	else if (attribute->attlen == -1)
	{
		if (attribute->attispackable && VARATT_CAN_MAKE_SHORT(source))
			return VARATT_IS_1B(stored) && !VARATT_IS_1B_E(stored) &&
				size == VARATT_CONVERTED_SHORT_SIZE(source) &&
				memcmp(stored + VARHDRSZ_SHORT, VARDATA(source), size - VARHDRSZ_SHORT) == 0;
		if (VARATT_IS_EXTERNAL_EXPANDED(source))
			source = (char *) PG_DETOAST_DATUM(value);
		if (VARSIZE_ANY(source) != size)
			return false;
	}
	else if (attribute->attlen == -2 && strlen(source) + 1 != size)
		return false;
	return memcmp(source, stored, size) == 0;
}

/* The same for a column that was added after the row was written. */
static bool
is_missing_value(TupleDesc desc, int index, Datum value, bool isnull)
{
	const CompactAttribute *attribute = TupleDescCompactAttr(desc, index);
	bool		missing_isnull;
	Datum		missing = getmissingattr(desc, index + 1, &missing_isnull);

	if (isnull || missing_isnull)
		return isnull == missing_isnull;
	return datum_image_eq(value, missing, attribute->attbyval, attribute->attlen);
}

/*
 * Compare a row with new values, in those of the first nroles columns that
 * have a role.  *changed is set to the roles of the ones that differ, OR'ed.
 * Returns false if the row is damaged.
 */
bool
zheap_row_find_changes(TupleDesc desc, const char *row, int length,
					   const Datum *values, const bool *isnull,
					   const uint64 *roles, int nroles, uint64 *changed)
{
	ZHeapRowLayout layout = zheap_row_layout(row, length);
	int			natts = layout.natts;
	int			position = layout.data_offset;

	*changed = 0;
	if (position > length)
		return false;

	for (int i = 0; i < nroles; i++)
	{
		const CompactAttribute *attribute = TupleDescCompactAttr(desc, i);
		bool		same;

		if (i >= natts)
			same = !roles[i] || is_missing_value(desc, i, values[i], isnull[i]);
		else if (zheap_row_is_null(layout.nulls, i))
			same = isnull[i];
		else
		{
			int			size = zheap_value_size(attribute, row + position,
												length - position);

			if (size > length - position)
				return false;
			same = !roles[i] ||
				(!isnull[i] && is_stored_as(attribute, values[i], row + position, size));
			position += size;
		}

		if (!same)
			*changed |= roles[i];
	}
	return true;
}

/*-------------------------------------------------------------------------
 *
 * zheap_deform.c
 *	  Takes a zheap row apart into a slot's values.
 *
 * Values are deformed on demand, and those passed by reference are copied only
 * if their type needs an alignment that they lack.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_deform.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/read.h"
#include "utils/rel.h"

/* Make a space at least this large.  What it held is lost. */
char *
zheap_slot_ensure_space(TupleTableSlot *slot, char **space, int *size, int needed)
{
	if (unlikely(needed > *size))
	{
		char	   *larger = MemoryContextAlloc(slot->tts_mcxt, 2 * needed);

		if (*space != NULL)
			pfree(*space);
		*space = larger;
		*size = 2 * needed;
	}
	return *space;
}

pg_noreturn static pg_noinline void
report_bad_row(const TupleTableSlot *slot)
{
	Relation	rel = RelationIdGetRelation(slot->tts_tableOid);

	if (rel == NULL)
		elog(ERROR, "malformed zheap row");
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("invalid zheap page in block %u of relation \"%s\"",
					ItemPointerGetBlockNumberNoCheck(&slot->tts_tid),
					relpathbackend(rel->rd_locator, rel->rd_backend, MAIN_FORKNUM).str),
			 errdetail("Row %u is malformed.",
					   ItemPointerGetOffsetNumberNoCheck(&slot->tts_tid))));
}

/* The space cannot move once it is in use, so size it for the whole row. */
static pg_noinline const char *
align_value(ZHeapTupleTableSlot *zslot, const char *value, int size)
{
	TupleTableSlot *slot = (TupleTableSlot *) zslot;
	char	   *copy;

	if (zslot->aligned_used == 0)
		zheap_slot_ensure_space(slot, &zslot->aligned, &zslot->aligned_size,
								zslot->length + slot->tts_tupleDescriptor->natts * MAXIMUM_ALIGNOF);
	copy = zslot->aligned + zslot->aligned_used;
	zslot->aligned_used += MAXALIGN(size);
	return memcpy(copy, value, size);
}

static pg_always_inline Datum
load_by_value(const char *value, int size)
{
	int32		word;
	Datum		datum;

	if (size == sizeof(int32))
	{
		memcpy(&word, value, sizeof(word));
		return Int32GetDatum(word);
	}
	if (size == sizeof(Datum))
	{
		memcpy(&datum, value, sizeof(datum));
		return datum;
	}
	return size == sizeof(int16) ? Int16GetDatum((int16) zheap_load16(value)) :
		CharGetDatum(*value);
}

/* Compiled once for rows with nulls, and once for rows without. */
static pg_always_inline void
deform(TupleTableSlot *slot, int natts, const char *nulls)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;
	const CompactAttribute *attributes = TupleDescCompactAttr(slot->tts_tupleDescriptor, 0);
	Datum	   *values = slot->tts_values;
	bool	   *isnull = slot->tts_isnull;
	const char *row = zslot->row;
	const char *value = row + zslot->position;
	const char *end = row + zslot->length;

	for (int i = slot->tts_nvalid; i < natts; i++)
	{
		const CompactAttribute *attribute = &attributes[i];
		int			size;

		isnull[i] = zheap_row_is_null(nulls, i);
		if (nulls != NULL && isnull[i])
		{
			values[i] = (Datum) 0;
			continue;
		}

		size = attribute->attbyval ? attribute->attlen :
			zheap_value_size(attribute, value, end - value);
		if (unlikely(size > end - value))
			report_bad_row(slot);

		if (attribute->attbyval)
			values[i] = load_by_value(value, size);
		else if ((attribute->attlen == -1 && VARATT_IS_1B(value)) ||
				 ((uintptr_t) value & (attribute->attalignby - 1)) == 0)
			values[i] = PointerGetDatum(value);
		else
			values[i] = PointerGetDatum(align_value(zslot, value, size));
		value += size;
	}

	zslot->position = value - row;
	slot->tts_nvalid = natts;
}

/* The getsomeattrs of our slots.  It goes on from where the last call ended. */
void
zheap_slot_deform(TupleTableSlot *slot, int natts)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;
	ZHeapRowLayout layout;

	if (unlikely(zslot->row == NULL))
		elog(ERROR, "cannot deform a zheap slot that holds no row");

	layout = zheap_row_layout(zslot->row, zslot->length);
	if (slot->tts_nvalid == 0)
	{
		zslot->aligned_used = 0;
		zslot->position = layout.data_offset;
		if (unlikely(zslot->position > zslot->length))
			report_bad_row(slot);
	}

	/* The caller fills in the columns that were added later. */
	natts = Min(natts, layout.natts);
	if (natts <= slot->tts_nvalid)
		return;
	if (layout.nulls != NULL)
		deform(slot, natts, layout.nulls);
	else
		deform(slot, natts, NULL);
}

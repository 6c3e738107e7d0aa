/*-------------------------------------------------------------------------
 *
 * fuzz_row.c
 *	  Feeds damaged rows to the deformer, and damaged deltas to their decoders.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/fuzz_row.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/zheap/slot.h"
#include "fmgr.h"
#include "fuzz.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(fuzz_row);
PG_FUNCTION_INFO_V1(fuzz_delta);

typedef struct FuzzRow
{
	char	   *bytes;
	int			length;
	Datum	   *values;
	bool	   *isnull;
} FuzzRow;

typedef struct RowPair
{
	Relation	rel;
	FuzzRow		old;
	FuzzRow		new;
} RowPair;

static void
form_row(FuzzRow *row, TupleDesc desc, HeapTupleHeader record)
{
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record),.t_data = record};
	ZHeapRowBuffer buffer;

	row->values = palloc_array(Datum, desc->natts);
	row->isnull = palloc_array(bool, desc->natts);
	heap_deform_tuple(&tuple, desc, row->values, row->isnull);
	row->length = zheap_form_row(desc, row->values, row->isnull, buffer.data,
								 ZHEAP_MAX_ROW_SIZE);
	require(row->length >= 0, "the row is too long");
	row->bytes = exact_copy(buffer.data, row->length);
}

/* Pages hand out no row that is shorter than its header. */
static void
damage_row(FuzzRow *row)
{
	if (random_below(4) == 0)
	{
		row->length -= random_below(row->length - ZHEAP_ROW_HEADER_SIZE + 1);
		row->bytes = exact_copy(row->bytes, row->length);
	}
	for (int count = random_below(4); count > 0; count--)
		damage_front(row->bytes, row->length);
}

static bool
lies_within(const char *value, Size size, const char *space, int space_size)
{
	return space != NULL && value >= space && value + size <= space + space_size;
}

static void
check_values(TupleTableSlot *slot)
{
	const ZHeapTupleTableSlot *zslot = zheap_slot_of(slot);

	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		const CompactAttribute *attribute = TupleDescCompactAttr(slot->tts_tupleDescriptor, i);
		const char *value = DatumGetPointer(slot->tts_values[i]);
		Size		size;

		if (slot->tts_isnull[i] || attribute->attbyval)
			continue;
		require((attribute->attlen == -1 && VARATT_IS_1B(value)) ||
				(uintptr_t) value % attribute->attalignby == 0, "a value is misaligned");
		size = datumGetSize(slot->tts_values[i], false, attribute->attlen);
		require(lies_within(value, size, zslot->row, zslot->length) ||
				lies_within(value, size, zslot->aligned, zslot->aligned_size),
				"a value lies outside its row");
	}
}

static void
try_row(void *arg)
{
	RowPair    *pair = arg;
	TupleDesc	desc = CreateTupleDescCopy(RelationGetDescr(pair->rel));
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsZHeap);
	FuzzRow    *row = &pair->old;
	uint64	   *roles = memset(palloc_array(uint64, desc->natts), 1, desc->natts * sizeof(uint64));
	uint64		changed;
	bool		sound;

	require(zheap_row_is_sound(desc, row->bytes, row->length), "a sound row was refused");
	damage_row(row);
	sound = zheap_row_is_sound(desc, row->bytes, row->length);
	require(zheap_row_find_changes(desc, row->bytes, row->length, pair->new.values,
								   pair->new.isnull, roles, desc->natts, &changed) || !sound,
			"a sound row could not be compared");

	zheap_slot_point_at(slot, row->bytes, row->length);
	slot->tts_tableOid = RelationGetRelid(pair->rel);
	slot_getsomeattrs(slot, 1 + random_below(desc->natts));
	if (random_below(2))
		ExecMaterializeSlot(slot);
	slot_getallattrs(slot);
	check_values(slot);
	ExecCopySlotHeapTuple(slot);
}

/* Returns the old row's length, or -1. */
static int
take_back(const FuzzRow *row, const ZHeapEntry *entry, char **result)
{
	static const ZHeapRowBuffer empty;

	if (entry->kind == ZHEAP_ENTRY_PATCH)
	{
		*result = exact_copy(row->bytes, row->length);
		return zheap_patch_row(*result, row->length, entry) ? row->length : -1;
	}
	*result = exact_copy(&empty, ZHEAP_MAX_ROW_SIZE);
	return zheap_unsplice_row(row->bytes, row->length, entry, *result);
}

static void
try_delta(void *arg)
{
	RowPair    *pair = arg;
	int			room = pair->old.length + ZHEAP_DELTA_OVERHEAD;
	char	   *data = exact_copy(palloc0(room), room);
	ZHeapEntry	entry = {0};
	ZHeapDelta	delta;
	char	   *result;
	int			length;

	zheap_make_delta(pair->old.bytes, pair->old.length, pair->new.bytes, pair->new.length,
					 data, &delta);
	entry.kind = delta.kind;
	entry.size = delta.size;
	entry.data = data;
	require(take_back(&pair->new, &entry, &result) == pair->old.length &&
			memcmp(result, pair->old.bytes, pair->old.length) == 0,
			"a sound delta did not give the old row");

	if (random_below(4) == 0)
		entry.size = random_below(entry.size + 1);
	entry.data = data = exact_copy(data, entry.size);
	damage_front(data, entry.size);
	if (random_below(4) == 0)
		damage_row(&pair->new);
	if (random_below(4) == 0)
		entry.kind = random_below(2) ? ZHEAP_ENTRY_PATCH : ZHEAP_ENTRY_SPLICE;

	length = take_back(&pair->new, &entry, &result);
	if (length < 0)
		refuse();
	require(length >= ZHEAP_ROW_HEADER_SIZE && length <= ZHEAP_MAX_ROW_SIZE,
			"a delta gave a row of impossible length");
	require(result[0] == pair->new.bytes[0], "a delta changed a row's state");
}

/* The arguments are two rows of one table, and a seed. */
static Datum
fuzz_pair(FunctionCallInfo fcinfo, void (*trial) (void *arg))
{
	Oid			type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	RowPair		pair = {.rel = table_open(get_typ_typrelid(type), AccessShareLock)};
	Datum		outcome;

	form_row(&pair.old, RelationGetDescr(pair.rel), PG_GETARG_HEAPTUPLEHEADER(0));
	form_row(&pair.new, RelationGetDescr(pair.rel), PG_GETARG_HEAPTUPLEHEADER(1));
	fuzz_seed(PG_GETARG_INT64(2));
	outcome = run_trial(trial, &pair, PG_GETARG_INT64(2));
	table_close(pair.rel, NoLock);
	return outcome;
}

Datum
fuzz_row(PG_FUNCTION_ARGS)
{
	return fuzz_pair(fcinfo, try_row);
}

Datum
fuzz_delta(PG_FUNCTION_ARGS)
{
	return fuzz_pair(fcinfo, try_delta);
}

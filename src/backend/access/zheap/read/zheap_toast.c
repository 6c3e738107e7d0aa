/*-------------------------------------------------------------------------
 *
 * zheap_toast.c
 *	  Reads values from a TOAST table that is itself zheap.
 *
 * Whoever can see a row can see its values, so no undo is read: a chunk counts for as
 * long as it is on its page.  It is deleted by the transaction that ends the last
 * version to point to it, and pruned only when everyone sees that.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_toast.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "access/zheap/read.h"
#include "pgstat.h"
#include "utils/fmgroids.h"

/* Some bytes of a value, and how far we have got in reading them. */
typedef struct ValueSlice
{
	Relation	rel;
	Oid			id;
	int32		value_size;
	int32		start;
	int32		end;
	char	   *target;			/* NULL just to see that the chunks are there */
	int32		next_chunk;
} ValueSlice;

typedef struct Chunk
{
	Oid			id;
	int32		number;
	const char *data;
	int32		size;
} Chunk;

/* The chunk stays on the locked page.  Returns false if there is none. */
static bool
find_chunk(Relation rel, Buffer buffer, OffsetNumber offset, Chunk *chunk)
{
	int			length;
	const char *row = zheap_get_row(buffer, offset, &length);
	ZHeapRowLayout layout;
	const char *value;
	int			available;

	if (row == NULL || ZHeapRowIsWithdrawn(row))
		return false;

	layout = zheap_row_layout(row, length);
	available = length - layout.data_offset - (int) (sizeof(Oid) + sizeof(int32));
	if (layout.natts != 3 || layout.nulls != NULL || available <= 0)
		zheap_report_bad_row(buffer, offset);

	value = row + length - available;
	if (zheap_value_size(TupleDescCompactAttr(RelationGetDescr(rel), 2), value, available) != available ||
		VARATT_IS_1B_E(value) || VARATT_IS_4B_C(value))
		zheap_report_bad_row(buffer, offset);

	memcpy(&chunk->id, row + layout.data_offset, sizeof(Oid));
	memcpy(&chunk->number, row + layout.data_offset + sizeof(Oid), sizeof(int32));
	chunk->data = value + (VARATT_IS_1B(value) ? VARHDRSZ_SHORT : VARHDRSZ);
	chunk->size = row + length - chunk->data;
	return true;
}

/* Returns false if the chunk that we need has been passed over. */
static bool
take_chunk(ValueSlice *slice, const Chunk *chunk)
{
	int32		position = slice->next_chunk * TOAST_MAX_CHUNK_SIZE;
	int32		from = Max(slice->start, position);

	if (chunk->id == slice->id && chunk->number > slice->next_chunk)
		return false;
	if (chunk->id != slice->id || chunk->number != slice->next_chunk)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg_internal("found chunk %d of toast value %u in place of chunk %d of %u in %s",
								 chunk->number, chunk->id, slice->next_chunk, slice->id,
								 RelationGetRelationName(slice->rel))));
	if (chunk->size != Min(TOAST_MAX_CHUNK_SIZE, slice->value_size - position))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg_internal("unexpected chunk size %d in chunk %d for toast value %u in %s",
								 chunk->size, chunk->number, slice->id,
								 RelationGetRelationName(slice->rel))));

	if (slice->target != NULL)
		memcpy(slice->target + from - slice->start, chunk->data + from - position,
			   Min(slice->end, position + chunk->size) - from);
	slice->next_chunk++;
	return true;
}

/* Take chunks up to the last, from where the index leads. */
static void
take_chunks(ValueSlice *slice, IndexScanDesc scan, int32 last)
{
	Buffer		buffer = InvalidBuffer;
	bool		unbroken = true;
	const ItemPointerData *tid;

	while (unbroken && slice->next_chunk <= last &&
		   (tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		Chunk		chunk;

		buffer = ReleaseAndReadBuffer(buffer, slice->rel, zheap_block_of(tid));
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		zheap_check_page(buffer);
		if (find_chunk(slice->rel, buffer, ItemPointerGetOffsetNumber(tid), &chunk))
			unbroken = take_chunk(slice, &chunk);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		pgstat_count_heap_fetch(scan->indexRelation);
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
}

/* Returns false if a chunk is missing, which is then next_chunk. */
static bool
read_slice(ValueSlice *slice)
{
	int32		last = (slice->end - 1) / (int32) TOAST_MAX_CHUNK_SIZE;
	Relation   *indexes;
	int			nindexes;
	int			valid = toast_open_indexes(slice->rel, AccessShareLock, &indexes, &nindexes);
	ScanKeyData keys[2];
	SysScanDesc scan;

	slice->next_chunk = slice->start / TOAST_MAX_CHUNK_SIZE;
	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(slice->id));
	ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT4GE, Int32GetDatum(slice->next_chunk));

	scan = systable_beginscan_ordered(slice->rel, indexes[valid], get_toast_snapshot(),
									  slice->next_chunk > 0 ? 2 : 1, keys);
	take_chunks(slice, scan->iscan, last);
	systable_endscan_ordered(scan);
	toast_close_indexes(indexes, nindexes, AccessShareLock);
	return slice->next_chunk > last;
}

/* The relation_fetch_toast_slice of our TableAmRoutine. */
void
zheap_fetch_toast_slice(Relation rel, Oid id, int32 value_size, int32 start, int32 length,
						struct varlena *result)
{
	ValueSlice	slice = {rel, id, value_size, start, start + length, VARDATA(result)};

	if (read_slice(&slice))
		return;
	UndoRecheckPinnedHistory();
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg_internal("missing chunk number %d for toast value %u in %s",
							 slice.next_chunk, id, RelationGetRelationName(rel))));
}

/* With "keep", make *value a copy of what it points to, still compressed. */
static bool
value_remains(Datum *value, bool keep)
{
	struct varlena *copy = NULL;
	varatt_external pointer;
	ValueSlice	slice = {0};
	bool		remains = true;

	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(*value));
	slice.rel = table_open(pointer.va_toastrelid, AccessShareLock);
	slice.id = pointer.va_valueid;
	slice.end = slice.value_size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);

	if (table_slot_callbacks(slice.rel) == &TTSOpsZHeap)
	{
		if (keep)
		{
			copy = palloc(slice.value_size + VARHDRSZ);
			if (VARATT_EXTERNAL_IS_COMPRESSED(pointer))
				SET_VARSIZE_COMPRESSED(copy, slice.value_size + VARHDRSZ);
			else
				SET_VARSIZE(copy, slice.value_size + VARHDRSZ);
			slice.target = VARDATA(copy);
			*value = PointerGetDatum(copy);
		}
		remains = read_slice(&slice);
	}
	table_close(slice.rel, AccessShareLock);
	return remains;
}

/*
 * Does a version that our own snapshot does not see still have its values?  If not,
 * nobody sees it.  Those who pruned them knew that, though our horizon may not: it was
 * found earlier, or is held back by our own snapshot.
 *
 * Only these columns count, or all if NULL.  With "keep", the slot gets copies in the
 * current context; otherwise the caller must see to it that no more is pruned.
 */
bool
zheap_toasted_values_remain(TupleTableSlot *slot, const Bitmapset *columns, bool keep)
{
	TupleDesc	desc = slot->tts_tupleDescriptor;

	if (!(ZHeapRowGetInfo(zheap_slot_of(slot)->row) & ZHEAP_HASEXTERNAL))
		return true;

	slot_getallattrs(slot);
	for (int i = 0; i < desc->natts; i++)
	{
		const CompactAttribute *attribute = TupleDescCompactAttr(desc, i);

		if (attribute->attlen == -1 && !attribute->attisdropped && !slot->tts_isnull[i] &&
			(columns == NULL || zheap_column_is_among(i, columns)) &&
			VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(slot->tts_values[i])) &&
			!value_remains(&slot->tts_values[i], keep))
			return false;
	}
	return true;
}

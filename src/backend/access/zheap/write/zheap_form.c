/*-------------------------------------------------------------------------
 *
 * zheap_form.c
 *	  Turns a table's values into the row to store.
 *
 * TOAST is heap's own code, working on heap tuples.  So a value is compressed
 * or moved out of line exactly when heap would do that, and a row is too big
 * exactly when heap says so.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_form.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/zheap/write.h"
#include "utils/rel.h"

StaticAssertDecl(ZHEAP_MAX_ROW_SIZE >=
				 MaxHeapTupleSize - SizeofHeapTupleHeader + ZHEAP_ROW_HEADER_SIZE,
				 "every row that heap can store must fit");

static bool
heap_would_toast(TupleDesc desc, const TupleTableSlot *slot, const char *row, int length)
{
	uint16		info = ZHeapRowGetInfo(row);
	Size		header = MAXALIGN(SizeofHeapTupleHeader + zheap_row_layout(row, length).data_offset -
								  ZHEAP_ROW_HEADER_SIZE);

	if (info & ZHEAP_HASEXTERNAL)
		return true;

	/* Most rows are short enough however much padding heap would add. */
	return header + length + desc->natts * (MAXIMUM_ALIGNOF - 1) > TOAST_TUPLE_THRESHOLD &&
		header + heap_compute_data_size(desc, slot->tts_values, slot->tts_isnull) >
		TOAST_TUPLE_THRESHOLD;
}

/* Form a slot's row and return its length; or -1 if it needs TOAST. */
int
zheap_form_untoasted(Relation rel, TupleTableSlot *slot, char *row)
{
	TupleDesc	desc = RelationGetDescr(rel);
	int			length;

	Assert(slot->tts_tupleDescriptor->natts == desc->natts);
	slot_getallattrs(slot);
	length = zheap_form_row(desc, slot->tts_values, slot->tts_isnull, row,
							TOAST_TUPLE_THRESHOLD);
	return length < 0 || heap_would_toast(desc, slot, row, length) ? -1 : length;
}

/*
 * Form any row, storing its TOAST values and deleting those that only the
 * replaced version has.  No page may be locked.
 */
int
zheap_form_toasted(Relation rel, const Datum *values, const bool *isnull,
				   HeapTuple replaced, int options, char *row)
{
	TupleDesc	desc = RelationGetDescr(rel);
	HeapTuple	plain = heap_form_tuple(desc, values, isnull);
	HeapTuple	toasted = plain;
	Datum		stored_values[MaxHeapAttributeNumber];
	bool		stored_isnull[MaxHeapAttributeNumber];
	int			length;

	Assert(NoPageIsLockedByMe());

	if (HeapTupleHasExternal(plain) || plain->t_len > TOAST_TUPLE_THRESHOLD ||
		(replaced != NULL && HeapTupleHasExternal(replaced)))
		toasted = heap_toast_insert_or_update(rel, plain, replaced,
											  options & ~TABLE_WRITE_EXACT_XMIN);

	if (MAXALIGN(toasted->t_len) > MaxHeapTupleSize)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("row is too big: size %zu, maximum size %zu",
						(Size) MAXALIGN(toasted->t_len), MaxHeapTupleSize)));

	heap_deform_tuple(toasted, desc, stored_values, stored_isnull);
	length = zheap_form_row(desc, stored_values, stored_isnull, row, ZHEAP_MAX_ROW_SIZE);
	if (length < 0)
		elog(ERROR, "row of %u bytes does not fit a zheap page", toasted->t_len);

	if (toasted != plain)
		heap_freetuple(toasted);
	heap_freetuple(plain);
	return length;
}

/* The TID is for error messages, and may be NULL for a row just formed. */
HeapTuple
zheap_row_to_heap(Relation rel, const ItemPointerData *tid, const char *row, int length)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsZHeap);
	HeapTuple	tuple;

	zheap_slot_point_at(slot, row, length);
	slot->tts_tableOid = RelationGetRelid(rel);
	if (tid != NULL)
		slot->tts_tid = *tid;
	slot_getallattrs(slot);
	tuple = heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
	ExecDropSingleTupleTableSlot(slot);
	return tuple;
}

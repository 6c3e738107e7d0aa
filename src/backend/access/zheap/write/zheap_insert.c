/*-------------------------------------------------------------------------
 *
 * zheap_insert.c
 *	  Inserts rows, as many to a page at a time as the caller has.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_insert.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/parallel.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/zheap/write.h"
#include "pgstat.h"
#include "storage/predicate.h"

/* Add a row to the change, if it leaves "keep" bytes. */
static bool
add_row(ZHeapEdit *edit, ZHeapNewRow *row, int keep, const uint32 *token)
{
	const char *bytes = row->row;
	int			length = row->length;
	ZHeapRowBuffer stamped;

	if (unlikely(edit->place.needs_stamps))
	{
		bytes = memcpy(stamped.data, bytes, length);
		length = zheap_stamp_row(stamped.data, length, GetCurrentFullTransactionId());
		if (!ZHeapRowIsStamped(bytes))
			return false;
	}
	if (zheap_edit_room_for_row(edit) < length + keep || !zheap_edit_can_take(edit, 0))
		return false;

	ItemPointerSet(&row->tid, edit->block, zheap_edit_insert(edit, bytes, length, token));
	return true;
}

/* Returns how many of the rows fitted on the locked page. */
static int
fill_page(ZHeapEdit *edit, ZHeapNewRow *rows, int nrows, const ZHeapInsertion *how)
{
	int			keep = RelationGetTargetPageFreeSpace(edit->rel, HEAP_DEFAULT_FILLFACTOR);
	int			count = 0;

	if (!(how->options & TABLE_INSERT_FROZEN))
		zheap_edit_begin(edit, how->cid, rows[0].length + sizeof(ItemIdData));
	else if (FullTransactionIdIsValid(how->frozen_xid))
		zheap_edit_begin_frozen(edit, how->frozen_xid);
	else
		zheap_edit_begin_frozen(edit, GetCurrentFullTransactionId());

	/* The page was chosen for the first row, unless that needs a stamp now. */
	while (count < nrows && add_row(edit, &rows[count], count > 0 ? keep : 0, how->token))
		count++;
	if (count == 0)
		return 0;

	zheap_edit_commit(edit);
	for (int i = 0; i < count; i++)
		rows[i].link = edit->link;
	return count;
}

/* Only the physical part: no TOAST, statistics, or word to logical decoding. */
void
zheap_insert_rows(Relation rel, ZHeapNewRow *rows, int nrows, const ZHeapInsertion *how)
{
	ZHeapEdit	edit;
	int64		bytes_left = 0;

	/* Get our xid before we lock a page. */
	(void) GetCurrentTransactionId();

	for (int i = 0; i < nrows; i++)
		bytes_left += rows[i].length + sizeof(ItemIdData);

	zheap_edit_open(&edit, rel, !(how->options & TABLE_INSERT_FROZEN));
	while (nrows > 0)
	{
		int			count;

		zheap_find_room(&edit, rows[0].length, bytes_left / BLCKSZ + 1,
						how->options, how->bistate);
		count = fill_page(&edit, rows, nrows, how);
		if (count > 0)
			zheap_edit_unlock(&edit);

		for (int i = 0; i < count; i++)
			bytes_left -= rows[i].length + sizeof(ItemIdData);
		rows += count;
		nrows -= count;
	}
	zheap_edit_close(&edit);
}

/* Make a row that this command has inserted invisible to all, at once. */
void
zheap_withdraw_row(Relation rel, const ItemPointerData *tid)
{
	ZHeapEdit	edit;

	zheap_edit_open(&edit, rel, false);
	zheap_edit_lock(&edit, ItemPointerGetBlockNumber(tid));
	zheap_edit_confirm(&edit, ItemPointerGetOffsetNumber(tid), true);
	zheap_edit_close(&edit);
}

/*
 * Form the row to insert, in space for any row.  Logical decoding hears of it
 * now, straight after its TOAST values.
 */
int
zheap_prepare_insert(Relation rel, TupleTableSlot *slot, const ZHeapInsertion *how,
					 char *row)
{
	int			length;

	if (unlikely(IsParallelWorker()))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				 errmsg("cannot insert tuples in a parallel worker")));

	length = zheap_form_untoasted(rel, slot, row);
	if (length < 0)
		length = zheap_form_toasted(rel, slot->tts_values, slot->tts_isnull, NULL,
									how->options, row);

	if (RelationIsLogicallyLogged(rel) && !(how->options & TABLE_INSERT_NO_LOGICAL))
		zheap_log_logical(rel, how->token ? ZHEAP_LOGICAL_SPECULATE : ZHEAP_LOGICAL_INSERT,
						  NULL, false, row, length);

	if (FullTransactionIdIsValid(how->stamp))
		return zheap_stamp_row(row, length, how->stamp);
	if ((how->options & TABLE_WRITE_EXACT_XMIN) || zheap_stamps_all_rows(rel))
		return zheap_stamp_row(row, length, FullTransactionIdIsValid(how->frozen_xid) ?
							   how->frozen_xid : GetCurrentFullTransactionId());
	return length;
}

/* Insert prepared rows. */
void
zheap_finish_insert(Relation rel, ZHeapNewRow *rows, int nrows, const ZHeapInsertion *how)
{
	/* The first check only saves work; a scan may begin before the second. */
	CheckForSerializableConflictIn(rel, NULL, InvalidBlockNumber);
	zheap_insert_rows(rel, rows, nrows, how);
	CheckForSerializableConflictIn(rel, NULL, InvalidBlockNumber);
	pgstat_count_heap_insert(rel, nrows);
}

static void
insert_slot(Relation rel, TupleTableSlot *slot, const ZHeapInsertion *how)
{
	ZHeapRowBuffer buffer;
	ZHeapNewRow row = {.row = buffer.data};

	row.length = zheap_prepare_insert(rel, slot, how, buffer.data);
	zheap_finish_insert(rel, &row, 1, how);
	zheap_slot_note_stored(slot, rel, &row.tid, row.link, how->cid);
}

void
zheap_tuple_insert(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
				   BulkInsertState bistate)
{
	ZHeapInsertion how = {.cid = cid,.options = options,.bistate = bistate};

	insert_slot(rel, slot, &how);
}

/* The token is kept in the undo record, where a dirty snapshot finds it. */
void
zheap_tuple_insert_speculative(Relation rel, TupleTableSlot *slot, CommandId cid,
							   int options, BulkInsertState bistate, uint32 token)
{
	ZHeapInsertion how = {.cid = cid,.options = options,.bistate = bistate,.token = &token};

	insert_slot(rel, slot, &how);
}

/*
 * A row that failed is withdrawn at once, so that nobody waits for our transaction
 * over it.
 */
void
zheap_tuple_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token,
								 bool succeeded)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(&slot->tts_tid);
	HeapTuple	toasted = NULL;
	ZHeapEdit	edit;

	zheap_edit_open(&edit, rel, false);
	zheap_edit_lock(&edit, ItemPointerGetBlockNumber(&slot->tts_tid));
	zheap_edit_confirm(&edit, offset, !succeeded);
	if (!succeeded)
	{
		int			length;
		const char *row = zheap_get_row(edit.buffer, offset, &length);

		if (ZHeapRowGetInfo(row) & ZHEAP_HASEXTERNAL)
			toasted = zheap_row_to_heap(rel, &slot->tts_tid, row, length);
	}
	zheap_edit_close(&edit);

	if (RelationIsLogicallyLogged(rel))
		zheap_log_logical(rel, succeeded ? ZHEAP_LOGICAL_CONFIRM : ZHEAP_LOGICAL_WITHDRAW,
						  NULL, false, NULL, 0);
	if (toasted != NULL)
	{
		heap_toast_delete(rel, toasted, true);
		heap_freetuple(toasted);
	}
	if (!succeeded)
		pgstat_count_heap_delete(rel);
}

/* After COPY FREEZE, index-only scans should not have to wait for VACUUM. */
static void
mark_pages_visible(Relation rel, const ZHeapNewRow *rows, int nrows)
{
	ZHeapVision removable = zheap_removable_vision(rel, false);
	Buffer		map = InvalidBuffer;
	ZHeapEdit	edit;

	zheap_edit_open(&edit, rel, false);
	for (int i = 0; i < nrows; i++)
	{
		BlockNumber block = ItemPointerGetBlockNumber(&rows[i].tid);

		if (block == edit.block)
			continue;
		visibilitymap_pin(rel, block, &map);
		zheap_edit_lock(&edit, block);
		zheap_mark_visible(rel, edit.buffer, map, &removable);
		zheap_edit_unlock(&edit);
	}
	zheap_edit_close(&edit);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}

/* All rows are formed first, as TOAST cannot be written with a page locked. */
void
zheap_multi_insert(Relation rel, TupleTableSlot **slots, int nslots, CommandId cid,
				   int options, BulkInsertState bistate)
{
	ZHeapInsertion how = {.cid = cid,.options = options,.bistate = bistate};
	ZHeapNewRow *rows = palloc_array(ZHeapNewRow, nslots);
	StringInfoData bytes;
	const char *next;

	initStringInfo(&bytes);
	for (int i = 0; i < nslots; i++)
	{
		enlargeStringInfo(&bytes, sizeof(ZHeapRowBuffer));
		rows[i].length = zheap_prepare_insert(rel, slots[i], &how, bytes.data + bytes.len);
		bytes.len += rows[i].length;
	}

	next = bytes.data;
	for (int i = 0; i < nslots; next += rows[i++].length)
		rows[i].row = next;
	zheap_finish_insert(rel, rows, nslots, &how);
	if (options & TABLE_INSERT_FROZEN)
		mark_pages_visible(rel, rows, nslots);

	for (int i = 0; i < nslots; i++)
		zheap_slot_note_stored(slots[i], rel, &rows[i].tid, rows[i].link, cid);
	pfree(bytes.data);
	pfree(rows);
}

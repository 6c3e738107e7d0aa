/*-------------------------------------------------------------------------
 *
 * zheap_rekey.c
 *	  Gives a row that stays in place its new index entries.
 *
 * The row changes first, and then the index.  Whoever removes an entry judges it by the row
 * with the leaf locked, so one of the two sees the other (invariant 10).
 *
 * An index's statistics count the entries that it gets here as HOT updates, and the moves that
 * it causes as updates to a new page.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_rekey.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "access/zheap/write.h"
#include "executor/tuptable.h"
#include "pgstat.h"
#include "utils/injection_point.h"

typedef struct EntryNote
{
	Oid			index;
	IndexTuple	entry;			/* NULL if the row has left a partial index */
} EntryNote;

static bool
key_is_ambiguous(Relation rel, Relation index, const ItemPointerData *tid, TupleTableSlot *old_row,
				 TupleTableSlot *new_row)
{
	IndexTuple	entry = IndexEntryFor(index, new_row, tid);
	IndexTuple	other;
	bool		ambiguous;

	if (entry == NULL)
		return false;

	if (!ZHeapRowIsRekeyed(zheap_slot_of(old_row)->row))
		other = IndexEntryFor(index, old_row, tid);
	else
		other = btfind_entry(index, rel, entry);
	ambiguous = other != NULL && btkeys_are_equal(index, entry, other) &&
		!IndexEntryIsOf(index, other, new_row);

	pfree(entry);
	if (other != NULL)
		pfree(other);
	return ambiguous;
}

/*
 * Does one of the indexes have an entry for this TID that is equal to the new one, but not
 * identical?  It cannot hold both, so the row must move.
 */
bool
zheap_keys_are_ambiguous(Relation rel, const List *indexes, const ItemPointerData *tid,
						 const char *old_row, int old_length, TupleTableSlot *new_row)
{
	TupleTableSlot *old_slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsZHeap);
	bool		ambiguous = false;

	Assert(NoPageIsLockedByMe());

	zheap_slot_point_at(old_slot, old_row, old_length);
	foreach_oid(oid, indexes)
	{
		Relation	index = index_open(oid, RowExclusiveLock);

		if (!ambiguous && !btequal_is_identical(index) &&
			key_is_ambiguous(rel, index, tid, old_slot, new_row))
		{
			ambiguous = true;
			if (pgstat_should_count_relation(index))
				index->pgstat_info->counts.tuples_newpage_updated++;
		}
		index_close(index, NoLock);
	}
	ExecDropSingleTupleTableSlot(old_slot);
	return ambiguous;
}

/* Append to a list the entry that an index needs, for zheap_add_index_entries(). */
List *
zheap_note_index_entry(List *notes, Relation index, TupleTableSlot *new_row, const ItemPointerData *tid)
{
	EntryNote  *note = palloc_object(EntryNote);

	note->index = RelationGetRelid(index);
	note->entry = IndexEntryFor(index, new_row, tid);
	return lappend(notes, note);
}

static void
add_entries(Relation rel, Relation index, IndexTuple *entries, int count, int nrows)
{
	Assert(NoPageIsLockedByMe());

	INJECTION_POINT("zheap-rekey-before-entry", NULL);
	qsort_arg(entries, count, sizeof(IndexTuple), btcompare_entries, index);
	btinsert_sorted(index, rel, entries, count, UNIQUE_CHECK_REVIVE);
	if (pgstat_should_count_relation(index))
		index->pgstat_info->counts.tuples_hot_updated += nrows;
}

/* The rows have changed by now.  This uses up the notes, and leaks into the current context. */
void
zheap_add_index_entries(Relation rel, const List *notes)
{
	IndexTuple *entries = palloc_array(IndexTuple, list_length(notes));

	foreach_ptr(EntryNote, first, notes)
	{
		Relation	index;
		int			count = 0;
		int			nrows = 0;

		if (!OidIsValid(first->index))
			continue;
		index = index_open(first->index, RowExclusiveLock);
		foreach_ptr(EntryNote, note, notes)
		{
			if (note->index != RelationGetRelid(index))
				continue;
			if (note->entry != NULL)
				entries[count++] = note->entry;
			note->index = InvalidOid;
			nrows++;
		}
		add_entries(rel, index, entries, count, nrows);
		index_close(index, NoLock);
	}
}

/* For a version that has just been stored in place. */
void
zheap_rekey_indexes(Relation rel, const List *indexes, TupleTableSlot *new_row)
{
	foreach_oid(oid, indexes)
	{
		Relation	index = index_open(oid, RowExclusiveLock);
		IndexTuple	entry = IndexEntryFor(index, new_row, &new_row->tts_tid);

		add_entries(rel, index, &entry, entry != NULL, 1);
		if (entry != NULL)
			pfree(entry);
		index_close(index, NoLock);
	}
}

/* Count a move against the indexes that called for it. */
void
zheap_blame_indexes(const List *indexes)
{
	foreach_oid(oid, indexes)
	{
		Relation	index = index_open(oid, RowExclusiveLock);

		if (pgstat_should_count_relation(index))
			index->pgstat_info->counts.tuples_newpage_updated++;
		index_close(index, NoLock);
	}
}

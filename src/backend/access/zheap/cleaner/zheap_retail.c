/*-------------------------------------------------------------------------
 *
 * zheap_retail.c
 *	  Removes the B-tree entries of dead rows by their keys, which come from the backlog's notes.
 *
 * A miss frees nothing.  A line pointer counts as unindexed only if its entry was found in each
 * index, or a predicate that cannot lie says that there is none.  Any other waits for a pass.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_retail.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "access/xact.h"
#include "access/zheap/cleaner.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timeout.h"

/* For one index's keys.  A pass runs no expression, and takes over from one that hangs. */
#define KEYS_TIMEOUT_MS		10000

/* The last note for a dead line pointer. */
typedef struct Remains
{
	ZHeapNote	note;			/* its TID is the hash key */
	const char *row;			/* NULL if it is unindexed, or of no use */
	bool		unindexed;
	bool		missed;			/* an entry may be left */
	bool		sought;			/* and not yet found, in the current index */
} Remains;

/* Columns that the table has got since a row aborted may be others than that row's. */
static bool
columns_are_older(Relation rel, FullTransactionId xid)
{
	HeapTuple	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(rel)));
	bool		older;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(rel));
	older = TransactionIdPrecedes(HeapTupleHeaderGetXmin(tuple->t_data), XidFromFullTransactionId(xid));
	ReleaseSysCache(tuple);
	return older;
}

static bool
has_usable_row(Relation rel, const Remains *remains)
{
	return remains->note.length >= ZHEAP_ROW_HEADER_SIZE && !ZHeapRowIsStub(remains->row) &&
		(!FullTransactionIdIsValid(remains->note.xid) || columns_are_older(rel, remains->note.xid)) &&
		zheap_row_is_sound(RelationGetDescr(rel), remains->row, remains->note.length);
}

/* Match the notes, which must stay as they are, with the round's dead line pointers. */
void
zheap_read_notes(ZHeapRound *round, const StringInfoData *notes)
{
	HASHCTL		ctl = {
		.keysize = sizeof(ItemPointerData),
		.entrysize = sizeof(Remains),
		.hcxt = CurrentMemoryContext
	};
	HASH_SEQ_STATUS scan;
	Remains    *remains;
	ZHeapNote	note;

	round->remains = hash_create("zheap remains", 256, &ctl, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	for (int position = 0; position < notes->len; position += sizeof(note) + note.length)
	{
		memcpy(&note, notes->data + position, sizeof(note));
		if (!TidStoreIsMember(round->dead, &note.tid))
			continue;
		remains = hash_search(round->remains, &note.tid, HASH_ENTER, NULL);
		memset(remains, 0, sizeof(Remains));
		remains->note = note;
		remains->row = notes->data + position + sizeof(note);
	}

	hash_seq_init(&scan, round->remains);
	while ((remains = hash_seq_search(&scan)) != NULL)
	{
		remains->unindexed = remains->note.length == 0;
		if (!has_usable_row(round->rel, remains))
			remains->row = NULL;
		round->nunindexed += remains->unindexed;
		round->nrekeyed += remains->row != NULL && ZHeapRowIsRekeyed(remains->row);
	}
}

/* The row that died at this line pointer; NULL if its note is missing or of no use. */
const char *
zheap_dead_row(const ZHeapRound *round, const ItemPointerData *tid, int *length)
{
	const Remains *remains = hash_search(round->remains, tid, HASH_FIND, NULL);

	if (remains == NULL)
		return NULL;
	*length = remains->note.length;
	return remains->row;
}

/* The TOAST values of a version in a note are gone. */
bool
zheap_has_external_value(TupleTableSlot *slot, const Bitmapset *columns)
{
	TupleDesc	desc = slot->tts_tupleDescriptor;

	if (!(ZHeapRowGetInfo(zheap_slot_of(slot)->row) & ZHEAP_HASEXTERNAL))
		return false;

	slot_getallattrs(slot);
	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescCompactAttr(desc, i)->attlen == -1 && !slot->tts_isnull[i] &&
			VARATT_IS_EXTERNAL(DatumGetPointer(slot->tts_values[i])) &&
			zheap_column_is_among(i, columns))
			return true;
	}
	return false;
}

/* Returns the number of entries, each of which is then sought. */
static int
form_entries(ZHeapRound *round, Relation index, IndexTuple *entries)
{
	IndexInfo  *info = BuildIndexInfo(index);
	EState	   *estate = CreateExecutorState();
	ExprContext *context = GetPerTupleExprContext(estate);
	ExprState  *predicate = ExecPrepareQual(info->ii_Predicate, estate);
	bool		trusted = IndexPredicateIsBuiltIn(index);
	Bitmapset  *columns = IndexColumnsUsed(index);
	TupleTableSlot *slot = table_slot_create(round->rel, NULL);
	HASH_SEQ_STATUS scan;
	Remains    *remains;
	int			count = 0;

	context->ecxt_scantuple = slot;
	hash_seq_init(&scan, round->remains);
	while ((remains = hash_seq_search(&scan)) != NULL)
	{
		Datum		values[INDEX_MAX_KEYS];
		bool		isnull[INDEX_MAX_KEYS];

		if (remains->row == NULL)
			continue;
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		zheap_slot_point_at(slot, remains->row, remains->note.length);
		slot->tts_tableOid = RelationGetRelid(round->rel);
		slot->tts_tid = remains->note.tid;

		remains->missed |= ZHeapRowIsRekeyed(remains->row) && IndexMayRepeatTids(index) &&
			!zheap_old_keys_are_gone(round, &remains->note.tid);
		if (zheap_has_external_value(slot, columns))
			remains->missed = true;
		else if (!ExecQual(predicate, context))
			remains->missed |= !trusted;
		else
		{
			FormIndexDatum(info, slot, estate, values, isnull);
			entries[count] = index_form_tuple(RelationGetDescr(index), values, isnull);
			entries[count++]->t_tid = remains->note.tid;
			remains->sought = true;
		}
	}
	ExecDropSingleTupleTableSlot(slot);
	FreeExecutorState(estate);
	return count;
}

/* A BTEntryCallback.  Our lock on the table keeps the line pointer dead. */
static bool
note_found(IndexTuple entry, ItemPointer tid, void *table)
{
	((Remains *) hash_search(table, tid, HASH_FIND, NULL))->sought = false;
	return true;
}

/* A ZHeapIndexStep. */
static void
remove_from_index(ZHeapRound *round, Relation index)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "zheap retail",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	IndexTuple *entries = palloc_array(IndexTuple, hash_get_num_entries(round->remains));
	HASH_SEQ_STATUS scan;
	Remains    *remains;
	int			count;

	enable_timeout_after(STATEMENT_TIMEOUT, KEYS_TIMEOUT_MS);
	XactReadOnly = true;
	count = form_entries(round, index, entries);
	XactReadOnly = false;
	disable_timeout(STATEMENT_TIMEOUT, false);

	zheap_tally(ZHEAP_TALLY_ENTRIES_BY_KEY,
				btremove_entries(index, round->rel, entries, count, note_found, round->remains));

	hash_seq_init(&scan, round->remains);
	while ((remains = hash_seq_search(&scan)) != NULL)
	{
		remains->missed |= remains->sought;
		remains->sought = false;
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
}

static bool
is_long_unindexed(const ZHeapRound *round, const Remains *remains)
{
	return remains->unindexed && FullTransactionIdPrecedes(remains->note.xid, round->removable.cutoff);
}

/* Has each scan that may have copied one of its entries ended? */
bool
zheap_is_long_unindexed(const ZHeapRound *round, const ItemPointerData *tid)
{
	const Remains *remains = round->remains != NULL ? hash_search(round->remains, tid, HASH_FIND, NULL) : NULL;

	return remains != NULL && is_long_unindexed(round, remains);
}

/* Leave word of the line pointers that only have to wait. */
static void
note_unindexed(ZHeapRound *round)
{
	ZHeapNote  *notes = palloc_array(ZHeapNote, hash_get_num_entries(round->remains));
	FullTransactionId next_xid = ReadNextFullTransactionId();
	HASH_SEQ_STATUS scan;
	Remains    *remains;
	int			count = 0;

	hash_seq_init(&scan, round->remains);
	while ((remains = hash_seq_search(&scan)) != NULL)
	{
		if (remains->row != NULL && !remains->missed)
		{
			remains->note.length = 0;
			remains->note.xid = next_xid;
			remains->unindexed = true;
			round->nunindexed++;
			zheap_await_next_xid();
		}
		if (remains->unindexed && !is_long_unindexed(round, remains))
			notes[count++] = remains->note;
	}
	zheap_backlog_note_unindexed(round->chore, notes, count);
}

/* See to the indexes that have not had a pass, as the table's owner. */
void
zheap_remove_by_key(ZHeapRound *round)
{
	bool		has_rows = hash_get_num_entries(round->remains) > round->nunindexed;
	bool		all_seen_to = !round->pass_failed;
	HASH_SEQ_STATUS scan;
	Remains    *remains;

	for (int i = 0; has_rows && i < round->nindexes; i++)
	{
		if (!round->passes[i])
			all_seen_to &= round->indexes[i]->rd_rel->relam == BTREE_AM_OID &&
				zheap_try_index(round, round->indexes[i], remove_from_index);
	}
	if (!all_seen_to)
	{
		hash_seq_init(&scan, round->remains);
		while ((remains = hash_seq_search(&scan)) != NULL)
			remains->missed = true;
	}
	note_unindexed(round);
}

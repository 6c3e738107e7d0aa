/*-------------------------------------------------------------------------
 *
 * execLoad.c
 *	  Inserts rows in batches, with their index entries and AFTER triggers.
 *
 * A row's entries are formed when it comes, so that any error is raised in its turn.  They are
 * inserted in each index's order, once the batch has given the rows their TIDs.
 *
 * A unique index must not find a duplicate only then.  So a row waits only if its key is above
 * the last one's, and in a gap of the index.  If another transaction takes the key meanwhile,
 * it has come first.  With two such indexes, it could come first in one and second in the other.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execLoad.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "catalog/index.h"
#include "commands/trigger.h"
#include "executor/execBatch.h"
#include "executor/executor.h"
#include "utils/memutils.h"

struct RowLoad
{
	EState	   *estate;
	ResultRelInfo *target;
	TableBatch *batch;
	bool		has_triggers;

	/* All below is about the rows since the batch was last empty. */
	MemoryContext context;
	List	   *rows;			/* for each, an entry or NULL for each index */
	int			nstored;
	List	   *events;			/* TIDs whose triggers are not queued yet */
	IndexTuple	last_key;		/* of the unique index */
	IndexTuple	gap_end;
};

static bool
indexes_can_wait(const ResultRelInfo *target)
{
	int			nunique = 0;

	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		Relation	index = target->ri_IndexRelationDescs[i];

		if (index->rd_rel->relam != BTREE_AM_OID || index->rd_index->indisexclusion ||
			!index->rd_index->indimmediate || !target->ri_IndexRelationInfo[i]->ii_ReadyForInserts ||
			!IndexExpressionsAreBuiltIn(index) || !IndexPredicateIsBuiltIn(index))
			return false;
		nunique += index->rd_index->indisunique;
	}
	return nunique <= 1;
}

static void
fill_index(RowLoad *load, int number, int first, const ItemPointerData *tids, int nrows)
{
	Relation	index = load->target->ri_IndexRelationDescs[number];
	bool		unique = index->rd_index->indisunique;
	IndexTuple *entries = palloc_array(IndexTuple, nrows);
	int			count = 0;

	for (int i = 0; i < nrows; i++)
	{
		IndexTuple	entry = ((IndexTuple *) list_nth(load->rows, first + i))[number];

		if (entry == NULL)
			continue;
		entry->t_tid = tids[i];
		entries[count++] = entry;
	}
	if (!unique)
		qsort_arg(entries, count, sizeof(IndexTuple), btcompare_entries, index);
	btinsert_sorted(index, load->target->ri_RelationDesc, entries, count,
					unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO);
}

/* This may be called from within another query, to which the events must not go. */
static void
rows_are_stored(void *arg, const ItemPointerData *tids, int count)
{
	RowLoad    *load = arg;
	MemoryContext outer = MemoryContextSwitchTo(load->context);
	int			first = load->nstored;

	load->nstored += count;
	for (int i = 0; i < load->target->ri_NumIndices; i++)
		fill_index(load, i, first, tids, count);

	for (int i = 0; load->has_triggers && i < count; i++)
	{
		ItemPointer tid = palloc_object(ItemPointerData);

		*tid = tids[i];
		load->events = lappend(load->events, tid);
	}
	MemoryContextSwitchTo(outer);
}

/* Between rows, finish with those that have been stored, if that is all. */
static void
catch_up(RowLoad *load)
{
	if (likely(load->nstored == 0) || load->nstored < list_length(load->rows))
		return;

	foreach_ptr(ItemPointerData, tid, load->events)
	{
		TupleTableSlot *slot = ExecGetTriggerNewSlot(load->estate, load->target);

		slot->tts_tid = *tid;
		ExecARInsertTriggers(load->estate, load->target, slot, NIL, NULL);
	}
	MemoryContextReset(load->context);
	load->rows = load->events = NIL;
	load->nstored = 0;
	load->last_key = NULL;
}

/* NULL if the table cannot be loaded.  The load is freed with the current context. */
RowLoad *
ExecBeginLoad(ModifyTableState *node, ResultRelInfo *target)
{
	Relation	rel = target->ri_RelationDesc;
	bool		has_triggers = target->ri_TrigDesc != NULL && target->ri_TrigDesc->trig_insert_after_row;
	bool		needs_tids = has_triggers || target->ri_NumIndices > 0;
	RowLoad    *load;

	if (RelationGetTableAmExtension(rel)->begin_insert_batch == NULL ||
		ExecTargetIsWatched(node, target) ||
		(needs_tids && (!indexes_can_wait(target) || ExecSubplanMayWait(node))))
		return NULL;

	load = palloc0_object(RowLoad);
	load->estate = node->ps.state;
	load->target = target;
	load->has_triggers = has_triggers;
	load->batch = table_begin_insert_batch(rel, load->estate->es_output_cid, 0, NULL);
	if (needs_tids)
	{
		load->context = AllocSetContextCreate(CurrentMemoryContext, "rows to load", ALLOCSET_DEFAULT_SIZES);
		load->batch->stored = rows_are_stored;
		load->batch->stored_arg = load;
	}
	return load;
}

/* NULL if the row fails the index's predicate. */
static IndexTuple
form_entry(RowLoad *load, int number, TupleTableSlot *slot)
{
	IndexInfo  *info = load->target->ri_IndexRelationInfo[number];
	ExprContext *econtext = GetPerTupleExprContext(load->estate);
	Datum		values[INDEX_MAX_KEYS];
	bool		isnull[INDEX_MAX_KEYS];

	econtext->ecxt_scantuple = slot;
	if (info->ii_Predicate != NIL)
	{
		if (info->ii_PredicateState == NULL)
			info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, load->estate);
		if (!ExecQual(info->ii_PredicateState, econtext))
			return NULL;
	}
	FormIndexDatum(info, slot, load->estate, values, isnull);
	return index_form_tuple(RelationGetDescr(load->target->ri_IndexRelationDescs[number]), values, isnull);
}

static bool
key_is_new(RowLoad *load, Relation index, IndexTuple entry)
{
	IndexTuple	last = load->last_key;

	if (last != NULL && !btkey_is_less(index, last, entry))
		return false;
	if ((last == NULL || (load->gap_end != NULL && !btkey_is_less(index, entry, load->gap_end))) &&
		!btfind_gap(index, load->target->ri_RelationDesc, entry, &load->gap_end))
		return false;
	load->last_key = entry;
	return true;
}

/* Returns false at the first index that might refuse the row. */
static bool
note_entries(RowLoad *load, TupleTableSlot *slot)
{
	IndexTuple *entries = palloc_array(IndexTuple, load->target->ri_NumIndices);

	for (int i = 0; i < load->target->ri_NumIndices; i++)
	{
		Relation	index = load->target->ri_IndexRelationDescs[i];

		if ((entries[i] = form_entry(load, i, slot)) == NULL)
			continue;
		if (IndexTupleSize(entries[i]) > BTMaxItemSize ||
			(index->rd_index->indisunique && !key_is_new(load, index, entries[i])))
			return false;
	}
	load->rows = lappend(load->rows, entries);
	return true;
}

/* The slot may be a scan's, and must keep its TID. */
static void
insert_alone(RowLoad *load, TupleTableSlot *row)
{
	ResultRelInfo *target = load->target;
	TupleTableSlot *slot;

	table_batch_flush(load->batch);
	catch_up(load);
	MemoryContextReset(load->context);
	load->last_key = NULL;

	slot = ExecCopySlot(ExecGetTriggerNewSlot(load->estate, target), row);
	slot->tts_tableOid = RelationGetRelid(target->ri_RelationDesc);
	table_tuple_insert(target->ri_RelationDesc, slot, load->estate->es_output_cid, 0, NULL);
	ExecInsertIndexTuples(target, slot, load->estate, false, false, NULL, NIL, false);
	ExecARInsertTriggers(load->estate, target, slot, NIL, NULL);
}

/* Insert a row that has passed its constraints.  Returns false if that had to be done at once. */
bool
ExecLoadRow(RowLoad *load, TupleTableSlot *slot)
{
	if (load->context != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(load->context);
		bool		can_wait = note_entries(load, slot);

		MemoryContextSwitchTo(outer);
		if (!can_wait)
		{
			insert_alone(load, slot);
			return false;
		}
	}
	table_batch_add(load->batch, NULL, slot);
	catch_up(load);
	return true;
}

void
ExecEndLoad(RowLoad *load)
{
	table_end_batch(load->batch);
	catch_up(load);
}

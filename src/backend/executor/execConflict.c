/*-------------------------------------------------------------------------
 *
 * execConflict.c
 *	  Spares a bulk ON CONFLICT the index scan that it would set up for each row.
 *
 * In a table that updates in place, a key mostly has one entry in a unique index, however often its
 * row has changed, and that entry leads straight to the row.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execConflict.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/tableam.h"
#include "catalog/pg_am_d.h"
#include "executor/execBatch.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/snapmgr.h"

/* After misses in a row we pass over 0, 1, 3... rows, up to this power of two. */
#define MAX_MISSES	8

/* This is kept in ii_AmCache, which B-trees do not use. */
typedef struct ConflictSearch
{
	int			rows_to_skip;
	int			misses;
	BTFinger	finger;
} ConflictSearch;

/* Would the ordinary check take this row for the conflict, without waiting? */
static bool
is_settled_conflict(ResultRelInfo *target, EState *estate, ItemPointer tid)
{
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	return table_tuple_fetch_row_version(target->ri_RelationDesc, tid, &dirty,
										 ExecGetTriggerOldSlot(estate, target)) &&
		!TransactionIdIsValid(dirty.xmin) && !TransactionIdIsValid(dirty.xmax);
}

/*
 * Look for the row that has these values in the target's index of this number.  Returns false
 * if the ordinary check must decide.
 */
bool
ExecFindConflictQuickly(ResultRelInfo *target, int number, const Datum *values, const bool *isnull,
						EState *estate, ItemPointer conflict)
{
	Relation	index = target->ri_IndexRelationDescs[number];
	IndexInfo  *info = target->ri_IndexRelationInfo[number];
	ConflictSearch *search = info->ii_AmCache;
	ItemPointerData tid;
	Buffer		leaf;
	bool		found;

	Assert(RelationUpdatesInPlace(target->ri_RelationDesc));

	if (index->rd_rel->relam != BTREE_AM_OID || info->ii_ExclusionOps != NULL ||
		memchr(isnull, 1, info->ii_NumIndexKeyAttrs) != NULL)
		return false;
	if (search == NULL)
	{
		info->ii_AmCache = search = MemoryContextAllocZero(info->ii_Context, sizeof(ConflictSearch));
		search->rows_to_skip = ROWS_BEFORE_BATCHING;
		search->finger.context = info->ii_Context;
	}
	if (search->rows_to_skip > 0)
	{
		search->rows_to_skip--;
		return false;
	}

	/*
	 * Making the slot could read the catalogs, which must not wait until the
	 * leaf is locked.
	 */
	(void) ExecGetTriggerOldSlot(estate, target);
	leaf = btfind_first(index, &search->finger, values, &tid);
	found = BufferIsValid(leaf) && is_settled_conflict(target, estate, &tid);
	if (BufferIsValid(leaf))
		_bt_relbuf(index, leaf);

	if (!found)
	{
		search->rows_to_skip = (1 << search->misses) - 1;
		search->misses = Min(search->misses + 1, MAX_MISSES);
		return false;
	}
	search->misses = 0;
	pgstat_count_index_scan(index);
	pgstat_count_index_tuples(index, 1);
	pgstat_count_heap_fetch(index);
	*conflict = tid;
	return true;
}

/*-------------------------------------------------------------------------
 *
 * zheap_index_build.c
 *	  Feeds a table's rows to an index that is being built.
 *
 * A TID gets one entry, for the row's newest version.  If an older version
 * might still be visible, and have other keys, the index is marked as unusable
 * for old snapshots, just as after a broken HOT chain.
 *
 * A rebuild marks nothing, so a rekeyed row gets an entry for each key that a snapshot
 * might see.
 *
 * A summarizing index gets every version instead.  Its columns are updated in
 * place, so the keys may differ in a rebuild too, which marks nothing.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_index_build.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "access/zheap/maintenance.h"
#include "catalog/catalog.h"
#include "catalog/index.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

/* What it takes to compute the keys of a row. */
typedef struct KeyMaker
{
	IndexInfo  *info;
	EState	   *estate;
	ExprState  *predicate;
	Bitmapset  *columns;
	TupleTableSlot *slot;
	Datum		values[INDEX_MAX_KEYS];
	bool		isnull[INDEX_MAX_KEYS];
} KeyMaker;

/* A version to index that the newest vision does not show. */
typedef struct ExtraRow
{
	OffsetNumber offset;
	const char *row;
	int			length;
	bool		repeats;		/* another entry of its row */
} ExtraRow;

typedef struct IndexBuild
{
	KeyMaker	keys;
	Relation	index;
	ZHeapScan	scan;
	bool		all_versions;
	bool		all_keys;
	ZHeapVision removable;
	FullTransactionId newest_seen;	/* by that, in the pages so far */
	IndexBuildCallback callback;
	void	   *callback_state;
} IndexBuild;

static void
begin_keys(KeyMaker *keys, Relation rel, Relation index, IndexInfo *info)
{
	keys->info = info;
	keys->columns = IndexColumnsUsed(index);
	keys->estate = CreateExecutorState();
	keys->predicate = ExecPrepareQual(info->ii_Predicate, keys->estate);
	keys->slot = table_slot_create(rel, NULL);
	GetPerTupleExprContext(keys->estate)->ecxt_scantuple = keys->slot;
}

/* Returns false if the slot's row does not belong in a partial index. */
static bool
make_keys(KeyMaker *keys)
{
	if (!ExecQual(keys->predicate, GetPerTupleExprContext(keys->estate)))
		return false;
	FormIndexDatum(keys->info, keys->slot, keys->estate, keys->values, keys->isnull);
	return true;
}

/*
 * Call this for each row that is put in the slot.  Returns false if it is a past version that
 * has lost its TOAST values, and so needs no entry.
 */
static bool
start_row(KeyMaker *keys, bool past)
{
	MemoryContext context;
	bool		whole;

	CHECK_FOR_INTERRUPTS();
	ResetPerTupleExprContext(keys->estate);
	if (!past)
		return true;

	context = MemoryContextSwitchTo(GetPerTupleMemoryContext(keys->estate));
	whole = zheap_toasted_values_remain(keys->slot, keys->columns, true);
	MemoryContextSwitchTo(context);
	return whole;
}

static void
end_keys(KeyMaker *keys)
{
	ExecDropSingleTupleTableSlot(keys->slot);
	FreeExecutorState(keys->estate);
	keys->info->ii_ExpressionsState = NIL;
	keys->info->ii_PredicateState = NULL;
}

static List *
add_extra(List *extras, OffsetNumber offset, const char *row, int length)
{
	ExtraRow   *extra = palloc0_object(ExtraRow);

	extra->offset = offset;
	extra->row = row;
	extra->length = length;
	return lappend(extras, extra);
}

/* Find the rows with recent changes that call for more than the view has. */
static bool
find_recent_rows(IndexBuild *build, Buffer buffer, bits8 *recent)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	bool		found = false;
	ZHeapWalk	walk;
	ZHeapStep	step;

	zheap_walk_begin(&walk, buffer, &build->removable, FirstOffsetNumber, last, NULL);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row != NULL && !ZHeapRowIsWithdrawn(row))
			zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	}

	while (zheap_walk_next(&walk, &step))
	{
		bool		removal = ZHeapEntryIsRemoval(step.entry.kind);

		if (step.status == UNDO_XID_ABORTED)
			continue;
		if (removal || build->all_versions || (build->all_keys && step.entry.rekeys))
		{
			zheap_set_add(recent, step.entry.offset);
			found = true;
		}
		if (!removal && !ZHeapEntryIsInsertion(step.entry.kind))
		{
			build->keys.info->ii_BrokenHotChain = true;
			if (!build->all_keys || zheap_set_has(recent, step.entry.offset))
				zheap_walk_drop(&walk, step.entry.offset);
		}
	}
	zheap_walk_end(&walk);
	build->newest_seen = FullTransactionIdNewer(build->newest_seen, walk.newest_seen);
	return found;
}

/* The versions to index beside those of the view, in offset order. */
static List *
collect_extras(IndexBuild *build, Buffer buffer)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	bits8		recent[ZHEAP_OFFSET_SET_SIZE] = {0};
	List	   *extras = NIL;

	if (last == 0 || !find_recent_rows(build, buffer, recent))
		return NIL;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ZHeapHistory history;
		bool		rekeyed = false;	/* by the change that ended a version */

		if (!zheap_set_has(recent, offset))
			continue;
		zheap_read_history(buffer, offset, &build->removable, &history);
		build->newest_seen = FullTransactionIdNewer(build->newest_seen, history.newest_seen);
		foreach_ptr(ZHeapPastVersion, version, history.versions)
		{
			bool		newest = foreach_current_index(version) == 0;

			/*
			 * A horizon can go back, but nobody sees the old keys of a
			 * settled row.
			 */
			if (build->all_versions || (newest && history.removed) || (build->all_keys && rekeyed && ZHeapRowIsRekeyed(version->row)))
				extras = add_extra(extras, offset, version->row, version->length);
			rekeyed = version->recent && version->step.entry.rekeys;
		}
	}
	return extras;
}

/* A version's entry, for a sort in which the newest of equals comes first. */
typedef struct Candidate
{
	IndexTuple	entry;
	int			age;
	ExtraRow   *extra;			/* NULL for the view's version */
} Candidate;

static int
compare_candidates(const void *a, const void *b, void *index)
{
	int			order = btcompare_entries(a, b, index);

	return order != 0 ? order : ((const Candidate *) a)->age - ((const Candidate *) b)->age;
}

static int
add_candidate(IndexBuild *build, Candidate *candidates, int count, OffsetNumber offset,
			  const char *row, int length, ExtraRow *extra)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, build->scan->view.block, offset);
	zheap_slot_point_at(build->keys.slot, row, length);
	candidates[count].entry = start_row(&build->keys, extra != NULL) ?
		IndexEntryFor(build->index, build->keys.slot, &tid) : NULL;
	candidates[count].age = count;
	candidates[count].extra = extra;
	ExecClearTuple(build->keys.slot);
	return count + (candidates[count].entry != NULL);
}

/*
 * Sorts want a key and TID once.  A row can come back to a key, and damage can make one both
 * live and deleted.
 */
static void
find_repeats(IndexBuild *build, const List *extras)
{
	const ZHeapView *view = &build->scan->view;
	Candidate  *candidates = palloc_array(Candidate, view->nrows + list_length(extras));
	int			count = 0;
	int			next = 0;

	foreach_ptr(ExtraRow, extra, extras)
	{
		for (; next < view->nrows && view->rows[next].offset <= extra->offset; next++)
		{
			const ZHeapViewRow *row = &view->rows[next];

			extra->repeats = !build->all_keys && row->offset == extra->offset;
			if (build->all_keys && row->offset == extra->offset)
				count = add_candidate(build, candidates, count, row->offset, row->row, row->length, NULL);
		}
		if (build->all_keys)
			count = add_candidate(build, candidates, count, extra->offset, extra->row, extra->length, extra);
	}

	qsort_interruptible(candidates, count, sizeof(Candidate), compare_candidates, build->index);
	for (int i = 1; i < count; i++)
	{
		if (btcompare_entries(&candidates[i - 1], &candidates[i], build->index) == 0)
			candidates[i].extra->repeats = true;
	}
}

static void
index_slot(IndexBuild *build, bool alive)
{
	KeyMaker   *keys = &build->keys;

	if (start_row(keys, !alive) && make_keys(keys))
		build->callback(build->index, &keys->slot->tts_tid, keys->values, keys->isnull,
						alive, build->callback_state);
}

/* Index the view's rows and the extra ones, in offset order. */
static void
index_page(IndexBuild *build, List *extras)
{
	ZHeapScan	scan = build->scan;
	TupleTableSlot *slot = build->keys.slot;
	int			next = 0;

	for (int i = 0; i <= list_length(extras); i++)
	{
		const ExtraRow *extra = i < list_length(extras) ? list_nth(extras, i) : NULL;

		while (next < scan->view.nrows &&
			   (extra == NULL || scan->view.rows[next].offset <= extra->offset))
		{
			zheap_scan_return_row(scan, next++, slot);
			index_slot(build, true);
		}
		ExecClearTuple(slot);
		if (extra == NULL)
			break;

		if (extra->repeats)
			continue;

		zheap_slot_point_at(slot, extra->row, extra->length);
		slot->tts_tableOid = RelationGetRelid(scan->base.rs_rd);
		ItemPointerSet(&slot->tts_tid, scan->view.block, extra->offset);
		index_slot(build, false);
	}
}

static BlockNumber
blocks_done(const ZHeapScanData *scan)
{
	ParallelBlockTableScanDesc parallel = (ParallelBlockTableScanDesc) scan->base.rs_parallel;

	if (parallel == NULL)
		return scan->current;
	return ((int64) scan->view.block + scan->nblocks - parallel->phs_startblock) % scan->nblocks;
}

static double
index_all_pages(IndexBuild *build, bool progress)
{
	ZHeapScan	scan = build->scan;
	Relation	rel = scan->base.rs_rd;
	MemoryContext page_context = AllocSetContextCreate(CurrentMemoryContext,
													   "zheap index build",
													   ALLOCSET_DEFAULT_SIZES);
	double		reltuples = 0;
	Buffer		buffer;

	if (progress)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, scan->nblocks);

	while (BufferIsValid(buffer = zheap_scan_next_buffer(scan, ForwardScanDirection)))
	{
		MemoryContext context = MemoryContextSwitchTo(page_context);
		List	   *extras = NIL;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		zheap_view_build(&scan->view, rel, buffer, &scan->vision, NULL, 0);
		if (!scan->use_view)
			extras = collect_extras(build, buffer);
		UnlockReleaseBuffer(buffer);
		if (extras != NIL && !build->all_versions)
			find_repeats(build, extras);
		MemoryContextSwitchTo(context);

		if (progress)
			pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, blocks_done(scan));
		index_page(build, extras);
		reltuples += scan->view.nrows;
		if (pgstat_should_count_relation(rel))
			rel->pgstat_info->counts.tuples_returned += scan->view.nrows;
		MemoryContextReset(page_context);
	}

	if (progress)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, scan->nblocks);
	MemoryContextDelete(page_context);
	return reltuples;
}

/* A concurrent build indexes what an MVCC snapshot sees, and nothing else. */
double
zheap_index_build_range_scan(Relation rel, Relation index, IndexInfo *info,
							 bool allow_sync, bool anyvisible, bool progress,
							 BlockNumber start, BlockNumber count,
							 IndexBuildCallback callback, void *callback_state,
							 TableScanDesc desc)
{
	IndexBuild	build = {
		.index = index,
		.all_versions = anyvisible || index->rd_indam->amsummarizing,
		.all_keys = ReindexIsProcessingIndex(RelationGetRelid(index)) &&
		IndexMayRepeatTids(index) && IndexPredicateIsBuiltIn(index),
		.callback = callback,
		.callback_state = callback_state
	};
	Snapshot	registered = NULL;
	double		reltuples;

	if (!info->ii_Concurrent)
		build.removable = zheap_removable_vision(rel, true);

	/*
	 * A new summary in an old index must cover the past too, and so must the
	 * only way to TOAST values.  Other new indexes need not.
	 */
	if (!anyvisible && !IsToastRelation(rel))
		build.removable = zheap_without_history(build.removable);
	if (desc == NULL)
	{
		if (info->ii_Concurrent)
			registered = RegisterSnapshot(GetTransactionSnapshot());
		desc = table_beginscan_strat(rel, registered ? registered : SnapshotAny, 0, NULL,
									 true, allow_sync);
	}
	build.scan = (ZHeapScan) desc;
	if (!allow_sync)
		zheap_scan_limit(build.scan, start, count);

	begin_keys(&build.keys, rel, index, info);
	reltuples = index_all_pages(&build, progress);
	end_keys(&build.keys);

	/*
	 * A standby can tell when an index is new to it, but not when a summary
	 * is.
	 */
	if (anyvisible)
		zheap_log_conflict(rel, build.newest_seen);

	if (IndexMayRepeatTids(index))
		zheap_forget_old_keys(rel->rd_locator);

	/* Until it had an index, the table's visibility map was not kept up. */
	if (build.scan->nblocks > 0 && !RelationUsesLocalBuffers(rel))
		zheap_backlog_add(rel->rd_locator, GetTopTransactionIdIfAny(), undo_discard_delay);

	table_endscan(desc);
	if (registered != NULL)
		UnregisterSnapshot(registered);
	return reltuples;
}

/* The index's next TID, encoded; PG_INT64_MAX after the last. */
static int64
next_indexed_tid(ValidateIndexState *state)
{
	Datum		value;
	bool		isnull;

	return tuplesort_getdatum(state->tuplesort, true, false, &value, &isnull, NULL) ?
		DatumGetInt64(value) : PG_INT64_MAX;
}

/* Store a row whose insertion a snapshot sees, whether or not it sees a deletion too. */
static bool
fetch_inserted(Relation rel, Buffer buffer, const ItemPointerData *tid, Snapshot snapshot,
			   TupleTableSlot *slot, bool *deleted)
{
	ZHeapVision vision = zheap_snapshot_vision(snapshot);
	ZHeapRowBuffer scratch;
	ZHeapReading reading;
	bool		found;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = zheap_read_row(buffer, ItemPointerGetOffsetNumber(tid), &vision, &scratch, &reading) &&
		!reading.unborn;
	if (found)
	{
		zheap_slot_store(slot, rel, tid, &reading);
		*deleted = reading.deleted;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return found;
}

/*
 * The last step of a concurrent build: add the rows that the index lacks.  The history of
 * a TOAST table needs its deleted chunks too.
 */
void
zheap_index_validate_scan(Relation rel, Relation index, IndexInfo *info,
						  Snapshot snapshot, ValidateIndexState *state)
{
	bool		with_deleted = IsToastRelation(rel) && rel->rd_keeps_history;
	TableScanDesc desc = table_beginscan_strat(rel, with_deleted ? SnapshotAny : snapshot, 0, NULL,
											   true, false);
	const ZHeapScanData *scan = (ZHeapScan) desc;
	int64		indexed = -1;
	KeyMaker	keys;

	begin_keys(&keys, rel, index, info);
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, scan->nblocks);

	while (table_scan_getnextslot(desc, ForwardScanDirection, keys.slot))
	{
		ItemPointerData tid = keys.slot->tts_tid;
		bool		deleted = false;

		if (with_deleted && !fetch_inserted(rel, scan->buffer, &tid, snapshot, keys.slot, &deleted))
			continue;
		state->htups += 1;
		if (scan->index == 0)
			pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, scan->current);

		while (indexed < itemptr_encode(&tid))
			indexed = next_indexed_tid(state);
		if (indexed == itemptr_encode(&tid) || !(start_row(&keys, false) && make_keys(&keys)))
			continue;

		index_insert(index, keys.values, keys.isnull, &tid, rel,
					 info->ii_Unique && !deleted ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, info);
		state->tups_inserted += 1;
	}

	end_keys(&keys);
	table_endscan(desc);
}

/*-------------------------------------------------------------------------
 *
 * zheap_rewrite.c
 *	  Copies a table's rows for CLUSTER and VACUUM FULL.
 *
 * Most rows arrive frozen.  One whose past some snapshot might see arrives in
 * its newest state, and its past is written anew, as passive records in the
 * shared chain of its new page.  The records of moves come last, when every row
 * has its new TID.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_rewrite.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/indexkey.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/zheap/maintenance.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/tuplesort.h"

/*
 * In the sort, marks a tuple whose row has a past to fetch again.  Its xmax and
 * xmin hold the two halves of its stamp.
 */
#define TUPLE_HAS_PAST	HEAP_UPDATED

typedef struct RowMapping
{
	ItemPointerData old_tid;	/* the hash key */
	ItemPointerData new_tid;
} RowMapping;

typedef struct PendingMove
{
	ItemPointerData tid;		/* of the removed row, in the new table */
	ZHeapStep	step;
} PendingMove;

typedef struct Rewrite
{
	Relation	old_rel;
	Relation	new_rel;
	ZHeapVision removable;
	FullTransactionId newest_seen;	/* by that, in the rows so far */
	TableBatch *loader;			/* for rows without a past */
	ZHeapInsertion *how;		/* the loader's, and for the others */
	TupleTableSlot *slot;
	Tuplesortstate *sort;
	Buffer		buffer;			/* the old page read last */
	MemoryContext context;
	MemoryContext row_context;

	HTAB	   *arrivals;		/* RowMappings of recently inserted rows */
	List	   *moves;			/* PendingMoves */

	double		rows_kept;
	double		rows_written;
	double		rows_vacuumed;
	double		rows_recently_dead;
} Rewrite;

/* The slot's row as the new table gets it, without the dropped columns. */
static TupleTableSlot *
reformed_row(Rewrite *rewrite)
{
	TupleTableSlot *slot = rewrite->slot;
	TupleDesc	desc = RelationGetDescr(rewrite->new_rel);

	slot_getallattrs(slot);
	for (int i = 0; i < desc->natts; i++)
		slot->tts_isnull[i] |= TupleDescCompactAttr(desc, i)->attisdropped;
	return slot;
}

static void
count_written(Rewrite *rewrite)
{
	pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_TUPLES_WRITTEN,
								 ++rewrite->rows_written);
}

static void
write_frozen(Rewrite *rewrite, FullTransactionId stamp)
{
	rewrite->how->stamp = stamp;
	table_batch_add(rewrite->loader, NULL, reformed_row(rewrite));
	count_written(rewrite);
}

/* The true xmin to store with a version, if it is known and wanted. */
static FullTransactionId
stamp_of(const Rewrite *rewrite, const ZHeapPastVersion *version)
{
	if (version->recent && zheap_stamps_all_rows(rewrite->new_rel))
		return version->step.link.xid;
	return ZHeapRowGetStampedXid(version->row, version->length);
}

static void
load_version(Rewrite *rewrite, const ItemPointerData *tid, const ZHeapPastVersion *version)
{
	zheap_slot_point_at(rewrite->slot, version->row, version->length);
	rewrite->slot->tts_tid = *tid;
	rewrite->slot->tts_tableOid = RelationGetRelid(rewrite->old_rel);
}

/* Write a step anew for the row at "tid".  An update needs both versions. */
static void
write_step(Rewrite *rewrite, const ItemPointerData *tid, const ZHeapStep *step,
		   const ZHeapPastVersion *before, ZHeapPastVersion *after)
{
	ZHeapEdit	edit;
	ZHeapEntry	entry = {
		.kind = ZHeapEntryIsInsertion(step->entry.kind) ? ZHEAP_ENTRY_INSERT : step->entry.kind,
		.mode = step->entry.mode,
		.offset = ItemPointerGetOffsetNumber(tid),
		.previous_slot = ZHEAP_SHARED_SLOT,
		.rekeys = step->entry.rekeys,
		.data = (const char *) &step->u.new_tid,
		.size = step->entry.kind == ZHEAP_ENTRY_MOVE ? sizeof(ItemPointerData) : 0
	};

	CHECK_FOR_INTERRUPTS();
	zheap_edit_open(&edit, rewrite->new_rel, true);
	zheap_edit_lock(&edit, ItemPointerGetBlockNumber(tid));
	zheap_edit_begin_passive(&edit, step->link.xid, step->top_xid, step->cid, true);
	if (before != NULL)
		zheap_edit_update(&edit, &entry, before->row, before->length,
						  after->row, after->length);
	else
		zheap_edit_add(&edit, &entry);
	zheap_edit_commit(&edit);
	zheap_edit_close(&edit);
}

static ItemPointerData
insert_newest(Rewrite *rewrite, const ZHeapHistory *history)
{
	const ZHeapPastVersion *newest = linitial(history->versions);
	ZHeapRowBuffer buffer;
	ZHeapNewRow row = {.row = buffer.data,.length = newest->length};

	memcpy(buffer.data, newest->row, newest->length);
	if (history->removed)
		buffer.data[0] |= ZHEAP_DELETED;

	/* The indexes are built anew, with an entry for each of these keys. */
	foreach_ptr(ZHeapPastVersion, version, history->versions)
	{
		if (version->recent && version->step.entry.rekeys)
			ZHeapRowSetInfo(buffer.data, ZHeapRowGetInfo(buffer.data) | ZHEAP_REKEYED);
	}

	table_batch_flush(rewrite->loader);
	zheap_insert_rows(rewrite->new_rel, &row, 1, rewrite->how);
	return row.tid;
}

static void
write_removal(Rewrite *rewrite, const ItemPointerData *tid, const ZHeapStep *step)
{
	MemoryContext context;
	PendingMove *move;

	if (step->entry.kind != ZHEAP_ENTRY_MOVE ||
		ItemPointerIndicatesMovedPartitions(&step->u.new_tid))
	{
		write_step(rewrite, tid, step, NULL, NULL);
		return;
	}

	context = MemoryContextSwitchTo(rewrite->context);
	move = palloc_object(PendingMove);
	move->tid = *tid;
	move->step = *step;
	rewrite->moves = lappend(rewrite->moves, move);
	MemoryContextSwitchTo(context);
}

/*
 * The oldest version gets no record, and would show the rewrite's xid, as the newest
 * will in the end.  Keep what it shows now (invariant 8).
 */
static FullTransactionId
stamp_of_oldest(const ItemPointerData *tid, const ZHeapHistory *history)
{
	ZHeapVersion version = {.origin = history->origin};

	zheap_version_resolve(&version, tid);
	return FullTransactionIdNewer(version.origin.xid, FirstNormalFullTransactionId);
}

static void
write_with_past(Rewrite *rewrite, const ItemPointerData *old_tid, ZHeapHistory *history)
{
	const ZHeapPastVersion *before = NULL;
	ItemPointerData tid;

	foreach_ptr(ZHeapPastVersion, version, history->versions)
	{
		ZHeapRowBuffer buffer;

		load_version(rewrite, old_tid, version);
		rewrite->how->stamp = stamp_of(rewrite, version);
		if (!version->recent && !FullTransactionIdIsValid(rewrite->how->stamp))
			rewrite->how->stamp = stamp_of_oldest(old_tid, history);
		version->length = zheap_prepare_insert(rewrite->new_rel, reformed_row(rewrite),
											   rewrite->how, buffer.data);
		version->row = memcpy(palloc(version->length), buffer.data, version->length);
	}
	tid = insert_newest(rewrite, history);

	for (int i = list_length(history->versions) - 1; i >= 0; i--)
	{
		ZHeapPastVersion *version = list_nth(history->versions, i);

		if (version->recent)
			write_step(rewrite, &tid, &version->step, before, version);
		if (version->recent && before == NULL)
			((RowMapping *) hash_search(rewrite->arrivals, old_tid, HASH_ENTER, NULL))->new_tid = tid;
		before = version;
	}
	if (history->removed)
		write_removal(rewrite, &tid, &history->removal);
	count_written(rewrite);
}

/* If the row that a move led to is gone, the move is as good as a delete. */
static void
write_moves(Rewrite *rewrite)
{
	foreach_ptr(PendingMove, move, rewrite->moves)
	{
		const RowMapping *mapping = hash_search(rewrite->arrivals, &move->step.u.new_tid,
												HASH_FIND, NULL);

		if (mapping != NULL)
			move->step.u.new_tid = mapping->new_tid;
		else
			move->step.entry.kind = ZHEAP_ENTRY_DELETE;
		write_step(rewrite, &move->tid, &move->step, NULL, NULL);
	}
}

/* Cut off a history at the first past version whose TOAST values have been pruned. */
static void
forget_lost_versions(Rewrite *rewrite, const ItemPointerData *tid, ZHeapHistory *history)
{
	for (int i = history->removed ? 0 : 1; i < list_length(history->versions); i++)
	{
		load_version(rewrite, tid, list_nth(history->versions, i));
		if (zheap_toasted_values_remain(rewrite->slot, NULL, false))
			continue;

		history->versions = list_truncate(history->versions, i);
		if (i > 0)
		{
			ZHeapPastVersion *oldest = llast(history->versions);

			oldest->recent = false;
			history->origin = oldest->step.link;
		}
	}
}

/* Returns false if there is no row, not even a dead one. */
static bool
read_row(Rewrite *rewrite, const ItemPointerData *tid, ZHeapHistory *history)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);
	int			length;
	bool		found;

	rewrite->buffer = ReleaseAndReadBuffer(rewrite->buffer, rewrite->old_rel,
										   ItemPointerGetBlockNumber(tid));
	LockBuffer(rewrite->buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(rewrite->buffer);
	found = zheap_get_row(rewrite->buffer, offset, &length) != NULL;
	zheap_read_history(rewrite->buffer, offset, &rewrite->removable, history);
	LockBuffer(rewrite->buffer, BUFFER_LOCK_UNLOCK);
	rewrite->newest_seen = FullTransactionIdNewer(rewrite->newest_seen, history->newest_seen);
	forget_lost_versions(rewrite, tid, history);
	return found;
}

static void
keep_row(Rewrite *rewrite, const ItemPointerData *tid, ZHeapHistory *history)
{
	const ZHeapPastVersion *newest = linitial(history->versions);
	bool		has_past = history->removed || newest->recent;
	FullTransactionId stamp = stamp_of(rewrite, newest);

	rewrite->rows_recently_dead += history->removed;
	pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_TUPLES_SCANNED, ++rewrite->rows_kept);
	load_version(rewrite, tid, newest);

	if (rewrite->sort != NULL)
	{
		HeapTuple	tuple = ExecCopySlotHeapTuple(rewrite->slot);

		if (has_past)
			tuple->t_data->t_infomask |= TUPLE_HAS_PAST;
		HeapTupleHeaderSetXmin(tuple->t_data, XidFromFullTransactionId(stamp));
		HeapTupleHeaderSetXmax(tuple->t_data, EpochFromFullTransactionId(stamp));
		tuplesort_putheaptuple(rewrite->sort, tuple);
	}
	else if (has_past)
		write_with_past(rewrite, tid, history);
	else
		write_frozen(rewrite, stamp);
}

static MemoryContext
begin_row(Rewrite *rewrite)
{
	CHECK_FOR_INTERRUPTS();
	ExecClearTuple(rewrite->slot);
	MemoryContextReset(rewrite->row_context);
	return MemoryContextSwitchTo(rewrite->row_context);
}

/* Of a rekeyed row's entries, that of its newest version gives it its place. */
static bool
is_at_newest_entry(Rewrite *rewrite, IndexScanDesc scan, const ZHeapHistory *history)
{
	const ZHeapPastVersion *newest = linitial(history->versions);

	if (!ZHeapRowIsRekeyed(newest->row) || !scan->xs_check_keys)
		return true;
	load_version(rewrite, &scan->xs_heaptid, newest);
	return IndexEntryIsOf(scan->indexRelation, scan->xs_itup, rewrite->slot);
}

/* "scan" is the index scan that has led to the row, if any. */
static void
copy_row(Rewrite *rewrite, const ItemPointerData *tid, IndexScanDesc scan)
{
	MemoryContext context = begin_row(rewrite);
	ZHeapHistory history;
	bool		found = read_row(rewrite, tid, &history);

	if (history.versions == NIL)
		rewrite->rows_vacuumed += found;
	else if (scan == NULL || is_at_newest_entry(rewrite, scan, &history))
		keep_row(rewrite, tid, &history);
	MemoryContextSwitchTo(context);
}

static void
copy_in_index_order(Rewrite *rewrite, Relation index)
{
	IndexScanDesc scan = index_beginscan(rewrite->old_rel, index, SnapshotAny, NULL, 0, 0);
	const ItemPointerData *tid;

	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_INDEX_SCAN_HEAP);
	pgstat_progress_update_param(PROGRESS_CLUSTER_INDEX_RELID, RelationGetRelid(index));

	index_rescan(scan, NULL, 0, NULL, 0);
	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		if (scan->xs_recheck)
			elog(ERROR, "CLUSTER does not support lossy index conditions");
		copy_row(rewrite, tid, scan);
	}
	index_endscan(scan);
}

static void
copy_in_block_order(Rewrite *rewrite)
{
	ZHeapScan	scan = (ZHeapScan) table_beginscan_strat(rewrite->old_rel, SnapshotAny,
														 0, NULL, true, false);
	Buffer		buffer;

	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_SEQ_SCAN_HEAP);
	pgstat_progress_update_param(PROGRESS_CLUSTER_TOTAL_HEAP_BLKS, scan->nblocks);

	while (BufferIsValid(buffer = zheap_scan_next_buffer(scan, ForwardScanDirection)))
	{
		OffsetNumber last;
		ItemPointerData tid;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		zheap_check_page(buffer);
		last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

		for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		{
			ItemPointerSet(&tid, BufferGetBlockNumber(buffer), offset);
			copy_row(rewrite, &tid, NULL);
		}
		ReleaseBuffer(buffer);
		pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_BLKS_SCANNED, scan->current + 1);
	}
	table_endscan(&scan->base);
}

static void
write_sorted(Rewrite *rewrite)
{
	HeapTuple	tuple;

	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_SORT_TUPLES);
	tuplesort_performsort(rewrite->sort);
	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_WRITE_NEW_HEAP);

	while ((tuple = tuplesort_getheaptuple(rewrite->sort, true)) != NULL)
	{
		MemoryContext context = begin_row(rewrite);
		ZHeapHistory history;

		if (!(tuple->t_data->t_infomask & TUPLE_HAS_PAST))
		{
			ExecForceStoreHeapTuple(tuple, rewrite->slot, false);
			write_frozen(rewrite,
						 FullTransactionIdFromEpochAndXid(HeapTupleHeaderGetRawXmax(tuple->t_data),
														  HeapTupleHeaderGetRawXmin(tuple->t_data)));
		}
		else if (read_row(rewrite, &tuple->t_self, &history) && history.versions != NIL)
			write_with_past(rewrite, &tuple->t_self, &history);
		MemoryContextSwitchTo(context);
	}
	tuplesort_end(rewrite->sort);
}

/*
 * An xid that shares our fate, for the copied rows to show as their xmin.  Our own
 * was assigned before we had the lock, so a row's true one may be higher.
 */
static FullTransactionId
assign_fresh_xid(void)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	FullTransactionId xid;

	BeginInternalSubTransaction(NULL);
	xid = GetCurrentFullTransactionId();
	ReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return xid;
}

/* Our lock on the TOAST table does not stop undo's workers from pruning it. */
static void
preserve_toasted_values(Relation rel)
{
	Relation	toast;

	if (!OidIsValid(rel->rd_rel->reltoastrelid))
		return;
	toast = table_open(rel->rd_rel->reltoastrelid, NoLock);
	UndoKeepWorkersFrom(toast->rd_locator);
	table_close(toast, NoLock);
}

/*
 * Both tables are locked exclusively.  The cutoffs stay as they are: nothing is frozen
 * by them.
 */
void
zheap_copy_for_cluster(Relation old_rel, Relation new_rel, Relation index, bool use_sort,
					   TransactionId oldest_xmin, TransactionId *xid_cutoff,
					   MultiXactId *multi_cutoff, double *num_tuples,
					   double *tups_vacuumed, double *tups_recently_dead)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "zheap rewrite",
												  ALLOCSET_DEFAULT_SIZES);
	Rewrite    *rewrite = MemoryContextAllocZero(context, sizeof(Rewrite));
	BulkInsertState bistate = GetBulkInsertState();
	HASHCTL		ctl = {
		.keysize = sizeof(ItemPointerData),
		.entrysize = sizeof(RowMapping),
		.hcxt = context
	};

	preserve_toasted_values(old_rel);
	rewrite->old_rel = old_rel;
	rewrite->new_rel = new_rel;
	rewrite->removable = zheap_without_history(zheap_removable_vision(old_rel, true));
	rewrite->loader = zheap_begin_insert_batch(new_rel, FirstCommandId,
											   TABLE_INSERT_FROZEN | TABLE_INSERT_SKIP_FSM |
											   TABLE_INSERT_NO_LOGICAL, bistate);
	rewrite->how = zheap_batch_insertion(rewrite->loader);
	rewrite->how->frozen_xid = assign_fresh_xid();
	rewrite->slot = table_slot_create(old_rel, NULL);
	rewrite->context = context;
	rewrite->row_context = AllocSetContextCreate(context, "zheap rewrite row",
												 ALLOCSET_DEFAULT_SIZES);
	rewrite->arrivals = hash_create("zheap rewrite arrivals", 128, &ctl,
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	if (use_sort)
		rewrite->sort = tuplesort_begin_cluster(RelationGetDescr(old_rel), index,
												maintenance_work_mem, NULL, TUPLESORT_NONE);

	if (index != NULL && !use_sort)
		copy_in_index_order(rewrite, index);
	else
		copy_in_block_order(rewrite);
	if (use_sort)
		write_sorted(rewrite);
	table_end_batch(rewrite->loader);
	write_moves(rewrite);
	zheap_log_conflict(old_rel, rewrite->newest_seen);

	*num_tuples = rewrite->rows_kept;
	*tups_vacuumed = rewrite->rows_vacuumed;
	*tups_recently_dead = rewrite->rows_recently_dead;

	if (BufferIsValid(rewrite->buffer))
		ReleaseBuffer(rewrite->buffer);
	ExecDropSingleTupleTableSlot(rewrite->slot);
	FreeBulkInsertState(bistate);
	MemoryContextDelete(context);
}

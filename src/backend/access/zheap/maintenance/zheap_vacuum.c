/*-------------------------------------------------------------------------
 *
 * zheap_vacuum.c
 *	  VACUUM of a zheap table.
 *
 * Undo workers and writers reclaim the space of rows.  What is left for VACUUM
 * is dead and stale index entries, line pointers, the visibility map, and empty
 * pages at the end.  Nothing needs freezing, and no cleanup lock is taken.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_vacuum.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/indexkey.h"
#include "access/multixact.h"
#include "access/tidstore.h"
#include "access/visibilitymap.h"
#include "access/zheap/maintenance.h"
#include "commands/dbcommands.h"
#include "commands/progress.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "storage/freespace.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/pg_rusage.h"
#include "utils/timestamp.h"

/* With dead items on fewer pages than this, indexes are not worth a pass. */
#define BYPASS_FRACTION		0.02

/* How long we try for the lock to truncate. */
#define LOCK_PATIENCE_MS	5000

typedef struct ZHeapVacuum
{
	Relation	rel;
	const VacuumParams *params;
	BufferAccessStrategy strategy;
	int			elevel;
	ZHeapVision removable;
	ZHeapView	view;
	Buffer		map;

	int			nindexes;
	Relation   *indexes;
	IndexBulkDeleteResult **index_stats;
	bool		clean_indexes;
	ParallelVacuumState *parallel;
	TidStore   *dead;
	VacDeadItemsInfo *dead_info;
	ZHeapSweep *sweep;

	BlockNumber nblocks;
	BlockNumber next_block;		/* for the read stream */
	BlockNumber nonempty_blocks;	/* those after it can be truncated */
	BlockNumber scanned_blocks;
	BlockNumber dead_blocks;	/* with items in "dead" */
	int			index_passes;
	int64		rows_removed;
	int64		rows_live;
	int64		rows_dead;		/* and left, with line pointers and rekeyed
								 * rows */
	int64		items_freed;
} ZHeapVacuum;

static void
open_dead_items(ZHeapVacuum *vacuum)
{
	int			work_mem_kb = AmAutoVacuumWorkerProcess() && autovacuum_work_mem != -1 ?
		autovacuum_work_mem : maintenance_work_mem;
	int			nworkers = vacuum->params->nworkers;

	if (nworkers >= 0 && vacuum->nindexes > 1 && vacuum->clean_indexes)
	{
		if (!RelationUsesLocalBuffers(vacuum->rel))
			vacuum->parallel = parallel_vacuum_init(vacuum->rel, vacuum->indexes,
													vacuum->nindexes, nworkers, work_mem_kb,
													vacuum->elevel, vacuum->strategy);
		else if (nworkers > 0)
			ereport(WARNING,
					(errmsg("disabling parallel option of vacuum on \"%s\" --- cannot vacuum temporary tables in parallel",
							RelationGetRelationName(vacuum->rel))));
	}

	if (vacuum->parallel != NULL)
		vacuum->dead = parallel_vacuum_get_dead_items(vacuum->parallel, &vacuum->dead_info);
	else
	{
		vacuum->dead_info = palloc0_object(VacDeadItemsInfo);
		vacuum->dead_info->max_bytes = work_mem_kb * (Size) 1024;
		vacuum->dead = TidStoreCreateLocal(vacuum->dead_info->max_bytes, true);
	}
}

static void
reset_dead_items(ZHeapVacuum *vacuum)
{
	vacuum->dead_blocks = 0;
	if (vacuum->parallel != NULL)
	{
		parallel_vacuum_reset_dead_items(vacuum->parallel);
		vacuum->dead = parallel_vacuum_get_dead_items(vacuum->parallel, &vacuum->dead_info);
		return;
	}
	TidStoreDestroy(vacuum->dead);
	vacuum->dead = TidStoreCreateLocal(vacuum->dead_info->max_bytes, true);
	vacuum->dead_info->num_items = 0;
}

static void
note_dead_items(ZHeapVacuum *vacuum, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offsets[ZHEAP_MAX_OFFSET];
	int			count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (ItemIdIsDead(PageGetItemId(page, offset)))
			offsets[count++] = offset;
	}
	if (count == 0)
		return;

	TidStoreSetBlockOffsets(vacuum->dead, BufferGetBlockNumber(buffer), offsets, count);
	vacuum->dead_info->num_items += count;
	vacuum->dead_blocks++;
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS,
								 vacuum->dead_info->num_items);
	pgstat_progress_update_param(PROGRESS_VACUUM_DEAD_TUPLE_BYTES,
								 TidStoreMemoryUsage(vacuum->dead));
}

/* Lock a pinned page.  Returns false for one that has never held a row. */
static bool
enter_page(ZHeapVacuum *vacuum, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);

	vacuum_delay_point(false);
	visibilitymap_pin(vacuum->rel, BufferGetBlockNumber(buffer), &vacuum->map);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	zheap_check_page(buffer);
	return !PageIsNew(page) && ZHeapPageGetMeta(page)->sequence != 0;
}

static void
leave_page(ZHeapVacuum *vacuum, Buffer buffer, bool in_use)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	int			room = zheap_empty_page_bytes(vacuum->rel);

	if (in_use)
	{
		zheap_mark_visible(vacuum->rel, buffer, vacuum->map, &vacuum->removable);
		room = zheap_page_room_for_row(BufferGetPage(buffer));
	}
	UnlockReleaseBuffer(buffer);
	RecordPageWithFreeSpace(vacuum->rel, block, room);
}

/* Their stale entries count as dead rows, to bring autovacuum back. */
static int
count_rekeyed(const ZHeapView *view)
{
	int			count = 0;

	for (int i = 0; i < view->nrows; i++)
		count += ZHeapRowIsRekeyed(view->rows[i].row);
	return count;
}

static void
scan_page(ZHeapVacuum *vacuum, Buffer buffer)
{
	ZHeapVision latest = zheap_latest_vision(InvalidCommandId);
	bool		in_use = enter_page(vacuum, buffer);

	vacuum->scanned_blocks++;
	if (in_use)
	{
		zheap_revert_page(vacuum->rel, buffer, false);
		vacuum->rows_removed += zheap_prune_page(vacuum->rel, buffer, &vacuum->removable,
												 vacuum->nindexes == 0);
		zheap_view_build(&vacuum->view, vacuum->rel, buffer, &latest, NULL, 0);
		vacuum->rows_live += vacuum->view.nrows;
		vacuum->rows_dead += vacuum->view.nabsent;

		if (vacuum->clean_indexes && vacuum->nindexes > 0)
			note_dead_items(vacuum, buffer);
		if (vacuum->clean_indexes)
			zheap_sweep_note_page(vacuum->sweep, buffer);
		vacuum->rows_dead += count_rekeyed(&vacuum->view);
		if (zheap_page_has_rows(BufferGetPage(buffer)))
			vacuum->nonempty_blocks = Max(vacuum->nonempty_blocks,
										  BufferGetBlockNumber(buffer) + 1);
	}
	leave_page(vacuum, buffer, in_use);
}

static IndexVacuumInfo
index_info(const ZHeapVacuum *vacuum, int i, double reltuples, bool estimated)
{
	IndexVacuumInfo info = {
		.index = vacuum->indexes[i],
		.heaprel = vacuum->rel,
		.estimated_count = estimated,
		.message_level = DEBUG2,
		.num_heap_tuples = reltuples,
		.strategy = vacuum->strategy
	};

	return info;
}

static void
report_index_phase(int phase, int nindexes)
{
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, phase);
	pgstat_progress_update_param(PROGRESS_VACUUM_INDEXES_TOTAL, nindexes);
	pgstat_progress_update_param(PROGRESS_VACUUM_INDEXES_PROCESSED, 0);
}

static void
delete_index_entries(ZHeapVacuum *vacuum)
{
	double		reltuples = vacuum->rel->rd_rel->reltuples;
	bool		has_dead = vacuum->dead_info->num_items > 0;

	report_index_phase(PROGRESS_VACUUM_PHASE_VACUUM_INDEX, vacuum->nindexes);
	for (int i = 0; i < vacuum->nindexes; i++)
	{
		IndexVacuumInfo info = index_info(vacuum, i, reltuples, true);
		bool		sweeps = vacuum->sweep->nrows > 0 && IndexMayRepeatTids(info.index);

		/* Parallel workers know only of dead TIDs. */
		if (vacuum->parallel != NULL)
		{
			if (sweeps)
				pfree(zheap_sweep_index(vacuum->sweep, &info, NULL, NULL));
			continue;
		}

		if (sweeps)
			vacuum->index_stats[i] = zheap_sweep_index(vacuum->sweep, &info, vacuum->index_stats[i],
													   vacuum->dead);
		else if (has_dead)
			vacuum->index_stats[i] = vac_bulkdel_one_index(&info, vacuum->index_stats[i],
														   vacuum->dead, vacuum->dead_info);
		pgstat_progress_update_param(PROGRESS_VACUUM_INDEXES_PROCESSED, i + 1);
	}
	if (vacuum->parallel != NULL && has_dead)
		parallel_vacuum_bulkdel_all_indexes(vacuum->parallel, reltuples, vacuum->index_passes);
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_INDEX_VACUUMS, ++vacuum->index_passes);
}

static BlockNumber
next_dead_block(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	const TidStoreIterResult *result = TidStoreIterateNext(private_data);

	if (result == NULL)
		return InvalidBlockNumber;
	memcpy(per_buffer_data, result, sizeof(TidStoreIterResult));
	return result->blkno;
}

static void
free_dead_items(ZHeapVacuum *vacuum)
{
	TidStoreIter *iterator = TidStoreBeginIterate(vacuum->dead);
	ReadStream *stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE | READ_STREAM_USE_BATCHING,
													vacuum->strategy, vacuum->rel, MAIN_FORKNUM,
													next_dead_block, iterator,
													sizeof(TidStoreIterResult));
	void	   *result;
	Buffer		buffer;

	report_index_phase(PROGRESS_VACUUM_PHASE_VACUUM_HEAP, 0);
	while (BufferIsValid(buffer = read_stream_next_buffer(stream, &result)))
	{
		OffsetNumber offsets[ZHEAP_MAX_OFFSET];
		int			count = TidStoreGetBlockOffsets(result, offsets, lengthof(offsets));
		bool		in_use = enter_page(vacuum, buffer);

		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED,
									 BufferGetBlockNumber(buffer));
		if (in_use)
			vacuum->items_freed += zheap_free_dead(vacuum->rel, buffer, offsets, count);
		leave_page(vacuum, buffer, in_use);
	}
	read_stream_end(stream);
	TidStoreEndIterate(iterator);
}

static void
settle_rows(ZHeapVacuum *vacuum)
{
	ZHeapSweep *sweep = vacuum->sweep;

	for (int i = 0; i < sweep->npages; i++)
	{
		Buffer		buffer = ReadBufferExtended(vacuum->rel, MAIN_FORKNUM, sweep->pages[i].block,
												RBM_NORMAL, vacuum->strategy);
		bool		in_use = enter_page(vacuum, buffer);

		if (in_use)
			vacuum->rows_dead -= zheap_sweep_settle(sweep, &sweep->pages[i], buffer);
		leave_page(vacuum, buffer, in_use);
	}
	zheap_sweep_end(sweep);
	vacuum->sweep = zheap_sweep_begin(vacuum->rel, &vacuum->removable, vacuum->dead_info->max_bytes);
}

static void
remove_dead_items(ZHeapVacuum *vacuum)
{
	if (BufferIsValid(vacuum->map))
		ReleaseBuffer(vacuum->map);
	vacuum->map = InvalidBuffer;

	delete_index_entries(vacuum);
	settle_rows(vacuum);
	free_dead_items(vacuum);
	reset_dead_items(vacuum);
}

/* The last block is always read, to see whether it can be truncated. */
static BlockNumber
next_block_to_scan(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	ZHeapVacuum *vacuum = private_data;
	Buffer		map = InvalidBuffer;

	if (!(vacuum->params->options & VACOPT_DISABLE_PAGE_SKIPPING))
	{
		while (vacuum->next_block + 1 < vacuum->nblocks &&
			   VM_ALL_VISIBLE(vacuum->rel, vacuum->next_block, &map))
			vacuum->next_block++;
		if (BufferIsValid(map))
			ReleaseBuffer(map);
	}
	return vacuum->next_block < vacuum->nblocks ? vacuum->next_block++ : InvalidBlockNumber;
}

static bool
worth_an_index_pass(const ZHeapVacuum *vacuum)
{
	BlockNumber blocks = Max(vacuum->dead_blocks, vacuum->sweep->nblocks);

	return blocks > 0 &&
		(vacuum->params->index_cleanup == VACOPTVALUE_ENABLED || vacuum->index_passes > 0 ||
		 blocks >= (BlockNumber) (vacuum->nblocks * BYPASS_FRACTION));
}

static void
scan_table(ZHeapVacuum *vacuum)
{
	ReadStream *stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE, vacuum->strategy,
													vacuum->rel, MAIN_FORKNUM,
													next_block_to_scan, vacuum, 0);
	Buffer		buffer;

	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_SCAN_HEAP);
	pgstat_progress_update_param(PROGRESS_VACUUM_TOTAL_HEAP_BLKS, vacuum->nblocks);
	pgstat_progress_update_param(PROGRESS_VACUUM_MAX_DEAD_TUPLE_BYTES,
								 vacuum->dead_info->max_bytes);

	while (BufferIsValid(buffer = read_stream_next_buffer(stream, NULL)))
	{
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_SCANNED,
									 BufferGetBlockNumber(buffer));
		scan_page(vacuum, buffer);

		if (vacuum->dead_info->num_items + vacuum->sweep->nrows > 0 &&
			TidStoreMemoryUsage(vacuum->dead) + zheap_sweep_memory(vacuum->sweep) >
			vacuum->dead_info->max_bytes)
		{
			remove_dead_items(vacuum);
			pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_SCAN_HEAP);
		}
	}
	read_stream_end(stream);
	pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_SCANNED, vacuum->nblocks);

	if (worth_an_index_pass(vacuum))
		remove_dead_items(vacuum);
	pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED, vacuum->nblocks);

	if (BufferIsValid(vacuum->map))
		ReleaseBuffer(vacuum->map);
	if (vacuum->nblocks > 0)
		FreeSpaceMapVacuum(vacuum->rel);
}

static void
finish_indexes(ZHeapVacuum *vacuum, double reltuples)
{
	bool		estimated = vacuum->scanned_blocks < vacuum->nblocks;

	if (!vacuum->clean_indexes)
		return;

	report_index_phase(PROGRESS_VACUUM_PHASE_INDEX_CLEANUP, vacuum->nindexes);
	if (vacuum->parallel != NULL)
	{
		parallel_vacuum_cleanup_all_indexes(vacuum->parallel, reltuples,
											vacuum->index_passes, estimated);
		parallel_vacuum_end(vacuum->parallel, vacuum->index_stats);
	}

	for (int i = 0; i < vacuum->nindexes; i++)
	{
		IndexVacuumInfo info = index_info(vacuum, i, reltuples, estimated);
		const IndexBulkDeleteResult *stats;

		if (vacuum->parallel == NULL)
			vacuum->index_stats[i] = vac_cleanup_one_index(&info, vacuum->index_stats[i]);
		stats = vacuum->index_stats[i];
		if (stats != NULL && !stats->estimated_count)
			vac_update_relstats(vacuum->indexes[i], stats->num_pages, stats->num_index_tuples,
								0, 0, false, InvalidTransactionId, InvalidMultiXactId,
								NULL, NULL, false);
		pgstat_progress_update_param(PROGRESS_VACUUM_INDEXES_PROCESSED, i + 1);
	}
	report_index_phase(PROGRESS_VACUUM_PHASE_INDEX_CLEANUP, 0);
}

static char *
qualified_name(Relation rel)
{
	return psprintf("%s.%s.%s", get_database_name(MyDatabaseId),
					get_namespace_name(RelationGetNamespace(rel)),
					RelationGetRelationName(rel));
}

static void
log_summary(const ZHeapVacuum *vacuum, BlockNumber remaining, double reltuples,
			const PGRUsage *usage)
{
	bool		verbose = (vacuum->params->options & VACOPT_VERBOSE) != 0;
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, verbose ?
					 _("finished vacuuming \"%s\": index scans: %d\n") :
					 _("automatic vacuum of table \"%s\": index scans: %d\n"),
					 qualified_name(vacuum->rel), vacuum->index_passes);
	appendStringInfo(&text, _("pages: %u removed, %u remain, %u scanned\n"),
					 vacuum->nblocks - remaining, remaining, vacuum->scanned_blocks);
	appendStringInfo(&text,
					 _("tuples: %" PRId64 " removed, %" PRId64 " remain, %" PRId64 " are dead but not yet removable\n"),
					 vacuum->rows_removed, (int64) reltuples,
					 vacuum->rows_dead - vacuum->items_freed);
	appendStringInfo(&text, _("dead item identifiers: %" PRId64 " removed from indexes\n"),
					 vacuum->items_freed);

	for (int i = 0; i < vacuum->nindexes; i++)
	{
		const IndexBulkDeleteResult *stats = vacuum->index_stats[i];

		if (stats != NULL)
			appendStringInfo(&text,
							 _("index \"%s\": pages: %u in total, %u newly deleted, %u currently deleted, %u reusable\n"),
							 RelationGetRelationName(vacuum->indexes[i]), stats->num_pages,
							 stats->pages_newly_deleted, stats->pages_deleted, stats->pages_free);
	}
	appendStringInfo(&text, _("system usage: %s"), pg_rusage_show(usage));
	ereport(verbose ? INFO : LOG, (errmsg_internal("%s", text.data)));
	pfree(text.data);
}

static void
vacuum_error_context(void *arg)
{
	errcontext("while vacuuming relation \"%s\"", RelationGetRelationName((Relation) arg));
}

/*
 * Each page is locked exclusively for a moment; readers that have it pinned are no
 * obstacle.
 */
void
zheap_vacuum(Relation rel, VacuumParams *params, BufferAccessStrategy strategy)
{
	bool		verbose = (params->options & VACOPT_VERBOSE) != 0;
	TimestampTz start = GetCurrentTimestamp();
	ZHeapVacuum vacuum = {
		.rel = rel,
		.params = params,
		.strategy = strategy,
		.elevel = verbose ? INFO : DEBUG2,
		.clean_indexes = params->index_cleanup != VACOPTVALUE_DISABLED
	};
	ErrorContextCallback callback = {error_context_stack, vacuum_error_context, rel};
	BlockNumber remaining;
	BlockNumber all_visible;
	double		reltuples;
	PGRUsage	usage;

	pg_rusage_init(&usage);
	pgstat_progress_start_command(PROGRESS_COMMAND_VACUUM, RelationGetRelid(rel));
	if (verbose)
		ereport(INFO, (errmsg("vacuuming \"%s\"", qualified_name(rel))));

	VacuumFailsafeActive = false;
	vac_open_indexes(rel, RowExclusiveLock, &vacuum.nindexes, &vacuum.indexes);
	vacuum.index_stats = palloc0_array(IndexBulkDeleteResult *, vacuum.nindexes);
	vacuum.removable = zheap_removable_vision(rel, true);
	vacuum.nblocks = remaining = RelationGetNumberOfBlocks(rel);
	zheap_view_init(&vacuum.view);
	open_dead_items(&vacuum);
	vacuum.sweep = zheap_sweep_begin(rel, &vacuum.removable, vacuum.dead_info->max_bytes);

	error_context_stack = &callback;
	scan_table(&vacuum);
	error_context_stack = callback.previous;
	zheap_sweep_end(vacuum.sweep);

	reltuples = vac_estimate_reltuples(rel, vacuum.nblocks, vacuum.scanned_blocks,
									   vacuum.rows_live);
	finish_indexes(&vacuum, Max(reltuples, 0));
	if (params->truncate != VACOPTVALUE_DISABLED)
		remaining = zheap_truncate_empty_tail(rel, vacuum.nblocks, vacuum.nonempty_blocks,
											  LOCK_PATIENCE_MS,
											  vacuum.elevel, strategy);

	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_FINAL_CLEANUP);
	visibilitymap_count(rel, &all_visible, NULL);
	all_visible = Min(all_visible, remaining);
	vac_update_relstats(rel, remaining, reltuples, all_visible, all_visible,
						vacuum.nindexes > 0, XidFromFullTransactionId(vacuum.removable.cutoff),
						GetOldestMultiXactId(),
						NULL, NULL, false);
	pgstat_report_vacuum(RelationGetRelid(rel), false, Max(reltuples, 0),
						 vacuum.rows_dead - vacuum.items_freed, start);
	pgstat_progress_end_command();

	if (verbose || (AmAutoVacuumWorkerProcess() && params->log_min_duration >= 0 &&
					TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
											   params->log_min_duration)))
		log_summary(&vacuum, remaining, Max(reltuples, 0), &usage);
	vac_close_indexes(vacuum.nindexes, vacuum.indexes, NoLock);
}

/*-------------------------------------------------------------------------
 *
 * zheap_debt.c
 *	  Decides which indexes get a whole pass in a round, and cleans them.
 *
 * Keys serve for a few dead or rekeyed rows.  The rest is debt: those without notes or whose
 * entries were missed, and indexes that are not B-trees.  A pass is made when
 * debt or its age has earned it, so that its cost follows the changes.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_debt.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/indexkey.h"
#include "access/zheap/cleaner.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/guc.h"
#include "utils/injection_point.h"

/*
 * A pass over so many pages is always worth it, and one more page for so many rows, which
 * keeps dead entries to about one in a hundred.  Each round of waiting earns more pages.
 */
#define FREE_PAGES			32
#define ROWS_PER_PAGE		4
#define PAGES_PER_ROUND		250.0

static TimestampTz
time_for_pass(const ZHeapMemo *memo, int64 pages, int64 rows, TimestampTz since)
{
	int64		unearned = pages - FREE_PAGES - Max(rows, 0) / ROWS_PER_PAGE;
	TimestampTz earliest = memo->pass_failed ? memo->retry_at : 1;

	if (since == 0)
		since = GetCurrentTimestamp();
	return unearned <= 0 ? earliest : Max(earliest, zheap_rounds_after(since, unearned / PAGES_PER_ROUND));
}

static bool
pass_is_due(const ZHeapMemo *memo, int64 pages, int64 rows, TimestampTz since)
{
	return time_for_pass(memo, pages, rows, since) <= GetCurrentTimestamp();
}

static int64
count_pages(const ZHeapRound *round, bool only_repeating)
{
	int64		pages = 0;

	for (int i = 0; i < round->nindexes; i++)
	{
		if (!only_repeating || IndexMayRepeatTids(round->indexes[i]))
			pages += RelationGetNumberOfBlocks(round->indexes[i]);
	}
	return pages;
}

/* A ZHeapIndexStep. */
static void
make_pass(ZHeapRound *round, Relation index)
{
	IndexVacuumInfo info = {
		.index = index,
		.heaprel = round->rel,
		.estimated_count = true,
		.message_level = DEBUG2,
		.num_heap_tuples = round->rel->rd_rel->reltuples,
		.strategy = round->strategy
	};
	VacDeadItemsInfo dead_info = {.num_items = round->ndead};
	IndexBulkDeleteResult *stats;

	if (round->sweep->nrows > 0 && IndexMayRepeatTids(index))
		stats = zheap_sweep_index(round->sweep, &info, NULL, round->dead);
	else if (round->ndead > 0)
		stats = vac_bulkdel_one_index(&info, NULL, round->dead, &dead_info);
	else
		return;

	zheap_tally(ZHEAP_TALLY_PASSES, 1);
	zheap_tally(ZHEAP_TALLY_ENTRIES_BY_PASS, stats != NULL ? stats->tuples_removed : 0);
	index_vacuum_cleanup(&info, stats);
}

/* Returns whether each index that can have stale entries gets a pass. */
static bool
choose_passes(ZHeapRound *round, bool all)
{
	const ZHeapMemo *memo = &round->chore->memo;
	bool		has_stale = round->sweep->nrows + round->nrekeyed > 0;
	bool		has_keys = round->remains != NULL && hash_get_num_entries(round->remains) > round->nunindexed;
	bool		sweeps = all ||
		(has_stale && pass_is_due(memo, count_pages(round, true),
								  round->sweep->nquiet - memo->unsettled + round->nrekeyed,
								  memo->stale_since));

	for (int i = 0; i < round->nindexes; i++)
	{
		bool		repeats = IndexMayRepeatTids(round->indexes[i]);

		round->passes[i] = all || (repeats && sweeps) ||
			((has_keys || (repeats && has_stale)) &&
			 RelationGetNumberOfBlocks(round->indexes[i]) <= FREE_PAGES);
	}
	return sweeps;
}

/* Note when what is left will have earned its pass. */
static void
carry_debt(ZHeapRound *round, TimestampTz *since, bool paid, int64 left, int64 pages, int64 rows)
{
	if (left == 0)
	{
		*since = 0;
		return;
	}
	if (paid || *since == 0)
		*since = GetCurrentTimestamp();
	if (rows >= 0)
		zheap_look_again_at(round, time_for_pass(&round->chore->memo, pages, rows, *since));
}

static void
make_passes(ZHeapRound *round)
{
	round->pass_failed = false;
	for (int i = 0; i < round->nindexes; i++)
	{
		if (round->passes[i] && !zheap_try_index(round, round->indexes[i], make_pass))
			round->pass_failed = true;
	}
	round->chore->memo.pass_failed |= round->pass_failed;
}

/* Act on what the scan has found.  Without notes, every index gets a pass. */
static void
clean_portion(ZHeapRound *round, StringInfo notes, int old_keys_size)
{
	ZHeapMemo  *memo = &round->chore->memo;
	const ZHeapSweep *sweep = round->sweep;
	int64		pages = count_pages(round, false);
	int64		settled = 0;
	int64		left;
	bool		all = notes == NULL;
	bool		sweeps;

	if (notes != NULL)
	{
		zheap_backlog_update_notes(round->chore, notes);
		zheap_read_notes(round, notes);
		left = round->ndead - round->nunindexed;
		all = left > 0 && pass_is_due(memo, pages, left, memo->dead_since);

		/* Debt must age even if no round gets to its end. */
		if (left > 0 && memo->dead_since == 0)
			memo->dead_since = GetCurrentTimestamp();
	}

	sweeps = choose_passes(round, all);
	make_passes(round);
	all &= !round->pass_failed;
	if (notes != NULL)
		zheap_remove_old_keys(round, old_keys_size, sweeps);
	if (notes != NULL && !all)
		zheap_remove_by_key(round);
	INJECTION_POINT("zheap-cleaner-after-indexes", NULL);

	if (sweeps && !round->pass_failed)
	{
		zheap_settle_swept(round);
		settled = Max(sweep->nquiet - memo->unsettled - round->nquiet_covered, 0);
	}
	else if (!round->pass_failed)
		zheap_settle_by_key(round);
	left = zheap_free_unindexed(round, all);
	left = round->ndead - (all ? left : round->nunindexed);

	carry_debt(round, &memo->dead_since, all, left, pages, left);

	/*
	 * While the horizon stands still, a pass does nothing for rows that are
	 * not quiet.
	 */
	left = sweep->nquiet - round->nquiet_covered - settled;
	carry_debt(round, &memo->stale_since, sweeps, sweep->nrows - round->ncovered - settled,
			   count_pages(round, true), left > 0 ? Max(left - memo->unsettled, 0) : -1);
	memo->unsettled = Min(memo->unsettled, sweep->nquiet);
}

static void
clean_portions(ZHeapRound *round)
{
	Size		max_bytes = (autovacuum_work_mem != -1 ? autovacuum_work_mem : maintenance_work_mem) *
		(Size) 1024;
	StringInfo	notes = makeStringInfo();
	int			old_keys_size = zheap_backlog_resume_old_keys(round->chore);
	bool		finished;

	zheap_backlog_take_notes(round->chore, notes);
	do
	{
		round->dead = TidStoreCreateLocal(max_bytes, true);
		round->ndead = 0;
		round->sweep = zheap_sweep_begin(round->rel, &round->removable, max_bytes);

		finished = zheap_scan_unfinished(round, max_bytes);
		if (!finished)
		{
			notes = NULL;
			zheap_forget_old_keys(round->chore->locator);
		}
		clean_portion(round, notes, old_keys_size);

		zheap_sweep_end(round->sweep);
		TidStoreDestroy(round->dead);
	} while (!finished);
}

/* A round's work on a table that has indexes.  Returns whether nothing is left. */
bool
zheap_clean_indexes(ZHeapRound *round)
{
	Relation   *indexes;
	int			nindexes;
	Oid			user;
	int			security;
	int			nest_level;
	bool		shrunk;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(round->rel->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
	nest_level = NewGUCNestLevel();
	RestrictSearchPath();

	vac_open_indexes(round->rel, RowExclusiveLock, &nindexes, &indexes);
	round->indexes = palloc_array(Relation, nindexes);
	round->passes = palloc_array(bool, nindexes);
	for (int i = 0; i < nindexes; i++)
	{
		if (!indexes[i]->rd_indam->amsummarizing)
			round->indexes[round->nindexes++] = indexes[i];
	}
	clean_portions(round);
	shrunk = zheap_shrink_indexes(round);
	vac_close_indexes(nindexes, indexes, NoLock);

	AtEOXact_GUC(false, nest_level);
	SetUserIdAndSecContext(user, security);
	return round->unfinished == 0 && shrunk;
}

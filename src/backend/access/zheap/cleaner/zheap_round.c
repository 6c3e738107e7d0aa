/*-------------------------------------------------------------------------
 *
 * zheap_round.c
 *	  One round of the cleaner on one table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_round.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/zheap/cleaner.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/relfilenumbermap.h"

/* Each futile round doubles the rest that follows, so many times. */
#define MAX_FUTILE	5

/* As for VACUUM, nobody need keep rows or undo for our snapshot. */
static void
take_snapshot(void)
{
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IN_VACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* The limits are those of an autovacuum worker that runs alone. */
static void
start_counting_costs(const StdRdOptions *options)
{
	vacuum_cost_delay = autovacuum_vac_cost_delay >= 0 ? autovacuum_vac_cost_delay : VacuumCostDelay;
	vacuum_cost_limit = autovacuum_vac_cost_limit > 0 ? autovacuum_vac_cost_limit : VacuumCostLimit;
	if (options != NULL && options->autovacuum.vacuum_cost_delay >= 0)
		vacuum_cost_delay = options->autovacuum.vacuum_cost_delay;
	if (options != NULL && options->autovacuum.vacuum_cost_limit > 0)
		vacuum_cost_limit = options->autovacuum.vacuum_cost_limit;
	VacuumCostActive = vacuum_cost_delay > 0;
}

/* Keep autovacuum from coming for what is gone.  The count is only an estimate. */
static void
forget_dead_rows(Relation rel, int64 count, bool all)
{
	const PgStat_StatTabEntry *stats = all ? pgstat_fetch_stat_tabentry(RelationGetRelid(rel)) : NULL;

	if (stats != NULL)
		count = Max(count, stats->dead_tuples);
	if (count > 0)
		pgstat_update_heap_dead_tuples(rel, Min(count, INT_MAX));
}

static void
cleaner_error_context(void *name)
{
	errcontext("while cleaning table \"%s\"", (const char *) name);
}

static bool
clean_table(ZHeapRound *round)
{
	Relation	rel = round->rel;
	ZHeapMemo  *memo = &round->chore->memo;
	const StdRdOptions *options = (StdRdOptions *) rel->rd_options;
	char	   *name = psprintf("%s.%s", get_namespace_name(RelationGetNamespace(rel)),
								RelationGetRelationName(rel));
	ErrorContextCallback callback = {error_context_stack, cleaner_error_context, name};
	bool		done = true;

	error_context_stack = &callback;
	pgstat_report_activity(STATE_RUNNING, psprintf("cleaning %s", name));
	zheap_tally(ZHEAP_TALLY_ROUNDS, 1);
	start_counting_costs(options);
	round->strategy = GetAccessStrategyWithSize(BAS_VACUUM, VacuumBufferUsageLimit);
	round->nblocks = RelationGetNumberOfBlocks(rel);

	/*
	 * Without indexes, inserters free line pointers, and nobody reads the
	 * map.
	 */
	if (!rel->rd_rel->relhasindex)
		forget_dead_rows(rel, round->chore->deaths, false);
	else if (options == NULL || options->vacuum_index_cleanup != STDRD_OPTION_VACUUM_INDEX_CLEANUP_OFF)
	{
		done = zheap_clean_indexes(round);
		forget_dead_rows(rel, round->reclaimed, round->unfinished == 0);
		memo->futile = round->marked + round->reclaimed < round->unfinished / 8 ?
			Min(memo->futile + 1, MAX_FUTILE) : 0;
	}
	round->chore->deaths = 0;
	done &= zheap_clean_tail(round);

	error_context_stack = callback.previous;
	return done;
}

static bool
could_find_more(const ZHeapRound *round)
{
	const ZHeapMemo *memo = &round->chore->memo;

	return round->chore->deaths > 0 || !FullTransactionIdEquals(round->removable.cutoff, memo->cutoff) ||
		(memo->look_at != 0 && memo->look_at <= GetCurrentTimestamp());
}

static bool
visit_table(ZHeapChore *chore, Relation rel)
{
	ZHeapRound	round = {chore, rel, zheap_removable_vision(rel, true)};
	bool		done;

	if (!could_find_more(&round) || !ConditionalLockRelation(rel, ShareUpdateExclusiveLock))
		return false;

	/* Only this lock settles whether the table keeps history. */
	round.removable = zheap_removable_vision(rel, true);

	/* Should we fail, the next round must not be left out. */
	chore->memo.cutoff = InvalidFullTransactionId;
	chore->memo.look_at = 0;
	done = clean_table(&round);
	if (!done)
		chore->memo.cutoff = round.removable.cutoff;
	return done;
}

/*
 * No table that we can see has the file.  Its creator gets one more chance after it has
 * ended, as word of its commit comes a moment later.
 */
static bool
file_is_gone(ZHeapChore *chore)
{
	if (!TransactionIdIsValid(chore->creator))
		return true;
	if (!TransactionIdIsInProgress(chore->creator))
		chore->creator = InvalidTransactionId;
	return false;
}

/*
 * In a transaction that has no snapshot yet.  Returns whether the table needs no further
 * round.  One that is locked is left for the next.
 */
bool
zheap_run_round(ZHeapChore *chore)
{
	Oid			relid;
	Relation	rel = NULL;
	bool		done = false;

	take_snapshot();
	relid = RelidByRelfilenumber(chore->locator.spcOid, chore->locator.relNumber);
	if (!OidIsValid(relid))
		done = file_is_gone(chore);
	else if (ConditionalLockRelationOid(relid, AccessShareLock))
		rel = try_relation_open(relid, NoLock);

	if (rel != NULL)
	{
		chore->creator = InvalidTransactionId;
		done = !RelFileLocatorEquals(rel->rd_locator, chore->locator) ||
			!RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind) || table_slot_callbacks(rel) != &TTSOpsZHeap ||
			visit_table(chore, rel);
		relation_close(rel, NoLock);
	}
	PopActiveSnapshot();
	return done;
}

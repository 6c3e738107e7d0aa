/*-------------------------------------------------------------------------
 *
 * zheap_shrink.c
 *	  Has a B-tree's file shrunk once most of it has stayed free for a while.
 *
 * That is what an old snapshot leaves of a queue's indexes.  Each round does a little, so that the
 * index's users wait no longer than for the truncation of a table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_shrink.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/xact.h"
#include "access/zheap/cleaner.h"
#include "catalog/pg_am_d.h"
#include "commands/vacuum.h"
#include "storage/lmgr.h"
#include "storage/standby.h"

#define MIN_BLOCKS			32

/* Of the pages, so many must be free for us to start, and to go on. */
#define SHARE_TO_START		0.5
#define SHARE_TO_GO_ON		0.1

/* What one hold of the lock may take.  A shorter one would do too little for its truncation. */
#define MAX_MOVES			512
#define MIN_HOLD_MS			10
#define MAX_HOLD_MS			200

typedef struct Hold
{
	Relation	index;
	TimestampTz since;
} Hold;

static bool
is_sparse(Relation index, double share)
{
	return index->rd_rel->relam == BTREE_AM_OID && RelationGetNumberOfBlocks(index) >= MIN_BLOCKS &&
		btestimate_free_share(index) >= share;
}

bool
zheap_worth_shrinking(Relation rel, Relation index)
{
	return zheap_may_truncate(rel) && is_sparse(index, SHARE_TO_START);
}

static bool
must_let_go(void *arg)
{
	const Hold *hold = arg;
	long		elapsed = TimestampDifferenceMilliseconds(hold->since, GetCurrentTimestamp());

	return elapsed > MAX_HOLD_MS ||
		(elapsed > MIN_HOLD_MS && LockHasWaitersRelation(hold->index, AccessExclusiveLock));
}

/* A ZHeapIndexStep. */
static void
shrink_index(ZHeapRound *round, Relation index)
{
	List	   *targets = btfind_free_pages(index, MAX_MOVES);

	if (zheap_lock_politely(index, ZHEAP_LOCK_PATIENCE_MS))
	{
		Hold		hold = {index, GetCurrentTimestamp()};
		BlockNumber lost = btshrink(index, round->rel, targets, must_let_go, &hold);

		UnlockRelation(index, AccessExclusiveLock);
		LogAccessExclusiveUnlock(RelationGetRelid(index), GetCurrentTransactionIdIfAny());
		round->index_pages_lost += lost;
		zheap_tally(ZHEAP_TALLY_PAGES_TRUNCATED, lost);
	}
	list_free(targets);
	vacuum_delay_point(false);
}

/* Returns false if there is an index to come back for. */
bool
zheap_shrink_indexes(ZHeapRound *round)
{
	ZHeapMemo  *memo = &round->chore->memo;
	bool		ripe = zheap_wait_is_over(&memo->shrink_wait);
	bool		pending = false;

	for (int i = 0; i < round->nindexes && zheap_may_truncate(round->rel); i++)
	{
		Relation	index = round->indexes[i];

		if (!is_sparse(index, memo->shrinking ? SHARE_TO_GO_ON : SHARE_TO_START))
			continue;
		if (ripe)
			(void) zheap_try_index(round, index, shrink_index);
		pending |= !ripe || is_sparse(index, SHARE_TO_GO_ON);
	}

	memo->shrinking = pending && round->index_pages_lost > 0;
	zheap_note_wait(round, &memo->shrink_wait, pending, ripe && round->index_pages_lost == 0);
	return !pending;
}

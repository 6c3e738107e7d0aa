/*-------------------------------------------------------------------------
 *
 * zheap_prune.c
 *	  Reclaims the space of deleted rows, slack and dead line pointers.
 *
 * The functions here want a checked page that has been initialized, and is
 * locked exclusively.  "removable" is a vision of what everyone sees.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_prune.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xloginsert.h"
#include "access/zheap/write.h"
#include "access/zheap_xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

typedef struct PrunePlan
{
	xl_zheap_prune xlrec;
	int			noffsets;

	/* a row that dies may be freed as well */
	OffsetNumber offsets[2 * ZHEAP_MAX_OFFSET];
} PrunePlan;

typedef bool (*RowFilter) (const char *row);

static bool
is_deleted(const char *row)
{
	return ZHeapRowIsDeleted(row);
}

static bool
is_live_with_slack(const char *row)
{
	return !ZHeapRowIsDeleted(row) && (ZHeapRowGetInfo(row) & ZHEAP_HASSLACK);
}

/*
 * Add to the plan the rows that pass the filter and whose last change is seen;
 * return how many.  If asked, report the oldest xid that keeps another, and the
 * newest that the choice relies on.
 */
static int
plan_seen_rows(PrunePlan *plan, Buffer buffer, const ZHeapVision *vision,
			   RowFilter filter, TransactionId *oldest_kept,
			   FullTransactionId *newest_seen)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	OffsetNumber *chosen = plan->offsets + plan->noffsets;
	bits8		kept[ZHEAP_OFFSET_SET_SIZE] = {0};
	int			ncandidates = 0;
	int			count = 0;
	ZHeapWalk	walk;
	ZHeapStep	step;

	zheap_walk_begin(&walk, buffer, vision, FirstOffsetNumber, last, NULL);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row == NULL || !filter(row))
			continue;
		chosen[ncandidates++] = offset;
		zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	}

	while (zheap_walk_next(&walk, &step))
	{
		zheap_set_add(kept, step.entry.offset);
		zheap_walk_drop(&walk, step.entry.offset);
		if (oldest_kept != NULL)
			*oldest_kept = TransactionIdOlder(*oldest_kept,
											  XidFromFullTransactionId(step.link.xid));
	}
	zheap_walk_end(&walk);

	for (int i = 0; i < ncandidates; i++)
	{
		if (!zheap_set_has(kept, chosen[i]))
			chosen[count++] = chosen[i];
	}
	plan->noffsets += count;
	if (newest_seen != NULL && count > 0)
		*newest_seen = walk.newest_seen;
	return count;
}

static void
start_plan(PrunePlan *plan, Buffer buffer)
{
	memset(&plan->xlrec, 0, sizeof(plan->xlrec));
	plan->xlrec.prune_xid = ((PageHeader) BufferGetPage(buffer))->pd_prune_xid;
	plan->noffsets = 0;
}

static void
plan_deleted_rows(PrunePlan *plan, Buffer buffer, const ZHeapVision *removable)
{
	plan->xlrec.prune_xid = InvalidTransactionId;
	plan->xlrec.ndead = plan_seen_rows(plan, buffer, removable, is_deleted,
									   &plan->xlrec.prune_xid,
									   &plan->xlrec.conflict_xid);
}

/* Old snapshots rebuild rows elsewhere; only a rollback needs the slack. */
static void
plan_slack(PrunePlan *plan, Buffer buffer)
{
	ZHeapVision committed = zheap_latest_vision(FirstCommandId);

	if (ZHeapPageGetMeta(BufferGetPage(buffer))->flags & ZHEAP_PAGE_HAS_SLACK)
		plan->xlrec.ntrimmed = plan_seen_rows(plan, buffer, &committed,
											  is_live_with_slack, NULL, NULL);
}

/* A lock on a row that has gone must not pass to its successor (invariant 5). */
static void
plan_freeing(PrunePlan *plan, Relation rel, Buffer buffer, const OffsetNumber *offsets, int count)
{
	bits8		locked[ZHEAP_OFFSET_SET_SIZE];

	if (count == 0)
		return;
	zheap_find_locked(buffer, locked);
	zheap_add_held_rows(locked, rel, BufferGetBlockNumber(buffer));
	for (int i = 0; i < count; i++)
	{
		if (zheap_set_has(locked, offsets[i]))
			continue;
		plan->offsets[plan->noffsets++] = offsets[i];
		plan->xlrec.nfreed++;
	}
}

static void
plan_freeing_all(PrunePlan *plan, Relation rel, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber dead[ZHEAP_MAX_OFFSET];
	int			count = plan->xlrec.ndead;

	memcpy(dead, plan->offsets, count * sizeof(OffsetNumber));
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (ItemIdIsDead(PageGetItemId(page, offset)))
			dead[count++] = offset;
	}
	plan_freeing(plan, rel, buffer, dead, count);
}

static void
carry_out(const PrunePlan *plan, Relation rel, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	ZHeapPageLog log;

	if (plan->noffsets == 0 &&
		plan->xlrec.prune_xid == ((PageHeader) page)->pd_prune_xid)
		return;
	Assert(BufferIsExclusiveLocked(buffer));
	zheap_check_page_items(buffer);
	zheap_note_deaths(rel, BufferGetBlockNumber(buffer), page, plan->offsets, plan->xlrec.ndead, false);

	zheap_log_prepare(&log, rel, buffer);
	START_CRIT_SECTION();
	zheap_apply_prune(page, &plan->xlrec, plan->offsets);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		XLogRegisterData(&plan->xlrec, SizeOfZHeapPrune);
		zheap_log_page(&log, XLOG_ZHEAP_PRUNE, plan->offsets,
					   plan->noffsets * sizeof(OffsetNumber));
	}
	END_CRIT_SECTION();
}

/*
 * Reclaim all that can be, and return how many rows died.  free_dead needs a
 * table without indexes, and a lock that keeps one from being built.
 */
int
zheap_prune_page(Relation rel, Buffer buffer, const ZHeapVision *removable,
				 bool free_dead)
{
	PrunePlan	plan;

	start_plan(&plan, buffer);
	plan_deleted_rows(&plan, buffer, removable);
	plan_slack(&plan, buffer);
	if (free_dead)
		plan_freeing_all(&plan, rel, buffer);
	carry_out(&plan, rel, buffer);
	return plan.xlrec.ndead;
}

/*
 * Is the page's oldest deleter visible to all?  Without this test, each attempt
 * would walk through everything that an old snapshot holds back.
 */
static bool
deletions_are_ripe(const PageData *page, GlobalVisState *removable)
{
	TransactionId xid = ((const PageHeaderData *) page)->pd_prune_xid;

	/* A hint that seems to lie in the future has outlived a wraparound. */
	return TransactionIdIsValid(xid) &&
		(GlobalVisTestIsRemovableXid(removable, xid) ||
		 TransactionIdFollowsOrEquals(xid, ReadNextTransactionId()));
}

/* For a writer that is short of room.  No row moves. */
void
zheap_prune_for_room(Relation rel, Buffer buffer)
{
	static Buffer last_buffer = InvalidBuffer;
	static BlockNumber last_block;
	static FullTransactionId last_xid;
	static CommandId last_cid;

	Page		page = BufferGetPage(buffer);
	uint8		flags = ZHeapPageGetMeta(page)->flags;
	ZHeapVision removable = zheap_removable_vision(rel, false);
	bool		free_dead = !rel->rd_rel->relhasindex;
	PrunePlan	plan;

	if (!TransactionIdIsValid(((PageHeader) page)->pd_prune_xid) &&
		!(flags & ZHEAP_PAGE_HAS_SLACK) &&
		!(free_dead && (flags & ZHEAP_PAGE_HAS_DEAD)))
		return;

	/* What a command itself leaves behind is of no use to it. */
	if (buffer == last_buffer && BufferGetBlockNumber(buffer) == last_block &&
		FullTransactionIdEquals(GetTopFullTransactionIdIfAny(), last_xid) &&
		GetCurrentCommandId(false) == last_cid)
		return;
	last_buffer = buffer;
	last_block = BufferGetBlockNumber(buffer);
	last_xid = GetTopFullTransactionIdIfAny();
	last_cid = GetCurrentCommandId(false);

	start_plan(&plan, buffer);
	if (deletions_are_ripe(page, removable.removable))
		plan_deleted_rows(&plan, buffer, &removable);
	plan_slack(&plan, buffer);
	if (free_dead)
		plan_freeing_all(&plan, rel, buffer);
	carry_out(&plan, rel, buffer);
}

/* Free dead line pointers that no index leads to.  Returns how many. */
int
zheap_free_dead(Relation rel, Buffer buffer, const OffsetNumber *offsets, int noffsets)
{
	PrunePlan	plan;

	start_plan(&plan, buffer);
	plan_freeing(&plan, rel, buffer, offsets, noffsets);
	carry_out(&plan, rel, buffer);
	return plan.xlrec.nfreed;
}

/* Clear ZHEAP_REKEYED on rows that have only one entry left in each index (invariant 10). */
void
zheap_settle_rows(Relation rel, Buffer buffer, const OffsetNumber *offsets, int noffsets)
{
	PrunePlan	plan;

	start_plan(&plan, buffer);
	for (int i = 0; i < noffsets; i++)
	{
		int			length;

		if (zheap_get_row(buffer, offsets[i], &length) != NULL)
			plan.offsets[plan.noffsets++] = offsets[i];
	}
	plan.xlrec.nsettled = plan.noffsets;
	zheap_announce_settling(rel->rd_locator);
	carry_out(&plan, rel, buffer);
}

/*-------------------------------------------------------------------------
 *
 * zheap_index_delete.c
 *	  Tells an index which of its entries lead to rows that nobody can see.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_index_delete.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/zheap/maintenance.h"
#include "common/int.h"
#include "storage/bufmgr.h"

/*
 * Bottom-up deletion is a bet, so it may cost only a few page reads.  It takes
 * more than in heap: as room is reused, a low block is no likelier to be dead.
 */
#define BOTTOM_UP_MAX_BLOCKS	16
#define BOTTOM_UP_MAX_MISSES	4

/* The entries that lead to one block. */
typedef struct BlockGroup
{
	const TM_IndexDelete *entries;
	int			count;
	int			promising;
} BlockGroup;

static int
compare_entries(const void *a, const void *b)
{
	return ItemPointerCompare(&((TM_IndexDelete *) a)->tid, &((TM_IndexDelete *) b)->tid);
}

static int
compare_promise(const void *a, const void *b)
{
	const BlockGroup *left = a;
	const BlockGroup *right = b;

	if (left->promising != right->promising)
		return pg_cmp_s32(right->promising, left->promising);
	if (left->count != right->count)
		return pg_cmp_s32(right->count, left->count);
	return compare_entries(left->entries, right->entries);
}

static int
group_by_block(TM_IndexDeleteOp *op, BlockGroup *groups)
{
	int			ngroups = 0;

	qsort(op->deltids, op->ndeltids, sizeof(TM_IndexDelete), compare_entries);
	for (int i = 0; i < op->ndeltids; i++)
	{
		const TM_IndexDelete *entry = &op->deltids[i];

		if (i == 0 || ItemPointerGetBlockNumber(&entry->tid) !=
			ItemPointerGetBlockNumber(&entry[-1].tid))
			groups[ngroups++].entries = entry;
		groups[ngroups - 1].count++;
		groups[ngroups - 1].promising += op->status[entry->id].promising;
	}
	return ngroups;
}

/* An xid such that whoever sees it sees this row's deletion. */
static FullTransactionId
deleter_or_later(Buffer buffer, OffsetNumber offset, int slot, const ZHeapVision *removable)
{
	ZHeapWalk	walk;
	ZHeapStep	step;
	bool		unseen;

	zheap_walk_begin(&walk, buffer, removable, offset, offset, NULL);
	zheap_walk_add(&walk, offset, slot);
	unseen = zheap_walk_next(&walk, &step);
	zheap_walk_end(&walk);

	if (!unseen)
		return walk.newest_seen;
	return step.status == UNDO_XID_COMMITTED ? step.link.xid : InvalidFullTransactionId;
}

/* An xid such that whoever sees it needs no entry of the row that a scan has marked dead. */
static FullTransactionId
rekeyer_or_later(Buffer buffer, OffsetNumber offset, int slot, const ZHeapVision *exact)
{
	ZHeapWalk	walk;
	ZHeapStep	step;

	zheap_walk_begin(&walk, buffer, exact, offset, offset, NULL);
	zheap_walk_add(&walk, offset, slot);
	while (zheap_walk_next(&walk, &step))
		continue;
	zheap_walk_end(&walk);
	return walk.newest_seen;
}

/*
 * Mark the group's entries that can go, and return the index space that this
 * frees.  *conflict is raised to the newest xid that must be seen for them to.
 * Pruning has already done that for the rows that it removed.
 */
static int
judge_group(Relation rel, TM_IndexDeleteOp *op, const BlockGroup *group,
			ZHeapVision *exact, FullTransactionId *conflict)
{
	Buffer		buffer = ReadBuffer(rel, ItemPointerGetBlockNumber(&group->entries->tid));
	ZHeapVision removable = zheap_removable_vision(rel, false);
	int			freed = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(buffer);

	for (int i = 0; i < group->count; i++)
	{
		OffsetNumber offset = ItemPointerGetOffsetNumber(&group->entries[i].tid);
		TM_IndexStatus *status = &op->status[group->entries[i].id];
		int			length;
		const char *row = zheap_get_row(buffer, offset, &length);

		if (row != NULL && !ZHeapRowIsWithdrawn(row))
		{
			int			slot = ZHeapRowGetSlot(row);

			/* The scan's horizon may have been ahead of what we know. */
			if (status->knowndeletable && ZHeapRowIsRekeyed(row) && XLogStandbyInfoActive())
			{
				if (!FullTransactionIdIsValid(exact->cutoff))
					*exact = zheap_removable_vision(rel, true);
				*conflict = FullTransactionIdNewer(*conflict,
												   rekeyer_or_later(buffer, offset, slot, exact));
			}

			/*
			 * An entry that is known to be dead may be an aborted insert's,
			 * or stale.
			 */
			if (!ZHeapRowIsDeleted(row) ||
				!(status->knowndeletable ||
				  zheap_chain_is_seen(&removable, BufferGetPage(buffer), slot)))
				continue;
			*conflict = FullTransactionIdNewer(*conflict,
											   deleter_or_later(buffer, offset, slot, &removable));
		}
		status->knowndeletable = true;
		freed += status->freespace;
	}

	UnlockReleaseBuffer(buffer);
	return freed;
}

/* Called with an index page locked.  Returns the xid with which a standby must conflict. */
TransactionId
zheap_index_delete_tuples(Relation rel, TM_IndexDeleteOp *op)
{
	BlockGroup *groups = palloc0_array(BlockGroup, op->ndeltids);
	int			ngroups = group_by_block(op, groups);
	FullTransactionId conflict = InvalidFullTransactionId;
	ZHeapVision exact = {0};	/* found on demand */
	int			misses = 0;
	int			freed = 0;

	if (op->bottomup)
	{
		qsort(groups, ngroups, sizeof(BlockGroup), compare_promise);
		ngroups = Min(ngroups, BOTTOM_UP_MAX_BLOCKS);
	}

	for (int i = 0; i < ngroups; i++)
	{
		int			gain = judge_group(rel, op, &groups[i], &exact, &conflict);

		freed += gain;
		misses += gain == 0;
		if (op->bottomup &&
			(misses == BOTTOM_UP_MAX_MISSES || freed >= op->bottomupfreespace))
			break;
	}
	pfree(groups);

	/* This is how a B-tree learns that there is nothing to delete. */
	if (op->bottomup && freed == 0)
		op->ndeltids = 0;

	/* An xid too old for 32 bits can conflict with nobody. */
	if (U64FromFullTransactionId(ReadNextFullTransactionId()) -
		U64FromFullTransactionId(conflict) >= MaxTransactionId / 2)
		return InvalidTransactionId;
	return XidFromFullTransactionId(conflict);
}

/*-------------------------------------------------------------------------
 *
 * zheap_recycle.c
 *	  What follows a round once the snapshots from before it have ended.
 *
 * That is told by the horizon's passing an xid that was assigned later.  In an idle cluster we
 * must spend one ourselves.  A cleaner that ends leaves its deleted pages to the next, as no pass
 * may ever come to find them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_recycle.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/zheap/cleaner.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

typedef struct LeafOwner
{
	Oid			table;
	Oid			index;
	RelFileLocator table_file;
	RelFileLocator index_file;
} LeafOwner;

/* Pages that we have deleted from one index at about the same time. */
typedef struct DeletedLeaves
{
	LeafOwner	owner;
	FullTransactionId xid;		/* the next to be assigned, after the last */
	bool		sealed;			/* more would keep these waiting */
	List	   *blocks;
} DeletedLeaves;

/* The same in the backlog, followed by its blocks. */
typedef struct HandedLeaves
{
	LeafOwner	owner;
	FullTransactionId xid;
	int			count;
} HandedLeaves;

static List *deleted;			/* in TopMemoryContext */
static RelFileLocator current_table;
static bool needs_xid;

/* See to it that the horizon can pass the xid that is next now. */
void
zheap_await_next_xid(void)
{
	needs_xid = true;
}

/* The BTPageDeletedHook. */
void
zheap_remember_leaf(Relation index, BlockNumber block)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);
	DeletedLeaves *leaves = deleted != NIL ? llast(deleted) : NULL;

	if (leaves == NULL || leaves->sealed || leaves->owner.index != RelationGetRelid(index))
	{
		leaves = palloc0_object(DeletedLeaves);
		leaves->owner.table = index->rd_index->indrelid;
		leaves->owner.index = RelationGetRelid(index);
		leaves->owner.table_file = current_table;
		leaves->owner.index_file = index->rd_locator;
		deleted = lappend(deleted, leaves);
	}
	leaves->blocks = lappend_int(leaves->blocks, (int) block);
	zheap_await_next_xid();
	leaves->xid = ReadNextFullTransactionId();
	MemoryContextSwitchTo(context);
}

bool
zheap_has_aftercare(void)
{
	return deleted != NIL || needs_xid;
}

/* This needs a transaction of its own. */
void
zheap_advance_xids(void)
{
	if (needs_xid)
		(void) GetCurrentTransactionId();
	needs_xid = false;
}

/* Returns false if it is too early. */
static bool
recycle(DeletedLeaves *leaves, Relation rel, Relation index)
{
	/* This also brings up to date the horizon that a B-tree goes by. */
	TransactionId oldest = GetOldestNonRemovableTransactionId(rel);
	BlockNumber nblocks = RelationGetNumberOfBlocks(index);

	if (!FullTransactionIdPrecedes(leaves->xid,
								   FullTransactionIdFromAllowableAt(ReadNextFullTransactionId(), oldest)))
		return false;

	/* A page that fails is left to the next pass.  The file may have shrunk. */
	while (leaves->blocks != NIL)
	{
		BlockNumber block = (BlockNumber) llast_int(leaves->blocks);

		leaves->blocks = list_delete_last(leaves->blocks);
		CHECK_FOR_INTERRUPTS();
		if (block < nblocks)
			zheap_tally(ZHEAP_TALLY_LEAVES_RECYCLED, btrecycle_page(index, rel, block));
	}
	if (zheap_worth_shrinking(rel, index))
		zheap_call_cleaner(rel);
	return true;
}

static bool
try_to_recycle(DeletedLeaves *leaves)
{
	Relation	rel;
	Relation	index;
	bool		finished = true;

	if (!ConditionalLockRelationOid(leaves->owner.table, AccessShareLock) ||
		!ConditionalLockRelationOid(leaves->owner.index, AccessShareLock))
		return false;

	rel = try_relation_open(leaves->owner.table, NoLock);
	index = try_relation_open(leaves->owner.index, NoLock);
	if (rel != NULL && index != NULL && RelFileLocatorEquals(index->rd_locator, leaves->owner.index_file))
		finished = recycle(leaves, rel, index);
	if (index != NULL)
		relation_close(index, NoLock);
	if (rel != NULL)
		relation_close(rel, NoLock);
	return finished;
}

/* Offer for reuse the pages that no scan can be on its way to. */
void
zheap_recycle_leaves(void)
{
	foreach_ptr(DeletedLeaves, leaves, deleted)
	{
		leaves->sealed = true;
		if (!try_to_recycle(leaves))
			continue;
		deleted = foreach_delete_current(deleted, leaves);
		list_free(leaves->blocks);
		pfree(leaves);
	}
}

/* On our way out. */
void
zheap_hand_over_leaves(void)
{
	foreach_ptr(DeletedLeaves, leaves, deleted)
	{
		HandedLeaves handed = {leaves->owner, leaves->xid, list_length(leaves->blocks)};
		StringInfoData bytes;

		initStringInfo(&bytes);
		appendBinaryStringInfo(&bytes, &handed, sizeof(handed));
		foreach_int(block, leaves->blocks)
			appendBinaryStringInfo(&bytes, &block, sizeof(block));
		zheap_backlog_hand_over_leaves(leaves->owner.table_file, bytes.data, bytes.len);
	}
	deleted = NIL;
}

/* Call this before each round. */
void
zheap_take_over_leaves(const ZHeapChore *chore)
{
	StringInfo	bytes = makeStringInfo();
	MemoryContext context;

	current_table = chore->locator;
	zheap_backlog_take_leaves(chore, bytes);

	context = MemoryContextSwitchTo(TopMemoryContext);
	while (bytes->cursor < bytes->len)
	{
		DeletedLeaves *leaves = palloc0_object(DeletedLeaves);
		HandedLeaves handed;

		pq_copymsgbytes(bytes, &handed, sizeof(handed));
		leaves->owner = handed.owner;
		leaves->xid = handed.xid;
		leaves->sealed = true;
		for (int i = 0, block; i < handed.count; i++)
		{
			pq_copymsgbytes(bytes, &block, sizeof(block));
			leaves->blocks = lappend_int(leaves->blocks, block);
		}
		deleted = lappend(deleted, leaves);
		needs_xid |= FullTransactionIdEquals(leaves->xid, ReadNextFullTransactionId());
	}
	MemoryContextSwitchTo(context);
}

/*-------------------------------------------------------------------------
 *
 * nbtshrink.c
 *	  Moves a B-tree's last pages into free ones, and truncates the file.
 *
 * See "Shrinking the file" in the README.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/nbtree/nbtshrink.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "catalog/storage.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/indexfsm.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "storage/sinval.h"
#include "storage/standby.h"
#include "utils/injection_point.h"
#include "utils/rel.h"

#define SAMPLE_PAGES	32

/* The pages that one move changes, all locked.  The last four may be invalid. */
enum
{
	MOVE_SOURCE,
	MOVE_TARGET,
	MOVE_PARENT,
	MOVE_LEFT,
	MOVE_RIGHT,
	MOVE_META,
	MOVE_PAGES
};

static bool
is_listed_as_free(Relation rel, BlockNumber block)
{
	return GetRecordedFreeSpace(rel, block) >= BLCKSZ / 2;
}

/* The share of the pages that the free space map offers, from a sample of fixed size. */
double
btestimate_free_share(Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	int			nfree = 0;

	for (int i = 0; i < SAMPLE_PAGES; i++)
		nfree += is_listed_as_free(rel, (BlockNumber) ((i + 0.5) * nblocks / SAMPLE_PAGES));
	return (double) nfree / SAMPLE_PAGES;
}

/* The first pages that the free space map offers, for btshrink().  This needs no strong lock. */
List *
btfind_free_pages(Relation rel, int limit)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	List	   *blocks = NIL;

	for (BlockNumber block = BTREE_METAPAGE + 1; block < nblocks && list_length(blocks) < limit; block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_listed_as_free(rel, block))
			blocks = lappend_int(blocks, (int) block);
	}
	return blocks;
}

/* With the index to ourselves, no scan is on its way to a deleted page, however recent. */
static bool
is_free(Relation rel, BlockNumber block)
{
	Buffer		buffer = ReadBuffer(rel, block);
	Page		page = BufferGetPage(buffer);
	bool		result;

	_bt_lockbuf(rel, buffer, BT_READ);
	if (!PageIsNew(page))
		_bt_checkpage(rel, buffer);
	result = PageIsNew(page) || P_ISDELETED(BTPageGetOpaque(page));
	_bt_relbuf(rel, buffer);
	return result;
}

/* Searches can start at a deleted page and move right, which ours would not survive. */
static bool
fast_root_is_live(Relation rel)
{
	Buffer		buffer = _bt_getbuf(rel, BTREE_METAPAGE, BT_READ);
	BlockNumber block = BTPageGetMeta(BufferGetPage(buffer))->btm_fastroot;

	_bt_relbuf(rel, buffer);
	return block == P_NONE || !is_free(rel, block);
}

/* Where the downlink to a page that is not the root should be.  No page may be locked. */
static BTStackData
locate_downlink(Relation rel, Relation heaprel, Page page)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);
	BTStackData place = {P_NONE};
	Buffer		buffer;

	if (P_RIGHTMOST(opaque))
	{
		buffer = _bt_get_endpoint(rel, opaque->btpo_level + 1, true);
		place.bts_blkno = BufferGetBlockNumber(buffer);
		place.bts_offset = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	}
	else
	{
		BTScanInsert key = _bt_mkscankey(rel, (IndexTuple) PageGetItem(page, PageGetItemId(page, P_HIKEY)));
		BTStack		stack;
		BTStack		entry;

		/* As for page deletion, this leads to the left of the high key. */
		key->backward = true;
		entry = stack = _bt_search(rel, heaprel, key, &buffer, BT_READ);
		for (uint32 level = 0; entry != NULL && level < opaque->btpo_level; level++)
			entry = entry->bts_parent;
		if (entry != NULL)
			place = *entry;
		_bt_freestack(stack);
		pfree(key);
	}
	if (BufferIsValid(buffer))
		_bt_relbuf(rel, buffer);
	return place;
}

static IndexTuple
downlink_at(Buffer parent, OffsetNumber offset)
{
	Page		page = BufferGetPage(parent);

	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

static BTPageOpaque
opaque_of(Buffer buffer)
{
	return BTPageGetOpaque(BufferGetPage(buffer));
}

/*
 * Lock the page and all that lead to it.  Returns false unless each link is as it should be,
 * which it is not halfway through a split or a deletion, or if the order is broken.
 */
static bool
lock_neighborhood(Relation rel, BlockNumber source, BTPageOpaque opaque, const BTStackData *downlink,
				  Buffer *buffers)
{
	BlockNumber blocks[MOVE_META] = {
		[MOVE_SOURCE] = source,
		[MOVE_PARENT] = downlink->bts_blkno,
		[MOVE_LEFT] = opaque->btpo_prev,
		[MOVE_RIGHT] = opaque->btpo_next
	};
	const BTMetaPageData *meta;

	for (int i = 0; i < MOVE_META; i++)
	{
		if (blocks[i] == P_NONE)
			continue;

		/* A damaged link could have us wait for our own lock. */
		for (int j = 0; j < MOVE_META; j++)
		{
			if (BufferIsValid(buffers[j]) && BufferGetBlockNumber(buffers[j]) == blocks[i])
				return false;
		}
		buffers[i] = _bt_getbuf(rel, blocks[i], BT_WRITE);
	}

	buffers[MOVE_META] = _bt_getbuf(rel, BTREE_METAPAGE, BT_WRITE);
	meta = BTPageGetMeta(BufferGetPage(buffers[MOVE_META]));
	if (P_ISROOT(opaque) != (meta->btm_root == source))
		return false;
	if (meta->btm_root != source && meta->btm_fastroot != source)
	{
		_bt_relbuf(rel, buffers[MOVE_META]);
		buffers[MOVE_META] = InvalidBuffer;
	}

	return (P_LEFTMOST(opaque) || opaque_of(buffers[MOVE_LEFT])->btpo_next == source) &&
		(P_RIGHTMOST(opaque) || opaque_of(buffers[MOVE_RIGHT])->btpo_prev == source) &&
		(P_ISROOT(opaque) ||
		 (BufferIsValid(buffers[MOVE_PARENT]) &&
		  BTreeTupleGetDownLink(downlink_at(buffers[MOVE_PARENT], downlink->bts_offset)) == source));
}

/* One record has the images of all the pages, so a crash finds the move done or not begun. */
static void
relink(Relation rel, const Buffer *buffers, OffsetNumber downlink)
{
	BlockNumber source = BufferGetBlockNumber(buffers[MOVE_SOURCE]);
	BlockNumber target = BufferGetBlockNumber(buffers[MOVE_TARGET]);
	FullTransactionId safexid = ReadNextFullTransactionId();
	XLogRecPtr	lsn = InvalidXLogRecPtr;

	PredicateLockPageSplit(rel, source, target);
	XLogEnsureRecordSpace(MOVE_PAGES - 1, 0);

	START_CRIT_SECTION();
	memcpy(BufferGetPage(buffers[MOVE_TARGET]), BufferGetPage(buffers[MOVE_SOURCE]), BLCKSZ);
	opaque_of(buffers[MOVE_SOURCE])->btpo_flags &= BTP_LEAF;
	BTPageSetDeleted(BufferGetPage(buffers[MOVE_SOURCE]), safexid);
	if (BufferIsValid(buffers[MOVE_PARENT]))
		BTreeTupleSetDownLink(downlink_at(buffers[MOVE_PARENT], downlink), target);
	if (BufferIsValid(buffers[MOVE_LEFT]))
		opaque_of(buffers[MOVE_LEFT])->btpo_next = target;
	if (BufferIsValid(buffers[MOVE_RIGHT]))
		opaque_of(buffers[MOVE_RIGHT])->btpo_prev = target;
	if (BufferIsValid(buffers[MOVE_META]))
	{
		BTMetaPageData *meta = BTPageGetMeta(BufferGetPage(buffers[MOVE_META]));

		if (meta->btm_root == source)
			meta->btm_root = target;
		if (meta->btm_fastroot == source)
			meta->btm_fastroot = target;
	}

	for (int i = 0; i < MOVE_PAGES; i++)
	{
		if (BufferIsValid(buffers[i]))
			MarkBufferDirty(buffers[i]);
	}
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		for (int i = 0, id = 0; i < MOVE_PAGES; i++)
		{
			if (BufferIsValid(buffers[i]))
				XLogRegisterBuffer(id++, buffers[i], REGBUF_FORCE_IMAGE | REGBUF_STANDARD);
		}
		lsn = XLogInsert(RM_XLOG_ID, XLOG_FPI);
	}
	for (int i = 0; i < MOVE_PAGES && !XLogRecPtrIsInvalid(lsn); i++)
	{
		if (BufferIsValid(buffers[i]))
			PageSetLSN(BufferGetPage(buffers[i]), lsn);
	}
	END_CRIT_SECTION();
}

/* Returns false if the page cannot be moved. */
static bool
move_page(Relation rel, Relation heaprel, BlockNumber source, BlockNumber target)
{
	Buffer		buffer = _bt_getbuf(rel, source, BT_READ);
	Page		copy = PageGetTempPageCopy(BufferGetPage(buffer));
	BTPageOpaque opaque = BTPageGetOpaque(copy);
	BTStackData downlink = {P_NONE};
	Buffer		buffers[MOVE_PAGES] = {InvalidBuffer};
	bool		movable;

	_bt_relbuf(rel, buffer);
	if (!P_ISROOT(opaque) && !P_ISHALFDEAD(opaque) && !P_INCOMPLETE_SPLIT(opaque))
		downlink = locate_downlink(rel, heaprel, copy);

	buffers[MOVE_TARGET] = ReadBuffer(rel, target);
	_bt_lockbuf(rel, buffers[MOVE_TARGET], BT_WRITE);
	movable = lock_neighborhood(rel, source, opaque, &downlink, buffers);
	if (movable)
		relink(rel, buffers, downlink.bts_offset);
	for (int i = 0; i < MOVE_PAGES; i++)
	{
		if (BufferIsValid(buffers[i]))
			_bt_relbuf(rel, buffers[i]);
	}
	pfree(copy);

	if (movable)
	{
		RecordUsedIndexPage(rel, target);
		RecordFreeIndexPage(rel, source);
		INJECTION_POINT("btree-after-page-move", NULL);
	}
	return movable;
}

/*
 * Others have cached where the root is, and would read past the end.  They cannot do so again
 * while we have the lock.  The news must not wait for a commit that may never come.
 */
static void
forget_cached_root(Relation rel)
{
	SharedInvalidationMessage message;

	memset(&message, 0, sizeof(message));
	message.rc.id = SHAREDINVALRELCACHE_ID;
	message.rc.dbId = rel->rd_locator.dbOid;
	message.rc.relId = RelationGetRelid(rel);
	if (RelationNeedsWAL(rel) && XLogStandbyInfoActive())
		LogStandbyInvalidations(1, &message, false);
	SendSharedInvalidMessages(&message, 1);
}

/* The next target that is before "source" and still free, or P_NONE. */
static BlockNumber
next_target(Relation rel, List *targets, int *position, BlockNumber source)
{
	while (*position < list_length(targets))
	{
		BlockNumber block = (BlockNumber) list_nth_int(targets, (*position)++);

		if (block >= source)
			break;
		if (is_free(rel, block))
			return block;
		RecordUsedIndexPage(rel, block);
	}
	return P_NONE;
}

/*
 * Empty the file from its end into "targets", for as long as there are any and must_stop() lets
 * us.  Returns how many pages it has lost.
 *
 * The caller must hold AccessExclusiveLock on the index, and may release it at once.  So no scan
 * has a page's number or a pin, here or on a standby.
 */
BlockNumber
btshrink(Relation rel, Relation heaprel, List *targets, bool (*must_stop) (void *arg), void *arg)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	BlockNumber end = nblocks;
	int			position = 0;

	Assert(CheckRelationLockedByMe(rel, AccessExclusiveLock, false));

	if (!fast_root_is_live(rel))
		return 0;
	for (; end > BTREE_METAPAGE + 1 && (end == nblocks || !must_stop(arg)); end--)
	{
		BlockNumber target;

		CHECK_FOR_INTERRUPTS();
		if (is_free(rel, end - 1))
			continue;
		target = next_target(rel, targets, &position, end - 1);
		if (target == P_NONE || !move_page(rel, heaprel, end - 1, target))
			break;
	}

	if (end < nblocks)
	{
		forget_cached_root(rel);
		RelationTruncate(rel, end);
	}
	return nblocks - end;
}

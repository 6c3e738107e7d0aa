/*-------------------------------------------------------------------------
 *
 * zheap_removable.c
 *	  Decides whether a version of a row may go.
 *
 * Pruning, VACUUM, index builds and deletion, rewrites and the visibility map all
 * ask here.  The answer is a vision: what it sees, everyone sees, so the versions
 * that it has left behind are of no use to anybody.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_removable.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/rel.h"

/*
 * With "exact", look at the running transactions now, and keep to that answer.
 * Otherwise go by what our snapshots have told us, which costs next to nothing,
 * and may see more as time passes.
 */
ZHeapVision
zheap_removable_vision(Relation rel, bool exact)
{
	ZHeapVision vision = {0};

	if (UndoIsStandIn(rel))
		vision.cutoff = UndoCleanupCutoff;
	else if (exact)
	{
		TransactionId oldest = GetOldestNonRemovableTransactionId(rel);

		vision.cutoff = FullTransactionIdFromAllowableAt(ReadNextFullTransactionId(), oldest);
	}
	else
		vision.removable = GlobalVisTestFor(rel);
	return vision;
}

/*
 * Given a row that is dead to all, would it still be after a crash?  "reading" is
 * NULL if nothing is left of it on the locked page.
 *
 * Whatever we log follows the deleter's commit in WAL, and needs no such test.
 * But an index's mark on a dead entry is not logged, and can reach the disk
 * before an asynchronous commit does (invariant 9).
 */
bool
zheap_death_is_durable(Relation rel, Buffer buffer, const ZHeapReading *reading)
{
	Page		page = BufferGetPage(buffer);
	const ZHeapLink *link;

	Assert(PageIsLockedByMe(buffer));

	if (!RelationIsPermanent(rel))
		return true;
	if (reading == NULL)
		return !XLogNeedsFlush(PageGetLSN(page));
	if (reading->unborn)
		return true;

	/* Later occupants have committed later. */
	link = ZHeapPageGetLink(page, reading->page_state & ZHEAP_SLOT_MASK);
	return UndoIsFrozen(link->xid, link->address) || UndoCommitIsDurable(link->xid);
}

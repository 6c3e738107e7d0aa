/*-------------------------------------------------------------------------
 *
 * zheap_removable.c
 *	  Decides whether a version of a row may go.
 *
 * Pruning, VACUUM, index builds and deletion, rewrites and the visibility map all
 * ask here.  The answer is a vision: what it sees, everyone sees, so the versions
 * that it has left behind are of no use to anybody.
 *
 * A change whose undo is history must also be frozen.  The link to it says so, and a
 * TOAST table or a stand-in therefore needs no catalog to tell.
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
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/rel.h"

/*
 * Once a table has stopped keeping history, VACUUM need not wait for that to expire.
 * Its lock proves that the stop has committed, and that no new start has.
 */
static bool
history_is_unwanted(Relation rel)
{
	return (MyProc->statusFlags & PROC_IN_VACUUM) && !UndoIsStandIn(rel) &&
		rel->rd_rel->relkind == RELKIND_RELATION && !rel->rd_keeps_history;
}

/*
 * With "exact", look at the running transactions now, and keep to that answer.
 * Otherwise go by what our snapshots have told us, which costs next to nothing,
 * and may see more as time passes.
 */
ZHeapVision
zheap_removable_vision(Relation rel, bool exact)
{
	ZHeapVision vision = {.spares_history = !history_is_unwanted(rel)};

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
 * What all see who read the present.  That is enough for a new index or file, whose
 * history starts anew, and for the visibility map, which the past does not use.
 */
ZHeapVision
zheap_without_history(ZHeapVision removable)
{
	removable.spares_history = false;
	return removable;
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

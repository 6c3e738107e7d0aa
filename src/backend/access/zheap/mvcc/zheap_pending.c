/*-------------------------------------------------------------------------
 *
 * zheap_pending.c
 *	  Shows a command the changes that it has put off; see write/zheap_defer.c.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_pending.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"

ZHeapPending ZHeapMyPending;

/* NULL if we have put off no change of this row. */
const ZHeapPendingRow *
zheap_find_pending(Relation rel, const ItemPointerData *tid)
{
	const ZHeapHold *hold = ZHeapMyPending.hold;
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);

	if (!zheap_has_pending() || RelationGetRelid(rel) != hold->relid ||
		ItemPointerGetBlockNumberNoCheck(tid) != hold->block ||
		offset < ZHeapMyPending.first || offset > ZHeapMyPending.last ||
		zheap_hold_mode(hold, offset) < 0)
		return NULL;
	return &ZHeapMyPending.rows[offset];
}

/* For the version on the page, which such a change replaces. */
void
zheap_note_pending(ZHeapVersion *version)
{
	version->xmax = XidFromFullTransactionId(ZHeapMyPending.hold->xid);
	version->cmax = ZHeapMyPending.cid;
}

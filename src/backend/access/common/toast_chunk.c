/*-------------------------------------------------------------------------
 *
 * toast_chunk.c
 *	  Stores and deletes the chunks of a TOAST table, whatever its pages hold.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/common/toast_chunk.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam_ext.h"
#include "access/toast_chunk.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "storage/proc.h"

/* The last transaction of which a subtransaction has stored a chunk outside heap. */
static LocalTransactionId stored_in_subxact = InvalidLocalTransactionId;

static bool
has_heap_pages(Relation toastrel)
{
	return !(RelationGetTableAmExtension(toastrel)->flags & TABLE_AM_OWN_PAGE_FORMAT);
}

/* Sets the tuple's t_self. */
void
toast_insert_chunk(Relation toastrel, HeapTuple chunk, CommandId cid, int options)
{
	TupleTableSlot *slot;

	if (has_heap_pages(toastrel))
	{
		heap_insert(toastrel, chunk, cid, options, NULL);
		return;
	}

	if (IsSubTransaction())
		stored_in_subxact = MyProc->vxid.lxid;

	slot = table_slot_create(toastrel, NULL);
	ExecForceStoreHeapTuple(chunk, slot, false);
	table_tuple_insert(toastrel, slot, cid, options, NULL);
	chunk->t_self = slot->tts_tid;
	ExecDropSingleTupleTableSlot(slot);
}

/*
 * Might the rollback of a subtransaction take away a value that we can point to now?  Heap's
 * aborted chunks linger until they are pruned, but undo removes them at once.
 */
bool
toast_chunks_may_vanish(void)
{
	return stored_in_subxact == MyProc->vxid.lxid && IsSubTransaction();
}

/* Delete the chunks that match a key.  Those of a speculative row vanish at once. */
void
toast_delete_chunks(Relation toastrel, Relation index, ScanKey key, bool is_speculative)
{
	bool		is_heap = has_heap_pages(toastrel);
	SysScanDesc scan = systable_beginscan_ordered(toastrel, index, get_toast_snapshot(), 1, key);

	while (systable_advance(scan))
	{
		ItemPointer tid = &scan->slot->tts_tid;

		if (is_heap && is_speculative)
			heap_abort_speculative(toastrel, tid);
		else if (is_heap)
			simple_heap_delete(toastrel, tid);
		else if (is_speculative)
			table_tuple_complete_speculative(toastrel, scan->slot, 0, false);
		else
			simple_table_tuple_delete(toastrel, tid, SnapshotAny);
	}
	systable_endscan_ordered(scan);
}

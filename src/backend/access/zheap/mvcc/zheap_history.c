/*-------------------------------------------------------------------------
 *
 * zheap_history.c
 *	  Lists every version of a row that some snapshot might see.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_history.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"

static void
add_version(ZHeapHistory *history, const char *row, int length, const ZHeapStep *step)
{
	ZHeapPastVersion *version = palloc0_object(ZHeapPastVersion);

	version->row = memcpy(palloc(length), row, length);
	version->length = length;
	version->recent = step != NULL;
	if (step != NULL)
		version->step = *step;
	history->versions = lappend(history->versions, version);
}

/* The page must be locked and checked.  Aborted changes are left out. */
void
zheap_read_history(Buffer buffer, OffsetNumber offset, const ZHeapVision *removable,
				   ZHeapHistory *history)
{
	int			length;
	const char *stored = zheap_get_row(buffer, offset, &length);
	ZHeapRowBuffer row;
	ZHeapWalk	walk;
	ZHeapStep	step;
	bool		exists;

	history->versions = NIL;
	history->removed = false;
	history->newest_seen = InvalidFullTransactionId;
	if (stored == NULL || ZHeapRowIsWithdrawn(stored))
		return;

	memcpy(row.data, stored, length);
	exists = !ZHeapRowIsDeleted(stored);
	zheap_walk_begin(&walk, buffer, removable, offset, offset, &history->origin);
	zheap_walk_add(&walk, offset, ZHeapRowGetSlot(stored));

	while (zheap_walk_next(&walk, &step))
	{
		exists = !ZHeapEntryIsInsertion(step.entry.kind);
		if (step.status != UNDO_XID_ABORTED)
		{
			if (ZHeapEntryIsRemoval(step.entry.kind))
			{
				history->removed = true;
				history->removal = step;
			}
			else
				add_version(history, row.data, length, &step);
		}
		length = zheap_undo_step(&step, row.data, length);
	}
	zheap_walk_end(&walk);
	history->newest_seen = walk.newest_seen;

	if (exists)
		add_version(history, row.data, length, NULL);
}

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

/*
 * One version for each set of keys that the row has had, from the newest back to the one
 * that the vision sees, or that the change at "stop" made.  Each but the last has the
 * step that gave it its keys.  Those of aborted changes are included.
 *
 * Of versions with the same keys, it is the newest that has not aborted.  The older may be from
 * before an index was built, and differ in its columns.
 */
void
zheap_read_key_history(Buffer buffer, OffsetNumber offset, const ZHeapVision *vision,
					   const ZHeapLink *stop, ZHeapKeyHistory *history)
{
	int			length;
	const char *stored = zheap_get_row(buffer, offset, &length);
	ZHeapHistory found = {0};
	ZHeapRowBuffer row;
	ZHeapRowBuffer newest;
	int			newest_length;
	ZHeapWalk	walk;
	ZHeapStep	step;

	memset(history, 0, sizeof(ZHeapKeyHistory));
	if (stored == NULL)
		return;

	memcpy(row.data, stored, length);
	memcpy(newest.data, stored, newest_length = length);
	zheap_walk_begin(&walk, buffer, vision, offset, offset, NULL);
	zheap_walk_add(&walk, offset, ZHeapRowGetSlot(stored));
	while (zheap_walk_next(&walk, &step))
	{
		if (history->nsteps++ == 0)
			history->newest = step.link;
		if (step.entry.rekeys)
			add_version(&found, newest.data, newest_length, &step);
		if (!ZHeapEntryLeavesStub(&step.entry) && stop != NULL &&
			zheap_same_origin(step.link, *stop))
			break;
		length = zheap_undo_step(&step, row.data, length);
		if (step.entry.rekeys || step.status == UNDO_XID_ABORTED || ZHeapEntryLeavesStub(&step.entry))
			memcpy(newest.data, row.data, newest_length = length);
	}
	zheap_walk_end(&walk);

	if (history->nsteps > 0 || !ZHeapRowIsDeleted(stored))
		add_version(&found, newest.data, newest_length, NULL);
	history->versions = found.versions;
	history->newest_seen = walk.newest_seen;
}

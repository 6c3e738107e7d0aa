/*-------------------------------------------------------------------------
 *
 * zheap_version.c
 *	  Rebuilds the version of one row that a reader sees.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_version.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"

/*
 * Take back a change in a private copy of a row, which has room for any row.
 * Returns the new length.
 */
int
zheap_undo_step(const ZHeapStep *step, char *row, int length)
{
	ZHeapRowBuffer result;

	if (step->entry.kind == ZHEAP_ENTRY_PATCH &&
		!zheap_patch_row(row, length, &step->entry))
		length = -1;
	else if (step->entry.kind == ZHEAP_ENTRY_SPLICE || ZHeapEntryLeavesStub(&step->entry))
	{
		length = zheap_unsplice_row(row, length, &step->entry, result.data);
		memcpy(row, result.data, Max(length, 0));
	}

	if (length < 0)
		zheap_report_bad_record(step->link.address);
	return length;
}

/* Make "version" describe what is left once a step has been taken back. */
void
zheap_version_note_step(ZHeapVersion *version, const ZHeapStep *step)
{
	if (ZHeapEntryIsInsertion(step->entry.kind))
	{
		version->resolved = true;
		version->cmin = step->cid;
	}
	else if (step->status != UNDO_XID_ABORTED)
	{
		version->xmax = XidFromFullTransactionId(step->link.xid);
		version->cmax = step->cid;
	}
}

static void
note_unseen(ZHeapReading *reading, const ZHeapStep *step)
{
	if (step->status == UNDO_XID_ABORTED)
	{
		reading->has_aborted = true;
		return;
	}

	if (reading->nunseen++ == 0)
		reading->newest = *step;
	reading->oldest = *step;

	if (step->status != UNDO_XID_MINE && !ZHeapEntryIsInsertion(step->entry.kind) &&
		zheap_modes_conflict(step->entry.mode, LockTupleKeyShare))
	{
		reading->key_changed = true;
		reading->key_change = *step;
	}
}

/* Make a reading that of the version before a step.  Bytes go to "scratch". */
void
zheap_reading_take_back(ZHeapReading *reading, const ZHeapStep *step, ZHeapRowBuffer *scratch)
{
	note_unseen(reading, step);
	zheap_version_note_step(&reading->version, step);

	if (ZHeapEntryIsInsertion(step->entry.kind))
	{
		reading->unborn = true;
		reading->version.origin = step->link;
		return;
	}

	reading->deleted = false;
	if (!ZHeapEntryIsRemoval(step->entry.kind) || ZHeapEntryLeavesStub(&step->entry))
	{
		if (reading->row != scratch->data)
			reading->row = memcpy(scratch->data, reading->row, reading->length);
		reading->length = zheap_undo_step(step, scratch->data, reading->length);
	}
}

static void
take_back_unseen(Buffer buffer, OffsetNumber offset, const ZHeapVision *vision,
				 ZHeapRowBuffer *scratch, ZHeapReading *reading)
{
	ZHeapWalk	walk;
	ZHeapStep	step;

	zheap_walk_begin(&walk, buffer, vision, offset, offset, &reading->version.origin);
	zheap_walk_add(&walk, offset, ZHeapRowGetSlot(reading->row));
	while (zheap_walk_next(&walk, &step))
		zheap_reading_take_back(reading, &step, scratch);
	zheap_walk_end(&walk);
}

/* Read a row as it is on the page.  Returns false if nobody could see one. */
bool
zheap_reading_start(ZHeapReading *reading, Buffer buffer, OffsetNumber offset)
{
	const char *row = zheap_get_row(buffer, offset, &reading->length);

	Assert(PageIsLockedByMe(buffer));

	if (row == NULL || ZHeapRowIsWithdrawn(row))
		return false;

	reading->row = row;
	reading->page_info = ZHeapRowGetInfo(row);
	reading->page_state = ZHeapRowGetState(row);
	reading->unborn = false;
	reading->deleted = ZHeapRowIsDeleted(row);
	reading->nunseen = 0;
	reading->key_changed = false;
	reading->has_aborted = false;
	zheap_version_start(&reading->version, BufferGetPage(buffer), ZHeapRowGetSlot(row));
	return true;
}

/*
 * Returns false if nobody could see a row at this offset.  Otherwise the
 * reading has a row's bytes, whether or not it exists for this reader.
 */
bool
zheap_read_row(Buffer buffer, OffsetNumber offset, const ZHeapVision *vision,
			   ZHeapRowBuffer *scratch, ZHeapReading *reading)
{
	if (!zheap_reading_start(reading, buffer, offset))
		return false;
	if (!zheap_chain_is_seen(vision, BufferGetPage(buffer), ZHeapRowGetSlot(reading->row)))
		take_back_unseen(buffer, offset, vision, scratch, reading);
	return true;
}

/* The newest change of a row that has not aborted, unless that is frozen. */
bool
zheap_last_change(Buffer buffer, OffsetNumber offset, ZHeapStep *step)
{
	static const ZHeapVision frozen_only = {0};
	ZHeapWalk	walk;
	int			length;
	const char *row = zheap_get_row(buffer, offset, &length);
	bool		found = false;

	if (row == NULL)
		return false;

	zheap_walk_begin(&walk, buffer, &frozen_only, offset, offset, NULL);
	zheap_walk_add(&walk, offset, ZHeapRowGetSlot(row));
	while (!found && zheap_walk_next(&walk, step))
		found = step->status != UNDO_XID_ABORTED;
	zheap_walk_end(&walk);
	return found;
}

/*
 * Before following a move from this page: damage may lead out of the table, or
 * in a circle.  Renewing the landmark at each power of two finds any circle.
 */
void
zheap_check_move(ZHeapTrail *trail, Relation rel, Buffer buffer,
				 const ItemPointerData *new_tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(new_tid);
	ItemPointerData tid = *new_tid;

	if ((block != BufferGetBlockNumber(buffer) && block >= RelationGetNumberOfBlocks(rel)) ||
		(trail->nmoves > 0 && ItemPointerEquals(&tid, &trail->landmark)))
		zheap_report_corruption(buffer,
								psprintf(_("A row cannot have moved to (%u,%u)."), block,
										 ItemPointerGetOffsetNumber(&tid)));

	if ((trail->nmoves & (trail->nmoves + 1)) == 0)
		trail->landmark = tid;
	trail->nmoves++;
}

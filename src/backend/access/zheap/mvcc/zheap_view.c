/*-------------------------------------------------------------------------
 *
 * zheap_view.c
 *	  Copies the rows of a page that a reader sees, for a scan.
 *
 * Each slot is judged once.  Only the rows of slots with unseen changes are
 * walked for, and they are rebuilt within the copy where they fit.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_view.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

/* The view's memory comes from the current context. */
void
zheap_view_init(ZHeapView *view)
{
	memset(view, 0, sizeof(ZHeapView));
	view->context = CurrentMemoryContext;
}

void
zheap_view_free(ZHeapView *view)
{
	if (view->page != NULL)
		pfree(view->page);
	if (view->rows != NULL)
		pfree(view->rows);
	if (view->rebuilt != NULL)
		MemoryContextDelete(view->rebuilt);
}

static void
make_room(ZHeapView *view, OffsetNumber last)
{
	Size		rows_size;
	Size		versions_size;

	if (view->page == NULL)
		view->page = MemoryContextAlloc(view->context, BLCKSZ);
	if (view->rebuilt != NULL)
		MemoryContextReset(view->rebuilt);
	if (last < view->capacity)
		return;

	if (view->rows != NULL)
		pfree(view->rows);
	view->rows = NULL;
	view->capacity = 0;

	last += last / 4 + 1;
	rows_size = MAXALIGN(last * sizeof(ZHeapViewRow));
	versions_size = last * sizeof(ZHeapVersion);
	view->rows = MemoryContextAlloc(view->context,
									rows_size + versions_size + last * sizeof(ZHeapLink));
	view->versions = (ZHeapVersion *) ((char *) view->rows + rows_size);
	view->origins = (ZHeapLink *) ((char *) view->versions + versions_size);
	view->capacity = last;
}

static void
unsplice(ZHeapView *view, ZHeapViewRow *row, const ZHeapStep *step)
{
	ZHeapRowBuffer result;
	int			length = zheap_unsplice_row(row->row, row->length, &step->entry,
											result.data);

	if (length < 0)
		zheap_report_bad_record(step->link.address);
	if (length > row->capacity)
	{
		if (view->rebuilt == NULL)
			view->rebuilt = AllocSetContextCreate(view->context, "zheap view",
												  ALLOCSET_DEFAULT_SIZES);
		row->capacity = Min(2 * length, BLCKSZ);
		row->row = MemoryContextAllocZero(view->rebuilt, row->capacity + sizeof(uint64));
	}
	memcpy(row->row, result.data, length);
	row->length = length;
}

static void
take_back(ZHeapView *view, ZHeapViewRow *row, const ZHeapStep *step)
{
	zheap_version_note_step(&view->versions[row->offset], step);

	if (ZHeapEntryIsInsertion(step->entry.kind))
	{
		row->absent = true;
		view->nabsent += step->status == UNDO_XID_ABORTED;
	}
	else if (ZHeapEntryIsRemoval(step->entry.kind))
	{
		row->row[0] &= ~ZHEAP_DELETED;
		if (ZHeapEntryLeavesStub(&step->entry))
			unsplice(view, row, step);
	}
	else if (step->entry.kind == ZHEAP_ENTRY_SPLICE)
		unsplice(view, row, step);
	else
		zheap_undo_step(step, row->row, row->length);
}

static void
add_walked_rows(ZHeapView *view, ZHeapWalk *walk)
{
	for (int i = 0; i < view->nrows; i++)
	{
		const ZHeapViewRow *row = &view->rows[i];

		if (!row->walked)
			continue;
		zheap_version_start(&view->versions[row->offset], view->page, ZHEAP_NO_SLOT);
		zheap_walk_add(walk, row->offset, ZHeapRowGetSlot(row->row));
	}
}

/* "serializable" is the snapshot to report conflicts for, if any. */
static void
take_steps(ZHeapView *view, ZHeapWalk *walk, Relation rel, Snapshot serializable)
{
	uint16		index_of[ZHEAP_MAX_OFFSET + 1];
	ZHeapStep	step;

	for (int i = 0; i < view->nrows; i++)
	{
		ZHeapViewRow *row = &view->rows[i];

		index_of[row->offset] = i;
		row->capacity = row->length;
		row->absent = false;
	}

	while (zheap_walk_next(walk, &step))
	{
		take_back(view, &view->rows[index_of[step.entry.offset]], &step);
		if (serializable != NULL)
			zheap_check_conflict_out(rel, serializable, &step);
		else if (step.entry.kind == ZHEAP_ENTRY_PATCH)
			zheap_patch_following(walk, &step, view, index_of);
	}
}

static void
keep_existing_rows(ZHeapView *view)
{
	int			kept = 0;

	for (int i = 0; i < view->nrows; i++)
	{
		const ZHeapViewRow *row = &view->rows[i];

		if (row->absent)
			continue;
		if (ZHeapRowIsDeleted(row->row))
		{
			view->nabsent++;
			continue;
		}
		if (row->walked)
			view->versions[row->offset].origin = view->origins[row->offset];
		view->rows[kept++] = *row;
	}
	view->nrows = kept;
}

/* Take back the unseen changes of the rows that are marked as walked. */
static void
rebuild_rows(ZHeapView *view, Relation rel, Buffer buffer, const ZHeapVision *vision,
			 bool in_one_slot)
{
	ZHeapVision exact = *vision;
	bool		serializable = vision->snapshot != NULL &&
		CheckForSerializableConflictOutNeeded(rel, vision->snapshot);
	OffsetNumber first = view->rows[0].offset;
	bool		finished = false;
	ZHeapWalk	walk;

	exact.exact_status |= serializable;
	zheap_walk_begin(&walk, buffer, &exact, first, view->rows[view->nrows - 1].offset,
					 view->origins + first);
	if (in_one_slot && !serializable)
		finished = zheap_patch_together(&walk, view);
	else
		add_walked_rows(view, &walk);
	if (!finished)
	{
		take_steps(view, &walk, rel, serializable ? vision->snapshot : NULL);
		keep_existing_rows(view);
	}
	zheap_walk_end(&walk);
}

/* What is known of a page's slots, a bit for each. */
typedef struct SlotVerdicts
{
	uint64		seen;
	uint64		unseen;
} SlotVerdicts;

static pg_noinline void
judge_slot(SlotVerdicts *verdicts, Buffer buffer, const ZHeapVision *vision,
		   OffsetNumber offset, int slot)
{
	Page		page = BufferGetPage(buffer);

	if (slot > ZHeapPageGetLastSlot(page))
		zheap_report_bad_row(buffer, offset);
	if (zheap_chain_is_seen(vision, page, slot))
		verdicts->seen |= UINT64CONST(1) << slot;
	else
		verdicts->unseen |= UINT64CONST(1) << slot;
}

/*
 * List the rows that are seen or need a walk.  With "offsets" only those are
 * considered, and copied one by one.
 */
static pg_always_inline SlotVerdicts
list_rows(ZHeapView *view, Buffer buffer, const ZHeapVision *vision,
		  const OffsetNumber *offsets, int count)
{
	const PageData *page = BufferGetPage(buffer);
	char	   *copy = view->page;
	ZHeapViewRow *next = view->rows;
	SlotVerdicts verdicts = {0};

	for (int i = 0; i < count; i++)
	{
		OffsetNumber offset = offsets ? offsets[i] : i + 1;
		ItemIdData	item;
		const char *row;
		int			length;
		uint64		bit;

		if (offsets && offset > view->last_offset)
			break;
		item = ((const PageHeaderData *) page)->pd_linp[offset - 1];
		if (unlikely(!ItemIdIsNormal(&item)))
		{
			view->nabsent += ItemIdIsUsed(&item);
			continue;
		}

		row = zheap_item_get_row(page, item, &length);
		if (unlikely(row == NULL))
			zheap_report_bad_row(buffer, offset);
		bit = UINT64CONST(1) << ZHeapRowGetSlot(row);
		if (unlikely(!((verdicts.seen | verdicts.unseen) & bit)))
			judge_slot(&verdicts, buffer, vision, offset, ZHeapRowGetSlot(row));

		if (unlikely(ZHeapRowIsDeleted(row)) &&
			((verdicts.seen & bit) || ZHeapRowIsWithdrawn(row)))
		{
			view->nabsent++;
			continue;
		}

		next->row = copy + item.lp_off;
		next->length = length;
		next->offset = offset;
		next->walked = (verdicts.unseen & bit) != 0;
		if (offsets)
			memcpy(next->row, row, length);
		next++;
	}

	view->nrows = next - view->rows;
	return verdicts;
}

/* Predicate locks must be taken before the page is let go. */
static void
lock_rows(ZHeapView *view, Relation rel, Snapshot snapshot)
{
	for (int i = 0; i < view->nrows; i++)
	{
		const ZHeapViewRow *row = &view->rows[i];
		ItemPointerData tid;

		ItemPointerSet(&tid, view->block, row->offset);
		zheap_predicate_lock(rel, snapshot, &tid, row->row, row->length,
							 row->walked ? &view->versions[row->offset] : NULL);
	}
}

/*
 * Fill a view from a page that the caller has locked but not checked.  If
 * "offsets" is given, in ascending order, only those rows are considered.
 */
void
zheap_view_build(ZHeapView *view, Relation rel, Buffer buffer,
				 const ZHeapVision *vision, const OffsetNumber *offsets, int noffsets)
{
	Page		page = BufferGetPage(buffer);
	const PageHeaderData *header = (PageHeader) page;
	int			start;
	SlotVerdicts verdicts;

	Assert(PageIsLockedByMe(buffer));

	zheap_check_page(buffer);
	view->nrows = view->nabsent = 0;
	view->block = BufferGetBlockNumber(buffer);
	view->last_offset = PageGetMaxOffsetNumber(page);
	if (view->last_offset == 0)
		return;

	make_room(view, view->last_offset);
	start = offsets ? header->pd_special : header->pd_upper;
	memcpy(view->page + start, page + start, BLCKSZ - start);

	if (offsets)
		verdicts = list_rows(view, buffer, vision, offsets, noffsets);
	else
		verdicts = list_rows(view, buffer, vision, NULL, view->last_offset);
	if (verdicts.unseen != 0 && view->nrows > 0)
		rebuild_rows(view, rel, buffer, vision,
					 verdicts.seen == 0 && (verdicts.unseen & (verdicts.unseen - 1)) == 0);
	if (view->lock_rows)
		lock_rows(view, rel, vision->snapshot);
}

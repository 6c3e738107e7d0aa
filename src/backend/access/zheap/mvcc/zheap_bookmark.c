/*-------------------------------------------------------------------------
 *
 * zheap_bookmark.c
 *	  Rebuilds the versions of a row that our own transaction has made.
 *
 * Deferred triggers ask for each of them in turn.  To take the row back from its
 * newest version each time would be quadratic in the number of updates.  So a long
 * walk leaves bookmarks, copies of the row from which later walks set out.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_bookmark.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "storage/bufmgr.h"
#include "storage/proc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define STEPS_PER_BOOKMARK 32

/* The version that an update of ours made. */
typedef struct Bookmark
{
	FullTransactionId xid;
	CommandId	cid;
	int			slot;
	ZHeapLink	link;			/* to the update's record */
	int			length;
	char		row[FLEXIBLE_ARRAY_MEMBER];
} Bookmark;

typedef struct MarkedRowKey
{
	RelFileLocator locator;
	BlockNumber block;
	uint32		offset;
} MarkedRowKey;

typedef struct MarkedRow
{
	MarkedRowKey key;
	List	   *bookmarks;		/* newest first */
} MarkedRow;

/* In the TopTransactionContext of the transaction "marked_in". */
static HTAB *marked_rows;
static LocalTransactionId marked_in = InvalidLocalTransactionId;

static MarkedRow *
find_marked_row(const MarkedRowKey *key)
{
	return marked_in == MyProc->vxid.lxid ? hash_search(marked_rows, key, HASH_FIND, NULL) : NULL;
}

static MarkedRow *
enter_marked_row(const MarkedRowKey *key)
{
	MarkedRow  *marked;
	bool		found;

	if (marked_in != MyProc->vxid.lxid)
	{
		HASHCTL		ctl = {
			.keysize = sizeof(MarkedRowKey),
			.entrysize = sizeof(MarkedRow),
			.hcxt = TopTransactionContext
		};

		marked_rows = hash_create("zheap bookmarks", 64, &ctl,
								  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		marked_in = MyProc->vxid.lxid;
	}
	marked = hash_search(marked_rows, key, HASH_ENTER, &found);
	if (!found)
		marked->bookmarks = NIL;
	return marked;
}

/* How many of the bookmarks are of this command or a later one. */
static int
count_since(const List *bookmarks, CommandId cid)
{
	int			low = 0;
	int			high = list_length(bookmarks);

	while (low < high)
	{
		int			middle = (low + high) / 2;

		if (((const Bookmark *) list_nth(bookmarks, middle))->cid >= cid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The oldest bookmark that is not older than the command, if any. */
static const Bookmark *
find_bookmark(const MarkedRowKey *key, CommandId cid)
{
	MarkedRow  *marked = find_marked_row(key);

	for (int i = marked ? count_since(marked->bookmarks, cid) - 1 : -1; i >= 0; i--)
	{
		Bookmark   *bookmark = list_nth(marked->bookmarks, i);

		if (zheap_xid_is_mine(bookmark->xid))
			return bookmark;

		/* Its subtransaction has aborted. */
		marked->bookmarks = list_delete_nth_cell(marked->bookmarks, i);
		pfree(bookmark);
	}
	return NULL;
}

static void
add_bookmark(const MarkedRowKey *key, const ZHeapWalk *walk, const ZHeapStep *step,
			 const ZHeapReading *reading)
{
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);
	MarkedRow  *marked = enter_marked_row(key);
	Bookmark   *bookmark = palloc(offsetof(Bookmark, row) + reading->length);

	bookmark->xid = step->link.xid;
	bookmark->cid = step->cid;
	bookmark->slot = walk->slot;
	bookmark->link = walk->chains[walk->slot].cursor.link;
	bookmark->length = reading->length;
	memcpy(bookmark->row, reading->row, reading->length);
	marked->bookmarks = list_insert_nth(marked->bookmarks, count_since(marked->bookmarks, step->cid), bookmark);
	MemoryContextSwitchTo(context);
}

/*
 * zheap_read_row() with the vision of all that has committed, and of what we did
 * before this command.  The reading may leave out the newest of the unseen changes.
 */
bool
zheap_read_own_past(Relation rel, Buffer buffer, OffsetNumber offset, CommandId cid,
					ZHeapRowBuffer *scratch, ZHeapReading *reading)
{
	MarkedRowKey key = {rel->rd_locator, BufferGetBlockNumber(buffer), offset};
	ZHeapVision vision = zheap_latest_vision(cid);
	const Bookmark *bookmark = find_bookmark(&key, cid);
	ZHeapWalk	walk;
	ZHeapStep	step;
	int			steps = 0;

	if (!zheap_reading_start(reading, buffer, offset))
		return false;

	zheap_walk_begin(&walk, buffer, &vision, offset, offset, &reading->version.origin);
	if (bookmark == NULL)
		zheap_walk_add(&walk, offset, ZHeapRowGetSlot(reading->row));
	else
	{
		reading->row = bookmark->row;
		reading->length = bookmark->length;
		reading->deleted = false;
		zheap_walk_resume(&walk, offset, bookmark->slot, bookmark->link);
	}

	while (zheap_walk_next(&walk, &step))
	{
		if (++steps > STEPS_PER_BOOKMARK && step.status == UNDO_XID_MINE &&
			!ZHeapEntryIsInsertion(step.entry.kind) && !ZHeapEntryIsRemoval(step.entry.kind))
		{
			add_bookmark(&key, &walk, &step, reading);
			steps = 1;
		}
		zheap_reading_take_back(reading, &step, scratch);
	}
	zheap_walk_end(&walk);
	return true;
}

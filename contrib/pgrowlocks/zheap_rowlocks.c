/*-------------------------------------------------------------------------
 *
 * zheap_rowlocks.c
 *	  Lists the locked rows of a zheap table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pgrowlocks/zheap_rowlocks.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "zheap_rowlocks.h"

/* All that one transaction or subtransaction holds on a row. */
typedef struct RowHolder
{
	FullTransactionId xid;
	TransactionId top_xid;
	LockTupleMode mode;
	bool		changed;
} RowHolder;

typedef struct LockedRow
{
	ItemPointerData tid;
	List	   *holders;
} LockedRow;

static List *
add_holder(List *holders, FullTransactionId xid, TransactionId top_xid,
		   LockTupleMode mode, bool changed)
{
	RowHolder  *added;

	foreach_ptr(RowHolder, holder, holders)
	{
		if (!FullTransactionIdEquals(holder->xid, xid))
			continue;
		holder->mode = Max(holder->mode, mode);
		holder->changed |= changed;
		return holders;
	}

	added = palloc_object(RowHolder);
	added->xid = xid;
	added->top_xid = top_xid;
	added->mode = mode;
	added->changed = changed;
	return lappend(holders, added);
}

/* An update or a delete locks its row without an entry that says so. */
static List *
find_writers(Buffer buffer, OffsetNumber offset, int slot)
{
	ZHeapVision latest = zheap_latest_vision(InvalidCommandId);
	List	   *holders = NIL;
	ZHeapWalk	walk;
	ZHeapStep	step;

	zheap_walk_begin(&walk, buffer, &latest, offset, offset, NULL);
	zheap_walk_add(&walk, offset, slot);
	while (zheap_walk_next(&walk, &step))
	{
		if (step.status == UNDO_XID_RUNNING && !ZHeapEntryIsInsertion(step.entry.kind))
			holders = add_holder(holders, step.link.xid, step.top_xid, step.entry.mode, true);
	}
	zheap_walk_end(&walk);
	return holders;
}

/* As in heap, rows that our snapshot does not see are left out. */
static List *
find_holders(Relation rel, Buffer buffer, OffsetNumber offset)
{
	ZHeapVision vision = zheap_snapshot_vision(GetActiveSnapshot());
	ZHeapRowBuffer scratch;
	ZHeapReading reading;
	List	   *holders = NIL;
	List	   *lockers = NIL;

	if (!zheap_read_row(buffer, offset, &vision, &scratch, &reading) ||
		!zheap_reading_exists(&reading))
		return NIL;

	if (reading.nunseen > 0)
		holders = find_writers(buffer, offset, reading.page_state & ZHEAP_SLOT_MASK);
	if (reading.page_state & ZHEAP_LOCKED)
		lockers = zheap_find_lockers(buffer, offset);
	lockers = zheap_add_holders(lockers, rel, BufferGetBlockNumber(buffer), offset, false);
	foreach_ptr(ZHeapLocker, locker, lockers)
		holders = add_holder(holders, locker->xid, locker->top_xid, locker->mode, false);
	return holders;
}

static List *
find_locked_rows(Relation rel, Buffer buffer)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	List	   *rows = NIL;

	zheap_check_page(buffer);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		List	   *holders = find_holders(rel, buffer, offset);
		LockedRow  *row;

		if (holders == NIL)
			continue;
		row = palloc_object(LockedRow);
		ItemPointerSet(&row->tid, BufferGetBlockNumber(buffer), offset);
		row->holders = holders;
		rows = lappend(rows, row);
	}
	return rows;
}

static const char *
mode_name(const RowHolder *holder)
{
	static const char *const lock_names[] = {
		[LockTupleKeyShare] = "For Key Share",
		[LockTupleShare] = "For Share",
		[LockTupleNoKeyExclusive] = "For No Key Update",
		[LockTupleExclusive] = "For Update"
	};

	if (holder->changed)
		return holder->mode == LockTupleExclusive ? "Update" : "No Key Update";
	return lock_names[holder->mode];
}

static int
compare_holders(const ListCell *a, const ListCell *b)
{
	const RowHolder *first = lfirst(a);
	const RowHolder *second = lfirst(b);

	return FullTransactionIdFollows(first->xid, second->xid) -
		FullTransactionIdPrecedes(first->xid, second->xid);
}

static void
put_row(ReturnSetInfo *result, LockedRow *row)
{
	int			count = list_length(row->holders);
	Datum	   *xids = palloc_array(Datum, count);
	Datum	   *modes = palloc_array(Datum, count);
	Datum	   *pids = palloc_array(Datum, count);
	Datum		values[6];
	bool		nulls[6] = {0};

	list_sort(row->holders, compare_holders);
	for (int i = 0; i < count; i++)
	{
		const RowHolder *holder = list_nth(row->holders, i);

		xids[i] = TransactionIdGetDatum(XidFromFullTransactionId(holder->xid));
		modes[i] = CStringGetTextDatum(mode_name(holder));
		pids[i] = Int32GetDatum(BackendXidGetPid(holder->top_xid));
	}

	/* No MultiXact stands for several holders. */
	values[0] = ItemPointerGetDatum(&row->tid);
	values[1] = xids[0];
	nulls[1] = count > 1;
	values[2] = BoolGetDatum(count > 1);
	values[3] = PointerGetDatum(construct_array_builtin(xids, count, XIDOID));
	values[4] = PointerGetDatum(construct_array_builtin(modes, count, TEXTOID));
	values[5] = PointerGetDatum(construct_array_builtin(pids, count, INT4OID));
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

void
zheap_list_row_locks(Relation rel, ReturnSetInfo *result)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	MemoryContext page_context = AllocSetContextCreate(CurrentMemoryContext, "pgrowlocks",
													   ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(page_context);

	for (BlockNumber block = 0; block < nblocks; block++)
	{
		Buffer		buffer;
		List	   *rows;

		CHECK_FOR_INTERRUPTS();
		buffer = ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		rows = find_locked_rows(rel, buffer);
		UnlockReleaseBuffer(buffer);

		foreach_ptr(LockedRow, row, rows)
			put_row(result, row);
		MemoryContextReset(page_context);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(page_context);
	FreeAccessStrategy(strategy);
}

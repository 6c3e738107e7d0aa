/*-------------------------------------------------------------------------
 *
 * zheap_stale.c
 *	  Judges an index entry of a rekeyed row by the versions that the row has now.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_stale.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/sysattr.h"
#include "access/zheap/maintenance.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* A row with this many recent changes is not read again for each of its entries. */
#define BUSY_STEPS	16

typedef struct BusyRow
{
	ItemPointerData tid;		/* the hash key */
	ZHeapLink	newest;			/* its keys up to this change are in
								 * "busy_keys" */
	bool		unknown_keys;	/* or could not be read */
} BusyRow;

typedef struct BusyKey
{
	ItemPointerData tid;
	uint16		zero;
	uint32		hash;
} BusyKey;

struct ZHeapEntryJudge
{
	Relation	rel;
	Relation	index;
	const ZHeapVision *removable;
	Bitmapset  *columns;
	TupleTableSlot *slot;
	Buffer		buffer;
	FullTransactionId logged;	/* standbys have heard that all must see this */
	HTAB	   *busy_rows;
	HTAB	   *busy_keys;
	MemoryContext context;
	MemoryContext entry_context;
};

static HTAB *
create_table(Size keysize, Size entrysize)
{
	HASHCTL		ctl = {.keysize = keysize,.entrysize = entrysize,.hcxt = CurrentMemoryContext};

	return hash_create("zheap busy rows", 16, &ctl, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* For an index that IndexMayRepeatTids().  This needs an active snapshot, for TOAST. */
ZHeapEntryJudge *
zheap_judge_begin(Relation rel, Relation index, const ZHeapVision *removable)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "zheap entry judge",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	ZHeapEntryJudge *judge = palloc0_object(ZHeapEntryJudge);

	judge->rel = rel;
	judge->index = index;
	judge->removable = removable;
	judge->columns = IndexColumnsUsed(index);
	judge->slot = table_slot_create(rel, NULL);
	judge->busy_rows = create_table(sizeof(ItemPointerData), sizeof(BusyRow));
	judge->busy_keys = create_table(sizeof(BusyKey), sizeof(BusyKey));
	judge->context = context;
	judge->entry_context = AllocSetContextCreate(context, "zheap entry", ALLOCSET_DEFAULT_SIZES);
	IndexPreparePredicate(index);
	MemoryContextSwitchTo(outer);
	return judge;
}

void
zheap_judge_end(ZHeapEntryJudge *judge)
{
	if (BufferIsValid(judge->buffer))
		ReleaseBuffer(judge->buffer);
	ExecDropSingleTupleTableSlot(judge->slot);
	MemoryContextDelete(judge->context);
}

static void
read_keys(ZHeapEntryJudge *judge, ItemPointer tid, const BusyRow *busy, ZHeapKeyHistory *history)
{
	/*
	 * Pages come in the index's order, again and again, so a ring would not
	 * do.
	 */
	judge->buffer = ReleaseAndReadBuffer(judge->buffer, judge->rel, ItemPointerGetBlockNumber(tid));
	LockBuffer(judge->buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(judge->buffer);
	zheap_read_key_history(judge->buffer, ItemPointerGetOffsetNumber(tid), judge->removable,
						   busy != NULL ? &busy->newest : NULL, history);
	LockBuffer(judge->buffer, BUFFER_LOCK_UNLOCK);
}

static bool
has_external_key(const ZHeapEntryJudge *judge)
{
	int			member = -1;

	if (!(ZHeapRowGetInfo(zheap_slot_of(judge->slot)->row) & ZHEAP_HASEXTERNAL))
		return false;

	while ((member = bms_next_member(judge->columns, member)) >= 0)
	{
		int			attnum = member + FirstLowInvalidHeapAttributeNumber;
		bool		isnull = true;
		Datum		value = attnum > 0 ? slot_getattr(judge->slot, attnum, &isnull) : 0;

		if (!isnull && TupleDescCompactAttr(RelationGetDescr(judge->rel), attnum - 1)->attlen == -1 &&
			VARATT_IS_EXTERNAL(DatumGetPointer(value)))
			return true;
	}
	return false;
}

/* Look for an entry's keys; without one, add those of the slot's version. */
static bool
find_busy_key(ZHeapEntryJudge *judge, IndexTuple entry, ItemPointer tid)
{
	BusyKey		key = {*tid, 0, IndexKeysHash(judge->index, entry, judge->slot)};

	return hash_search(judge->busy_keys, &key, entry != NULL ? HASH_FIND : HASH_ENTER, NULL) != NULL;
}

static bool
is_needed(ZHeapEntryJudge *judge, IndexTuple entry, ItemPointer tid, const ZHeapKeyHistory *history,
		  BusyRow *busy)
{
	bool		needed = false;

	foreach_ptr(ZHeapPastVersion, version, history->versions)
	{
		zheap_slot_point_at(judge->slot, version->row, version->length);

		/* Nothing keeps a passing version's TOAST values for us. */
		if (history->nsteps > 0 && has_external_key(judge))
		{
			needed = true;
			if (busy != NULL)
				busy->unknown_keys = true;
		}
		else if (busy != NULL)
			find_busy_key(judge, NULL, tid);
		else if (version->recent && version->step.status != UNDO_XID_COMMITTED)
			needed = needed || IndexEntryHasKeysOf(judge->index, entry, judge->slot);
		else
			needed = needed || IndexEntryIsOf(judge->index, entry, judge->slot);
	}
	ExecClearTuple(judge->slot);

	if (busy == NULL)
		return needed;
	busy->newest = history->newest;
	return busy->unknown_keys || find_busy_key(judge, entry, tid);
}

/*
 * A BTEntryCallback: may the entry go, because no version that anyone can see has it?  The
 * answer is exact for a row whose one version everyone sees; of others, it may keep too much.
 */
bool
zheap_entry_is_stale(IndexTuple entry, ItemPointer tid, void *arg)
{
	ZHeapEntryJudge *judge = arg;
	MemoryContext outer = MemoryContextSwitchTo(judge->entry_context);
	BusyRow    *busy = hash_search(judge->busy_rows, tid, HASH_FIND, NULL);
	ZHeapKeyHistory history;
	bool		stale;

	read_keys(judge, tid, busy, &history);
	if (busy == NULL && history.nsteps >= BUSY_STEPS)
	{
		busy = hash_search(judge->busy_rows, tid, HASH_ENTER, NULL);
		busy->unknown_keys = false;
	}
	stale = !is_needed(judge, entry, tid, &history, busy);

	/* The record that removes it raises no conflict of its own. */
	if ((stale || busy != NULL) && FullTransactionIdFollows(history.newest_seen, judge->logged))
	{
		zheap_log_conflict(judge->rel, history.newest_seen);
		judge->logged = history.newest_seen;
	}

	MemoryContextSwitchTo(outer);
	MemoryContextReset(judge->entry_context);
	return stale;
}

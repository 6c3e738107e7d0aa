/*-------------------------------------------------------------------------
 *
 * zheap_index_fetch.c
 *	  Fetches the rows that an index leads to.
 *
 * A rekeyed row has an entry for each key that it has had.  Only the one that belongs to the
 * version which the snapshot sees may find it (invariant 10).
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_index_fetch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/tablehistory.h"
#include "access/zheap/read.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* A version that lies behind this many changes is worth remembering. */
#define DISTANT_STEPS	8

/*
 * Without this, each of a row's n entries would have an old snapshot take back its n
 * changes.
 */
typedef struct DistantVersion
{
	ItemPointerData tid;		/* the hash key */
	int			length;
	const char *row;			/* NULL if the snapshot sees none */
	ZHeapLink	reported;		/* SERIALIZABLE knows of its keys up to this
								 * change */
} DistantVersion;

typedef struct ZHeapIndexFetch
{
	IndexFetchTableData base;
	Buffer		buffer;
	FullTransactionId committed;	/* the last occupant that was found so */
	HTAB	   *distant;		/* these two are made on demand */
	MemoryContext distant_context;
} ZHeapIndexFetch;

IndexFetchTableData *
zheap_index_fetch_begin(Relation rel)
{
	ZHeapIndexFetch *fetch = palloc0_object(ZHeapIndexFetch);

	fetch->base.rel = rel;
	return &fetch->base;
}

void
zheap_index_fetch_reset(IndexFetchTableData *data)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) data;

	if (BufferIsValid(fetch->buffer))
		ReleaseBuffer(fetch->buffer);
	fetch->buffer = InvalidBuffer;
}

void
zheap_index_fetch_end(IndexFetchTableData *data)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) data;

	zheap_index_fetch_reset(data);
	if (fetch->distant_context != NULL)
		MemoryContextDelete(fetch->distant_context);
	pfree(data);
}

static inline bool
sees_whole_chain(ZHeapIndexFetch *fetch, Snapshot snapshot, const PageData *page, int slot)
{
	const ZHeapLink *link = ZHeapPageGetLink(page, slot);
	ZHeapVision vision;

	if (slot == ZHEAP_NO_SLOT || UndoIsFrozen(link->xid, link->address))
		return true;
	if (FullTransactionIdEquals(link->xid, fetch->committed) && slot != ZHEAP_SHARED_SLOT &&
		(int32) (XidFromFullTransactionId(link->xid) - snapshot->xmin) < 0)
		return true;

	vision = zheap_snapshot_vision(snapshot);
	if (!zheap_link_is_seen(&vision, slot, *link))
		return false;
	fetch->committed = link->xid;
	return true;
}

/* The usual case: the row on the page is the one to return, and nobody need be told. */
static pg_always_inline bool
fetch_plain(ZHeapIndexFetch *fetch, const ItemPointerData *tid, Snapshot snapshot, TupleTableSlot *slot)
{
	Page		page = BufferGetPage(fetch->buffer);
	ZHeapReading reading;
	bool		plain;

	if (snapshot->snapshot_type != SNAPSHOT_MVCC || IsPastSnapshot(snapshot) || IsolationIsSerializable())
		return false;

	LockBuffer(fetch->buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(fetch->buffer);
	reading.row = zheap_get_row(fetch->buffer, ItemPointerGetOffsetNumberNoCheck(tid), &reading.length);
	plain = reading.row != NULL && !ZHeapRowIsDeleted(reading.row) &&
		sees_whole_chain(fetch, snapshot, page, ZHeapRowGetSlot(reading.row));
	if (plain)
	{
		zheap_version_start(&reading.version, page, ZHeapRowGetSlot(reading.row));
		zheap_slot_store(slot, fetch->base.rel, tid, &reading);
	}
	LockBuffer(fetch->buffer, BUFFER_LOCK_UNLOCK);
	return plain;
}

/* For an index in which all of a row's versions have the same entry. */
bool
zheap_index_fetch_tuple(IndexFetchTableData *data, ItemPointer tid, Snapshot snapshot,
						TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) data;
	bool		found = true;

	*call_again = false;
	fetch->buffer = ReleaseAndReadBuffer(fetch->buffer, data->rel,
										 ItemPointerGetBlockNumber(tid));
	if (!fetch_plain(fetch, tid, snapshot, slot))
		found = zheap_fetch_from(data->rel, fetch->buffer, tid, snapshot, slot, all_dead);
	else if (all_dead != NULL)
		*all_dead = false;
	RecheckPastSnapshot(snapshot);
	return found;
}

static DistantVersion *
remember_distant(ZHeapIndexFetch *fetch, const ItemPointerData *tid, TupleTableSlot *visible)
{
	DistantVersion *version;

	if (fetch->distant_context == NULL)
		fetch->distant_context = AllocSetContextCreate(GetMemoryChunkContext(fetch),
													   "zheap distant versions",
													   ALLOCSET_DEFAULT_SIZES);
	if (fetch->distant == NULL ||
		MemoryContextMemAllocated(fetch->distant_context, true) > work_mem * (Size) 1024)
	{
		HASHCTL		ctl = {
			.keysize = sizeof(ItemPointerData),
			.entrysize = sizeof(DistantVersion),
			.hcxt = fetch->distant_context
		};

		fetch->distant = NULL;
		MemoryContextReset(fetch->distant_context);
		fetch->distant = hash_create("zheap distant versions", 16, &ctl,
									 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}

	version = hash_search(fetch->distant, tid, HASH_ENTER, NULL);
	version->row = NULL;
	version->reported = (ZHeapLink)
	{
		0
	};
	if (visible != NULL)
	{
		version->length = zheap_slot_of(visible)->length;
		version->row = memcpy(MemoryContextAlloc(fetch->distant_context, version->length),
							  zheap_slot_of(visible)->row, version->length);
	}
	return version;
}

static bool
entry_has_keys_of(IndexScanDesc scan, TupleTableSlot *slot, const char *row, int length)
{
	bool		matches;

	ExecClearTuple(slot);
	zheap_slot_point_at(slot, row, length);
	matches = IndexEntryHasKeysOf(scan->indexRelation, scan->xs_itup, slot);
	ExecClearTuple(slot);
	return matches;
}

/*
 * A serializable reader depends on whoever gives a row a key that it looks for.  For a row
 * that is remembered, each change is looked at only once, so every new key counts.
 */
static void
check_conflicts_with_rekeyers(IndexScanDesc scan, Buffer buffer, TupleTableSlot *slot,
							  DistantVersion *known)
{
	ZHeapVision vision = zheap_snapshot_vision(scan->xs_snapshot);
	ZHeapKeyHistory history;

	vision.exact_status = true;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_read_key_history(buffer, ItemPointerGetOffsetNumber(&scan->xs_heaptid), &vision,
						   known != NULL ? &known->reported : NULL, &history);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (known != NULL)
		known->reported = history.newest;

	/* A version that we do not see may have lost its TOAST values. */
	foreach_ptr(ZHeapPastVersion, version, history.versions)
	{
		if (version->recent &&
			(known != NULL || (ZHeapRowGetInfo(version->row) & ZHEAP_HASEXTERNAL) ||
			 entry_has_keys_of(scan, slot, version->row, version->length)))
			zheap_check_conflict_out(scan->heapRelation, scan->xs_snapshot, &version->step);
		pfree(version->row);
	}
	list_free_deep(history.versions);
}

static bool
is_known_to_be_stale(IndexScanDesc scan, TupleTableSlot *slot, bool serializable)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) scan->xs_heapfetch;
	DistantVersion *known = hash_search(fetch->distant, &scan->xs_heaptid, HASH_FIND, NULL);

	if (known == NULL || (known->row != NULL && entry_has_keys_of(scan, slot, known->row, known->length)))
		return false;
	if (serializable)
		check_conflicts_with_rekeyers(scan, fetch->buffer, slot, known);
	return true;
}

/* Does everyone see the slot's version, so that its entry is the only one that counts? */
static bool
is_only_version(Relation rel, Buffer buffer, TupleTableSlot *slot)
{
	const ZHeapTupleTableSlot *zslot = zheap_slot_of(slot);
	ZHeapVision removable = zheap_removable_vision(rel, false);
	ZHeapReading reading;
	bool		only;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	only = zheap_reading_start(&reading, buffer, ItemPointerGetOffsetNumber(&slot->tts_tid)) &&
		reading.length == zslot->length && memcmp(reading.row, zslot->row, zslot->length) == 0 &&
		zheap_chain_is_seen(&removable, BufferGetPage(buffer), ZHeapRowGetSlot(reading.row)) &&
		zheap_death_is_durable(rel, buffer, &reading);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return only;
}

/* Does the entry find the version that has been fetched, if that is visible? */
static pg_noinline bool
judge_entry(IndexScanDesc scan, TupleTableSlot *slot, bool *all_dead, bool visible, bool peeked,
			int nunseen)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) scan->xs_heapfetch;
	Relation	rel = scan->heapRelation;
	DistantVersion *known = NULL;
	bool		stale = visible &&
		zheap_entry_may_be_stale(rel, scan->xs_snapshot, zheap_slot_of(slot)->row) &&
		!IndexEntryIsOf(scan->indexRelation, scan->xs_itup, slot);

	if (nunseen >= DISTANT_STEPS && scan->xs_snapshot->snapshot_type == SNAPSHOT_MVCC && (stale || !visible))
		known = remember_distant(fetch, &scan->xs_heaptid, visible ? slot : NULL);

	/* Only a leaf's LSN tells that an entry has come back to life. */
	if (stale && nunseen == 0 && RelationNeedsWAL(scan->indexRelation))
		*all_dead = is_only_version(rel, fetch->buffer, slot);

	if (peeked && nunseen > 0)
		check_conflicts_with_rekeyers(scan, fetch->buffer, slot, known);
	if (peeked && !stale)
		return zheap_fetch_from(rel, fetch->buffer, &scan->xs_heaptid, scan->xs_snapshot, slot, NULL);
	if (stale)
		ExecClearTuple(slot);
	return visible && !stale;
}

static pg_noinline bool
fetch_entry_slowly(IndexScanDesc scan, TupleTableSlot *slot, bool *all_dead)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) scan->xs_heapfetch;
	bool		peek = IsolationIsSerializable() && scan->xs_snapshot->snapshot_type == SNAPSHOT_MVCC;
	bool		visible;
	int			nunseen;

	if (fetch->distant != NULL && is_known_to_be_stale(scan, slot, peek))
		return false;

	visible = zheap_fetch_counting(scan->heapRelation, fetch->buffer, &scan->xs_heaptid,
								   scan->xs_snapshot, slot, all_dead, peek, &nunseen);
	return judge_entry(scan, slot, all_dead, visible, peek, nunseen);
}

/* For an index in which a row may have several entries. */
bool
zheap_index_fetch_entry(IndexScanDesc scan, TupleTableSlot *slot, bool *all_dead)
{
	ZHeapIndexFetch *fetch = (ZHeapIndexFetch *) scan->xs_heapfetch;
	bool		found;

	fetch->buffer = ReleaseAndReadBuffer(fetch->buffer, scan->heapRelation,
										 ItemPointerGetBlockNumber(&scan->xs_heaptid));
	if (!fetch_plain(fetch, &scan->xs_heaptid, scan->xs_snapshot, slot))
		found = fetch_entry_slowly(scan, slot, all_dead);
	else
		found = likely(!zheap_entry_may_be_stale(scan->heapRelation, scan->xs_snapshot,
												 ((ZHeapTupleTableSlot *) slot)->row)) ||
			judge_entry(scan, slot, all_dead, true, false, 0);
	RecheckPastSnapshot(scan->xs_snapshot);
	return found;
}

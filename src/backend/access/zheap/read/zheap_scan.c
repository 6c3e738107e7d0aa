/*-------------------------------------------------------------------------
 *
 * zheap_scan.c
 *	  Scan descriptors, and scans over a range of blocks.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_scan.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/syncscan.h"
#include "access/tablehistory.h"
#include "access/xact.h"
#include "access/zheap/read.h"
#include "miscadmin.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"
#include "storage/predicate.h"

static BlockNumber
next_block_serial(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	ZHeapScan	scan = private_data;
	BlockNumber block;

	if (scan->ahead < 0 || scan->ahead >= scan->count)
	{
		/* Have the next scan start where this one did. */
		if ((scan->base.rs_flags & SO_ALLOW_SYNC) && scan->ahead > 0)
			ss_report_location(scan->base.rs_rd, scan->start);
		return InvalidBlockNumber;
	}

	block = (scan->start + scan->ahead) % scan->nblocks;
	scan->ahead += scan->direction;
	if ((scan->base.rs_flags & SO_ALLOW_SYNC) && ScanDirectionIsForward(scan->direction))
		ss_report_location(scan->base.rs_rd, block);
	return block;
}

static BlockNumber
next_block_parallel(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	ZHeapScan	scan = private_data;

	return table_block_parallelscan_nextpage(scan->base.rs_rd, &scan->worker,
											 (ParallelBlockTableScanDesc) scan->base.rs_parallel);
}

static BlockNumber
next_block_bitmap(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	ZHeapScan	scan = private_data;
	TBMIterateResult *result = per_buffer_data;

	/* Later blocks hold nothing visible, but may hold conflicts. */
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!tbm_iterate(&scan->base.st.rs_tbmiterator, result))
			return InvalidBlockNumber;
	} while (result->blockno >= scan->nblocks && !IsolationIsSerializable());
	return result->blockno;
}

static void
leave_page(ZHeapScan scan)
{
	if (BufferIsValid(scan->buffer))
		ReleaseBuffer(scan->buffer);
	scan->buffer = InvalidBuffer;
	scan->nrows = 0;
	scan->index = -1;
}

/* As in heap, only a large table gets a ring of buffers or a shared start. */
static void
start_over(ZHeapScan scan, ScanKey keys, bool first_time)
{
	TableScanDesc desc = &scan->base;
	bool		large;

	scan->nblocks = desc->rs_parallel ?
		((ParallelBlockTableScanDesc) desc->rs_parallel)->phs_nblocks :
		RelationGetNumberOfBlocks(desc->rs_rd);
	large = !RelationUsesLocalBuffers(desc->rs_rd) && scan->nblocks > NBuffers / 4;

	if (first_time && large && (desc->rs_flags & SO_ALLOW_STRAT))
		scan->strategy = GetAccessStrategy(BAS_BULKREAD);
	if (!large || !synchronize_seqscans || desc->rs_parallel)
		desc->rs_flags &= ~SO_ALLOW_SYNC;

	if (first_time && (desc->rs_flags & SO_ALLOW_SYNC))
		scan->start = ss_get_location(desc->rs_rd, scan->nblocks);
	scan->count = scan->nblocks;
	scan->started = false;
	leave_page(scan);

	if (keys != NULL && desc->rs_nkeys > 0)
		memcpy(desc->rs_key, keys, desc->rs_nkeys * sizeof(ScanKeyData));
	if (desc->rs_flags & SO_TYPE_SEQSCAN)
		pgstat_count_heap_scan(desc->rs_rd);
}

static ReadStream *
begin_stream(ZHeapScan scan)
{
	TableScanDesc desc = &scan->base;

	if (desc->rs_flags & (SO_TYPE_SEQSCAN | SO_TYPE_TIDRANGESCAN))
		return read_stream_begin_relation(READ_STREAM_SEQUENTIAL | READ_STREAM_USE_BATCHING,
										  scan->strategy, desc->rs_rd, MAIN_FORKNUM,
										  desc->rs_parallel ? next_block_parallel : next_block_serial,
										  scan, 0);
	if (desc->rs_flags & SO_TYPE_BITMAPSCAN)
		return read_stream_begin_relation(READ_STREAM_USE_BATCHING, scan->strategy,
										  desc->rs_rd, MAIN_FORKNUM,
										  next_block_bitmap, scan,
										  sizeof(TBMIterateResult));
	return NULL;
}

/* Only a scan under an MVCC snapshot copies whole pages; others fetch row by row. */
TableScanDesc
zheap_scan_begin(Relation rel, Snapshot snapshot, int nkeys, ScanKey keys,
				 ParallelTableScanDesc parallel, uint32 flags)
{
	ZHeapScan	scan = palloc0_object(ZHeapScanData);

	RelationIncrementReferenceCount(rel);
	scan->base.rs_rd = rel;
	scan->base.rs_snapshot = snapshot;
	scan->base.rs_nkeys = nkeys;
	scan->base.rs_key = nkeys > 0 ? palloc_array(ScanKeyData, nkeys) : NULL;
	scan->base.rs_flags = flags;
	scan->base.rs_parallel = parallel;

	/* ANALYZE brings no snapshot. */
	scan->use_view = snapshot == NULL || snapshot->snapshot_type == SNAPSHOT_MVCC;
	scan->vision = snapshot != NULL && scan->use_view ?
		zheap_snapshot_vision(snapshot) : zheap_latest_vision(InvalidCommandId);
	zheap_view_init(&scan->view);
	scan->view.lock_rows = (flags & SO_TYPE_BITMAPSCAN) && IsolationIsSerializable() &&
		scan->vision.snapshot != NULL;

	if (flags & (SO_TYPE_SEQSCAN | SO_TYPE_SAMPLESCAN))
		PredicateLockRelation(rel, snapshot);

	start_over(scan, keys, true);
	scan->stream = begin_stream(scan);
	return &scan->base;
}

void
zheap_scan_rescan(TableScanDesc desc, ScanKey keys, bool set_params, bool allow_strat,
				  bool allow_sync, bool allow_pagemode)
{
	ZHeapScan	scan = (ZHeapScan) desc;

	if (set_params && !allow_sync)
	{
		desc->rs_flags &= ~SO_ALLOW_SYNC;
		scan->start = 0;
	}
	if (scan->stream != NULL)
		read_stream_reset(scan->stream);
	start_over(scan, keys, false);
}

void
zheap_scan_end(TableScanDesc desc)
{
	ZHeapScan	scan = (ZHeapScan) desc;

	leave_page(scan);
	zheap_slot_call_in(&scan->loan);
	zheap_view_free(&scan->view);
	if (scan->stream != NULL)
		read_stream_end(scan->stream);
	if (scan->strategy != NULL)
		FreeAccessStrategy(scan->strategy);

	RelationDecrementReferenceCount(desc->rs_rd);
	if (desc->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(desc->rs_snapshot);
	if (desc->rs_key != NULL)
		pfree(desc->rs_key);
	pfree(scan);
}

/* Confine a scan that has not started to these blocks, or those that exist. */
void
zheap_scan_limit(ZHeapScan scan, BlockNumber start, BlockNumber count)
{
	Assert(!scan->started);
	scan->start = Min(start, scan->nblocks);
	scan->count = Min(count, scan->nblocks - scan->start);
}

/* The next page, pinned.  Past either end, the scan is as if just begun. */
Buffer
zheap_scan_next_buffer(ZHeapScan scan, ScanDirection direction)
{
	Buffer		buffer;

	CHECK_FOR_INTERRUPTS();
	if (!scan->started || direction != scan->direction)
	{
		read_stream_reset(scan->stream);
		if (scan->started)
			scan->ahead = scan->current + direction;
		else if (scan->base.rs_parallel != NULL)
			table_block_parallelscan_startblock_init(scan->base.rs_rd, &scan->worker,
													 (ParallelBlockTableScanDesc) scan->base.rs_parallel);
		else
			scan->ahead = ScanDirectionIsForward(direction) ? 0 : (int64) scan->count - 1;
		scan->direction = direction;
	}

	buffer = read_stream_next_buffer(scan->stream, NULL);
	scan->started = BufferIsValid(buffer);
	if (scan->started)
		scan->current = ((int64) BufferGetBlockNumber(buffer) + scan->nblocks - scan->start) %
			scan->nblocks;
	return buffer;
}

/*
 * Fill the scan's view from a pinned page, and release that.  "slot", if given,
 * is about to get a new row, so it need not keep its old one.
 */
void
zheap_scan_view_page(ZHeapScan scan, Buffer buffer, TupleTableSlot *slot,
					 const OffsetNumber *offsets, int noffsets)
{
	if (slot != NULL)
		ExecClearTuple(slot);
	zheap_slot_call_in(&scan->loan);

	scan->nrows = 0;
	scan->index = -1;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_view_build(&scan->view, scan->base.rs_rd, buffer, &scan->vision,
					 offsets, noffsets);
	UnlockReleaseBuffer(buffer);
	RecheckPastSnapshot(scan->base.rs_snapshot);
	scan->nrows = scan->view.nrows;
}

static bool
enter_next_page(ZHeapScan scan, ScanDirection direction, TupleTableSlot *slot)
{
	Buffer		buffer;

	leave_page(scan);
	buffer = zheap_scan_next_buffer(scan, direction);
	if (!BufferIsValid(buffer))
		return false;

	if (scan->use_view)
		zheap_scan_view_page(scan, buffer, slot, NULL, 0);
	else
	{
		scan->buffer = buffer;
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		zheap_check_page(buffer);
		scan->nrows = PageGetMaxOffsetNumber(BufferGetPage(buffer));
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}

	if (ScanDirectionIsBackward(direction))
		scan->index = scan->nrows;
	return true;
}

static bool
fetch_current(ZHeapScan scan, TupleTableSlot *slot)
{
	ItemPointerData tid;

	if (scan->use_view)
	{
		zheap_scan_return_row(scan, scan->index, slot);
		return true;
	}
	ItemPointerSet(&tid, BufferGetBlockNumber(scan->buffer), scan->index + 1);
	return zheap_fetch_from(scan->base.rs_rd, scan->buffer, &tid,
							scan->base.rs_snapshot, slot, NULL);
}

static bool
matches_keys(TableScanDesc desc, TupleTableSlot *slot)
{
	for (int i = 0; i < desc->rs_nkeys; i++)
	{
		ScanKey		key = &desc->rs_key[i];
		bool		isnull;
		Datum		value = key->sk_attno > 0 ? slot_getattr(slot, key->sk_attno, &isnull) :
			slot_getsysattr(slot, key->sk_attno, &isnull);

		if (isnull || (key->sk_flags & SK_ISNULL) ||
			!DatumGetBool(FunctionCall2Coll(&key->sk_func, key->sk_collation, value,
											key->sk_argument)))
			return false;
	}
	return true;
}

static pg_noinline bool
find_next_row(ZHeapScan scan, ScanDirection direction, TupleTableSlot *slot)
{
	for (;;)
	{
		scan->index += direction;
		if (scan->index >= 0 && scan->index < scan->nrows)
		{
			if (fetch_current(scan, slot) && matches_keys(&scan->base, slot))
				return true;
		}
		else if (!enter_next_page(scan, direction, slot))
		{
			ExecClearTuple(slot);
			return false;
		}
	}
}

bool
zheap_scan_getnextslot(TableScanDesc desc, ScanDirection direction, TupleTableSlot *slot)
{
	ZHeapScan	scan = (ZHeapScan) desc;

	if (likely(ScanDirectionIsForward(direction) && scan->index + 1 < scan->nrows &&
			   scan->use_view && desc->rs_nkeys == 0))
		zheap_scan_return_row(scan, ++scan->index, slot);
	else if (!find_next_row(scan, direction, slot))
		return false;

	pgstat_count_heap_getnext(desc->rs_rd);
	return true;
}

void
zheap_scan_set_tidrange(TableScanDesc desc, ItemPointer mintid, ItemPointer maxtid)
{
	BlockNumber first = ItemPointerGetBlockNumberNoCheck(mintid);
	BlockNumber last = Min(ItemPointerGetBlockNumberNoCheck(maxtid), MaxBlockNumber);

	zheap_scan_limit((ZHeapScan) desc, first, first <= last ? last - first + 1 : 0);
	desc->st.tidrange.rs_mintid = *mintid;
	desc->st.tidrange.rs_maxtid = *maxtid;
}

bool
zheap_scan_getnextslot_tidrange(TableScanDesc desc, ScanDirection direction,
								TupleTableSlot *slot)
{
	while (find_next_row((ZHeapScan) desc, direction, slot))
	{
		if (ItemPointerCompare(&slot->tts_tid, &desc->st.tidrange.rs_mintid) >= 0 &&
			ItemPointerCompare(&slot->tts_tid, &desc->st.tidrange.rs_maxtid) <= 0)
		{
			pgstat_count_heap_getnext(desc->rs_rd);
			return true;
		}
	}
	return false;
}

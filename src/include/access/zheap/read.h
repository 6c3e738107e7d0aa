/*-------------------------------------------------------------------------
 *
 * read.h
 *	  Reading zheap tables: scans, and fetching rows by their TID.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/read.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_READ_H
#define ZHEAP_READ_H

#include "access/genam.h"
#include "access/relscan.h"
#include "access/skey.h"
#include "access/tableam.h"
#include "access/tableam_ext.h"
#include "access/zheap/slot.h"
#include "storage/bufmgr.h"
#include "storage/read_stream.h"

/* zheap_scan.c */

typedef struct ZHeapScanData
{
	TableScanDescData base;

	/* The scan covers "count" blocks from "start", wrapping at "nblocks". */
	BlockNumber nblocks;
	BlockNumber start;
	BlockNumber count;
	BufferAccessStrategy strategy;
	ReadStream *stream;
	ParallelBlockTableScanWorkerData worker;

	bool		started;
	ScanDirection direction;
	int64		current;		/* these two count from "start" */
	int64		ahead;			/* the stream's next block */

	/* With an MVCC snapshot, rows come from the view; else one at a time. */
	bool		use_view;
	ZHeapVision vision;
	ZHeapView	view;
	TupleTableSlot *loan;
	Buffer		buffer;			/* pinned only without a view */
	int			nrows;			/* in the view, or offsets on the page */
	int			index;			/* of the row returned last */
	bool		recheck;		/* for a bitmap scan */
} ZHeapScanData;

typedef ZHeapScanData *ZHeapScan;

extern TableScanDesc zheap_scan_begin(Relation rel, Snapshot snapshot, int nkeys,
									  ScanKey keys, ParallelTableScanDesc parallel,
									  uint32 flags);
extern void zheap_scan_end(TableScanDesc desc);
extern void zheap_scan_rescan(TableScanDesc desc, ScanKey keys, bool set_params,
							  bool allow_strat, bool allow_sync, bool allow_pagemode);
extern bool zheap_scan_getnextslot(TableScanDesc desc, ScanDirection direction,
								   TupleTableSlot *slot);
extern void zheap_scan_set_tidrange(TableScanDesc desc, ItemPointer mintid,
									ItemPointer maxtid);
extern bool zheap_scan_getnextslot_tidrange(TableScanDesc desc, ScanDirection direction,
											TupleTableSlot *slot);
extern void zheap_scan_limit(ZHeapScan scan, BlockNumber start, BlockNumber count);
extern Buffer zheap_scan_next_buffer(ZHeapScan scan, ScanDirection direction);
extern void zheap_scan_view_page(ZHeapScan scan, Buffer buffer, TupleTableSlot *slot,
								 const OffsetNumber *offsets, int noffsets);

/* Put a row of the scan's view in a slot. */
static inline void
zheap_scan_return_row(ZHeapScan scan, int index, TupleTableSlot *slot)
{
	zheap_slot_lend(slot, &scan->loan, &scan->view, &scan->view.rows[index]);
	slot->tts_tableOid = RelationGetRelid(scan->base.rs_rd);
}

/* For the kinds of scan that can return rows only from a view. */
static inline void
zheap_scan_require_view(const ZHeapScanData *scan)
{
	if (!scan->use_view)
		elog(ERROR, "this kind of zheap scan needs an MVCC snapshot");
}

/* zheap_bitmap.c */
extern bool zheap_scan_bitmap_next_tuple(TableScanDesc desc, TupleTableSlot *slot,
										 bool *recheck, uint64 *lossy_pages,
										 uint64 *exact_pages);

/* zheap_sample.c */
extern bool zheap_scan_sample_next_block(TableScanDesc desc,
										 struct SampleScanState *state);
extern bool zheap_scan_sample_next_tuple(TableScanDesc desc,
										 struct SampleScanState *state,
										 TupleTableSlot *slot);

/* zheap_analyze.c */
extern bool zheap_scan_analyze_next_block(TableScanDesc desc, ReadStream *stream);
extern bool zheap_scan_analyze_next_tuple(TableScanDesc desc, TransactionId oldest_xmin,
										  double *liverows, double *deadrows,
										  TupleTableSlot *slot);

/* zheap_changes.c */
extern bool zheap_has_replaced_rows(Relation rel);
extern void zheap_scan_changes(Relation rel, TimestampTz since, TimestampTz until,
							   TableChangeCallback callback, void *arg);

/* zheap_fetch.c */
/* The buffer manager would take an invalid TID's block for a call to extend. */
static inline BlockNumber
zheap_block_of(const ItemPointerData *tid)
{
	if (unlikely(ItemPointerGetBlockNumberNoCheck(tid) == InvalidBlockNumber))
		elog(ERROR, "invalid TID for a zheap row");
	return ItemPointerGetBlockNumberNoCheck(tid);
}

/* A command that puts off changes comes back to their page for each row. */
static inline Buffer
zheap_pin_page(Relation rel, BlockNumber block, BufferAccessStrategy strategy)
{
	if (!zheap_has_pending() || ZHeapMyPending.rel != rel || ZHeapMyPending.hold->block != block)
		return ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	IncrBufferRefCount(ZHeapMyPending.buffer);
	return ZHeapMyPending.buffer;
}

static inline Buffer
zheap_pin_page_of(Relation rel, const ItemPointerData *tid)
{
	return zheap_pin_page(rel, zheap_block_of(tid), NULL);
}

pg_noreturn extern void zheap_report_lost_row(Buffer buffer, const ItemPointerData *tid);
extern bool zheap_fetch_counting(Relation rel, Buffer buffer, const ItemPointerData *tid,
								 Snapshot snapshot, TupleTableSlot *slot, bool *all_dead,
								 bool peek, int *nunseen);

static inline bool
zheap_fetch_from(Relation rel, Buffer buffer, const ItemPointerData *tid, Snapshot snapshot,
				 TupleTableSlot *slot, bool *all_dead)
{
	int			nunseen;

	return zheap_fetch_counting(rel, buffer, tid, snapshot, slot, all_dead, false, &nunseen);
}

extern Buffer zheap_share_page(Relation rel, const ItemPointerData *tid);
extern bool zheap_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot,
									TupleTableSlot *slot);
extern bool zheap_tuple_tid_valid(TableScanDesc desc, ItemPointer tid);
extern void zheap_get_latest_tid(TableScanDesc desc, ItemPointer tid);
extern bool zheap_tuple_satisfies_snapshot(Relation rel, TupleTableSlot *slot,
										   Snapshot snapshot);

/* zheap_index_fetch.c */
extern IndexFetchTableData *zheap_index_fetch_begin(Relation rel);
extern void zheap_index_fetch_reset(IndexFetchTableData *data);
extern void zheap_index_fetch_end(IndexFetchTableData *data);
extern bool zheap_index_fetch_tuple(IndexFetchTableData *data, ItemPointer tid,
									Snapshot snapshot, TupleTableSlot *slot,
									bool *call_again, bool *all_dead);
extern bool zheap_index_fetch_entry(IndexScanDesc scan, TupleTableSlot *slot, bool *all_dead);

/* zheap_toast.c */

/* The columns are numbered as by pull_varattnos(), and may be the whole row. */
static inline bool
zheap_column_is_among(int index, const Bitmapset *columns)
{
	return bms_is_member(index + 1 - FirstLowInvalidHeapAttributeNumber, columns) ||
		bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, columns);
}

extern void zheap_fetch_toast_slice(Relation rel, Oid id, int32 value_size, int32 start,
									int32 length, struct varlena *result);
extern bool zheap_toasted_values_remain(TupleTableSlot *slot, const Bitmapset *columns,
										bool keep);

/* zheap_refetch.c */
extern void zheap_expect_company(Buffer buffer);
extern void zheap_refetch_row(Relation rel, ItemPointer tid, Snapshot scanned,
							  TupleTableSlot *slot);
extern bool zheap_fetch_as_of(Relation rel, ItemPointer tid, CommandId cid,
							  TupleTableSlot *slot);
extern bool zheap_fetch_replaced(Relation rel, ItemPointer tid,
								 TupleTableSlot *slot);

#endif							/* ZHEAP_READ_H */

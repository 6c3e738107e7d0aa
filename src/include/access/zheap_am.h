/*-------------------------------------------------------------------------
 *
 * zheap_am.h
 *	  The callbacks of the zheap table access method, and its scan descriptor.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap_am.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_AM_H
#define ZHEAP_AM_H

#include "access/relscan.h"
#include "access/skey.h"
#include "access/zheap_slot.h"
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

/* zheap_sample.c: scans whose blocks someone else chooses */
extern BlockNumber zheap_bitmap_next_block(ReadStream *stream, void *private_data,
										   void *per_buffer_data);
extern bool zheap_scan_bitmap_next_tuple(TableScanDesc desc, TupleTableSlot *slot,
										 bool *recheck, uint64 *lossy_pages,
										 uint64 *exact_pages);
extern bool zheap_scan_sample_next_block(TableScanDesc desc,
										 struct SampleScanState *state);
extern bool zheap_scan_sample_next_tuple(TableScanDesc desc,
										 struct SampleScanState *state,
										 TupleTableSlot *slot);
extern bool zheap_scan_analyze_next_block(TableScanDesc desc, ReadStream *stream);
extern bool zheap_scan_analyze_next_tuple(TableScanDesc desc, TransactionId oldest_xmin,
										  double *liverows, double *deadrows,
										  TupleTableSlot *slot);

/* zheap_fetch.c */
pg_noreturn extern void zheap_report_lost_row(Buffer buffer, const ItemPointerData *tid);
extern bool zheap_fetch_from(Relation rel, Buffer buffer, const ItemPointerData *tid,
							 Snapshot snapshot, TupleTableSlot *slot, bool *all_dead);
extern IndexFetchTableData *zheap_index_fetch_begin(Relation rel);
extern void zheap_index_fetch_reset(IndexFetchTableData *data);
extern void zheap_index_fetch_end(IndexFetchTableData *data);
extern bool zheap_index_fetch_tuple(IndexFetchTableData *data, ItemPointer tid,
									Snapshot snapshot, TupleTableSlot *slot,
									bool *call_again, bool *all_dead);
extern bool zheap_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot,
									TupleTableSlot *slot);
extern bool zheap_tuple_tid_valid(TableScanDesc desc, ItemPointer tid);
extern void zheap_get_latest_tid(TableScanDesc desc, ItemPointer tid);
extern bool zheap_tuple_satisfies_snapshot(Relation rel, TupleTableSlot *slot,
										   Snapshot snapshot);

/* zheap_insert.c */
extern void zheap_tuple_insert(Relation rel, TupleTableSlot *slot, CommandId cid,
							   int options, struct BulkInsertStateData *bistate);
extern void zheap_tuple_insert_speculative(Relation rel, TupleTableSlot *slot,
										   CommandId cid, int options,
										   struct BulkInsertStateData *bistate,
										   uint32 token);
extern void zheap_tuple_complete_speculative(Relation rel, TupleTableSlot *slot,
											 uint32 token, bool succeeded);
extern void zheap_multi_insert(Relation rel, TupleTableSlot **slots, int nslots,
							   CommandId cid, int options,
							   struct BulkInsertStateData *bistate);

/* zheap_update.c */
extern TM_Result zheap_tuple_update(Relation rel, ItemPointer tid, TupleTableSlot *slot,
									CommandId cid, Snapshot snapshot, Snapshot crosscheck,
									bool wait, TM_FailureData *tmfd,
									LockTupleMode *lockmode,
									TU_UpdateIndexes *update_indexes);
extern TM_Result zheap_tuple_delete(Relation rel, ItemPointer tid, CommandId cid,
									Snapshot snapshot, Snapshot crosscheck, bool wait,
									TM_FailureData *tmfd, bool changing_partition);

/* zheap_lock.c */
extern TM_Result zheap_tuple_lock(Relation rel, ItemPointer tid, Snapshot snapshot,
								  TupleTableSlot *slot, CommandId cid,
								  LockTupleMode mode, LockWaitPolicy policy,
								  uint8 flags, TM_FailureData *tmfd);

/* zheap_history.c */

/* A version of a row, with the change that made it or that ended it. */
typedef struct ZHeapPastVersion
{
	char	   *row;
	int			length;
	bool		recent;			/* else there is no step: all see its making */
	ZHeapStep	step;
} ZHeapPastVersion;

typedef struct ZHeapHistory
{
	List	   *versions;		/* newest first; NIL if nobody can see any */
	bool		removed;
	ZHeapStep	removal;
} ZHeapHistory;

extern void zheap_read_history(Buffer buffer, OffsetNumber offset,
							   const ZHeapVision *removable, ZHeapHistory *history);
extern ZHeapVision zheap_cutoff_vision(TransactionId oldest_xmin);

/* zheap_index.c */
extern double zheap_index_build_range_scan(Relation rel, Relation index,
										   struct IndexInfo *info, bool allow_sync,
										   bool anyvisible, bool progress,
										   BlockNumber start, BlockNumber count,
										   IndexBuildCallback callback,
										   void *callback_state, TableScanDesc desc);
extern void zheap_index_validate_scan(Relation rel, Relation index,
									  struct IndexInfo *info, Snapshot snapshot,
									  struct ValidateIndexState *state);

/* zheap_index_delete.c */
extern TransactionId zheap_index_delete_tuples(Relation rel, TM_IndexDeleteOp *op);

/* zheap_vacuum.c */
extern void zheap_vacuum(Relation rel, struct VacuumParams *params,
						 BufferAccessStrategy strategy);

/* zheap_truncate.c */
extern BlockNumber zheap_truncate_empty_tail(Relation rel, BlockNumber nblocks,
											 BlockNumber nonempty, int elevel,
											 BufferAccessStrategy strategy);

/* zheap_rewrite.c */
extern void zheap_copy_for_cluster(Relation old_rel, Relation new_rel, Relation index,
								   bool use_sort, TransactionId oldest_xmin,
								   TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
								   double *num_tuples, double *tups_vacuumed,
								   double *tups_recently_dead);

#endif							/* ZHEAP_AM_H */

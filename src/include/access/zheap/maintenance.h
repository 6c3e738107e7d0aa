/*-------------------------------------------------------------------------
 *
 * maintenance.h
 *	  zheap's work on whole tables: index builds, VACUUM, rewrites and files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/maintenance.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_MAINTENANCE_H
#define ZHEAP_MAINTENANCE_H

#include "access/tidstore.h"
#include "access/zheap/write.h"

/* zheap_index_build.c */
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

/* zheap_stale.c */
typedef struct ZHeapEntryJudge ZHeapEntryJudge;

extern ZHeapEntryJudge *zheap_judge_begin(Relation rel, Relation index, const ZHeapVision *removable);
extern bool zheap_entry_is_stale(IndexTuple entry, ItemPointer tid, void *judge);
extern void zheap_judge_end(ZHeapEntryJudge *judge);

/* zheap_sweep.c */

/* Of a page that has rows to settle. */
typedef struct ZHeapSweptPage
{
	BlockNumber block;
	uint32		sequence;
	uint64		first_number;	/* of its rows, among all such pages' */
} ZHeapSweptPage;

/*
 * Removes the stale entries of rekeyed rows, under the lock that VACUUM takes:
 *
 *	zheap_sweep_begin
 *		zheap_sweep_note_page for pages in ascending order
 *		zheap_sweep_index for each index that IndexMayRepeatTids()
 *		zheap_sweep_settle for each of "pages"
 *	zheap_sweep_end
 */
typedef struct ZHeapSweep
{
	Relation	rel;
	const ZHeapVision *removable;
	int64		nrows;
	BlockNumber nblocks;		/* that have any of them */
	TidStore   *rekeyed;
	TidStore   *quiet;			/* those whose one version everyone sees */
	int64		nquiet;
	uint64		nnumbers;
	int			npages;
	int			capacity;
	ZHeapSweptPage *pages;
	MemoryContext context;
} ZHeapSweep;

extern ZHeapSweep *zheap_sweep_begin(Relation rel, const ZHeapVision *removable, Size max_bytes);
extern void zheap_sweep_note_page(ZHeapSweep *sweep, Buffer buffer);
extern IndexBulkDeleteResult *zheap_sweep_index(ZHeapSweep *sweep, IndexVacuumInfo *info,
												IndexBulkDeleteResult *stats, TidStore *dead);
extern int	zheap_sweep_settle(ZHeapSweep *sweep, const ZHeapSweptPage *page, Buffer buffer);
extern Size zheap_sweep_memory(const ZHeapSweep *sweep);
extern void zheap_sweep_end(ZHeapSweep *sweep);

/* zheap_vacuum.c */
extern void zheap_vacuum(Relation rel, struct VacuumParams *params,
						 BufferAccessStrategy strategy);

/* zheap_truncate.c */
extern bool zheap_lock_politely(Relation rel, int patience);
extern bool zheap_worth_truncating(BlockNumber nblocks, BlockNumber nonempty);
extern BlockNumber zheap_truncate_empty_tail(Relation rel, BlockNumber nblocks,
											 BlockNumber nonempty, int patience, int elevel,
											 BufferAccessStrategy strategy);

/* zheap_rewrite.c */
extern void zheap_copy_for_cluster(Relation old_rel, Relation new_rel, Relation index,
								   bool use_sort, TransactionId oldest_xmin,
								   TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
								   double *num_tuples, double *tups_vacuumed,
								   double *tups_recently_dead);

/* zheap_storage.c */
extern void zheap_nontransactional_truncate(Relation rel);
extern void zheap_copy_data(Relation rel, const RelFileLocator *locator);

/* zheap_planner.c */
extern void zheap_estimate_size(Relation rel, int32 *attr_widths, BlockNumber *pages,
								double *tuples, double *allvisfrac);

/* zheap_visit.c */
extern UndoVisitResult zheap_visit_page(Relation rel, BlockNumber block, UndoTask task);

#endif							/* ZHEAP_MAINTENANCE_H */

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

/* zheap_storage.c */
extern void zheap_nontransactional_truncate(Relation rel);
extern void zheap_copy_data(Relation rel, const RelFileLocator *locator);

/* zheap_planner.c */
extern void zheap_estimate_size(Relation rel, int32 *attr_widths, BlockNumber *pages,
								double *tuples, double *allvisfrac);

/* zheap_visit.c */
extern UndoVisitResult zheap_visit_page(Relation rel, BlockNumber block, UndoTask task);

#endif							/* ZHEAP_MAINTENANCE_H */

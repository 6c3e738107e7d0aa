/*-------------------------------------------------------------------------
 *
 * nbtretail.h
 *	  B-tree entries that are inserted, found, revived and removed by key and TID.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/nbtretail.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef NBTRETAIL_H
#define NBTRETAIL_H

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/xlogreader.h"

/* May this entry go?  Called with its leaf locked, and "tid" is one of the tuple's. */
typedef bool (*BTEntryCallback) (IndexTuple itup, ItemPointer tid, void *arg);

/* Lets btvacuumpage() say which tuple its callback is being asked about. */
typedef struct BTEntryJudge
{
	IndexTuple	itup;
	BTEntryCallback callback;
	void	   *arg;
} BTEntryJudge;

/* Where the last of a series of searches has ended.  It holds no pin. */
typedef struct BTFinger
{
	MemoryContext context;		/* the caller sets this, and zeroes the rest */
	BTScanInsert key;
	BlockNumber leaf;
	OffsetNumber offset;
} BTFinger;

/* Hears of each page that this process deletes, if set. */
extern PGDLLIMPORT void (*BTPageDeletedHook) (Relation rel, BlockNumber block);

/* nbtretail.c */
extern IndexTuple btfind_entry(Relation rel, Relation heaprel, IndexTuple itup);
extern bool btkeys_are_equal(Relation rel, IndexTuple a, IndexTuple b);
extern bool btkey_is_less(Relation rel, IndexTuple entry, IndexTuple bound);
extern bool btequal_is_identical(Relation rel);
extern int	btcompare_entries(const void *a, const void *b, void *rel);
extern int	btremove_entries(Relation rel, Relation heaprel, IndexTuple *entries, int count,
							 BTEntryCallback callback, void *arg);
extern IndexBulkDeleteResult *btbulkdelete_entries(IndexVacuumInfo *info,
												   IndexBulkDeleteResult *stats,
												   BTEntryCallback callback, void *arg);
extern bool btrecycle_page(Relation rel, Relation heaprel, BlockNumber block);

/* nbtsorted.c */
extern void btinsert_sorted(Relation rel, Relation heaprel, const IndexTuple *entries, int count,
							IndexUniqueCheck check);
extern bool btfind_gap(Relation rel, Relation heaprel, IndexTuple entry, IndexTuple *end);

/* nbtfinger.c */
extern Buffer btfind_first(Relation rel, BTFinger *finger, const Datum *values, ItemPointer tid);

/* nbtshrink.c */
extern double btestimate_free_share(Relation rel);
extern List *btfind_free_pages(Relation rel, int limit);
extern BlockNumber btshrink(Relation rel, Relation heaprel, List *targets,
							bool (*must_stop) (void *arg), void *arg);

/* nbtretail.c and nbtsorted.c, for the rest of nbtree */
extern bool _bt_revive(Relation rel, BTInsertState insertstate);
extern void _bt_redo_revive(XLogReaderState *record);
extern void _bt_redo_insert_sorted(XLogReaderState *record, Page page);
extern bool _bt_judge_entry(ItemPointer tid, void *judge);
extern char *_bt_borrow_workspace(void);
extern bool _bt_return_workspace(const char *space);

#endif							/* NBTRETAIL_H */

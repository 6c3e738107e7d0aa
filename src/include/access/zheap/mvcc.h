/*-------------------------------------------------------------------------
 *
 * mvcc.h
 *	  Reading zheap's undo: which version of a row one sees, and who locks it.
 *
 * Except where it says otherwise, all of this needs a checked page whose
 * content lock is held throughout.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/mvcc.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_MVCC_H
#define ZHEAP_MVCC_H

#include "access/tablebatch.h"
#include "access/zheap/chain.h"
#include "lib/ilist.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "utils/rel.h"

/* zheap_version.c */

/*
 * Names a version of a row.  Who made it is looked up only on demand: until
 * then "origin" merely leads to the chain that holds its record.
 */
typedef struct ZHeapVersion
{
	ZHeapLink	origin;			/* once resolved, a frozen link has no address */
	bool		resolved;		/* the search is done, and cmin set */
	bool		is_new;			/* we made it, and have not read it back */
	CommandId	cmin;
	TransactionId xmax;			/* who replaced or locked it, if we noticed */
	CommandId	cmax;			/* invalid for a lock */
} ZHeapVersion;

static inline void
zheap_version_start(ZHeapVersion *version, const PageData *page, int slot)
{
	static const ZHeapLink frozen = {{0}};

	version->origin = slot == ZHEAP_NO_SLOT ? frozen : *ZHeapPageGetLink(page, slot);
	version->resolved = version->is_new = false;
	version->xmax = InvalidTransactionId;
}

/* A row as one reader sees it. */
typedef struct ZHeapReading
{
	const char *row;			/* on the page, or in the reader's buffer */
	int			length;
	uint16		page_info;		/* these two are as on the page */
	uint8		page_state;
	bool		unborn;			/* "row" is its first version, unseen */
	bool		deleted;
	ZHeapVersion version;

	/* Of the unseen changes, those that have not aborted. */
	int			nunseen;
	ZHeapStep	oldest;
	ZHeapStep	newest;
	bool		key_changed;
	ZHeapStep	key_change;		/* the oldest by others to block KEY SHARE */
	bool		has_aborted;
} ZHeapReading;

static inline bool
zheap_reading_exists(const ZHeapReading *reading)
{
	return !reading->unborn && !reading->deleted;
}

extern bool zheap_read_row(Buffer buffer, OffsetNumber offset,
						   const ZHeapVision *vision, ZHeapRowBuffer *scratch,
						   ZHeapReading *reading);
extern bool zheap_reading_start(ZHeapReading *reading, Buffer buffer, OffsetNumber offset);
extern void zheap_reading_take_back(ZHeapReading *reading, const ZHeapStep *step,
									ZHeapRowBuffer *scratch);
extern int	zheap_undo_step(const ZHeapStep *step, char *row, int length);
extern void zheap_version_note_step(ZHeapVersion *version, const ZHeapStep *step);
extern bool zheap_last_change(Buffer buffer, OffsetNumber offset, ZHeapStep *step);

/* The moves of a row that have been followed so far.  Start with all zeroes. */
typedef struct ZHeapTrail
{
	uint64		nmoves;
	ItemPointerData landmark;
} ZHeapTrail;

extern void zheap_check_move(ZHeapTrail *trail, Relation rel, Buffer buffer,
							 const ItemPointerData *new_tid);

/* zheap_bookmark.c */
extern bool zheap_read_own_past(Relation rel, Buffer buffer, OffsetNumber offset,
								CommandId cid, ZHeapRowBuffer *scratch,
								ZHeapReading *reading);

/* zheap_origin.c: these need no page */
extern void zheap_version_resolve(ZHeapVersion *version, const ItemPointerData *tid);
extern bool zheap_version_is_mine(ZHeapVersion *version, const ItemPointerData *tid);

extern TransactionId zheap_version_xmin(ZHeapVersion *version, const ItemPointerData *tid,
										const char *row, int length);

/* Are these two resolved versions of a row sure to be the same? */
static inline bool
zheap_same_origin(ZHeapLink a, ZHeapLink b)
{
	return a.address == b.address && FullTransactionIdEquals(a.xid, b.xid);
}

/* zheap_removable.c */
extern ZHeapVision zheap_removable_vision(Relation rel, bool exact);
extern ZHeapVision zheap_without_history(ZHeapVision removable);
extern bool zheap_death_is_durable(Relation rel, Buffer buffer, const ZHeapReading *reading);

/* zheap_locker.c */

typedef struct ZHeapLocker
{
	FullTransactionId xid;
	TransactionId top_xid;
	LockTupleMode mode;
	bool		mine;
} ZHeapLocker;

static inline bool
zheap_modes_conflict(LockTupleMode a, LockTupleMode b)
{
	/* README.tuplock's table, given the order of the modes */
	return a + b >= LockTupleExclusive;
}

extern List *zheap_find_lockers(Buffer buffer, OffsetNumber offset);
extern void zheap_find_locked(Buffer buffer, bits8 *locked);

/* zheap_hold.c */

/*
 * Row locks of one xid on one page, kept in shared memory and not in undo (invariant 12).
 * The sets are changed under the page's exclusive lock.
 */
typedef struct ZHeapHold
{
	dlist_node	node;			/* in its bucket, if in use */
	bool		in_use;
	bool		changes;		/* its rows are about to be updated or deleted */
	bool		strong;			/* it may have more than KEY SHARE locks */
	RelFileLocator locator;
	BlockNumber block;
	Oid			relid;
	FullTransactionId xid;
	TransactionId top_xid;
	uint64		serial;			/* rises with each that its backend takes */
	bits8		rows[LockTupleExclusive + 1][ZHEAP_OFFSET_SET_SIZE];	/* by mode */
} ZHeapHold;

/* A backend's first is for changes, and the others for locks. */
#define ZHEAP_HOLDS_PER_BACKEND 9

extern Size zheap_hold_shmem_size(void);
extern void zheap_hold_shmem_init(void);
extern ZHeapHold *zheap_my_holds(void);
extern void zheap_hold_begin(ZHeapHold *hold, Relation rel, BlockNumber block, bool changes);
extern void zheap_hold_end(ZHeapHold *hold);
extern void zheap_hold_add(ZHeapHold *hold, OffsetNumber offset, LockTupleMode mode);
extern bool zheap_block_may_be_held(RelFileLocator locator, BlockNumber block);
extern List *zheap_add_holders(List *lockers, Relation rel, BlockNumber block, OffsetNumber offset,
							   bool skip_key_shares);
extern void zheap_add_held_rows(bits8 *rows, Relation rel, BlockNumber block);
extern TransactionId zheap_find_changer(Relation rel, BlockNumber block, OffsetNumber offset);

static inline bool
zheap_hold_is_on(const ZHeapHold *hold, Relation rel, BlockNumber block)
{
	return hold->block == block && RelFileLocatorEquals(hold->locator, rel->rd_locator);
}

/* The strongest LockTupleMode that it has on a row, or -1. */
static inline int
zheap_hold_mode(const ZHeapHold *hold, OffsetNumber offset)
{
	int			mode = LockTupleExclusive;

	while (mode >= 0 && !zheap_set_has(hold->rows[mode], offset))
		mode--;
	return mode;
}

/* zheap_pending.c */

typedef struct ZHeapPendingRow
{
	uint16		start;			/* in "bytes" */
	uint16		length;			/* 0 for a delete */
} ZHeapPendingRow;

/* What the current command has yet to do to one page.  It counts while it is the open batch. */
typedef struct ZHeapPending
{
	TableBatch	batch;
	Relation	rel;
	ZHeapHold  *hold;			/* says which rows */
	Buffer		buffer;			/* pinned by the current subtransaction */
	CommandId	cid;
	OffsetNumber first;
	OffsetNumber last;
	List	   *entries;		/* for indexes, in "context" */
	MemoryContext context;
	int			nbytes;
	ZHeapPendingRow rows[ZHEAP_MAX_OFFSET + 1]; /* by offset */
	char		bytes[BLCKSZ];
} ZHeapPending;

extern PGDLLIMPORT ZHeapPending ZHeapMyPending;

extern const ZHeapPendingRow *zheap_find_pending(Relation rel, const ItemPointerData *tid);
extern void zheap_note_pending(ZHeapVersion *version);

static inline bool
zheap_has_pending(void)
{
	return OpenTableBatch == &ZHeapMyPending.batch;
}

/* zheap_view.c */

typedef struct ZHeapViewRow
{
	char	   *row;
	uint16		length;
	OffsetNumber offset;
	uint16		capacity;		/* while rebuilding */
	bool		walked;			/* has an entry in "versions" */
	bool		absent;
} ZHeapViewRow;

/* The rows of a page that one reader sees, in private memory. */
typedef struct ZHeapView
{
	int			nrows;
	ZHeapViewRow *rows;			/* in offset order */
	int			nabsent;		/* rows that are dead, or whose insert aborted */
	OffsetNumber last_offset;
	BlockNumber block;
	char	   *page;			/* holds the slots, and most rows */

	bool		lock_rows;		/* set to take predicate locks on them */
	int			capacity;		/* of the arrays */
	ZHeapVersion *versions;		/* by offset */
	ZHeapLink  *origins;
	MemoryContext context;
	MemoryContext rebuilt;		/* rows that outgrew their place in "page" */
} ZHeapView;

extern void zheap_view_init(ZHeapView *view);
extern void zheap_view_free(ZHeapView *view);
extern void zheap_view_build(ZHeapView *view, Relation rel, Buffer buffer,
							 const ZHeapVision *vision,
							 const OffsetNumber *offsets, int noffsets);

/* zheap_bulk.c */
extern bool zheap_patch_together(ZHeapWalk *walk, ZHeapView *view);
extern void zheap_patch_following(ZHeapWalk *walk, const ZHeapStep *last, ZHeapView *view,
								  const uint16 *index_of);

/* zheap_predicate.c */
extern void zheap_predicate_lock(Relation rel, Snapshot snapshot, const ItemPointerData *tid,
								 const char *row, int length, ZHeapVersion *version);
extern void zheap_check_conflict_in(Relation rel, const ItemPointerData *tid,
									const char *row, int length);
extern void zheap_check_conflict_out(Relation rel, Snapshot snapshot,
									 const ZHeapStep *step);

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
	ZHeapLink	origin;			/* of the oldest version, as in ZHeapVersion */
	FullTransactionId newest_seen;	/* whoever sees this needs no other
									 * version */
} ZHeapHistory;

extern void zheap_read_history(Buffer buffer, OffsetNumber offset,
							   const ZHeapVision *removable, ZHeapHistory *history);

typedef struct ZHeapKeyHistory
{
	List	   *versions;		/* ZHeapPastVersions; NIL if the row is dead */
	int			nsteps;			/* changes of any kind that were taken back */
	ZHeapLink	newest;			/* the first of those */
	FullTransactionId newest_seen;
} ZHeapKeyHistory;

extern void zheap_read_key_history(Buffer buffer, OffsetNumber offset, const ZHeapVision *vision,
								   const ZHeapLink *stop, ZHeapKeyHistory *history);

/* zheap_settled.c: these need no page */

#define ZHEAP_SETTLED_MARKS 1024

extern PGDLLIMPORT pg_atomic_uint32 *ZHeapSettledMarks;

extern Size zheap_settled_shmem_size(void);
extern void zheap_settled_shmem_init(void);
extern void zheap_announce_settling(RelFileLocator locator);

/*
 * Having come from an index to a version of this row, must a reader compare the keys
 * (invariant 10)?
 */
static inline bool
zheap_entry_may_be_stale(Relation rel, Snapshot snapshot, const char *row)
{
	TransactionId mark =
		pg_atomic_read_u32(&ZHeapSettledMarks[rel->rd_locator.relNumber % ZHEAP_SETTLED_MARKS]);

	return ZHeapRowIsRekeyed(row) ||
		(mark != InvalidTransactionId &&
		 (snapshot->snapshot_type != SNAPSHOT_MVCC || (int32) (snapshot->xmax - mark) <= 0));
}

#endif							/* ZHEAP_MVCC_H */

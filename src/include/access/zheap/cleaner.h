/*-------------------------------------------------------------------------
 *
 * cleaner.h
 *	  The cleaner, which leaves VACUUM nothing to do on a zheap table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/cleaner.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_CLEANER_H
#define ZHEAP_CLEANER_H

#include "access/tidstore.h"
#include "access/zheap/backlog.h"
#include "access/zheap/maintenance.h"
#include "utils/timestamp.h"

/* The cleaner's unit of time is undo's round. */
static inline TimestampTz
zheap_rounds_after(TimestampTz start, double rounds)
{
	return TimestampTzPlusMilliseconds(start, (int64) Min(rounds * undo_discard_delay, INT_MAX));
}

/* The rest after a failure doubles, up to this power of two in rounds. */
#define ZHEAP_MAX_BACKOFF	10

/* zheap_tally.c */

/* In the order of pg_stat_zheap_cleaner's columns. */
typedef enum ZHeapTally
{
	ZHEAP_TALLY_ROUNDS,
	ZHEAP_TALLY_PAGES_SCANNED,
	ZHEAP_TALLY_PAGES_MARKED,
	ZHEAP_TALLY_PAGES_TRUNCATED,
	ZHEAP_TALLY_ENTRIES_BY_KEY,
	ZHEAP_TALLY_ENTRIES_BY_PASS,
	ZHEAP_TALLY_PASSES,
	ZHEAP_TALLY_LEAVES_RECYCLED,
	ZHEAP_TALLY_ITEMS_FREED,
	ZHEAP_TALLY_ROWS_SETTLED,
	ZHEAP_TALLY_INTERRUPTIONS,
	ZHEAP_TALLY_ERRORS,
} ZHeapTally;

#define ZHEAP_NUM_TALLIES (ZHEAP_TALLY_ERRORS + 1)

extern Size zheap_tally_shmem_size(void);
extern void zheap_tally_shmem_init(void);
extern void zheap_tally(ZHeapTally what, int64 count);

/* One round on one table, under the lock that VACUUM takes. */
typedef struct ZHeapRound
{
	ZHeapChore *chore;
	Relation	rel;
	ZHeapVision removable;
	BufferAccessStrategy strategy;
	BlockNumber nblocks;
	BlockNumber next_block;		/* to scan */
	BlockNumber unfinished;		/* pages that are not all-visible */
	BlockNumber marked;			/* and those that have become so */
	int64		reclaimed;		/* line pointers freed, and rows settled */

	/* the indexes that have entries for rows, and which of them get a pass */
	int			nindexes;
	Relation   *indexes;
	bool	   *passes;
	bool		pass_failed;
	int64		index_pages_lost;

	/* what the scan has found */
	TidStore   *dead;
	int64		ndead;
	ZHeapSweep *sweep;

	/* the dead line pointers that have notes */
	HTAB	   *remains;
	int64		nunindexed;
	int64		nrekeyed;

	/* the rows that have notes of all their old keys */
	HTAB	   *old_keys;
	int64		ncovered;		/* of the sweep's rows, those that need no
								 * pass */
	int64		nquiet_covered;
} ZHeapRound;

/* zheap_shield.c */
typedef void (*ZHeapIndexStep) (ZHeapRound *round, Relation index);

extern bool zheap_try_index(ZHeapRound *round, Relation index, ZHeapIndexStep step);

/* zheap_tidy.c */
extern bool zheap_scan_unfinished(ZHeapRound *round, Size max_bytes);
extern void zheap_settle_swept(ZHeapRound *round);
extern void zheap_settle_by_key(ZHeapRound *round);
extern int64 zheap_free_unindexed(ZHeapRound *round, bool all);

/* zheap_retail.c */
extern void zheap_read_notes(ZHeapRound *round, const StringInfoData *notes);
extern void zheap_remove_by_key(ZHeapRound *round);
extern bool zheap_is_long_unindexed(const ZHeapRound *round, const ItemPointerData *tid);
extern const char *zheap_dead_row(const ZHeapRound *round, const ItemPointerData *tid, int *length);
extern bool zheap_has_external_value(TupleTableSlot *slot, const Bitmapset *columns);

/* zheap_old_keys.c */
extern void zheap_remove_old_keys(ZHeapRound *round, int size_before_scan, bool swept);
extern bool zheap_old_keys_are_gone(const ZHeapRound *round, const ItemPointerData *tid);
extern bool zheap_old_keys_are_long_gone(const ZHeapRound *round, const ItemPointerData *tid);

/* zheap_recycle.c */
extern void zheap_remember_leaf(Relation index, BlockNumber block);
extern void zheap_await_next_xid(void);
extern bool zheap_has_aftercare(void);
extern void zheap_advance_xids(void);
extern void zheap_recycle_leaves(void);
extern void zheap_hand_over_leaves(void);
extern void zheap_take_over_leaves(const ZHeapChore *chore);

/* zheap_debt.c */
extern bool zheap_clean_indexes(ZHeapRound *round);

/* zheap_tail.c */

/* How long we try for an exclusive lock. */
#define ZHEAP_LOCK_PATIENCE_MS	100

extern bool zheap_may_truncate(Relation rel);
extern bool zheap_wait_is_over(const ZHeapWait *wait);
extern void zheap_note_wait(ZHeapRound *round, ZHeapWait *wait, bool pending, bool refused);
extern bool zheap_clean_tail(ZHeapRound *round);

/* zheap_shrink.c */
extern bool zheap_worth_shrinking(Relation rel, Relation index);
extern bool zheap_shrink_indexes(ZHeapRound *round);

/* zheap_round.c */
extern bool zheap_run_round(ZHeapChore *chore);

static inline void
zheap_look_again_at(ZHeapRound *round, TimestampTz time)
{
	ZHeapMemo  *memo = &round->chore->memo;

	memo->look_at = memo->look_at == 0 ? time : Min(memo->look_at, time);
}

/* zheap_launcher.c */
extern PGDLLIMPORT bool zheap_cleaner;

typedef enum ZHeapCleanerState
{
	ZHEAP_CLEANER_STARTING,
	ZHEAP_CLEANER_IDLE,
	ZHEAP_CLEANER_BUSY,
} ZHeapCleanerState;

extern Size zheap_launcher_shmem_size(void);
extern void zheap_launcher_shmem_init(void);
extern void zheap_launch_cleaners(void);
extern Oid	zheap_cleaner_attach(int number, bool *survey);
extern void zheap_cleaner_set_state(ZHeapCleanerState state);
extern bool zheap_cleaners_are_crowded(void);
extern bool zheap_cleaner_must_make_room(void);

/* zheap_worker.c */
pg_noreturn extern void ZHeapCleanerMain(Datum arg);

#endif							/* ZHEAP_CLEANER_H */

/*-------------------------------------------------------------------------
 *
 * write.h
 *	  Changing zheap tables: editing a page, finding room, and claiming a row.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/write.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_WRITE_H
#define ZHEAP_WRITE_H

#include "access/commit_ts.h"
#include "access/heapam.h"
#include "access/itup.h"
#include "access/tablebatch.h"
#include "access/xlogbytes.h"
#include "access/zheap/backlog.h"
#include "access/zheap/read.h"
#include "access/zheap_xlog.h"
#include "storage/lmgr.h"

/* zheap_options.c */

/* What "WITH (...)" says beyond heap's parameters. */
typedef struct ZHeapOptions
{
	int32		vl_len_;
	int			transaction_slots;
	bool		exact_xmin;
	bool		keep_history;
} ZHeapOptions;

extern void zheap_define_options(struct local_relopts *options);
extern bool zheap_wants_history(Relation rel);

/*
 * Does every version get a stamp?  Commit timestamps and replication origins are
 * looked up by xmin, so whoever tracks them needs the true one.  Nobody asks for a
 * chunk's.
 */
static inline bool
zheap_stamps_all_rows(Relation rel)
{
	const ZHeapOptions *options = RelationGetTableAmOptions(rel);

	return (track_commit_timestamp && rel->rd_rel->relkind != RELKIND_TOASTVALUE) ||
		(options != NULL && options->exact_xmin);
}

/* zheap_log.c */

/* How a page goes into a WAL record. */
typedef enum ZHeapLogForm
{
	ZHEAP_LOG_CHANGE,			/* redo repeats the change */
	ZHEAP_LOG_NEW_PAGE,			/* likewise, on an empty page */
	ZHEAP_LOG_BYTES,
	ZHEAP_LOG_IMAGE,
} ZHeapLogForm;

/*
 * Every change of a table page takes these steps (invariant T1):
 *
 *	zheap_log_prepare
 *	START_CRIT_SECTION
 *		change the page, and mark it dirty
 *		if the table needs WAL: XLogBeginInsert, register all but this page,
 *		and zheap_log_page
 *	END_CRIT_SECTION
 */
typedef struct ZHeapPageLog
{
	Buffer		buffer;
	ZHeapLogForm form;
	int			tally;			/* the page's, before the change */
	int			spent;			/* the same, or 0 after a checkpoint */
	XLogPageBytes bytes;
} ZHeapPageLog;

extern void zheap_log_prepare(ZHeapPageLog *log, Relation rel, Buffer buffer);
extern XLogRecPtr zheap_log_page(ZHeapPageLog *log, uint8 info, const void *data, int size);

/* zheap_place.c */

/* What is left of a record after the longest entry and a summary. */
#define ZHEAP_MAX_ROSTER_SIZE \
	((int) (UNDO_MAX_RECORD_SIZE - SizeOfZHeapRecord - BLCKSZ - ZHEAP_MAX_SUMMARY_SIZE))

/* Where a new record goes. */
typedef struct ZHeapPlace
{
	int			slot;			/* one past the last means a new slot */
	uint32		depth;
	uint16		position;
	bool		after_own_run;	/* the head is a run of this same command */
	bool		needs_stamps;	/* on new versions, to keep invariant 8 */
	int			roster_size;	/* -1 for none */
	char		roster[ZHEAP_MAX_ROSTER_SIZE];
} ZHeapPlace;

extern void zheap_choose_place(ZHeapPlace *place, Relation rel, Buffer buffer,
							   CommandId cid, int reserve);
extern void zheap_choose_passive_place(ZHeapPlace *place, Relation rel, Buffer buffer,
									   bool history);
extern int	zheap_find_own_slot(const PageData *page);
extern int	zheap_room_to_grow(const PageData *page);
extern void zheap_remember_record(const ZHeapRecord *record, UndoAddress address);

/* zheap_share.c */
extern bool zheap_has_shared_changes(Buffer buffer);
extern void zheap_survey_shared(ZHeapPlace *place, Relation rel, Buffer buffer);

/* zheap_edit.c */

/*
 * Holds a page, and collects one record's worth of changes to it:
 *
 *	zheap_edit_open
 *		zheap_edit_lock
 *			zheap_edit_begin; any number of entries; zheap_edit_commit
 *		zheap_edit_unlock
 *	zheap_edit_close
 *
 * Nothing shows on the page before the commit.
 */
typedef struct ZHeapEdit
{
	Relation	rel;
	Buffer		buffer;
	Page		page;
	BlockNumber block;
	bool		locked;
	bool		may_need_undo;

	ZHeapPlace	place;
	FullTransactionId frozen_xid;	/* of rows that are stored without undo */
	bool		has_undo;
	bool		link_only;
	bool		extends_run;	/* the chain's head may stand for our run */
	bool		in_run;
	bool		clears_map;
	bool		rekeys;
	int			room;			/* free bytes, once the entries are applied */
	int			allocated;		/* bytes that they take from the free space */
	OffsetNumber last_offset;
	OffsetNumber next_unused;	/* where to look; invalid if there are none */
	int			rows_size;
	OffsetNumber lender;		/* rows before this have no slack left to lend */
	int			lent;			/* of its own */

	/* after the commit: the xid, and the record that describes the changes */
	ZHeapLink	link;

	/* the undo record in the making, and bytes that only the page and WAL get */
	UndoRecordBuffer undo;
	char		new_bytes[BLCKSZ + ZHEAP_MAX_OFFSET * sizeof(uint16)];
} ZHeapEdit;

static inline ZHeapRecord *
zheap_edit_record(const ZHeapEdit *edit)
{
	return (ZHeapRecord *) edit->undo.data;
}

extern void zheap_edit_open(ZHeapEdit *edit, Relation rel, bool may_need_undo);
extern void zheap_edit_pin(ZHeapEdit *edit, BlockNumber block,
						   BufferAccessStrategy strategy);
extern void zheap_edit_lock(ZHeapEdit *edit, BlockNumber block);
extern void zheap_edit_unlock(ZHeapEdit *edit);
extern void zheap_edit_close(ZHeapEdit *edit);
extern void zheap_edit_check_apart(const ZHeapEdit *edit, OffsetNumber offset, int *limit);
extern void zheap_edit_commit(ZHeapEdit *edit);
extern void zheap_log_conflict(Relation rel, FullTransactionId newest_seen);
extern void zheap_edit_confirm(ZHeapEdit *edit, OffsetNumber offset, bool withdrawn);

/* zheap_pack.c */
extern XLogRecPtr zheap_log_edit(const ZHeapEdit *edit, ZHeapPageLog *log,
								 const ZHeapLink *link, UndoAppend *append, Buffer map,
								 uint8 init_last_slot);

/* zheap_entry.c */

extern void zheap_edit_begin(ZHeapEdit *edit, CommandId cid, int reserve);
extern void zheap_edit_begin_frozen(ZHeapEdit *edit, FullTransactionId xid);
extern void zheap_edit_begin_passive(ZHeapEdit *edit, FullTransactionId xid,
									 TransactionId top_xid, CommandId cid,
									 bool history);
extern bool zheap_edit_can_take(const ZHeapEdit *edit, int entry_size);
extern OffsetNumber zheap_edit_next_offset(ZHeapEdit *edit);
extern int	zheap_edit_room_for_row(ZHeapEdit *edit);
extern bool zheap_edit_can_grow(const ZHeapEdit *edit, int growth);
extern OffsetNumber zheap_edit_insert(ZHeapEdit *edit, const char *row, int length,
									  const uint32 *token);
extern void zheap_edit_update(ZHeapEdit *edit, const ZHeapEntry *entry,
							  const char *old_row, int old_length,
							  char *new_row, int new_length);
extern void zheap_edit_add(ZHeapEdit *edit, const ZHeapEntry *entry);

/* zheap_revert.c */
extern bool zheap_revert_page(Relation rel, Buffer buffer, bool ended_only);
extern bool zheap_page_has_aborted(Buffer buffer);

/* zheap_prune.c */
extern int	zheap_prune_page(Relation rel, Buffer buffer,
							 const ZHeapVision *removable, bool free_dead);
extern void zheap_prune_for_room(Relation rel, Buffer buffer);
extern void zheap_settle_rows(Relation rel, Buffer buffer, const OffsetNumber *offsets, int noffsets);
extern int	zheap_free_dead(Relation rel, Buffer buffer,
							const OffsetNumber *offsets, int noffsets);

/* zheap_map.c */
extern bool zheap_mark_visible(Relation rel, Buffer buffer, Buffer map,
							   const ZHeapVision *removable);

/* zheap_space.c */

extern int	zheap_empty_page_bytes(Relation rel);
extern void zheap_find_room(ZHeapEdit *edit, int length, int npages, int options,
							BulkInsertState bistate);

/* zheap_form.c */

extern int	zheap_form_untoasted(Relation rel, TupleTableSlot *slot, char *row);
extern int	zheap_form_toasted(Relation rel, const Datum *values, const bool *isnull,
							   HeapTuple replaced, int options, char *row);
extern HeapTuple zheap_row_to_heap(Relation rel, const ItemPointerData *tid,
								   const char *row, int length);

/* zheap_roles.c */

/* What a column's change entails. */
#define ZHEAP_ROLE_INDEXED		0x01	/* the row must move */
#define ZHEAP_ROLE_SUMMARIZED	0x02
#define ZHEAP_ROLE_KEY			0x04	/* conflicts with KEY SHARE */
#define ZHEAP_ROLE_IDENTITY		0x08
#define ZHEAP_ROLE_REKEYS		0x10	/* an index needs another entry */
#define ZHEAP_ROLE_AMBIGUOUS	0x20	/* and that may be equal to an old
										 * one, yet differ from it */

/* The other bits say which indexes have the column.  Any beyond these make rows move. */
#define ZHEAP_MAX_ROLE_INDEXES	56
#define ZHEAP_ROLE_INDEX(i)		(UINT64CONST(0x100) << (i))

typedef struct ZHeapRoles
{
	uint64		always;			/* what every update counts as changing */
	uint64		rekeyable;		/* the indexes that rows need not move for */
	int			nindexes;
	Oid			indexes[ZHEAP_MAX_ROLE_INDEXES];
	int			ncolumns;		/* later ones have no role */
	uint64		columns[FLEXIBLE_ARRAY_MEMBER];
} ZHeapRoles;

extern const ZHeapRoles *zheap_get_roles(Relation rel);
extern List *zheap_indexes_in(const ZHeapRoles *roles, uint64 changed);

/* zheap_rekey.c: these need every page unlocked, and take lists of index OIDs */
extern bool zheap_keys_are_ambiguous(Relation rel, const List *indexes, const ItemPointerData *tid,
									 const char *old_row, int old_length, TupleTableSlot *new_row);
extern List *zheap_note_index_entry(List *notes, Relation index, TupleTableSlot *new_row,
									const ItemPointerData *tid);
extern void zheap_add_index_entries(Relation rel, const List *notes);
extern void zheap_rekey_indexes(Relation rel, const List *indexes, TupleTableSlot *new_row);
extern void zheap_blame_indexes(const List *indexes);

/* zheap_insert.c */

typedef struct ZHeapNewRow
{
	const char *row;
	int			length;
	ItemPointerData tid;		/* these two are results */
	ZHeapLink	link;
} ZHeapNewRow;

typedef struct ZHeapInsertion
{
	CommandId	cid;
	int			options;		/* TABLE_INSERT_* */
	BulkInsertState bistate;
	const uint32 *token;		/* if speculative */
	FullTransactionId frozen_xid;	/* with TABLE_INSERT_FROZEN, if not ours */
	FullTransactionId stamp;	/* for a rewrite to keep */
} ZHeapInsertion;

extern void zheap_insert_rows(Relation rel, ZHeapNewRow *rows, int nrows,
							  const ZHeapInsertion *how);
extern void zheap_withdraw_row(Relation rel, const ItemPointerData *tid);
extern int	zheap_prepare_insert(Relation rel, TupleTableSlot *slot,
								 const ZHeapInsertion *how, char *row);
extern void zheap_finish_insert(Relation rel, ZHeapNewRow *rows, int nrows,
								const ZHeapInsertion *how);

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

/* zheap_queue.c */
extern Size zheap_queue_shmem_size(void);
extern void zheap_queue_shmem_init(void);
extern bool zheap_choose_queue(Relation rel, const ItemPointerData *tid, ZHeapLink origin,
							   ItemPointer queue);
extern void zheap_forget_queue(void);

/* zheap_holder.c */
extern void zheap_prepare_to_hold(Relation rel, BlockNumber block);
extern bool zheap_hold_lock(Relation rel, const ItemPointerData *tid, LockTupleMode mode);
extern ZHeapHold *zheap_hold_for_changes(Relation rel, BlockNumber block);
extern void zheap_hold_drop_changed(Relation rel, const ZHeapHold *changes);

/* zheap_defer.c */
extern void zheap_prepare_to_change(Relation rel, const ItemPointerData *tid);
extern bool zheap_defer_change(ZHeapEdit *edit, const ZHeapEntry *entry, CommandId cid,
							   const char *new_row, int new_length);
extern void zheap_defer_index_entries(const List *indexes, TupleTableSlot *new_row);

/* zheap_claim.c */

/* An attempt to update, delete or lock one version of a row. */
typedef struct ZHeapClaim
{
	ZHeapEdit	edit;
	ItemPointerData tid;
	ZHeapVision vision;			/* picks the version */
	XLTW_Oper	operation;
	bool		skips_key_shares;	/* need not know of others' holds in that
									 * mode */
	bool		queued;			/* we hold the heavyweight tuple lock */
	ItemPointerData queued_tid;
	LOCKMODE	queued_mode;

	/* set by zheap_claim_examine() */
	bool		found;
	ZHeapReading reading;
	List	   *lockers;
	int			held;			/* our strongest LockTupleMode, or -1 */

	List	   *blockers;		/* xids to wait for */
	ZHeapRowBuffer scratch;
} ZHeapClaim;

extern void zheap_claim_begin(ZHeapClaim *claim, Relation rel, const ItemPointerData *tid,
							  Snapshot snapshot, CommandId cid, XLTW_Oper operation);
extern void zheap_claim_examine(ZHeapClaim *claim);
extern TM_Result zheap_claim_judge(ZHeapClaim *claim, LockTupleMode mode,
								   TM_FailureData *tmfd);
extern TM_Result zheap_claim_judge_lockers(ZHeapClaim *claim, LockTupleMode mode);
extern TM_Result zheap_claim_report(const ZHeapClaim *claim, const ZHeapStep *step,
									TM_FailureData *tmfd);
extern TM_Result zheap_claim_report_gone(ZHeapClaim *claim, TM_FailureData *tmfd);
extern bool zheap_claim_queue(ZHeapClaim *claim, LockTupleMode mode,
							  LockWaitPolicy policy);
extern bool zheap_claim_wait(ZHeapClaim *claim, LockWaitPolicy policy);
extern void zheap_claim_lock(ZHeapClaim *claim, LockTupleMode mode, CommandId cid);
extern void zheap_claim_leave_queue(ZHeapClaim *claim);
extern void zheap_claim_end(ZHeapClaim *claim);

/* zheap_lock.c */
extern TM_Result zheap_tuple_lock(Relation rel, ItemPointer tid, Snapshot snapshot,
								  TupleTableSlot *slot, CommandId cid,
								  LockTupleMode mode, LockWaitPolicy policy,
								  uint8 flags, TM_FailureData *tmfd);

/* zheap_update.c */
extern TM_Result zheap_tuple_update(Relation rel, ItemPointer tid, TupleTableSlot *slot,
									CommandId cid, Snapshot snapshot, Snapshot crosscheck,
									bool wait, TM_FailureData *tmfd,
									LockTupleMode *lockmode,
									TU_UpdateIndexes *update_indexes);
extern TM_Result zheap_tuple_update_extended(Relation rel, ItemPointer tid, TupleTableSlot *slot,
											 CommandId cid, Snapshot snapshot, Snapshot crosscheck,
											 bool wait, TM_FailureData *tmfd,
											 LockTupleMode *lockmode,
											 TU_UpdateIndexes *update_indexes, int options);
extern TM_Result zheap_tuple_delete(Relation rel, ItemPointer tid, CommandId cid,
									Snapshot snapshot, Snapshot crosscheck, bool wait,
									TM_FailureData *tmfd, bool changing_partition);

extern TM_Result zheap_tuple_delete_extended(Relation rel, ItemPointer tid, CommandId cid,
											 Snapshot snapshot, Snapshot crosscheck, bool wait,
											 TM_FailureData *tmfd, bool changing_partition,
											 int options);

extern void zheap_count_update(Relation rel, bool moved, bool indexed);

/* zheap_logical.c */

extern void zheap_log_logical(Relation rel, ZHeapLogicalAction action,
							  HeapTuple old_tuple, bool identity_changed,
							  const char *new_row, int new_length);

/* zheap_load.c */
extern TableBatch *zheap_begin_insert_batch(Relation rel, CommandId cid, int options,
											BulkInsertState bistate);
extern ZHeapInsertion *zheap_batch_insertion(TableBatch *batch);

/* zheap_batch.c */
extern TableBatch *zheap_begin_change_batch(Relation rel, Snapshot snapshot, CommandId cid,
											TableBatchFallback fallback, void *arg);

#endif							/* ZHEAP_WRITE_H */

/*-------------------------------------------------------------------------
 *
 * tableam_ext.h
 *	  An optional extension of the table access method interface.
 *
 * TableAmRoutine takes heap's ways for granted: that a TID names one version of a
 * row for good, that pages hold heap tuples, and that xids must be frozen.  A
 * method that departs from them says so in a TableAmExtension.  That is a struct
 * of its own because modules fill in TableAmRoutine, which therefore cannot grow.
 *
 * See "Table Access Method Interface Definition" in the manual.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/tableam_ext.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TABLEAM_EXT_H
#define TABLEAM_EXT_H

#include "access/tableam.h"
#include "datatype/timestamp.h"
#include "nodes/parsenodes.h"
#include "utils/snapmgr.h"

/*
 * A TID names a row, all of whose versions it leads to.  The snapshot that is
 * passed to update, delete or lock picks the version: an MVCC snapshot the one
 * that it sees, SnapshotAny the newest, and for a lock SnapshotSelf the newest
 * even if this command made it.  An update may leave its page all-visible.
 */
#define TABLE_AM_UPDATES_IN_PLACE	0x0001

/* The pages do not hold heap tuples, so heap's functions must refuse them. */
#define TABLE_AM_OWN_PAGE_FORMAT	0x0002

/* No xid in the table ever needs freezing.  See TableAmNeedsFreezing(). */
#define TABLE_AM_NEEDS_NO_FREEZING	0x0004

/*
 * Each change of a row is logged with a reference to the block of its TID, and a TID range scan
 * returns rows in order.  The table can then be converted concurrently.
 */
#define TABLE_AM_LOGS_ROW_BLOCKS	0x0008

/*
 * What a statement needs of the versions that it writes; heap always gives
 * both.  They are options of tuple_insert too, clear of TABLE_INSERT_*.
 */
#define TABLE_WRITE_EXACT_XMIN		0x0040	/* xmin stays the writer's xid */
#define TABLE_WRITE_NEW_TID			0x0080	/* the old TID does not lead to it */

/* The change may be put off, in an implicit batch; see access/tablebatch.h. */
#define TABLE_WRITE_DEFERRABLE		0x0020

/* The storage parameter that a method with wants_history is to go by. */
#define HISTORY_OPTION "keep_history"

struct local_relopts;
typedef struct TableBatch TableBatch;

/* Do a row that a batch gives back.  For a delete, there is no new row. */
typedef void (*TableBatchFallback) (void *arg, ItemPointer tid, TupleTableSlot *new_row);

/*
 * The transaction that committed at this time made the version, or else ended it.
 * One that did both is left out.
 */
typedef void (*TableChangeCallback) (void *arg, TupleTableSlot *version, bool made,
									 FullTransactionId xid, TimestampTz time);

typedef struct TableAmExtension
{
	uint32		flags;

	/* ---- Versions of a row.  TABLE_AM_UPDATES_IN_PLACE needs all these. */

	/* Fetch again a version that a scan under this snapshot has returned. */
	void		(*fetch_scanned) (Relation rel, ItemPointer tid, Snapshot scanned,
								  TupleTableSlot *slot);

	/*
	 * Fetch a row as it was before this command of ours.  If we inserted it
	 * only then or later, fetch it as it was inserted.
	 */
	bool		(*fetch_as_of) (Relation rel, ItemPointer tid, CommandId cid,
								TupleTableSlot *slot);

	/* Fetch the version that we have just updated or deleted. */
	bool		(*fetch_replaced) (Relation rel, ItemPointer tid, TupleTableSlot *slot);

	/* Takes the place of TableAmRoutine's, and takes TABLE_WRITE_* too. */
	TM_Result	(*tuple_update) (Relation rel, ItemPointer tid, TupleTableSlot *slot,
								 CommandId cid, Snapshot snapshot, Snapshot crosscheck,
								 bool wait, TM_FailureData *tmfd,
								 LockTupleMode *lockmode,
								 TU_UpdateIndexes *update_indexes, int options);

	/* Likewise. */
	TM_Result	(*tuple_delete) (Relation rel, ItemPointer tid, CommandId cid,
								 Snapshot snapshot, Snapshot crosscheck, bool wait,
								 TM_FailureData *tmfd, bool changing_partition, int options);

	/*
	 * Takes the place of index_fetch_tuple where IndexMayRepeatTids(), so
	 * that tuple_update can add entries for the same TID.  Finds a version
	 * only if the scan's xs_itup is its entry.  *all_dead concerns that entry
	 * alone.
	 */
	bool		(*index_fetch_entry) (struct IndexScanDescData *scan, TupleTableSlot *slot,
									  bool *all_dead);

	/* ---- System columns.  These must accept a slot of any kind. */

	/* Look up what is found on demand, for heap tuples made from the slot. */
	void		(*slot_complete) (TupleTableSlot *slot);

	/* Have xmax show that we have locked or replaced the version since. */
	void		(*slot_note_locked) (TupleTableSlot *slot);

	/* The command of ours that replaced the version, or InvalidCommandId. */
	CommandId	(*slot_get_cmax) (TupleTableSlot *slot);

	/* ---- Batches, each optional.  See access/tablebatch.h. */

	TableBatch *(*begin_insert_batch) (Relation rel, CommandId cid, int options,
									   struct BulkInsertStateData *bistate);
	TableBatch *(*begin_change_batch) (Relation rel, Snapshot snapshot, CommandId cid,
									   TableBatchFallback fallback, void *arg);

	/* ---- History; all or none.  See access/tablehistory.h. */

	/* Do the table's parameters ask for it? */
	bool		(*wants_history) (Relation rel);

	/* Has history a version that was updated or deleted?  Yes is always safe. */
	bool		(*has_replaced_rows) (Relation rel);

	/* Report the changes that committed after "since", up to "until". */
	void		(*scan_changes) (Relation rel, TimestampTz since, TimestampTz until,
								 TableChangeCallback callback, void *arg);

	/* ---- Storage parameters beyond heap's; optional. */

	/* Describe them, as an operator class's options function does. */
	void		(*define_options) (struct local_relopts *options);

	/* ---- Optional, and only for a built-in method. */

	/* A database that nobody uses is dropped, or moved to another tablespace. */
	void		(*forget_database) (Oid database);
} TableAmExtension;

/* tableam_ext.c */

/* By rd_tableam_ext.  The first is all zeroes, for methods without one. */
extern PGDLLIMPORT TableAmExtension TableAmExtensions[];

extern void RegisterTableAmExtension(const TableAmRoutine *routine,
									 const TableAmExtension *extension);
extern uint8 FindTableAmExtension(const TableAmRoutine *routine);
extern const TableAmExtension *GetTableAmExtension(Oid amoid);
extern void TableAmsForgetDatabase(Oid database);

/* tableam_options.c */
extern CreateStmt *ResolveStorageEngine(CreateStmt *stmt);
extern Oid	ChooseDefaultTableAm(char relkind, Datum reloptions);
extern List *OptionsLostWithTableAm(Oid old_am, Oid new_am);
extern void ValidateTableOptions(Oid amoid, char relkind, Datum reloptions);
extern int	errhint_history_method(void);
extern bytea *AppendTableAmOptions(Relation rel, HeapTuple tuple, bytea *options);

/* tableam_guard.c */
pg_noreturn extern void ReportNotHeapPages(Relation rel);
extern void CheckRelationFileChange(Relation pg_class, ItemPointer old_tid,
									HeapTuple new_tuple);

/* tableam_freeze.c */
extern bool TableAmNeedsFreezing(Oid amoid);
extern void AdvanceUnneededFrozenXids(TransactionId datfrozenxid,
									  MultiXactId datminmxid);

/* Never NULL, whatever the kind of relation. */
static inline const TableAmExtension *
RelationGetTableAmExtension(Relation rel)
{
	return &TableAmExtensions[rel->rd_tableam_ext];
}

static inline bool
RelationUpdatesInPlace(Relation rel)
{
	return (RelationGetTableAmExtension(rel)->flags & TABLE_AM_UPDATES_IN_PLACE) != 0;
}

/* For heap's entry points, which extensions call on any table. */
static inline void
RelationRequireHeapPages(Relation rel)
{
	if (unlikely(rel->rd_tableam_ext != 0) &&
		(RelationGetTableAmExtension(rel)->flags & TABLE_AM_OWN_PAGE_FORMAT))
		ReportNotHeapPages(rel);
}

/* The struct that define_options describes; NULL if no parameter is set. */
static inline const void *
RelationGetTableAmOptions(Relation rel)
{
	if (rel->rd_options == NULL || RelationGetTableAmExtension(rel)->define_options == NULL)
		return NULL;
	return (const char *) rel->rd_options + MAXALIGN(sizeof(StdRdOptions));
}

/* Fetch again, by its TID, the version of a row that a scan has returned. */
static inline bool
table_tuple_fetch_scanned(Relation rel, ItemPointer tid, Snapshot scanned,
						  TupleTableSlot *slot)
{
	if (!RelationUpdatesInPlace(rel))
		return table_tuple_fetch_row_version(rel, tid, SnapshotAny, slot);
	RelationGetTableAmExtension(rel)->fetch_scanned(rel, tid, scanned, slot);
	return true;
}

/* Fetch the version that we have just updated or deleted at this TID. */
static inline bool
table_tuple_fetch_replaced(Relation rel, ItemPointer tid, TupleTableSlot *slot)
{
	if (!RelationUpdatesInPlace(rel))
		return table_tuple_fetch_row_version(rel, tid, SnapshotAny, slot);
	return RelationGetTableAmExtension(rel)->fetch_replaced(rel, tid, slot);
}

/*
 * Fetch the version at this TID that our command "cid" found, or, if we made
 * the TID only then or later, the first.
 */
static inline bool
table_tuple_fetch_as_of(Relation rel, ItemPointer tid, CommandId cid, TupleTableSlot *slot)
{
	if (!RelationUpdatesInPlace(rel))
		return table_tuple_fetch_row_version(rel, tid, SnapshotAny, slot);
	return RelationGetTableAmExtension(rel)->fetch_as_of(rel, tid, cid, slot);
}

/* table_tuple_update(), with TABLE_WRITE_* options. */
static inline TM_Result
table_tuple_update_extended(Relation rel, ItemPointer tid, TupleTableSlot *slot,
							CommandId cid, Snapshot snapshot, Snapshot crosscheck,
							bool wait, TM_FailureData *tmfd, LockTupleMode *lockmode,
							TU_UpdateIndexes *update_indexes, int options)
{
	if (!RelationUpdatesInPlace(rel))
		return table_tuple_update(rel, tid, slot, cid, snapshot, crosscheck, wait,
								  tmfd, lockmode, update_indexes);
	return RelationGetTableAmExtension(rel)->tuple_update(rel, tid, slot, cid, snapshot,
														  crosscheck, wait, tmfd, lockmode,
														  update_indexes, options);
}

/* table_tuple_delete(), likewise. */
static inline TM_Result
table_tuple_delete_extended(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot,
							Snapshot crosscheck, bool wait, TM_FailureData *tmfd,
							bool changing_partition, int options)
{
	if (!RelationUpdatesInPlace(rel))
		return table_tuple_delete(rel, tid, cid, snapshot, crosscheck, wait, tmfd,
								  changing_partition);
	return RelationGetTableAmExtension(rel)->tuple_delete(rel, tid, cid, snapshot, crosscheck,
														  wait, tmfd, changing_partition, options);
}

/* table_index_fetch_tuple(), for a scan with xs_check_keys. */
static inline bool
table_index_fetch_entry(struct IndexScanDescData *scan, TupleTableSlot *slot, bool *all_dead)
{
	return RelationGetTableAmExtension(scan->heapRelation)->index_fetch_entry(scan, slot, all_dead);
}

/* Call this before a slot's system columns are read other than through it. */
static inline void
table_slot_complete(Relation rel, TupleTableSlot *slot)
{
	if (RelationUpdatesInPlace(rel))
		RelationGetTableAmExtension(rel)->slot_complete(slot);
}

/* A slot that holds a copy does not see the row's xmax change. */
static inline void
table_slot_note_locked(Relation rel, TupleTableSlot *slot)
{
	if (RelationUpdatesInPlace(rel))
		RelationGetTableAmExtension(rel)->slot_note_locked(slot);
}

/* The command that made one slot's version of the other's in place, if any. */
static inline CommandId
table_slot_update_cid(Relation rel, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	if (!RelationUpdatesInPlace(rel) || !ItemPointerEquals(&old_row->tts_tid, &new_row->tts_tid))
		return InvalidCommandId;
	return RelationGetTableAmExtension(rel)->slot_get_cmax(old_row);
}

#endif							/* TABLEAM_EXT_H */

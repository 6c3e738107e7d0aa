/*-------------------------------------------------------------------------
 *
 * pg_history_start.c
 *	  Records from when on the past of a table, or of an index, is whole.
 *
 * A row names a transaction, as the time of its commit is not known until then.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/catalog/pg_history_start.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam_ext.h"
#include "access/tablehistory.h"
#include "access/undo/history.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/indexing.h"
#include "catalog/pg_history_start.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/relfilenumbermap.h"
#include "utils/syscache.h"

/* The relations whose history one of our transactions has ended. */
static List *ended = NIL;
static LocalTransactionId ended_in = InvalidLocalTransactionId;

/* Writers use SnapshotSelf, as one command may come to a row twice. */
static bool
find_row(Oid relid, Snapshot snapshot, FormData_pg_history_start * start, ItemPointer tid)
{
	Relation	catalog = table_open(HistoryStartRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;

	ScanKeyInit(&key, Anum_pg_history_start_hsrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, HistoryStartRelidIndexId, true, snapshot, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple != NULL && start != NULL)
		memcpy(start, GETSTRUCT(tuple), offsetof(FormData_pg_history_start, hsreason) + sizeof(char));
	if (tuple != NULL && tid != NULL)
		*tid = tuple->t_self;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tuple != NULL;
}

static bool
has_row(Oid relid)
{
	return find_row(relid, SnapshotSelf, NULL, NULL);
}

static void
put_row(const FormData_pg_history_start * start)
{
	Relation	catalog = table_open(HistoryStartRelationId, RowExclusiveLock);
	Datum		values[Natts_pg_history_start] = {
		[Anum_pg_history_start_hsrelid - 1] = ObjectIdGetDatum(start->hsrelid),
		[Anum_pg_history_start_hsfilenode - 1] = ObjectIdGetDatum(start->hsfilenode),
		[Anum_pg_history_start_hsxid - 1] = Int64GetDatum(start->hsxid),
		[Anum_pg_history_start_hsreason - 1] = CharGetDatum(start->hsreason)
	};
	bool		nulls[Natts_pg_history_start] = {0};
	HeapTuple	tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	ItemPointerData tid;

	if (find_row(start->hsrelid, SnapshotSelf, NULL, &tid))
		CatalogTupleUpdate(catalog, &tid, tuple);
	else
		CatalogTupleInsert(catalog, tuple);
	heap_freetuple(tuple);
	table_close(catalog, RowExclusiveLock);
}

static int64
our_xid(void)
{
	return U64FromFullTransactionId(GetTopFullTransactionId());
}

static void
start_at_our_commit(Oid relid, Oid filenode, char reason)
{
	FormData_pg_history_start start = {relid, filenode, our_xid(), reason};

	UndoNeedsCommitTime = true;
	put_row(&start);
}

/* Returns false if the relation has no row. */
bool
GetHistoryStart(Oid relid, FormData_pg_history_start * start)
{
	return find_row(relid, NULL, start, NULL);
}

/* For a relation that is dropped, or whose history ends. */
void
RemoveHistoryStart(Oid relid)
{
	Relation	catalog;
	ItemPointerData tid;

	if (!find_row(relid, SnapshotSelf, NULL, &tid))
		return;
	catalog = table_open(HistoryStartRelationId, RowExclusiveLock);
	CatalogTupleDelete(catalog, &tid);
	table_close(catalog, RowExclusiveLock);
}

static bool
wants_history(Relation rel)
{
	const TableAmExtension *extension = RelationGetTableAmExtension(rel);

	return extension->wants_history != NULL && extension->wants_history(rel);
}

/*
 * For the relcache: the value of rd_keeps_history.  Whoever ends a table's history goes
 * on writing it, in case they roll back.
 */
bool
RelationMustKeepHistory(Relation rel)
{
	if (RelationGetTableAmExtension(rel)->wants_history == NULL)
		return false;
	if (ended_in == MyProc->vxid.lxid && list_member_oid(ended, RelationGetRelid(rel)))
		return true;
	return (rel->rd_rel->relkind == RELKIND_TOASTVALUE || wants_history(rel)) &&
		GetHistoryStart(RelationGetRelid(rel), NULL);
}

/* Does the table have a past that will outlast our commit?  One with a new file has none. */
bool
RelationHasPast(Relation rel)
{
	FormData_pg_history_start start;

	return rel->rd_keeps_history && GetHistoryStart(RelationGetRelid(rel), &start) &&
		start.hsxid != our_xid() && start.hsfilenode == rel->rd_rel->relfilenode;
}

static void
end_history(Oid relid)
{
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);

	ended = lappend_oid(ended_in == MyProc->vxid.lxid ? ended : NIL, relid);
	ended_in = MyProc->vxid.lxid;
	MemoryContextSwitchTo(context);

	RemoveHistoryStart(relid);
	CacheInvalidateRelcacheByRelid(relid);
}

/* The relation, and then each one that it inherits from at any remove. */
static List *
with_ancestors(Oid relid)
{
	Relation	inherits = table_open(InheritsRelationId, AccessShareLock);
	List	   *family = list_make1_oid(relid);

	for (int i = 0; i < list_length(family); i++)
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple	tuple;

		ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(list_nth_oid(family, i)));
		scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
		while (HeapTupleIsValid(tuple = systable_getnext(scan)))
			family = list_append_unique_oid(family, ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent);
		systable_endscan(scan);
	}
	table_close(inherits, AccessShareLock);
	return family;
}

/*
 * An ancestor's own lock does not order those who work in different branches.  So its
 * row has one: RowExclusiveLock to rely on whether it is there,
 * ShareUpdateExclusiveLock to change it, and ExclusiveLock to make it.
 */
static void
lock_row_of(Oid relid, LOCKMODE mode)
{
	LockDatabaseObject(HistoryStartRelationId, relid, 0, mode);
}

/* Plans note the start, and may not depend on the table below that has changed. */
static void
start_ancestor(Oid relid, Oid filenode, char reason)
{
	start_at_our_commit(relid, filenode, reason);
	CacheInvalidateRelcacheByRelid(relid);
}

/* A partitioned table's past starts no earlier than that of the first table below it. */
static void
start_if_partitioned(Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE || has_row(relid))
		return;
	lock_row_of(relid, ExclusiveLock);
	if (!has_row(relid))
		start_ancestor(relid, InvalidOid, HISTORY_START_ENABLED);
}

/*
 * "child" joins or leaves "parent".  The past of that, and of those above it, is then
 * unknown.  For a child that is dropped, "parent" is InvalidOid.
 */
void
NoteChildChanged(Oid parent, Oid child)
{
	List	   *ancestors = OidIsValid(parent) ? with_ancestors(parent) :
		list_delete_first(with_ancestors(child));

	foreach_oid(relid, ancestors)
	{
		FormData_pg_history_start start;

		if (OidIsValid(parent) && has_row(child))
			start_if_partitioned(relid);
		lock_row_of(relid, RowExclusiveLock);
		if (!has_row(relid))
			continue;

		lock_row_of(relid, ShareUpdateExclusiveLock);
		if (find_row(relid, SnapshotSelf, &start, NULL) && start.hsxid != our_xid())
			start_ancestor(relid, start.hsfilenode, HISTORY_START_CHILDREN);
	}
	list_free(ancestors);
}

static void
check_can_keep_history(Relation rel)
{
	Oid			toast = rel->rd_rel->reltoastrelid;

	if (rel->rd_rel->relkind != RELKIND_RELATION)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("relation \"%s\" cannot keep history", RelationGetRelationName(rel)),
				 errdetail_relkind_not_supported(rel->rd_rel->relkind)));
	if (!RelationIsPermanent(rel))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("table \"%s\" cannot keep history", RelationGetRelationName(rel)),
				 errdetail("Parameter \"%s\" is not supported for unlogged or temporary tables.",
						   HISTORY_OPTION)));
	if (OidIsValid(toast) && GetTableAmExtension(get_rel_relam(toast))->wants_history == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table \"%s\" cannot keep history", RelationGetRelationName(rel)),
				 errdetail("Its TOAST table uses access method \"%s\".",
						   get_am_name(get_rel_relam(toast))),
				 errhint("Rewrite the table first, with VACUUM FULL.")));
}

static void
begin_history(Relation rel)
{
	if (UndoHistorySeconds() == 0)
		ereport(WARNING,
				(errmsg("history of table \"%s\" will be discarded at once", RelationGetRelationName(rel)),
				 errhint("Set \"%s\" to how far back it is to go.", "history_retention")));

	start_at_our_commit(RelationGetRelid(rel), rel->rd_rel->relfilenode, HISTORY_START_ENABLED);
	CacheInvalidateRelcache(rel);
	foreach_oid(relid, with_ancestors(RelationGetRelid(rel)))
		start_if_partitioned(relid);
}

/*
 * Call this when a table has been made, or has got other parameters, another file or a
 * TOAST table.  The change must be visible to us, and ours is when we return.
 */
void
UpdateHistoryStart(Oid relid)
{
	Relation	rel = relation_open(relid, NoLock);
	Oid			toast = rel->rd_rel->reltoastrelid;
	FormData_pg_history_start start;

	if (rel->rd_rel->relkind == RELKIND_TOASTVALUE && rel->rd_keeps_history)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot change TOAST table \"%s\" alone, as it keeps history",
						RelationGetRelationName(rel))));

	/* The new copy of a rewrite has the parameter, but no past. */
	if (wants_history(rel) && !OidIsValid(rel->rd_rel->relrewrite))
	{
		check_can_keep_history(rel);
		if (!GetHistoryStart(relid, &start))
			begin_history(rel);
		else if (start.hsfilenode != rel->rd_rel->relfilenode)
			start_at_our_commit(relid, rel->rd_rel->relfilenode, HISTORY_START_REWRITTEN);

		if (OidIsValid(toast) && !has_row(toast))
		{
			start_at_our_commit(toast, InvalidOid, HISTORY_START_ENABLED);
			CacheInvalidateRelcacheByRelid(toast);
		}
		CommandCounterIncrement();
	}
	else if (RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind) && !IsCatalogRelation(rel) && has_row(relid))
	{
		end_history(relid);
		if (OidIsValid(toast))
			end_history(toast);
		CommandCounterIncrement();
	}
	relation_close(rel, NoLock);
}

/* For TRUNCATE, which keeps the file if that is new. */
void
NoteTableEmptied(Relation rel)
{
	if (!rel->rd_keeps_history || !has_row(RelationGetRelid(rel)))
		return;
	start_at_our_commit(RelationGetRelid(rel), rel->rd_rel->relfilenode, HISTORY_START_REWRITTEN);
	CommandCounterIncrement();
}

/* A relation's pages are copied to another file as they are, with their past. */
void
MoveHistoryStart(Relation rel, RelFileNumber new_number)
{
	FormData_pg_history_start start;

	if (!rel->rd_keeps_history || !GetHistoryStart(RelationGetRelid(rel), &start) ||
		start.hsfilenode != rel->rd_rel->relfilenode)
		return;
	start.hsfilenode = new_number;
	put_row(&start);
}

/*
 * A build leaves history out: an index expression might fail on the very rows that were
 * deleted to make way for it.  So the index lacks the past, if that differs from now.
 * That of a TOAST table is the only way to its values, and must be built whole.
 */
void
NoteIndexBuilt(Relation table, Relation index)
{
	if (!table->rd_keeps_history || table->rd_rel->relkind != RELKIND_RELATION)
		return;

	if (RelationHasPast(table) && RelationGetTableAmExtension(table)->has_replaced_rows(table))
		start_at_our_commit(RelationGetRelid(index), InvalidOid, HISTORY_START_INDEXED);
	else
		RemoveHistoryStart(RelationGetRelid(index));
}

/* A swap comes here twice for each index, and one command can update a row only once. */
static void
start_swapped_index(Oid indexid)
{
	FormData_pg_history_start start;

	if (!find_row(indexid, SnapshotSelf, &start, NULL) || start.hsxid != our_xid())
		start_at_our_commit(indexid, InvalidOid, HISTORY_START_INDEXED);
}

/*
 * Call this before a row of pg_class is updated.  Tools that rebuild an index online swap
 * its file with a copy's, and what the one file lacks would then be noted for the other.
 */
void
NoteIndexFileChange(Form_pg_class after)
{
	Oid			owner;

	if (after->relkind != RELKIND_INDEX || after->relpersistence != RELPERSISTENCE_PERMANENT ||
		after->oid < FirstNormalObjectId ||
		after->relfilenode == GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode, ObjectIdGetDatum(after->oid)))
		return;

	owner = RelidByRelfilenumber(after->reltablespace, after->relfilenode);
	if (OidIsValid(owner) && (has_row(owner) || has_row(after->oid)))
	{
		start_swapped_index(owner);
		start_swapped_index(after->oid);
	}
}

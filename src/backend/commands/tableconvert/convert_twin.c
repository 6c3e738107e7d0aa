/*-------------------------------------------------------------------------
 *
 * convert_twin.c
 *	  Makes the new copy of a table, and puts it in the old one's place.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/tableconvert/convert_twin.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_converted_table.h"
#include "catalog/storage_orphans.h"
#include "commands/cluster.h"
#include "commands/tableconvert_internal.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/*
 * The copy enforces nothing.  The old table does that, and ours breaks its constraints while it
 * is being patched.  Only the copy's file lives on, which does not say whether it is unique.
 */
static IndexInfo *
unconstrained_info(Relation index)
{
	IndexInfo  *info = BuildIndexInfo(index);

	info->ii_Unique = info->ii_NullsNotDistinct = info->ii_WithoutOverlaps = false;
	info->ii_ExclusionOps = info->ii_ExclusionProcs = NULL;
	info->ii_ExclusionStrats = NULL;
	return info;
}

static Oid
create_empty_copy(Relation new_rel, Relation index)
{
	Oid			indexid = RelationGetRelid(index);
	int			ncolumns = IndexRelationGetNumberOfAttributes(index);
	HeapTuple	class_tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(indexid));
	oidvector  *opclasses = (oidvector *)
		DatumGetPointer(SysCacheGetAttrNotNull(INDEXRELID, index->rd_indextuple, Anum_pg_index_indclass));
	Datum	   *opclass_options = palloc_array(Datum, ncolumns);
	List	   *names = NIL;
	bool		no_options;
	Datum		options = SysCacheGetAttr(RELOID, class_tuple, Anum_pg_class_reloptions, &no_options);

	for (int i = 0; i < ncolumns; i++)
	{
		names = lappend(names, NameStr(TupleDescAttr(RelationGetDescr(index), i)->attname));
		opclass_options[i] = get_attoptions(indexid, i + 1);
	}
	return index_create(new_rel, psprintf("pg_temp_%u", indexid),
						InvalidOid, InvalidOid, InvalidOid, InvalidRelFileNumber,
						unconstrained_info(index), names, index->rd_rel->relam, index->rd_rel->reltablespace,
						index->rd_indcollation, opclasses->values, opclass_options, index->rd_indoption,
						NULL, no_options ? (Datum) 0 : options, INDEX_CREATE_SKIP_BUILD, 0, true, true, NULL);
}

/* All files are made at once, so that one guard has them.  The indexes are not built. */
TableTwin *
TwinCreate(Relation rel, Oid amoid, Oid key)
{
	TableTwin  *twin = palloc0_object(TableTwin);

	twin->old_rel = rel;
	twin->new_rel = table_open(make_new_heap(RelationGetRelid(rel), rel->rd_rel->reltablespace, amoid,
											 rel->rd_rel->relpersistence, NoLock), NoLock);
	twin->old_indexes = RelationGetIndexList(rel);
	foreach_oid(indexid, twin->old_indexes)
	{
		Relation	index = index_open(indexid, ShareUpdateExclusiveLock);

		twin->new_indexes = lappend_oid(twin->new_indexes, create_empty_copy(twin->new_rel, index));
		if (indexid == key)
			twin->new_key = llast_oid(twin->new_indexes);
		index_close(index, NoLock);
		CommandCounterIncrement();
	}
	GuardNewRelationFiles();

	twin->slot = table_slot_create(twin->new_rel, NULL);
	return twin;
}

/* The result points into the row.  The new table has no use for dropped columns' values. */
TupleTableSlot *
TwinFormRow(TableTwin *twin, TupleTableSlot *row)
{
	TupleTableSlot *slot = ExecClearTuple(twin->slot);

	slot_getallattrs(row);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_values[i] = row->tts_values[i];
		slot->tts_isnull[i] = row->tts_isnull[i] ||
			TupleDescCompactAttr(row->tts_tupleDescriptor, i)->attisdropped;
	}
	return ExecStoreVirtualTuple(slot);
}

void
TwinBuildIndex(TableTwin *twin, Oid indexid)
{
	Relation	index = index_open(indexid, NoLock);

	index_build(twin->new_rel, index, BuildIndexInfo(index), false, true);
	index_close(index, NoLock);
}

/* The old table and its indexes must be locked exclusively.  This closes both tables. */
void
TwinSwitch(TableTwin *twin)
{
	Oid			old_relid = RelationGetRelid(twin->old_rel);
	Oid			new_relid = RelationGetRelid(twin->new_rel);

	/* Serializable transactions' locks name places that are about to go. */
	TransferPredicateLocksToHeapRelation(twin->old_rel);
	foreach_oid(indexid, twin->old_indexes)
	{
		Relation	index = index_open(indexid, NoLock);

		TransferPredicateLocksToHeapRelation(index);
		index_close(index, NoLock);
	}

	ExecDropSingleTupleTableSlot(twin->slot);
	table_close(twin->new_rel, NoLock);
	table_close(twin->old_rel, NoLock);
	CommandCounterIncrement();

	finish_heap_swap_with_indexes(old_relid, new_relid, false, false, false, false,
								  GetTopTransactionId(), ReadNextMultiXactId(), RELPERSISTENCE_PERMANENT,
								  twin->old_indexes, twin->new_indexes);
	NoteTableConverted(old_relid);
	CommandCounterIncrement();
}

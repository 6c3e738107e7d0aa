/*-------------------------------------------------------------------------
 *
 * pg_converted_table.c
 *	  Keeps a snapshot from before a table's conversion from taking it for empty.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/catalog/pg_converted_table.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_converted_table.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* A conversion gives the table another file and relfrozenxid, so none of this goes stale. */
typedef struct KnownTable
{
	Oid			relid;
	RelFileNumber file;
	TransactionId frozen;
	uint64		xid;			/* 0 if it was never converted */
} KnownTable;

static KnownTable known[256];

/* Returns the xid in the table's row, or 0. */
static uint64
find_row(Oid relid, bool remove)
{
	LOCKMODE	mode = remove ? RowExclusiveLock : AccessShareLock;
	Relation	catalog = table_open(ConvertedTableRelationId, mode);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;
	uint64		xid = 0;

	ScanKeyInit(&key, Anum_pg_converted_table_ctrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ConvertedTableRelidIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
		xid = ((Form_pg_converted_table) GETSTRUCT(tuple))->ctxid;
	if (tuple != NULL && remove)
		CatalogTupleDelete(catalog, &tuple->t_self);
	systable_endscan(scan);
	table_close(catalog, mode);
	return xid;
}

void
ForgetTableConverted(Oid relid)
{
	(void) find_row(relid, true);
}

/* The caller also sets the table's relfrozenxid to our xid. */
void
NoteTableConverted(Oid relid)
{
	Relation	catalog = table_open(ConvertedTableRelationId, RowExclusiveLock);
	Datum		values[Natts_pg_converted_table] = {
		[Anum_pg_converted_table_ctrelid - 1] = ObjectIdGetDatum(relid),
		[Anum_pg_converted_table_ctxid - 1] = UInt64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId()))
	};
	bool		nulls[Natts_pg_converted_table] = {0};

	ForgetTableConverted(relid);
	CatalogTupleInsert(catalog, heap_form_tuple(RelationGetDescr(catalog), values, nulls));
	table_close(catalog, RowExclusiveLock);
}

static uint64
conversion_xid(Relation rel)
{
	KnownTable	table = {RelationGetRelid(rel), rel->rd_rel->relfilenode, rel->rd_rel->relfrozenxid};
	KnownTable *cached = &known[table.relid % lengthof(known)];

	if (cached->relid != table.relid || cached->file != table.file || cached->frozen != table.frozen)
	{
		table.xid = find_row(table.relid, false);
		*cached = table;
	}
	return cached->xid;
}

/* Call this before reading a user's table. */
void
CheckSnapshotSeesConversion(Relation rel, Snapshot snapshot)
{
	uint64		xid;

	/* relfrozenxid is no older than the conversion, and spares most a look. */
	if (snapshot == InvalidSnapshot || snapshot->snapshot_type != SNAPSHOT_MVCC || snapshot->readsPast ||
		!TransactionIdIsNormal(rel->rd_rel->relfrozenxid) ||
		TransactionIdPrecedes(rel->rd_rel->relfrozenxid, snapshot->xmin) ||
		RelationGetRelid(rel) < FirstNormalObjectId)
		return;

	xid = conversion_xid(rel);
	if (xid != 0 && U64FromFullTransactionId(ReadNextFullTransactionId()) - xid < MaxTransactionId / 2 &&
		!TransactionIdIsCurrentTransactionId((TransactionId) xid) &&
		XidInMVCCSnapshot((TransactionId) xid, snapshot))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent conversion of table \"%s\"",
						RelationGetRelationName(rel)),
				 errdetail("The table changed its access method after the snapshot was taken."),
				 errhint("The transaction might succeed if retried.")));
}

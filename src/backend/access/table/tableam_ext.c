/*-------------------------------------------------------------------------
 *
 * tableam_ext.c
 *	  Keeps the extensions that table access methods have registered.
 *
 * The list is private to each process, and a relcache entry has an index into it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/table/tableam_ext.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam_ext.h"
#include "catalog/pg_am.h"
#include "utils/syscache.h"

#define MAX_EXTENSIONS 32

TableAmExtension TableAmExtensions[MAX_EXTENSIONS + 1];

static const TableAmRoutine *extended[MAX_EXTENSIONS + 1];
static uint8 nextensions = 0;

/* The index of a method's extension in TableAmExtensions; 0 if it has none. */
uint8
FindTableAmExtension(const TableAmRoutine *routine)
{
	for (uint8 i = nextensions; i > 0; i--)
	{
		if (extended[i] == routine)
			return i;
	}
	return 0;
}

/*
 * For a method's handler function to call before it returns "routine".  Calls
 * after the first do nothing.
 */
void
RegisterTableAmExtension(const TableAmRoutine *routine, const TableAmExtension *extension)
{
	if (FindTableAmExtension(routine) != 0)
		return;
	if (nextensions == MAX_EXTENSIONS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot use more than %d extended table access methods",
						MAX_EXTENSIONS)));

	Assert(!(extension->flags & TABLE_AM_UPDATES_IN_PLACE) ||
		   (extension->fetch_scanned && extension->fetch_as_of &&
			extension->fetch_replaced && extension->tuple_update &&
			extension->tuple_delete && extension->index_fetch_entry &&
			extension->slot_complete && extension->slot_note_locked &&
			extension->slot_get_cmax));

	extended[++nextensions] = routine;
	TableAmExtensions[nextensions] = *extension;
}

/* For callers without a Relation.  This may load the method's library. */
const TableAmExtension *
GetTableAmExtension(Oid amoid)
{
	Oid			handler;

	if (!OidIsValid(amoid) || amoid == HEAP_TABLE_AM_OID)
		return &TableAmExtensions[0];

	handler = GetSysCacheOid1(AMOID, Anum_pg_am_amhandler, ObjectIdGetDatum(amoid));
	if (!OidIsValid(handler))
		elog(ERROR, "cache lookup failed for access method %u", amoid);
	return &TableAmExtensions[FindTableAmExtension(GetTableAmRoutine(handler))];
}

/* Our own catalog knows only the built-in methods of another database. */
void
TableAmsForgetDatabase(Oid database)
{
	Relation	pg_am = table_open(AccessMethodRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(pg_am, InvalidOid, false, NULL, 0, NULL);
	HeapTuple	tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_am	am = (Form_pg_am) GETSTRUCT(tuple);

		if (am->amtype == AMTYPE_TABLE && am->oid < FirstNormalObjectId &&
			GetTableAmExtension(am->oid)->forget_database != NULL)
			GetTableAmExtension(am->oid)->forget_database(database);
	}
	systable_endscan(scan);
	table_close(pg_am, AccessShareLock);
}

/*-------------------------------------------------------------------------
 *
 * tableam_freeze.c
 *	  Keeps up relfrozenxid for tables that need no freezing.
 *
 * Nothing relies on such a table's relfrozenxid and relminmxid.  But monitoring
 * queries and vacuumdb judge every table by them, and would take an invalid value
 * for the oldest of all, or for no table.  So the values are real, hold nothing
 * back, and are moved along whenever the database's own are.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/table/tableam_freeze.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam_ext.h"
#include "catalog/pg_am.h"
#include "commands/vacuum.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/syscache.h"

/*
 * Must the relfrozenxid of this method's tables hold back the database's?
 *
 * Only a built-in handler is asked.  Guarding against wraparound must not depend
 * on a library's being there to load.
 */
bool
TableAmNeedsFreezing(Oid amoid)
{
	Oid			handler;

	if (amoid == HEAP_TABLE_AM_OID)
		return true;
	handler = GetSysCacheOid1(AMOID, Anum_pg_am_amhandler, ObjectIdGetDatum(amoid));
	return !OidIsValid(handler) || handler >= FirstUnpinnedObjectId ||
		!(GetTableAmExtension(amoid)->flags & TABLE_AM_NEEDS_NO_FREEZING);
}

/* A table that is busy can wait for the next time. */
static void
advance_table(Oid relid, TransactionId xid, MultiXactId multi)
{
	Relation	rel;

	if (!ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		return;
	rel = try_relation_open(relid, NoLock);
	if (rel != NULL)
	{
		Form_pg_class form = rel->rd_rel;

		/* Its method may have changed before we had the lock. */
		if (!TableAmNeedsFreezing(form->relam))
			vac_update_relstats(rel, form->relpages, form->reltuples, form->relallvisible,
								form->relallfrozen, form->relhasindex, xid, multi,
								NULL, NULL, true);
		relation_close(rel, NoLock);
	}
	UnlockRelationOid(relid, ShareUpdateExclusiveLock);
}

/* Move up the tables that the database's new values have left behind. */
void
AdvanceUnneededFrozenXids(TransactionId datfrozenxid, MultiXactId datminmxid)
{
	TransactionId xid = GetOldestNonRemovableTransactionId(NULL);
	MultiXactId multi = GetOldestMultiXactId();
	Relation	pg_class = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(pg_class, InvalidOid, false, NULL, 0, NULL);
	List	   *behind = NIL;
	HeapTuple	tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (RELKIND_HAS_TABLE_AM(form->relkind) &&
			(TransactionIdPrecedes(form->relfrozenxid, datfrozenxid) ||
			 MultiXactIdPrecedes(form->relminmxid, datminmxid)) &&
			!TableAmNeedsFreezing(form->relam))
			behind = lappend_oid(behind, form->oid);
	}
	systable_endscan(scan);
	table_close(pg_class, AccessShareLock);

	foreach_oid(relid, behind)
		advance_table(relid, xid, multi);
	list_free(behind);
}

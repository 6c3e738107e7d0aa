/*-------------------------------------------------------------------------
 *
 * zheap_options.c
 *	  The storage parameters that concern zheap.
 *
 * zheap shares heap's parser of parameters.  What suits only one of the two is
 * refused here, once the table's access method is known.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_options.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/zheap.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

/* Users may give zheap's handler other names. */
bool
AccessMethodIsZHeap(Oid amoid)
{
	HeapTuple	tuple = SearchSysCache1(AMOID, ObjectIdGetDatum(amoid));
	bool		result;

	if (!HeapTupleIsValid(tuple))
		return false;
	result = ((Form_pg_am) GETSTRUCT(tuple))->amhandler == F_ZHEAP_TABLEAM_HANDLER;
	ReleaseSysCache(tuple);
	return result;
}

/*
 * WITH (storage_engine = 'name') is another spelling of USING name.  Returns
 * the statement, or a copy that says it the usual way.
 */
CreateStmt *
zheap_resolve_storage_engine(CreateStmt *stmt)
{
	CreateStmt *result = stmt;

	foreach_node(DefElem, option, stmt->options)
	{
		char	   *name;

		if (option->defnamespace != NULL || strcmp(option->defname, "storage_engine") != 0)
			continue;
		if (result != stmt)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("parameter \"%s\" specified more than once", option->defname)));

		name = defGetString(option);
		if (stmt->accessMethod != NULL && strcmp(stmt->accessMethod, name) != 0)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("storage engine \"%s\" conflicts with access method \"%s\"",
							name, stmt->accessMethod)));

		result = memcpy(makeNode(CreateStmt), stmt, sizeof(CreateStmt));
		result->accessMethod = name;
		result->options = list_delete_ptr(list_copy(stmt->options), option);
	}
	return result;
}

/* Given the default method, the one for a new table: a catalog table is heap. */
Oid
zheap_choose_default_method(Oid amoid, char relkind, Datum reloptions)
{
	const StdRdOptions *options = (StdRdOptions *) heap_reloptions(relkind, reloptions, false);

	if (options == NULL || !options->user_catalog_table || !AccessMethodIsZHeap(amoid))
		return amoid;
	ereport(LOG,
			(errmsg("using access method \"%s\" for a table with \"%s\"",
					"heap", "user_catalog_table")));
	return HEAP_TABLE_AM_OID;
}

/* Does a table have a parameter that only zheap takes? */
bool
zheap_has_own_options(Relation rel)
{
	return RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind) &&
		rel->rd_rel->relkind != RELKIND_TOASTVALUE && rel->rd_options != NULL &&
		((StdRdOptions *) rel->rd_options)->transaction_slots > 0;
}

/* Check a relation's parameters against the access method that it is to have. */
void
zheap_check_options(Relation rel, Oid amoid)
{
	if (zheap_has_own_options(rel) && !AccessMethodIsZHeap(amoid))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("unrecognized parameter \"%s\"", "transaction_slots")));

	/* Decoding reads such tables as of the past, which only heap can do. */
	if (RelationIsUsedAsCatalogTable(rel) && AccessMethodIsZHeap(amoid))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("parameter \"%s\" is not supported for zheap tables",
						"user_catalog_table")));
}

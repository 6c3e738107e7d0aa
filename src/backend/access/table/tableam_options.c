/*-------------------------------------------------------------------------
 *
 * tableam_options.c
 *	  Chooses a new table's access method, and handles the method's own parameters.
 *
 * Those stand among heap's in pg_class.reloptions.  Parsed, they follow
 * StdRdOptions in rd_options, so that the struct's size is the same for all.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/table/tableam_options.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/tableam_ext.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "utils/syscache.h"

/*
 * WITH (storage_engine = 'name') is another spelling of USING name.  Returns
 * the statement, or a copy that says it the usual way.
 */
CreateStmt *
ResolveStorageEngine(CreateStmt *stmt)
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

static bool
is_catalog_table(char relkind, Datum reloptions)
{
	const StdRdOptions *options = (StdRdOptions *) heap_reloptions(relkind, reloptions, false);

	return options != NULL && options->user_catalog_table;
}

/*
 * The method for a new table that names none.
 *
 * Some tables are read and written as catalogs are, by heap's own functions:
 * those that decoding reads as of the past, and those that an extension keeps
 * for its C code.  A default that cannot serve them is passed over.
 */
Oid
ChooseDefaultTableAm(char relkind, Datum reloptions)
{
	Oid			amoid = get_table_am_oid(default_table_access_method, false);

	if (!(GetTableAmExtension(amoid)->flags & TABLE_AM_OWN_PAGE_FORMAT))
		return amoid;
	if (creating_extension)
		return HEAP_TABLE_AM_OID;
	if (!is_catalog_table(relkind, reloptions))
		return amoid;

	ereport(LOG,
			(errmsg("using access method \"%s\" for a table with \"%s\"",
					"heap", "user_catalog_table")));
	return HEAP_TABLE_AM_OID;
}

/* A DefElem for each of a method's own parameters, as RESET takes them. */
static List *
own_option_names(Oid amoid)
{
	const TableAmExtension *extension = GetTableAmExtension(amoid);
	local_relopts own = {0};
	List	   *names = NIL;

	if (extension->define_options != NULL)
		extension->define_options(&own);
	foreach_ptr(local_relopt, option, own.options)
		names = lappend(names, makeDefElem(pstrdup(option->option->name), NULL, -1));
	return names;
}

/* The parameters to reset when a table changes from one method to another. */
List *
OptionsLostWithTableAm(Oid old_am, Oid new_am)
{
	return list_difference(own_option_names(old_am), own_option_names(new_am));
}

static Datum
without_options(Datum reloptions, List *names)
{
	return transformRelOptions(reloptions, names, NULL, NULL, false, true);
}

/* The name of an access method that can keep history; NULL if there is none. */
static char *
history_method_name(void)
{
	Relation	pg_am = table_open(AccessMethodRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(pg_am, AmOidIndexId, true, NULL, 0, NULL);
	HeapTuple	tuple;
	char	   *name = NULL;

	while (name == NULL && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_am	am = (Form_pg_am) GETSTRUCT(tuple);

		if (am->amtype == AMTYPE_TABLE && GetTableAmExtension(am->oid)->wants_history != NULL)
			name = pstrdup(NameStr(am->amname));
	}
	systable_endscan(scan);
	table_close(pg_am, AccessShareLock);
	return name;
}

/* For use inside ereport(), about a table whose access method keeps no history. */
int
errhint_history_method(void)
{
	const char *name = history_method_name();

	return name == NULL ? 0 :
		errhint("Use ALTER TABLE ... SET ACCESS METHOD %s, SET (%s = on).", name, HISTORY_OPTION);
}

/* Check all the parameters of a table that is to have this method. */
void
ValidateTableOptions(Oid amoid, char relkind, Datum reloptions)
{
	const TableAmExtension *extension = GetTableAmExtension(amoid);
	Datum		heaps = without_options(reloptions, own_option_names(amoid));

	foreach_node(DefElem, option, untransformRelOptions(heaps))
	{
		if (strcmp(option->defname, HISTORY_OPTION) == 0)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("parameter \"%s\" is not supported for %s tables",
							HISTORY_OPTION, get_am_name(amoid)),
					 errhint_history_method()));
	}
	(void) heap_reloptions(relkind, heaps, true);

	if ((extension->flags & TABLE_AM_OWN_PAGE_FORMAT) && is_catalog_table(relkind, heaps))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("parameter \"%s\" is not supported for %s tables",
						"user_catalog_table", get_am_name(amoid))));

	if (extension->define_options != NULL)
	{
		List	   *others = untransformRelOptions(heaps);
		local_relopts own;

		foreach_node(DefElem, option, others)
			option->arg = NULL;
		extension->define_options(&own);
		(void) build_local_reloptions(&own, without_options(reloptions, others), true);
	}
}

/*
 * For the relcache: given heap's parsed parameters and the relation's row of
 * pg_class, return them with the method's own behind.
 */
bytea *
AppendTableAmOptions(Relation rel, HeapTuple tuple, bytea *options)
{
	const TableAmExtension *extension = RelationGetTableAmExtension(rel);
	Size		start = MAXALIGN(sizeof(StdRdOptions));
	local_relopts own;
	bytea	   *parsed;

	if (options == NULL || extension->define_options == NULL)
		return options;
	Assert(VARSIZE(options) <= start);

	extension->define_options(&own);
	parsed = build_local_reloptions(&own,
									SysCacheGetAttrNotNull(RELOID, tuple, Anum_pg_class_reloptions),
									false);

	options = repalloc(options, start + VARSIZE(parsed));
	memcpy((char *) options + start, parsed, VARSIZE(parsed));
	SET_VARSIZE(options, start + VARSIZE(parsed));
	return options;
}

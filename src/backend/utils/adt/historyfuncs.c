/*-------------------------------------------------------------------------
 *
 * historyfuncs.c
 *	  SQL functions that help to find the time to read a table as of.
 *
 * A row's first version in a period comes from a query, so that privileges apply.  The
 * access method reports the changes of all rows, and we pick those with the key, so it
 * does not matter how the row has moved.  Under row security, or with virtual columns,
 * those only tell the times for more queries.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/utils/adt/historyfuncs.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam_ext.h"
#include "access/tablehistory.h"
#include "access/tupconvert.h"
#include "access/undo/history.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
#include "utils/xid8.h"

typedef struct RowKeyColumn
{
	char	   *name;
	AttrNumber	attnum;			/* in the table that is being scanned */
	Oid			collation;
	TypeCacheEntry *type;
	Datum		value;
} RowKeyColumn;

typedef struct RowChange
{
	TimestampTz time;
	FullTransactionId xid;
	bool		made;
	Datum		version;		/* if made, unless queries are needed */
} RowChange;

typedef struct VersionSearch
{
	Relation	rel;
	List	   *key;			/* RowKeyColumns */
	List	   *changes;		/* RowChanges */
	bool		hides_rows;		/* by row security */
	bool		needs_queries;
	TupleConversionMap *map;	/* from the table that is being scanned */
	MemoryContext context;
	SPIPlanPtr	plan;			/* takes the time, and then the key */
	Datum	   *arguments;
} VersionSearch;

Datum
pg_history_earliest(PG_FUNCTION_ARGS)
{
	TimestampTz earliest = DT_NOEND;

	if (SearchSysCacheExists1(RELOID, PG_GETARG_DATUM(0)))
		earliest = GetEarliestTime(PG_GETARG_OID(0), true);
	if (earliest == DT_NOEND)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(earliest);
}

static RowKeyColumn *
make_key_column(Relation rel, char *name, JsonbValue *value)
{
	RowKeyColumn *column = palloc0_object(RowKeyColumn);
	AttrNumber	attnum = get_attnum(RelationGetRelid(rel), name);
	Form_pg_attribute attribute;
	Oid			input;
	Oid			ioparam;

	if (attnum <= 0)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("column \"%s\" of relation \"%s\" does not exist",
						name, RelationGetRelationName(rel))));
	attribute = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	column->name = name;
	column->collation = attribute->attcollation;
	column->type = lookup_type_cache(getBaseType(attribute->atttypid), TYPECACHE_EQ_OPR_FINFO);

	if (!OidIsValid(column->type->eq_opr) || attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("column \"%s\" cannot be part of the key", name),
				 errdetail("It must be stored, and its type must have an equality operator.")));
	if (value->type == jbvNull || value->type == jbvBinary)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("value of key column \"%s\" must be a string, a number or a boolean", name)));

	getTypeInputInfo(column->type->type_id, &input, &ioparam);
	column->value = OidInputFunctionCall(input, JsonbUnquote(JsonbValueToJsonb(value)), ioparam, -1);
	return column;
}

static List *
parse_key(Relation rel, Jsonb *object)
{
	List	   *key = NIL;
	JsonbIterator *iterator;
	JsonbValue	item;

	if (object == NULL || !JB_ROOT_IS_OBJECT(object) || JB_ROOT_COUNT(object) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("key must be a JSON object that gives values for columns"),
				 errhint("An example is %s.", "{\"id\": 42}")));

	iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorNext(&iterator, &item, true);
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		char	   *name = pnstrdup(item.val.string.val, item.val.string.len);

		JsonbIteratorNext(&iterator, &item, true);
		key = lappend(key, make_key_column(rel, name, &item));
	}
	return key;
}

static void
prepare_query(VersionSearch *search)
{
	int			count = 1 + list_length(search->key);
	Oid		   *types = palloc_array(Oid, count);
	StringInfoData query;

	search->arguments = palloc_array(Datum, count);
	types[0] = TIMESTAMPTZOID;

	initStringInfo(&query);
	appendStringInfo(&query, "SELECT COALESCE(t.*) FROM %s FOR SYSTEM_TIME AS OF $1 AS t WHERE true",
					 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(search->rel)),
												RelationGetRelationName(search->rel)));
	foreach_ptr(RowKeyColumn, column, search->key)
	{
		int			i = 1 + foreach_current_index(column);

		types[i] = column->type->type_id;
		search->arguments[i] = column->value;
		appendStringInfoString(&query, " AND ");
		generate_operator_clause(&query, psprintf("t.%s", quote_identifier(column->name)), types[i],
								 column->type->eq_opr, psprintf("$%d", i + 1), types[i]);
	}

	search->plan = SPI_prepare(query.data, count, types);
	if (search->plan == NULL)
		elog(ERROR, "SPI_prepare returned %s", SPI_result_code_string(SPI_result));
}

static void
report_several_rows(const VersionSearch *search, TimestampTz time)
{
	ereport(ERROR,
			(errcode(ERRCODE_CARDINALITY_VIOLATION),
			 errmsg("more than one row of table \"%s\" had the key at %s",
					RelationGetRelationName(search->rel), timestamptz_to_str(time))));
}

/* The row with the key at this time, as a composite value; 0 if we may see none. */
static Datum
read_version(VersionSearch *search, TimestampTz time)
{
	Datum		row = 0;
	bool		isnull;
	int			result;

	search->arguments[0] = TimestampTzGetDatum(time);
	result = SPI_execute_plan(search->plan, search->arguments, NULL, true, 2);
	if (result != SPI_OK_SELECT)
		elog(ERROR, "SPI_execute_plan returned %s", SPI_result_code_string(result));
	if (SPI_processed > 1)
		report_several_rows(search, time);

	if (SPI_processed == 1)
		row = datumCopy(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull),
						false, -1);
	SPI_freetuptable(SPI_tuptable);
	return row;
}

/* Our TableChangeCallback. */
static void
note_change(void *arg, TupleTableSlot *version, bool made, FullTransactionId xid,
			TimestampTz time)
{
	VersionSearch *search = arg;
	MemoryContext context;
	RowChange  *change;
	HeapTuple	tuple = NULL;

	foreach_ptr(RowKeyColumn, column, search->key)
	{
		bool		isnull;
		Datum		value = slot_getattr(version, column->attnum, &isnull);

		if (isnull || !DatumGetBool(FunctionCall2Coll(&column->type->eq_opr_finfo, column->collation,
													  value, column->value)))
			return;
	}

	if (made && !search->needs_queries)
	{
		slot_getallattrs(version);
		tuple = heap_form_tuple(version->tts_tupleDescriptor, version->tts_values, version->tts_isnull);
		if (search->map != NULL)
			tuple = execute_attr_map_tuple(tuple, search->map);
	}

	context = MemoryContextSwitchTo(search->context);
	change = palloc_object(RowChange);
	change->time = time;
	change->xid = xid;
	change->made = made;
	change->version = tuple != NULL ? heap_copy_tuple_as_datum(tuple, RelationGetDescr(search->rel)) : 0;
	search->changes = lappend(search->changes, change);
	MemoryContextSwitchTo(context);
}

static int
compare_changes(const ListCell *a, const ListCell *b)
{
	return pg_cmp_s64(((RowChange *) lfirst(a))->time, ((RowChange *) lfirst(b))->time);
}

static void
find_changes(VersionSearch *search, const List *tables, TimestampTz since, TimestampTz until)
{
	foreach_oid(relid, tables)
	{
		Relation	rel;

		if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
			continue;
		RequireHistory(relid, RelationGetRelid(search->rel), since);
		RequireHistory(relid, RelationGetRelid(search->rel), until);
		foreach_ptr(RowKeyColumn, column, search->key)
			column->attnum = get_attnum(relid, column->name);

		rel = table_open(relid, NoLock);
		search->map = convert_tuples_by_name(RelationGetDescr(rel), RelationGetDescr(search->rel));
		RelationGetTableAmExtension(rel)->scan_changes(rel, since, until, note_change, search);
		table_close(rel, NoLock);
	}
	list_sort(search->changes, compare_changes);
}

/* "change" is NULL for the version with which the period begins. */
static void
put_version(ReturnSetInfo *rsinfo, const RowChange *change, const char *operation, Datum row)
{
	Datum		values[4] = {0, 0, 0, row};
	bool		nulls[4] = {change == NULL, change == NULL, change == NULL, false};

	if (change != NULL)
	{
		values[0] = FullTransactionIdGetDatum(change->xid);
		values[1] = TimestampTzGetDatum(change->time);
		values[2] = CStringGetTextDatum(operation);
	}
	tuplestore_putvalues(rsinfo->setResult, rsinfo->setDesc, values, nulls);
}

/* Under row security, the change may have been that of a hidden row with the same key. */
static void
put_change(const VersionSearch *search, ReturnSetInfo *rsinfo, const RowChange *change,
		   Datum before, Datum after)
{
	if (before == 0 && after != 0)
		put_version(rsinfo, change, "INSERT", after);
	else if (before != 0 && after == 0)
		put_version(rsinfo, change, "DELETE", before);
	else if (before != 0 && !(search->hides_rows && datum_image_eq(before, after, false, -1)))
		put_version(rsinfo, change, "UPDATE", after);
}

/* "before" is the version at the start of the period. */
static void
put_changes(VersionSearch *search, ReturnSetInfo *rsinfo, Datum before)
{
	int			nrows = before != 0;
	Datum		after = 0;

	foreach_ptr(RowChange, change, search->changes)
	{
		int			next = foreach_current_index(change) + 1;

		nrows += change->made ? 1 : -1;
		if (change->made)
			after = change->version;
		if (next < list_length(search->changes) &&
			((RowChange *) list_nth(search->changes, next))->time == change->time)
			continue;

		if (search->needs_queries)
			after = read_version(search, change->time);
		else if (nrows > 1)
			report_several_rows(search, change->time);

		put_change(search, rsinfo, change, before, after);
		if (before != 0)
			pfree(DatumGetPointer(before));
		before = after;
		after = 0;
	}
}

Datum
pg_row_versions(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *rsinfo = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid			relid = get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0));
	VersionSearch search = {.context = CurrentMemoryContext};
	List	   *tables;
	TimestampTz since;
	TimestampTz until;
	Datum		first;

	if (get_rel_relkind(relid) != RELKIND_RELATION && get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("first argument of %s must have the row type of a table", "pg_row_versions"),
				 errhint("Write it as NULL::table_name.")));

	search.rel = table_open(relid, AccessShareLock);
	tables = find_all_inheritors(relid, AccessShareLock, NULL);
	search.key = parse_key(search.rel, PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1));
	search.hides_rows = check_enable_rls(relid, InvalidOid, false) == RLS_ENABLED;
	search.needs_queries = search.hides_rows ||
		(search.rel->rd_att->constr != NULL && search.rel->rd_att->constr->has_generated_virtual);
	InitMaterializedSRF(fcinfo, 0);

	/* If no time can be read, the first query says why. */
	until = PG_ARGISNULL(3) ? UndoLatestTime() : PG_GETARG_TIMESTAMPTZ(3);
	if (PG_ARGISNULL(2))
	{
		UndoPinHistory(UndoGetHistory()->earliest);
		since = GetEarliestTime(relid, true);
		since = Min(since, until);
	}
	else
		since = PG_GETARG_TIMESTAMPTZ(2);
	if (since > until && !PG_ARGISNULL(3))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("period must not end before it begins")));

	SPI_connect();
	prepare_query(&search);
	first = read_version(&search, since);
	if (first != 0)
		put_version(rsinfo, NULL, NULL, first);
	find_changes(&search, tables, since, until);
	put_changes(&search, rsinfo, first);
	SPI_finish();

	table_close(search.rel, NoLock);
	return (Datum) 0;
}

/*-------------------------------------------------------------------------
 *
 * convert_check.c
 *	  Decides whether a table can be converted concurrently.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/tableconvert/convert_check.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/tableam_ext.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "catalog/pg_am_d.h"
#include "commands/defrem.h"
#include "commands/tableconvert_internal.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* Does the index tell any two rows apart, once their transactions have committed? */
static bool
is_key(Relation rel, Relation index)
{
	Form_pg_index form = index->rd_index;

	if (!form->indisunique || index->rd_rel->relam != BTREE_AM_OID || RelationGetIndexPredicate(index) != NIL)
		return false;

	for (int i = 0; i < form->indnkeyatts; i++)
	{
		AttrNumber	column = form->indkey.values[i];

		if (column <= 0 ||
			TupleDescCompactAttr(RelationGetDescr(rel), column - 1)->attnullability != ATTNULLABLE_VALID)
			return false;
	}
	return true;
}

/* What stands in the way, as an error's detail and hint. */
typedef struct Obstacle
{
	const char *detail;
	const char *hint;
} Obstacle;

static Obstacle
check_indexes(Relation rel, Oid *key)
{
	*key = InvalidOid;
	foreach_oid(indexid, RelationGetIndexList(rel))
	{
		Relation	index = index_open(indexid, AccessShareLock);
		bool		valid = index->rd_index->indisvalid;

		if ((!OidIsValid(*key) || index->rd_index->indisprimary) && is_key(rel, index))
			*key = indexid;
		index_close(index, AccessShareLock);
		if (!valid)
			return (Obstacle)
		{
			psprintf(_("Its index \"%s\" is not valid."), get_rel_name(indexid)),
				_("Drop or rebuild the index.")
		};
	}
	if (!OidIsValid(*key))
		return (Obstacle)
	{
		_("It has no primary key, and no unique index on columns that are NOT NULL."),
			_("Add one, or leave out CONCURRENTLY.")
	};
	return (Obstacle)
	{
		NULL
	};
}

static Obstacle
find_obstacle(Relation rel, Oid *key)
{
	if (rel->rd_rel->relkind != RELKIND_RELATION)
		return (Obstacle)
	{
		_("It is not a table.")
	};
	if (IsSystemRelation(rel) || RelationIsUsedAsCatalogTable(rel))
		return (Obstacle)
	{
		_("It is used as a catalog table.")
	};
	if (!RelationIsPermanent(rel))
		return (Obstacle)
	{
		_("It is unlogged or temporary."), _("Leave out CONCURRENTLY.")
	};
	if (rel->rd_tableam != GetHeapamTableAmRoutine() &&
		!(RelationGetTableAmExtension(rel)->flags & TABLE_AM_LOGS_ROW_BLOCKS))
		return (Obstacle)
	{
		psprintf(_("Its changes cannot be followed under access method \"%s\"."),
				 get_am_name(rel->rd_rel->relam)), _("Leave out CONCURRENTLY.")
	};
	if (!XLogIsNeeded())
		return (Obstacle)
	{
		_("That needs \"wal_level\" to be \"replica\" or \"logical\".")
	};
	if (max_replication_slots == 0)
		return (Obstacle)
	{
		_("That needs a replication slot, and \"max_replication_slots\" is 0.")
	};
	return check_indexes(rel, key);
}

/* Returns the index by which to find a locked table's rows, or raises an error. */
Oid
CheckTableConvertible(Relation rel)
{
	Oid			key = InvalidOid;
	Obstacle	obstacle = find_obstacle(rel, &key);

	if (obstacle.detail != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot convert relation \"%s\" concurrently", RelationGetRelationName(rel)),
				 errdetail_internal("%s", obstacle.detail),
				 obstacle.hint != NULL ? errhint_internal("%s", obstacle.hint) : 0));
	return key;
}

/* The reason for that error, or null. */
Datum
pg_convert_obstacle(PG_FUNCTION_ARGS)
{
	Relation	rel = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	Oid			key;
	Obstacle	obstacle;

	if (rel == NULL)
		PG_RETURN_NULL();
	obstacle = find_obstacle(rel, &key);
	relation_close(rel, AccessShareLock);
	if (obstacle.detail == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(obstacle.detail));
}

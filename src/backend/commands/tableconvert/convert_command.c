/*-------------------------------------------------------------------------
 *
 * convert_command.c
 *	  ALTER TABLE ... SET ACCESS METHOD ... CONCURRENTLY: a transaction for each table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/tableconvert/convert_command.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam_ext.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "commands/tableconvert.h"
#include "commands/tableconvert_internal.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* If so, ConvertTableConcurrently() takes the place of AlterTable(). */
bool
IsConcurrentConversion(const AlterTableStmt *stmt)
{
	foreach_node(AlterTableCmd, cmd, stmt->cmds)
	{
		if (cmd->subtype == AT_SetAccessMethodConcurrently)
			return true;
	}
	return false;
}

static bool
needs_rewrite(Relation rel, Oid amoid)
{
	return rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE &&
		rel->rd_rel->relkind != RELKIND_FOREIGN_TABLE && rel->rd_rel->relam != amoid;
}

/* Returns NULL if the relation has been dropped. */
static Relation
open_own_relation(Oid relid, LOCKMODE mode)
{
	Relation	rel = try_relation_open(relid, mode);

	if (rel != NULL && !object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(rel->rd_rel->relkind),
					   RelationGetRelationName(rel));
	return rel;
}

/* The table and its partitions, parents first.  All are checked, so that few fail halfway. */
static List *
list_tables(Oid relid, bool with_partitions, Oid amoid, int *nrewrites)
{
	List	   *relids = list_make1_oid(relid);

	if (with_partitions && get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		relids = find_all_inheritors(relid, AccessShareLock, NULL);

	*nrewrites = 0;
	foreach_oid(member, relids)
	{
		Relation	rel = open_own_relation(member, AccessShareLock);

		if (needs_rewrite(rel, amoid) || (member == relid && rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE))
		{
			(void) CheckTableConvertible(rel);
			(*nrewrites)++;
		}
		relation_close(rel, NoLock);
	}
	return relids;
}

/* We take our own snapshots, and they are no part of any serial order. */
static void
next_transaction(void)
{
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
	StartTransactionCommand();
	XactIsoLevel = XACT_READ_COMMITTED;
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* The subtype of our own is there so that no utility hook takes us for part of a transaction. */
static AlterTableCmd *
plain_command(const AlterTableStmt *stmt)
{
	AlterTableCmd *cmd = copyObject(linitial_node(AlterTableCmd, stmt->cmds));

	cmd->subtype = AT_SetAccessMethod;
	return cmd;
}

static void
alter_locked_table(AlterTableStmt *stmt, Oid relid, AlterTableCmd *cmd)
{
	EventTriggerAlterTableStart((Node *) stmt);
	AlterTableInternal(relid, list_make1(cmd), false);
	EventTriggerAlterTableEnd();
}

/* For partitions that are yet to be made. */
static void
set_default_method(AlterTableStmt *stmt, Oid relid)
{
	ConvertGate gate = {.relids = list_make1_oid(relid)};

	while (!ConvertGateTryClose(&gate))
		ConvertGateNap();
	alter_locked_table(stmt, relid, plain_command(stmt));
}

static void
reset_lost_options(AlterTableStmt *stmt, Oid relid, Oid old_am, Oid new_am)
{
	AlterTableCmd *cmd = makeNode(AlterTableCmd);

	cmd->subtype = AT_ResetRelOptions;
	cmd->def = (Node *) OptionsLostWithTableAm(old_am, new_am);
	if (cmd->def != NULL)
		alter_locked_table(stmt, relid, cmd);
}

/* Index expressions run as the table's owner.  This closes the table. */
static void
convert_as_owner(AlterTableStmt *stmt, Relation rel, Oid amoid)
{
	ObjectAddress address = {RelationRelationId, RelationGetRelid(rel), 0};
	Oid			old_am = rel->rd_rel->relam;
	Oid			user;
	int			security_context;
	int			guc_level;

	EventTriggerTableRewrite((Node *) stmt, address.objectId, AT_REWRITE_ACCESS_METHOD);
	CheckTableNotInUse(rel, "ALTER TABLE");

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(rel->rd_rel->relowner, security_context | SECURITY_RESTRICTED_OPERATION);
	guc_level = NewGUCNestLevel();
	RestrictSearchPath();

	ConvertOneTable(rel, amoid);

	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(user, security_context);

	reset_lost_options(stmt, address.objectId, old_am, amoid);
	EventTriggerCollectSimpleCommand(address, InvalidObjectAddress, (Node *) stmt);
}

static void
convert_tables(AlterTableStmt *stmt, List *relids, int nrewrites, Oid amoid)
{
	int			done = 0;

	foreach_oid(relid, relids)
	{
		Relation	rel;

		next_transaction();
		if ((rel = open_own_relation(relid, ShareUpdateExclusiveLock)) == NULL)
			continue;

		if (needs_rewrite(rel, amoid))
		{
			pgstat_progress_start_command(PROGRESS_COMMAND_CONVERT_TABLE, relid);
			pgstat_progress_update_param(PROGRESS_CONVERT_TABLES_TOTAL, nrewrites);
			pgstat_progress_update_param(PROGRESS_CONVERT_TABLES_DONE, done++);
			convert_as_owner(stmt, rel, amoid);
			pgstat_progress_end_command();
			continue;
		}
		relation_close(rel, NoLock);
		if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
			set_default_method(stmt, relid);
	}

	/* Event triggers are not to run under the exclusive lock. */
	next_transaction();
	PopActiveSnapshot();
}

void
ConvertTableConcurrently(AlterTableStmt *stmt, bool isTopLevel)
{
	const char *amname = linitial_node(AlterTableCmd, stmt->cmds)->name;
	MemoryContext outer;
	List	   *relids;
	Oid			relid;
	Oid			amoid;
	int			nrewrites;

	if (list_length(stmt->cmds) > 1)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("%s cannot be combined with other actions", "SET ACCESS METHOD ... CONCURRENTLY")));
	PreventInTransactionBlock(isTopLevel, "ALTER TABLE ... SET ACCESS METHOD ... CONCURRENTLY");

	relid = AlterTableLookupRelation(stmt, ShareUpdateExclusiveLock);
	if (!OidIsValid(relid))
	{
		ereport(NOTICE, (errmsg("relation \"%s\" does not exist, skipping", stmt->relation->relname)));
		return;
	}
	amoid = get_table_am_oid(amname != NULL ? amname : default_table_access_method, false);
	relids = list_tables(relid, stmt->relation->inh, amoid, &nrewrites);

	outer = MemoryContextSwitchTo(PortalContext);
	relids = list_copy(relids);
	stmt = copyObject(stmt);
	MemoryContextSwitchTo(outer);
	convert_tables(stmt, relids, nrewrites, amoid);
}

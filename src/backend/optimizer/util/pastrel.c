/*-------------------------------------------------------------------------
 *
 * pastrel.c
 *	  What the planner does for a table that is read FOR SYSTEM_TIME AS OF.
 *
 * The catalogs describe today's rows.  A constraint or an index may be younger than the
 * time, and a plan may be run again for another.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/optimizer/util/pastrel.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tablehistory.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pastrel.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

/* Is the time a constant, or a fixed distance from the present? */
static bool
never_goes_back(const Node *time)
{
	if (IsA(time, FuncExpr))
	{
		Oid			function = ((const FuncExpr *) time)->funcid;

		return function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
			function == F_STATEMENT_TIMESTAMP;
	}
	if (IsA(time, OpExpr))
	{
		const OpExpr *op = (const OpExpr *) time;

		return (op->opfuncid == F_TIMESTAMPTZ_MI_INTERVAL || op->opfuncid == F_TIMESTAMPTZ_PL_INTERVAL) &&
			never_goes_back(linitial(op->args)) && IsA(lsecond(op->args), Const);
	}
	return IsA(time, Const) || IsA(time, SQLValueFunction);
}

/* The earliest time for which the plan can be run with success. */
static TimestampTz
earliest_run(PlannerInfo *root, const RangeTblEntry *rte)
{
	Node	   *time = RTEGetSystemTime(rte);
	TimestampTz earliest = GetEarliestTime(rte->relid, false);

	if (never_goes_back(time))
		time = estimate_expression_value(root, time);
	if (IsA(time, Const) && !((Const *) time)->constisnull)
		return Max(earliest, DatumGetTimestampTz(((Const *) time)->constvalue));
	return earliest;
}

/* Not even a young index's uniqueness may be relied on. */
static void
drop_young_indexes(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *rte)
{
	foreach_node(IndexOptInfo, index, rel->indexlist)
	{
		TimestampTz built = GetIndexEarliestTime(index->indexoid);

		/* A partitioned index does not know the age of its parts. */
		if (rte->relkind == RELKIND_PARTITIONED_TABLE ||
			(built != DT_NOBEGIN && built > earliest_run(root, rte)))
			rel->indexlist = foreach_delete_current(rel->indexlist, index);
	}
}

static bool
has_leaf(Oid relid)
{
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
	{
		if (get_rel_relkind(member) != RELKIND_PARTITIONED_TABLE)
			return true;
	}
	return false;
}

/* Add the planner's arguments to the clause, before the table's children are looked at. */
void
prepare_past_entry(RangeTblEntry *rte)
{
	List	   *args = lappend(list_make1(RTEGetSystemTime(rte)),
							   makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
										 ObjectIdGetDatum(rte->relid), false, true));

	if (rte->inh)
		args = lappend(args, makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
									   Int64GetDatum(LearnHistoryStart(rte->relid)), false,
									   FLOAT8PASSBYVAL));
	rte->tablesample->args = args;
}

/*
 * The planner may have fixed its list of partitions for an earlier part of the query.  And
 * whether one that is being detached is on it would depend on our snapshot.
 */
static void
check_partitions_are_current(PlannerInfo *root, Oid relid)
{
	Relation	table = table_open(relid, NoLock);
	PartitionDesc planned = PartitionDirectoryLookup(root->glob->partition_directory, table);
	PartitionDesc current = RelationGetPartitionDesc(table, false);

	if (current->detached_exist || planned->nparts != current->nparts ||
		(current->nparts > 0 && memcmp(planned->oids, current->oids, current->nparts * sizeof(Oid)) != 0))
		ReportChangingChildren(relid);
	table_close(table, NoLock);
}

/* Take back what get_relation_info() has found that may hold only today. */
void
adjust_past_rel(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	const PlanRowMark *mark = get_plan_rowmark(root->rowMarks, rel->relid);
	bool		is_named = RTEGetNamedTable(rte) == rte->relid;

	if (mark != NULL && mark->strength != LCS_NONE)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot lock rows of table \"%s\" that are read %s",
						get_rel_name(rte->relid), "FOR SYSTEM_TIME"),
				 errhint("Use OF to name the tables that are to be locked.")));

	/* No scan of ours would be there to refuse these. */
	if (rte->relkind == RELKIND_FOREIGN_TABLE ||
		(is_named && past_forbids_pruning(rte) && rte->inh && !has_leaf(rte->relid)))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table \"%s\" does not keep history", get_rel_name(rte->relid))));

	if (rel->part_scheme != NULL)
		check_partitions_are_current(root, rte->relid);

	/* The table may have become a partition since. */
	rel->partition_qual = NIL;
	rel->notnullattnums = NULL;
	drop_young_indexes(root, rel, rte);
}

/*
 * A module's own scans would read the present.  Yet it must hear of the table, or it may
 * take it for pruned.  So it gets a stand-in for our paths, and its own are dropped.
 */
void
show_past_rel_to_hook(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte)
{
	List	   *paths = rel->pathlist;
	List	   *partial_paths = rel->partial_pathlist;
	Cardinality rows = rel->rows;

	rel->pathlist = list_make1(create_seqscan_path(root, rel, rel->lateral_relids, 0));
	rel->partial_pathlist = NIL;
	set_rel_pathlist_hook(root, rel, rel->relid, rte);

	rel->pathlist = paths;
	rel->partial_pathlist = partial_paths;
	rel->rows = rows;
}

static bool
needs_subquery(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, SubLink) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		(IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC) ||
		expression_tree_walker(node, needs_subquery, context);
}

/* Does the executor check the entry's time at once, even if it will scan nothing? */
bool
past_is_checked_at_start(const RangeTblEntry *rte)
{
	return RTEReadsPast(rte) && RTEGetNamedTable(rte) == rte->relid &&
		!needs_subquery(RTEGetSystemTime(rte), NULL);
}

/*
 * If not, some partition must be scanned.  With all pruned, nothing would notice that
 * the rows of that time were in one that has been detached.
 */
bool
past_forbids_pruning(const RangeTblEntry *rte)
{
	return RTEReadsPast(rte) && needs_subquery(RTEGetSystemTime(rte), NULL);
}

/* The time as of which a plan node reads its table; NULL if it does no such thing. */
Node *
scan_system_time(const Plan *plan, const List *rtable)
{
	const RangeTblEntry *rte;

	if (!IsA(plan, SeqScan) && !IsA(plan, IndexScan) && !IsA(plan, BitmapHeapScan))
		return NULL;
	rte = rt_fetch(((const Scan *) plan)->scanrelid, rtable);
	return RTEReadsPast(rte) ? RTEGetSystemTime(rte) : NULL;
}

static bool
reads_past(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return RTEReadsPast((RangeTblEntry *) node);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, reads_past, context, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, reads_past, context);
}

static bool
may_vary(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) ||
		IsA(node, GroupingFunc) || IsA(node, MergeSupportFunc) || IsA(node, ReturningExpr) ||
		(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
		expression_tree_walker(node, may_vary, context);
}

/* A function's parameter is constant for its statements, but need not be for ours. */
bool
inlining_varies_system_time(Query *body, List *args)
{
	return may_vary((Node *) args, NULL) && reads_past((Node *) body, NULL);
}

/*-------------------------------------------------------------------------
 *
 * rowversion.c
 *	  What the planner does for tables whose TIDs name rows, not versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/optimizer/util/rowversion.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/tableam_ext.h"
#include "access/xact.h"
#include "catalog/pg_operator_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/rowversion.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

/* Does the expression use a TID that this very statement may have read? */
static bool
has_own_tid(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	if (IsA(node, Var))
	{
		const Var  *var = (Var *) node;
		RTEKind		source = planner_rt_fetch(var->varno, root)->rtekind;

		return var->varattno == SelfItemPointerAttributeNumber ||
			source == RTE_SUBQUERY || source == RTE_CTE;
	}
	return expression_tree_walker(node, has_own_tid, root);
}

static bool
is_target_ctid(Node *node, PlannerInfo *root)
{
	return IsA(node, Var) && ((Var *) node)->varno == root->parse->resultRelation &&
		((Var *) node)->varattno == SelfItemPointerAttributeNumber;
}

static bool
equates_ctid_with_given(Node *node, PlannerInfo *root)
{
	List	   *args;

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr) && ((OpExpr *) node)->opno == TIDEqualOperator)
		args = ((OpExpr *) node)->args;
	else if (IsA(node, ScalarArrayOpExpr) &&
			 ((ScalarArrayOpExpr *) node)->opno == TIDEqualOperator)
		args = ((ScalarArrayOpExpr *) node)->args;
	else
		return expression_tree_walker(node, equates_ctid_with_given, root);

	return (is_target_ctid(linitial(args), root) && !has_own_tid(lsecond(args), root)) ||
		(is_target_ctid(lsecond(args), root) && !has_own_tid(linitial(args), root));
}

/*
 * Does an UPDATE or MERGE look for its rows by TIDs that it is given?
 *
 * Whoever gives them expects each to be good for one update only, as postgres_fdw
 * does when a join yields a remote row twice.  TIDs that the statement reads for
 * itself are taken care of by EvalPlanQualRecheck().
 */
bool
statement_seeks_given_tids(PlannerInfo *root)
{
	const Query *query = root->parse;

	return (query->commandType == CMD_UPDATE || query->commandType == CMD_MERGE) &&
		(equates_ctid_with_given((Node *) query->jointree, root) ||
		 equates_ctid_with_given(query->mergeJoinCondition, root));
}

static bool
all_snapshots_see(HeapTuple tuple)
{
	return XidIsVisibleToAllSnapshots(HeapTupleHeaderGetXmin(tuple->t_data));
}

/*
 * Might one of our snapshots see a version whose keys the index lacks?
 *
 * A build finds only the newest keys of rows that were updated in place.  It sets
 * indcheckxmin if the primary's snapshots could need others, but cannot know a
 * standby's.  These are safe if they see the transaction that last built the index,
 * or made it valid.
 */
bool
index_is_too_new(Relation table, Relation index)
{
	HeapTuple	tuple;
	bool		seen;

	if (!RelationUpdatesInPlace(table) || !TransactionStartedDuringRecovery())
		return false;

	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(index)));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(index));
	seen = all_snapshots_see(tuple) && all_snapshots_see(index->rd_indextuple);
	ReleaseSysCache(tuple);
	return !seen;
}

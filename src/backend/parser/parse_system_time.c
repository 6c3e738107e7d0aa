/*-------------------------------------------------------------------------
 *
 * parse_system_time.c
 *	  Parse analysis of FOR SYSTEM_TIME AS OF.
 *
 * Whether the table keeps history is left to execution, as a view may outlast that.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/parser/parse_system_time.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/systemtime.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_system_time.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

/* Where an expression is, for a walk that looks out of it. */
typedef struct ConstancyCheck
{
	ParseState *pstate;			/* of the query that it stands in */
	int			depth;			/* of subqueries within it */
} ConstancyCheck;

static bool depends_on_rows(Node *node, ConstancyCheck *check);

static bool
cte_depends_on_rows(RangeTblEntry *rte, const ConstancyCheck *check)
{
	ConstancyCheck outer = {check->pstate};
	CommonTableExpr *cte;

	if (rte->ctelevelsup < check->depth)
		return false;
	if (rte->self_reference)
		return true;

	cte = GetCTEForRTE(check->pstate, rte, -check->depth);
	for (int i = check->depth; i < rte->ctelevelsup; i++)
		outer.pstate = outer.pstate->parentParseState;
	return depends_on_rows(cte->ctequery, &outer);
}

/* Does it use a row of a query that it is part of? */
static bool
depends_on_rows(Node *node, ConstancyCheck *check)
{
	bool		result;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup >= check->depth;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_CTE && check->depth > 0 &&
			cte_depends_on_rows((RangeTblEntry *) node, check);
	if (!IsA(node, Query))
		return expression_tree_walker(node, depends_on_rows, check);

	check->depth++;
	result = query_tree_walker((Query *) node, depends_on_rows, check, QTW_EXAMINE_RTES_BEFORE);
	check->depth--;
	return result;
}

static bool
is_volatile_function(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

/* A scalar subquery is run once for the statement, whatever it calls. */
static bool
is_volatile(Node *node, void *context)
{
	if (node == NULL || (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXPR_SUBLINK))
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, is_volatile, context, 0);
	return check_functions_in_node(node, is_volatile_function, context) ||
		expression_tree_walker(node, is_volatile, context);
}

/* Attach the clause to the entry that its relation has become. */
void
transformSystemTime(ParseState *pstate, RangeTableSample *clause, RangeTblEntry *rte)
{
	ConstancyCheck check = {pstate};
	Node	   *time;

	if (rte->rtekind != RTE_RELATION ||
		(rte->relkind != RELKIND_RELATION && rte->relkind != RELKIND_PARTITIONED_TABLE))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("%s can only be applied to tables", "FOR SYSTEM_TIME"),
				 rte->rtekind == RTE_RELATION ? errdetail_relkind_not_supported(rte->relkind) : 0,
				 parser_errposition(pstate, exprLocation(clause->relation))));

	time = transformExpr(pstate, linitial(clause->args), EXPR_KIND_FROM_FUNCTION);
	time = coerce_to_specific_type(pstate, time, TIMESTAMPTZOID, "AS OF");
	assign_expr_collations(pstate, time);

	if (depends_on_rows(time, &check))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				 errmsg("argument of %s must be constant for the statement", "AS OF"),
				 errhint("To read a table at several times, pass each to a function."),
				 parser_errposition(pstate, exprLocation(time))));
	if (is_volatile(time, NULL))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("argument of %s must not be volatile", "AS OF"),
				 errhint("Write it as a subquery, which is evaluated once."),
				 parser_errposition(pstate, exprLocation(time))));

	rte->tablesample = makeNode(TableSampleClause);
	rte->tablesample->tsmhandler = F_PG_SYSTEM_TIME;
	rte->tablesample->args = list_make1(time);
}

/* Only a module that takes the clause for TABLESAMPLE comes here, or a query that it has written. */
Datum
pg_system_time(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("FOR SYSTEM_TIME is not supported here"),
			 errdetail("An extension has taken the clause for TABLESAMPLE.")));
}

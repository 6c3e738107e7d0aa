/*-------------------------------------------------------------------------
 *
 * execWatch.c
 *	  Finds out whether anything could notice that a statement puts its changes off.
 *
 * Our own transaction could, through triggers, RETURNING, ON CONFLICT and other ModifyTable nodes.
 * A function that queries the table ends the batching, wherever the call comes from; see
 * access/tablebatch.h.
 *
 * Another transaction could, through a unique index that lacks a new row, or by locking an old
 * row.  But unless we wait or sleep meanwhile, that is just as if we had come later.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execWatch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/execBatch.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* A volatile function may do anything, unless it just reads a clock or dice. */
static bool
function_has_effects(Oid function, void *may_count)
{
	switch (function)
	{
		case F_RANDOM_:
		case F_RANDOM_INT4_INT4:
		case F_RANDOM_INT8_INT8:
		case F_RANDOM_NUMERIC_NUMERIC:
		case F_RANDOM_NORMAL:
		case F_GEN_RANDOM_UUID:
		case F_UUIDV4:
		case F_UUIDV7_:
		case F_CLOCK_TIMESTAMP:
			return false;
		case F_NEXTVAL:
			return !*(bool *) may_count;
		default:
			return func_volatile(function) == PROVOLATILE_VOLATILE;
	}
}

static bool
has_effects(Node *node, void *may_count)
{
	if (node == NULL)
		return false;

	/* A domain's constraints are not part of the expression. */
	if (IsA(node, CoerceToDomain))
	{
		DomainConstraintRef *domain = palloc_object(DomainConstraintRef);

		InitDomainConstraintRef(((CoerceToDomain *) node)->resulttype, domain,
								CurrentMemoryContext, false);
		foreach_ptr(DomainConstraintState, constraint, domain->constraints)
		{
			if (has_effects((Node *) constraint->check_expr, may_count))
				return true;
		}
	}
	return (IsA(node, NextValueExpr) && !*(bool *) may_count) ||
		check_functions_in_node(node, function_has_effects, may_count) ||
		expression_tree_walker(node, has_effects, may_count);
}

static bool
has_check_with_effects(const TupleConstr *constraints)
{
	bool		may_count = false;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		if (has_effects(stringToNode(constraints->check[i].ccbin), &may_count))
			return true;
	}
	return false;
}

/*
 * The event of an insert is only a TID, and can be queued later.  A foreign key's trigger tells
 * beforehand whether an update needs one.
 */
static bool
trigger_needs_row(const Trigger *trigger, CmdType operation)
{
	int16		type = trigger->tgtype;

	if (!TRIGGER_FOR_ROW(type))
		return false;
	if (operation == CMD_INSERT)
		return TRIGGER_FOR_INSERT(type) && (!TRIGGER_FOR_AFTER(type) || trigger->tgqual != NULL);
	if (operation == CMD_UPDATE)
		return TRIGGER_FOR_UPDATE(type) &&
			(!TRIGGER_FOR_AFTER(type) || RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_NONE);
	return TRIGGER_FOR_DELETE(type);
}

/* Has the target a row trigger that needs each change of this kind as it is made? */
static bool
triggers_need_rows(const ResultRelInfo *target, CmdType operation)
{
	const TriggerDesc *triggers = target->ri_TrigDesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (trigger_needs_row(&triggers->triggers[i], operation))
			return true;
	}
	return false;
}

/* A plan's invalItems name every function in it that is not built in. */
static bool
statement_is_watched(const ModifyTableState *node, const ResultRelInfo *target)
{
	const PlannedStmt *statement = node->ps.state->es_plannedstmt;

	return node->mt_nrels != 1 || node->mt_writeOptions != 0 ||
		castNode(ModifyTable, node->ps.plan)->onConflictAction != ONCONFLICT_NONE ||
		target->ri_projectReturning != NULL || target->ri_WithCheckOptions != NIL ||
		node->mt_transition_capture != NULL ||
		statement->hasModifyingCTE || statement->invalItems != NIL ||
		has_check_with_effects(RelationGetDescr(target->ri_RelationDesc)->constr);
}

/* Does anything need each change of this table as it is made?  The first rows have set up the projections. */
bool
ExecTargetIsWatched(const ModifyTableState *node, const ResultRelInfo *target)
{
	return node->operation == CMD_MERGE || triggers_need_rows(target, node->operation) ||
		statement_is_watched(node, target);
}

/*
 * Append the expressions that only this kind of node has.  Returns false for a kind that can
 * wait of itself, or that we do not know.  Index and hash conditions are never volatile.
 */
static bool
add_own_expressions(const Plan *plan, List **expressions)
{
	switch (nodeTag(plan))
	{
		case T_Result:
			*expressions = lappend(*expressions, ((const Result *) plan)->resconstantqual);
			return true;
		case T_ValuesScan:
			*expressions = lappend(*expressions, ((const ValuesScan *) plan)->values_lists);
			return true;
		case T_FunctionScan:
			*expressions = lappend(*expressions, ((const FunctionScan *) plan)->functions);
			return true;
		case T_NestLoop:
		case T_MergeJoin:
		case T_HashJoin:
			*expressions = lappend(*expressions, ((const Join *) plan)->joinqual);
			return true;
		case T_Limit:
			*expressions = lappend(*expressions, ((const Limit *) plan)->limitOffset);
			*expressions = lappend(*expressions, ((const Limit *) plan)->limitCount);
			return true;
		case T_Agg:
		case T_Append:
		case T_BitmapAnd:
		case T_BitmapHeapScan:
		case T_BitmapIndexScan:
		case T_BitmapOr:
		case T_CteScan:
		case T_Group:
		case T_Hash:
		case T_IncrementalSort:
		case T_IndexOnlyScan:
		case T_IndexScan:
		case T_Material:
		case T_Memoize:
		case T_MergeAppend:
		case T_NamedTuplestoreScan:
		case T_ProjectSet:
		case T_SeqScan:
		case T_SetOp:
		case T_Sort:
		case T_SubqueryScan:
		case T_TidRangeScan:
		case T_Unique:
		case T_WindowAgg:
			return true;
		default:
			return false;
	}
}

static bool
plan_may_wait(PlanState *state, void *may_count)
{
	List	   *expressions = lappend(list_make1(state->plan->targetlist), state->plan->qual);

	return !add_own_expressions(state->plan, &expressions) ||
		has_effects((Node *) expressions, may_count) ||
		planstate_tree_walker(state, plan_may_wait, may_count);
}

/*
 * Could the subplan wait, or do anything else that shows?  An INSERT may draw from sequences, as
 * it never makes a row twice.
 */
bool
ExecSubplanMayWait(const ModifyTableState *node)
{
	bool		may_count = node->operation == CMD_INSERT;

	/* These include the CTEs, and what is attached to the ModifyTable node. */
	foreach_ptr(PlanState, subplan, node->ps.state->es_subplanstates)
	{
		if (subplan != NULL && plan_may_wait(subplan, &may_count))
			return true;
	}
	return plan_may_wait(outerPlanState(node), &may_count);
}

/* A stable one may check a domain, as array_in() does, and those for text search give notices. */
static bool
function_may_see_order(Oid function, void *context)
{
	return function >= FirstUnpinnedObjectId ||
		(func_volatile(function) != PROVOLATILE_IMMUTABLE && function != F_NOW) ||
		get_func_rettype(function) == TSQUERYOID || get_func_rettype(function) == TSVECTOROID;
}

/* Stricter than has_effects(): dice fall differently in another order, and a rehearsal evaluates twice. */
static bool
may_see_order(Node *node, void *context)
{
	return node != NULL &&
		(IsA(node, CoerceToDomain) || IsA(node, JsonExpr) || IsA(node, NextValueExpr) || IsA(node, SubPlan) ||
		 check_functions_in_node(node, function_may_see_order, NULL) ||
		 expression_tree_walker(node, may_see_order, NULL));
}

/* MERGE's inserts keep their order, but get ahead of the updates and deletes. */
static bool
action_is_watched(const ResultRelInfo *target, const MergeAction *action)
{
	const TriggerDesc *triggers = target->ri_TrigDesc;
	bool		may_count = true;

	if (action->commandType != CMD_INSERT)
		return (action->commandType != CMD_NOTHING && triggers_need_rows(target, action->commandType)) ||
			may_see_order(action->qual, NULL) || may_see_order((Node *) action->targetList, NULL);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (TRIGGER_FOR_ROW(trigger->tgtype) && TRIGGER_FOR_INSERT(trigger->tgtype) &&
			RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_NONE)
			return true;
	}
	return has_effects(action->qual, &may_count) || has_effects((Node *) action->targetList, &may_count);
}

/* With a wide margin, and with all values out of line that can be */
static bool
row_may_outgrow_page(TupleDesc desc)
{
	Size		widest = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		const FormData_pg_attribute *column = TupleDescAttr(desc, i);

		if (column->attlen < 0 && column->attstorage == TYPSTORAGE_PLAIN)
			return true;
		widest += MAXALIGN(column->attlen > 0 ? column->attlen : TOAST_POINTER_SIZE);
	}
	return widest > BLCKSZ / 2;
}

/*
 * The order decides whether a key is free.  It also decides the first error of a foreign key, a
 * partition's bounds, a generated column or a row's size, none of which execRehearse.c tries.
 */
static bool
new_rows_may_see_order(const ModifyTableState *node)
{
	ResultRelInfo *target = node->resultRelInfo;
	Relation	table = target->ri_RelationDesc;
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	const Bitmapset *indexed = bms_union(RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_HOT_BLOCKING),
										 RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_SUMMARIZED));

	if (RelationGetFKeyList(table) != NIL || table->rd_rel->relispartition ||
		row_may_outgrow_page(RelationGetDescr(table)) ||
		(constraints != NULL && (constraints->has_generated_stored || constraints->has_generated_virtual)))
		return true;
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		if (may_see_order(stringToNode(constraints->check[i].ccbin), NULL))
			return true;
	}
	return target != node->rootResultRelInfo ||
		bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, indexed) ||
		bms_overlap(ExecGetAllUpdatedCols(target, node->ps.state), indexed);
}

/* Could the order of updates and deletes show, other than in errors that execRehearse.c finds? */
bool
ExecOrderIsWatched(const ModifyTableState *node)
{
	const ResultRelInfo *target = node->resultRelInfo;

	if (node->operation != CMD_DELETE && new_rows_may_see_order(node))
		return true;
	if (node->operation != CMD_MERGE)
		return ExecTargetIsWatched(node, target);
	if (target->ri_MergeActions[MERGE_WHEN_NOT_MATCHED_BY_SOURCE] != NIL)
		return true;

	for (int kind = 0; kind < NUM_MERGE_MATCH_KINDS; kind++)
	{
		foreach_ptr(MergeActionState, state, target->ri_MergeActions[kind])
		{
			if (action_is_watched(target, state->mas_action))
				return true;
		}
	}
	return ((node->mt_merge_subcommands & MERGE_INSERT) && (node->mt_merge_subcommands & MERGE_DELETE)) ||
		statement_is_watched(node, target);
}

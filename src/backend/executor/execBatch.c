/*-------------------------------------------------------------------------
 *
 * execBatch.c
 *	  Has ModifyTable change a table in batches, where nothing can tell.
 *
 * Putting off a change could be noticed by:
 *
 * - Triggers, RETURNING, ON CONFLICT and other ModifyTable nodes.
 * - A function that queries the table.  That ends the batching, wherever the call
 *   comes from; see access/tablebatch.h.
 * - Another transaction, through a unique index that lacks the new row, or by
 *   locking an old row while we sleep or wait.
 *
 * So an INSERT must have no index to maintain.  An UPDATE or DELETE must take its
 * rows from a plain scan of the table, and call nothing that could wait.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execBatch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "executor/execBatch.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* Give up after this many more rows have gone the usual way than the batch's. */
#define BATCH_CREDIT 256

static bool
has_row_triggers(const TriggerDesc *triggers, CmdType operation)
{
	if (triggers == NULL)
		return false;
	if (operation == CMD_INSERT)
		return triggers->trig_insert_before_row || triggers->trig_insert_after_row;
	if (operation == CMD_UPDATE)
		return triggers->trig_update_before_row || triggers->trig_update_after_row;
	return triggers->trig_delete_before_row || triggers->trig_delete_after_row;
}

/* A volatile function may do anything, unless it just reads a clock or dice. */
static bool
function_has_effects(Oid function, void *context)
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
		default:
			return func_volatile(function) == PROVOLATILE_VOLATILE;
	}
}

static bool
has_effects(Node *node, void *context)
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
			if (has_effects((Node *) constraint->check_expr, NULL))
				return true;
		}
	}
	return IsA(node, NextValueExpr) ||
		check_functions_in_node(node, function_has_effects, NULL) ||
		expression_tree_walker(node, has_effects, NULL);
}

static bool
has_check_with_effects(const TupleConstr *constraints)
{
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		if (has_effects(stringToNode(constraints->check[i].ccbin), NULL))
			return true;
	}
	return false;
}

/*
 * A plan's invalItems name every function in it that is not built in.  The
 * first rows have set up the target's indexes and projections.
 */
static bool
nothing_watches(const ModifyTableState *node)
{
	const ResultRelInfo *target = node->resultRelInfo;
	const EState *estate = node->ps.state;

	return node->mt_nrels == 1 && node->operation != CMD_MERGE &&
		node->mt_writeOptions == 0 &&
		castNode(ModifyTable, node->ps.plan)->onConflictAction == ONCONFLICT_NONE &&
		target->ri_projectReturning == NULL && target->ri_WithCheckOptions == NIL &&
		node->mt_transition_capture == NULL &&
		!has_row_triggers(target->ri_TrigDesc, node->operation) &&
		!estate->es_plannedstmt->hasModifyingCTE &&
		estate->es_plannedstmt->invalItems == NIL &&
		!has_check_with_effects(RelationGetDescr(target->ri_RelationDesc)->constr);
}

/* The slot in which the subplan has each old row; NULL if it is no such plan. */
static TupleTableSlot *
find_scan_slot(const ModifyTableState *node)
{
	const EState *estate = node->ps.state;
	PlanState  *subplan = outerPlanState(node);
	const Plan *plan = subplan->plan;

	if (!(IsA(plan, SeqScan) || IsA(plan, IndexScan) || IsA(plan, BitmapHeapScan) ||
		  IsA(plan, TidRangeScan)) ||
		((const Scan *) plan)->scanrelid != node->resultRelInfo->ri_RangeTableIndex ||
		estate->es_plannedstmt->subplans != NIL ||
		estate->es_crosscheck_snapshot != InvalidSnapshot ||
		has_effects((Node *) plan->targetlist, NULL) ||
		has_effects((Node *) plan->qual, NULL))
		return NULL;
	return ((ScanState *) subplan)->ss_ScanTupleSlot;
}

static TableBatch *
begin_batch(ModifyBatch *state, ModifyTableState *node)
{
	EState	   *estate = node->ps.state;
	const ResultRelInfo *target = node->resultRelInfo;
	Relation	rel = target->ri_RelationDesc;
	const TableAmExtension *extension = RelationGetTableAmExtension(rel);

	if (node->operation == CMD_INSERT)
	{
		if (extension->begin_insert_batch == NULL || !nothing_watches(node) ||
			target->ri_NumIndices > 0 || target->ri_projectNew != NULL)
			return NULL;
		return table_begin_insert_batch(rel, estate->es_output_cid, 0, NULL);
	}

	if (extension->begin_change_batch == NULL || !nothing_watches(node) ||
		(state->scan_slot = find_scan_slot(node)) == NULL)
		return NULL;
	state->credit = BATCH_CREDIT;
	return table_begin_change_batch(rel, estate->es_snapshot, estate->es_output_cid,
									state->fallback, state->fallback_arg);
}

/* Complete and check a new row.  Returns false if it is another partition's. */
static bool
finish_new_row(ModifyTableState *node, TupleTableSlot *slot)
{
	ResultRelInfo *target = node->resultRelInfo;
	Relation	rel = target->ri_RelationDesc;
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	bool		update = node->operation == CMD_UPDATE;

	slot->tts_tableOid = RelationGetRelid(rel);
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(target, node->ps.state, slot, node->operation);

	/* The order of the checks is that of ExecUpdateAct() and ExecInsert(). */
	if (update && rel->rd_rel->relispartition &&
		!ExecPartitionCheck(target, slot, node->ps.state, false))
		return false;
	if (constraints != NULL)
		ExecConstraints(target, slot, node->ps.state);
	if (!update && rel->rd_rel->relispartition)
		ExecPartitionCheck(target, slot, node->ps.state, true);
	return true;
}

static void
load_row(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	ResultRelInfo *target = node->resultRelInfo;
	Relation	rel = target->ri_RelationDesc;

	/* Checks are compiled for the table's own kind of slot. */
	if (RelationGetDescr(rel)->constr != NULL || rel->rd_rel->relispartition)
	{
		slot = ExecCopySlot(target->ri_newTupleSlot, slot);
		finish_new_row(node, slot);
	}
	table_batch_add(state->batch, NULL, slot);
	if (node->canSetTag)
		node->ps.state->es_processed++;
}

static bool
change_row(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	if (!table_batch_admits(state->batch, state->scan_slot))
		return false;
	if (node->operation == CMD_DELETE)
		return table_batch_add(state->batch, state->scan_slot, NULL);

	slot = ExecGetUpdateNewTuple(node->resultRelInfo, slot, state->scan_slot);
	return finish_new_row(node, slot) && table_batch_add(state->batch, state->scan_slot, slot);
}

/* On false, all earlier rows are done, and this one is for the caller. */
bool
ExecTryBatchRow(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	if (unlikely(state->batch == NULL) && (state->batch = begin_batch(state, node)) == NULL)
	{
		state->refused = true;
		return false;
	}

	if (node->operation == CMD_INSERT)
	{
		load_row(state, node, slot);
		return true;
	}
	if (change_row(state, node, slot))
	{
		state->credit = Min(state->credit + 1, BATCH_CREDIT);
		return true;
	}

	table_batch_flush(state->batch);
	state->refused = --state->credit == 0;

	/* Leave the method free to open a batch of its own. */
	if (state->refused)
		ExecEndBatch(state, node);
	return false;
}

/* Make the changes that have been put off. */
void
ExecEndBatch(ModifyBatch *state, ModifyTableState *node)
{
	if (state->batch != NULL)
	{
		uint64		done = table_end_batch(state->batch);

		if (node->canSetTag)
			node->ps.state->es_processed += done;
		state->batch = NULL;
	}
	EndImplicitTableBatch();
}

/*-------------------------------------------------------------------------
 *
 * execZHeapBatch.c
 *	  Has ModifyTable change a zheap table a page at a time, where nothing can tell.
 *
 * Putting off a change could be noticed by:
 *
 * - Triggers, RETURNING, ON CONFLICT and other ModifyTable nodes.
 * - A function that queries the table.  Built-in ones use the statement's
 *   snapshot, which would not show the change anyway.
 * - Another transaction, through a unique index that lacks the new row, or by
 *   locking an old row while we sleep or wait.
 *
 * So an INSERT must have no index to maintain.  An UPDATE or DELETE must take
 * its rows from a plain scan of the table, and call nothing that could wait.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execZHeapBatch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap.h"
#include "catalog/pg_proc.h"
#include "executor/execZHeapBatch.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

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
	return node != NULL &&
		(IsA(node, NextValueExpr) ||
		 check_functions_in_node(node, function_has_effects, NULL) ||
		 expression_tree_walker(node, has_effects, NULL));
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
		RelationIsZHeap(target->ri_RelationDesc) &&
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

static bool
begin_batch(ModifyBatch *state, ModifyTableState *node)
{
	EState	   *estate = node->ps.state;
	Relation	rel = node->resultRelInfo->ri_RelationDesc;

	if (!nothing_watches(node))
		return false;

	if (node->operation == CMD_INSERT)
	{
		if (node->resultRelInfo->ri_NumIndices > 0 || node->resultRelInfo->ri_projectNew != NULL)
			return false;
		state->loader = zheap_loader_begin(rel, estate->es_output_cid, 0, NULL);
		return true;
	}

	state->scan_slot = find_scan_slot(node);
	if (state->scan_slot == NULL)
		return false;
	state->credit = BATCH_CREDIT;
	state->batch = zheap_batch_begin(rel, estate->es_snapshot, estate->es_output_cid,
									 state->fallback, state->fallback_arg);
	return true;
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
	zheap_loader_add(state->loader, slot);
	if (node->canSetTag)
		node->ps.state->es_processed++;
}

static bool
change_row(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	if (!zheap_batch_admits(state->batch, state->scan_slot))
		return false;
	if (node->operation == CMD_DELETE)
		return zheap_batch_add(state->batch, state->scan_slot, NULL);

	slot = ExecGetUpdateNewTuple(node->resultRelInfo, slot, state->scan_slot);
	return finish_new_row(node, slot) && zheap_batch_add(state->batch, state->scan_slot, slot);
}

/* On false, all earlier rows are done, and this one is for the caller. */
bool
ExecTryBatchRow(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	if (unlikely(state->loader == NULL && state->batch == NULL) && !begin_batch(state, node))
	{
		state->refused = true;
		return false;
	}

	if (state->loader != NULL)
	{
		load_row(state, node, slot);
		return true;
	}
	if (change_row(state, node, slot))
	{
		state->credit = Min(state->credit + 1, BATCH_CREDIT);
		return true;
	}

	zheap_batch_flush(state->batch);
	state->refused = --state->credit == 0;
	return false;
}

/* Make the changes that have been put off. */
void
ExecEndBatch(ModifyBatch *state, ModifyTableState *node)
{
	if (state->loader != NULL)
		zheap_loader_end(state->loader);
	if (state->batch != NULL)
	{
		uint64		done = zheap_batch_end(state->batch);

		if (node->canSetTag)
			node->ps.state->es_processed += done;
	}
}

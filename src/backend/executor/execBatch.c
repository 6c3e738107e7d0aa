/*-------------------------------------------------------------------------
 *
 * execBatch.c
 *	  Has ModifyTable change a table in batches, where nothing can tell.
 *
 * execWatch.c judges that.  An INSERT is loaded by execLoad.c, one partition at a time.  An UPDATE
 * or DELETE must take its rows from a plain scan of the table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execBatch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/execBatch.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "utils/memutils.h"

/* A batch that is cut short costs more than it saves.  Give up when the debt reaches this. */
#define MAX_DEBT 256

/* What is added to it; each row that a batch takes pays off one. */
#define COST_OF_CHANGE_ALONE	1
#define COST_OF_INSERT_ALONE	4
#define COST_OF_NEW_TARGET		32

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
		estate->es_crosscheck_snapshot != InvalidSnapshot || ExecSubplanMayWait(node))
		return NULL;
	return ((ScanState *) subplan)->ss_ScanTupleSlot;
}

static void
end_batch(ModifyBatch *state, ModifyTableState *node)
{
	if (state->load != NULL)
		ExecEndLoad(state->load);
	if (state->load_context != NULL)
		MemoryContextDelete(state->load_context);
	if (state->batch != NULL)
	{
		uint64		done = table_end_batch(state->batch);

		if (node->canSetTag)
			node->ps.state->es_processed += done;
	}
	state->load = NULL;
	state->load_context = NULL;
	state->batch = NULL;
}

/* On giving up, leave the method free to open a batch of its own. */
static void
charge(ModifyBatch *state, ModifyTableState *node, int cost)
{
	state->debt = Max(state->debt + cost, 0);
	if (unlikely(state->debt >= MAX_DEBT))
	{
		state->refused = true;
		end_batch(state, node);
	}
}

/* Complete and check a new row.  Returns false if it is another partition's. */
static bool
finish_new_row(ModifyTableState *node, ResultRelInfo *target, TupleTableSlot *slot)
{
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
	if (!update && rel->rd_rel->relispartition && target == node->resultRelInfo)
		ExecPartitionCheck(target, slot, node->ps.state, true);
	return true;
}

static void
turn_to_target(ModifyBatch *state, ModifyTableState *node, ResultRelInfo *target)
{
	MemoryContext outer;

	end_batch(state, node);
	state->target = target;
	state->debt += COST_OF_NEW_TARGET;
	if (RelationGetTableAmExtension(target->ri_RelationDesc)->begin_insert_batch == NULL)
		return;

	state->load_context = AllocSetContextCreate(CurrentMemoryContext, "load", ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(state->load_context);
	state->load = ExecBeginLoad(node, target);
	MemoryContextSwitchTo(outer);
}

/* The target is the statement's, or the partition that the row has been routed to. */
bool
ExecTryBatchInsert(ModifyBatch *state, ModifyTableState *node, ResultRelInfo *target, TupleTableSlot *slot)
{
	Relation	rel = target->ri_RelationDesc;

	if (unlikely(target != state->target))
		turn_to_target(state, node, target);
	if (state->load == NULL)
	{
		charge(state, node, COST_OF_CHANGE_ALONE);
		return false;
	}

	if (RelationGetDescr(rel)->constr != NULL || rel->rd_rel->relispartition)
	{
		/* The subplan's own slot is not ours to change. */
		if (target == node->resultRelInfo)
			slot = ExecCopySlot(target->ri_newTupleSlot, slot);
		finish_new_row(node, target, slot);
	}
	charge(state, node, ExecLoadRow(state->load, slot) ? -1 : COST_OF_INSERT_ALONE);
	if (node->canSetTag)
		node->ps.state->es_processed++;
	return true;
}

/* Would one of the foreign keys' triggers, which are all that there are, queue an event? */
static bool
update_concerns_key(const ResultRelInfo *target, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	const TriggerDesc *triggers = target->ri_TrigDesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		Trigger    *trigger = &triggers->triggers[i];

		if (!TRIGGER_FOR_ROW(trigger->tgtype) || !TRIGGER_FOR_UPDATE(trigger->tgtype))
			continue;
		if (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK ?
			RI_FKey_pk_upd_check_required(trigger, target->ri_RelationDesc, old_row, new_row) :
			RI_FKey_fk_upd_check_required(trigger, target->ri_RelationDesc, old_row, new_row))
			return true;
	}
	return false;
}

static bool
change_row(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	ResultRelInfo *target = node->resultRelInfo;

	if (!table_batch_admits(state->batch, state->scan_slot))
		return false;
	if (node->operation == CMD_DELETE)
		return table_batch_add(state->batch, state->scan_slot, NULL);

	slot = ExecGetUpdateNewTuple(target, slot, state->scan_slot);
	return finish_new_row(node, target, slot) && !update_concerns_key(target, state->scan_slot, slot) &&
		table_batch_add(state->batch, state->scan_slot, slot);
}

static bool
begin_changes(ModifyBatch *state, ModifyTableState *node)
{
	EState	   *estate = node->ps.state;
	Relation	rel = node->resultRelInfo->ri_RelationDesc;

	if (RelationGetTableAmExtension(rel)->begin_change_batch == NULL ||
		ExecTargetIsWatched(node, node->resultRelInfo) ||
		(state->scan_slot = find_scan_slot(node)) == NULL)
		return false;
	state->batch = table_begin_change_batch(rel, estate->es_snapshot, estate->es_output_cid,
											state->fallback, state->fallback_arg);
	return true;
}

/* On false, all earlier rows are done, and this one is for the caller. */
bool
ExecTryBatchRow(ModifyBatch *state, ModifyTableState *node, TupleTableSlot *slot)
{
	if (node->operation == CMD_INSERT)
		return node->mt_partition_tuple_routing == NULL && node->resultRelInfo->ri_projectNew == NULL &&
			ExecTryBatchInsert(state, node, node->resultRelInfo, slot);

	if (unlikely(state->batch == NULL) && !begin_changes(state, node))
	{
		state->refused = true;
		return false;
	}
	if (change_row(state, node, slot))
	{
		charge(state, node, -1);
		return true;
	}
	table_batch_flush(state->batch);
	charge(state, node, COST_OF_CHANGE_ALONE);
	return false;
}

/* Make the changes that have been put off. */
void
ExecEndBatch(ModifyBatch *state, ModifyTableState *node)
{
	end_batch(state, node);
	EndImplicitTableBatch();
}

/*-------------------------------------------------------------------------
 *
 * execRehearse.c
 *	  Finds the errors that changing a row would raise, without changing it.
 *
 * A statement that puts changes off must still fail on the first row that would have failed.  So it
 * tries each in its turn.  The old row is read only if an expression needs it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execRehearse.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam_ext.h"
#include "catalog/index.h"
#include "executor/execRehearse.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/hsearch.h"

#define TIDS_PER_GROUP 64

/* Neighbouring rows that MERGE has matched */
typedef struct MatchGroup
{
	int64		key;
	uint64		members;
} MatchGroup;

#define GROUP_SPACE (sizeof(MatchGroup) + sizeof(HASHELEMENT) + sizeof(HASHELEMENT *))

struct Rehearsal
{
	ModifyTableState *node;
	bool		needs_old_row;	/* or else nulls stand in for it */
	List	   *required;		/* the NOT NULL columns that are set */
	HTAB	   *matches;		/* only for MERGE */
};

/* In an action of MERGE, the source's columns are the inner ones. */
static bool
mentions_target(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno != INNER_VAR;
	return expression_tree_walker(node, mentions_target, NULL);
}

static void
study_constraints(Rehearsal *rehearsal, ResultRelInfo *target)
{
	TupleDesc	desc = RelationGetDescr(target->ri_RelationDesc);
	const Bitmapset *updated = ExecGetUpdatedCols(target, rehearsal->node->ps.state);

	rehearsal->needs_old_row = desc->constr != NULL && desc->constr->num_check > 0;
	for (AttrNumber column = 1; column <= desc->natts; column++)
	{
		if (!TupleDescAttr(desc, column - 1)->attnotnull)
			continue;
		if (TupleDescCompactAttr(desc, column - 1)->attnullability != ATTNULLABLE_VALID)
			rehearsal->needs_old_row = true;
		if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, updated))
			rehearsal->required = lappend_int(rehearsal->required, column);
	}
}

static void
begin_merge(Rehearsal *rehearsal, const ResultRelInfo *target)
{
	HASHCTL		control = {.keysize = sizeof(int64),.entrysize = sizeof(MatchGroup),.hcxt = CurrentMemoryContext};

	rehearsal->matches = hash_create("rows matched by MERGE", 1024, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	/* One action may leave as it was a column that another sets. */
	if (rehearsal->required != NIL && list_length(target->ri_MergeActions[MERGE_WHEN_MATCHED]) > 1)
		rehearsal->needs_old_row = true;
	foreach_ptr(MergeActionState, state, target->ri_MergeActions[MERGE_WHEN_MATCHED])
	{
		if (mentions_target(state->mas_action->qual, NULL) ||
			mentions_target((Node *) state->mas_action->targetList, NULL))
			rehearsal->needs_old_row = true;
	}
}

Rehearsal *
ExecBeginRehearsal(ModifyTableState *node)
{
	ResultRelInfo *target = node->resultRelInfo;
	Rehearsal  *rehearsal;

	if (node->operation == CMD_DELETE)
		return NULL;

	rehearsal = palloc0_object(Rehearsal);
	rehearsal->node = node;
	study_constraints(rehearsal, target);
	if (node->operation == CMD_MERGE)
		begin_merge(rehearsal, target);
	else if (!rehearsal->needs_old_row && rehearsal->required == NIL)
		return NULL;
	else if (!target->ri_projectNewInfoValid)
		ExecInitUpdateProjection(node, target);
	return rehearsal;
}

/* False for a second match of the row, and when there is no room to remember more. */
static bool
note_first_match(HTAB *matches, ItemPointer tid)
{
	int64		number = itemptr_encode(tid);
	int64		key = number / TIDS_PER_GROUP;
	uint64		member = UINT64CONST(1) << (number % TIDS_PER_GROUP);
	bool		found;
	MatchGroup *group = hash_search(matches, &key, HASH_ENTER, &found);

	if (!found)
	{
		group->members = member;
		return hash_get_num_entries(matches) * GROUP_SPACE <= get_hash_memory_limit();
	}
	if (group->members & member)
		return false;
	group->members |= member;
	return true;
}

/* NULL unless the action that applies is an update. */
static TupleTableSlot *
merged_row(ModifyTableState *node, TupleTableSlot *row)
{
	ExprContext *econtext = node->ps.ps_ExprContext;

	econtext->ecxt_scantuple = node->resultRelInfo->ri_oldTupleSlot;
	econtext->ecxt_innertuple = row;
	foreach_ptr(MergeActionState, state, node->resultRelInfo->ri_MergeActions[MERGE_WHEN_MATCHED])
	{
		if (ExecQual(state->mas_whenqual, econtext))
			return state->mas_action->commandType == CMD_UPDATE ? ExecProject(state->mas_proj) : NULL;
	}
	return NULL;
}

/*
 * "row" is the subplan's, and "tid" its target.  True if the change will succeed, unless another
 * transaction gets in its way.  Otherwise this raises the error, or returns false.
 */
bool
ExecRehearseChange(Rehearsal *rehearsal, TupleTableSlot *row, ItemPointer tid)
{
	ModifyTableState *node = rehearsal->node;
	ResultRelInfo *target = node->resultRelInfo;
	Relation	table = target->ri_RelationDesc;
	EState	   *estate = node->ps.state;
	TupleTableSlot *new_row;

	if (rehearsal->matches != NULL && !note_first_match(rehearsal->matches, tid))
		return false;

	ResetPerTupleExprContext(estate);
	ResetExprContext(node->ps.ps_ExprContext);
	if (rehearsal->needs_old_row)
		table_tuple_fetch_scanned(table, tid, estate->es_snapshot, target->ri_oldTupleSlot);
	else
		ExecStoreAllNullTuple(target->ri_oldTupleSlot);

	new_row = node->operation == CMD_MERGE ? merged_row(node, row) :
		ExecGetUpdateNewTuple(target, row, target->ri_oldTupleSlot);
	if (new_row == NULL)
		return true;

	if (rehearsal->needs_old_row && RelationGetDescr(table)->constr != NULL)
	{
		new_row->tts_tableOid = RelationGetRelid(table);
		ExecConstraints(target, new_row, estate);
	}
	foreach_int(column, rehearsal->required)
	{
		if (slot_attisnull(new_row, column))
			return false;
	}
	return true;
}

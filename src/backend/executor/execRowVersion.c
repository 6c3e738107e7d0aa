/*-------------------------------------------------------------------------
 *
 * execRowVersion.c
 *	  What the executor does for tables whose TIDs name rows, not versions.
 *
 * On heap, xmin and ctid both name a version, and programs rely on that.  Where a
 * statement could tell the difference, we ask the access method for heap's ways,
 * or make up for them.  We may report a change that did not happen, and never
 * hide one.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execRowVersion.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "executor/execRowVersion.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "utils/syscache.h"

static bool
reads_column(const RTEPermissionInfo *permissions, AttrNumber attnum)
{
	return bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber,
						 permissions->selectedCols);
}

/*
 * C code that is given transition tables may work out the table's former state
 * by asking which TIDs an earlier snapshot can fetch.  SQL has no way to.
 */
static bool
has_transition_trigger_in_c(const TriggerDesc *triggers)
{
	if (triggers == NULL ||
		!(triggers->trig_update_old_table || triggers->trig_update_new_table))
		return false;

	for (int i = 0; i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if ((trigger->tgoldtable != NULL || trigger->tgnewtable != NULL) &&
			GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang,
							ObjectIdGetDatum(trigger->tgfoid)) == ClanguageId)
			return true;
	}
	return false;
}

/*
 * The TABLE_WRITE_* options for a statement.  One that reads its target's xmin
 * probably takes that for a version token, and will come back with it.
 */
int
ExecChooseWriteOptions(ModifyTableState *mtstate)
{
	const ModifyTable *plan = (ModifyTable *) mtstate->ps.plan;
	EState	   *estate = mtstate->ps.state;
	RangeTblEntry *target = exec_rt_fetch(plan->nominalRelation, estate);
	int			options = 0;

	if (target->perminfoindex != 0 &&
		reads_column(getRTEPermissionInfo(estate->es_rteperminfos, target),
					 MinTransactionIdAttributeNumber))
		options |= TABLE_WRITE_EXACT_XMIN;
	if (plan->seeksGivenTids ||
		has_transition_trigger_in_c(mtstate->rootResultRelInfo->ri_TrigDesc))
		options |= TABLE_WRITE_NEW_TID;
	return options;
}

/* A plain scan still has the row.  This is for tables that update in place. */
void
ExecCopyOrFetchTargetRow(ModifyTableState *mtstate, ResultRelInfo *relinfo, ItemPointer tid)
{
	PlanState  *subplan = outerPlanState(mtstate);
	const Plan *plan = subplan->plan;

	if ((IsA(plan, SeqScan) || IsA(plan, IndexScan) || IsA(plan, BitmapHeapScan)) &&
		((const Scan *) plan)->scanrelid == relinfo->ri_RangeTableIndex)
	{
		ExecCopySlot(relinfo->ri_oldTupleSlot, ((ScanState *) subplan)->ss_ScanTupleSlot);
		Assert(ItemPointerEquals(&relinfo->ri_oldTupleSlot->tts_tid, tid));
	}
	else
		table_tuple_fetch_scanned(relinfo->ri_RelationDesc, tid, mtstate->ps.state->es_snapshot,
								  relinfo->ri_oldTupleSlot);
}

/*
 * A row that moves between partitions may come in a kind of slot to which only
 * its former access method can give system columns.
 */
TupleTableSlot *
ExecSuitSlotToPartition(EState *estate, ResultRelInfo *partition, TupleTableSlot *slot)
{
	if (TTS_IS_VIRTUAL(slot) || TTS_IS_BUFFERTUPLE(slot) || TTS_IS_HEAPTUPLE(slot) ||
		TTS_IS_MINIMALTUPLE(slot) ||
		slot->tts_ops == table_slot_callbacks(partition->ri_RelationDesc))
		return slot;

	if (partition->ri_PartitionTupleSlot == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(estate->es_query_cxt);

		partition->ri_PartitionTupleSlot = table_slot_create(partition->ri_RelationDesc,
															 &estate->es_tupleTable);
		MemoryContextSwitchTo(context);
	}
	return ExecCopySlot(partition->ri_PartitionTupleSlot, slot);
}

/* Of the updated test rows, those whose TIDs lead to the versions that were scanned. */
static List *
find_updated_in_place(EPQState *epqstate, const Bitmapset *updated)
{
	EState	   *estate = epqstate->parentestate;
	List	   *slots = NIL;
	int			rti = -1;

	while ((rti = bms_next_member(updated, rti)) >= 0)
	{
		Relation	rel = estate->es_relations[rti - 1];
		TupleTableSlot *slot = epqstate->relsubs_slot[rti - 1];
		ItemPointerData tid = slot->tts_tid;

		if (rel == NULL || !RelationUpdatesInPlace(rel) ||
			!table_index_fetch_tuple_check(rel, &tid, estate->es_snapshot, NULL))
			continue;

		/* What is looked up on demand needs the true TID. */
		table_slot_complete(rel, slot);
		slots = lappend(slots, slot);
	}
	return slots;
}

static void
shift_offsets(const List *slots, int distance)
{
	foreach_ptr(TupleTableSlot, slot, slots)
		slot->tts_tid.ip_posid += distance;
}

/* Give the result's columns of type tid the true values.  The slots have theirs again. */
static void
unshift_copies(TupleTableSlot *result, const List *slots)
{
	slot_getallattrs(result);
	for (int i = 0; i < result->tts_nvalid; i++)
	{
		ItemPointer tid = (ItemPointer) DatumGetPointer(result->tts_values[i]);

		if (result->tts_isnull[i] || TupleDescAttr(result->tts_tupleDescriptor, i)->atttypid != TIDOID)
			continue;
		foreach_ptr(TupleTableSlot, slot, slots)
		{
			if (ItemPointerGetBlockNumberNoCheck(tid) == ItemPointerGetBlockNumber(&slot->tts_tid) &&
				tid->ip_posid == slot->tts_tid.ip_posid + MaxOffsetNumber)
				tid->ip_posid -= MaxOffsetNumber;
		}
	}
}

/*
 * Does a SELECT read ctid in only one place?  It then has no scanned TID to compare
 * that with, and probably wants to show it, in whatever form.
 */
static bool
only_shows_ctid(const EState *estate)
{
	int			count = 0;

	foreach_node(RTEPermissionInfo, permissions, estate->es_rteperminfos)
		count += reads_column(permissions, SelfItemPointerAttributeNumber);
	return count == 1 && estate->es_plannedstmt->commandType == CMD_SELECT &&
		!estate->es_plannedstmt->hasModifyingCTE;
}

/*
 * EvalPlanQualNext(), where "updated" has the range table indexes of the test
 * rows that are newer than those scanned.
 *
 * A condition that picked a version by its ctid must not pass for the next one.
 * So the test is made with offsets that no row has, on the same pages.
 */
TupleTableSlot *
EvalPlanQualRecheck(EPQState *epqstate, const Bitmapset *updated)
{
	List	   *in_place = find_updated_in_place(epqstate, updated);
	TupleTableSlot *result;

	if (in_place == NIL)
		return EvalPlanQualNext(epqstate);

	shift_offsets(in_place, MaxOffsetNumber);
	result = EvalPlanQualNext(epqstate);
	shift_offsets(in_place, -MaxOffsetNumber);
	if (!TupIsNull(result) && only_shows_ctid(epqstate->parentestate))
	{
		EvalPlanQualBegin(epqstate);
		result = EvalPlanQualNext(epqstate);
	}
	else if (!TupIsNull(result))
		unshift_copies(result, in_place);
	list_free(in_place);
	return result;
}

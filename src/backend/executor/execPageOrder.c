/*-------------------------------------------------------------------------
 *
 * execPageOrder.c
 *	  Has ModifyTable take rows in the order of their pages, where hashing has scattered them.
 *
 * A hash join of many batches comes back to each page for each batch, and a hashed subquery
 * jumps about.  A method that writes a record for each visit of a page then writes one for nearly
 * every row.  So such rows are sorted by TID.
 *
 * No query can count on the order that hashing gives.  Any other order stays, as it may be
 * what keeps two statements from deadlock.  For the same reason we decide at the first row, and go
 * by the number of batches: two joins that would take their rows in one order still do.
 *
 * execWatch.c judges whether the order could show, and execRehearse.c keeps errors in the join's
 * order.  The first row that it cannot vouch for is the last to be sorted, and so the only one
 * among them that can fail.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execPageOrder.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam_ext.h"
#include "catalog/index.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "executor/execBatch.h"
#include "executor/execPageOrder.h"
#include "executor/execRehearse.h"
#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/tuplesort.h"

/* A hashed subquery with fewer groups is not worth a sort. */
#define MIN_GROUPS 4096

/* With more rows than this for each visit of a page, sorting costs more than it saves. */
#define SCATTERED_ROWS_PER_VISIT 6

/* Wider rows have little to gain, and would be written to our file before they are compressed. */
#define MAX_MEAN_WIDTH 512
#define WIDTH_ALLOWANCE (512 * 1024)

/* For a table without statistics */
#define DEFAULT_ROWS_PER_PAGE 100

typedef enum PageOrderPhase
{
	PAGE_ORDER_UNDECIDED,
	PAGE_ORDER_PASSING,
	PAGE_ORDER_GATHERING,
	PAGE_ORDER_RETURNING,
} PageOrderPhase;

struct PageOrder
{
	ModifyTableState *node;
	PageOrderPhase phase;
	bool		subplan_ended;
	int64		gathered;
	int64		gathered_bytes;
	Rehearsal  *rehearsal;
	Tuplesortstate *sort;

	/* The subplan's columns, then the TID and a serial number */
	TupleTableSlot *unsorted;
	TupleTableSlot *sorted;
};

/* Does hashing scatter the target's rows?  That shows once the first has been returned. */
static bool
is_scattered(const PlanState *state, double rows_per_page)
{
	if (IsA(state, AggState))
	{
		const AggState *agg = (const AggState *) state;

		return agg->aggstrategy == AGG_HASHED &&
			(agg->hash_ever_spilled || agg->hash_ngroups_current >= MIN_GROUPS);
	}
	if (IsA(state, HashJoinState))
	{
		const HashJoinTableData *table = ((const HashJoinState *) state)->hj_HashTable;

		if (table != NULL && table->nbatch > 1 && rows_per_page / table->nbatch < SCATTERED_ROWS_PER_VISIT)
			return true;
	}
	else if (!IsA(state, NestLoopState))
		return false;
	return is_scattered(outerPlanState(state), rows_per_page);
}

PageOrder *
ExecBeginPageOrder(ModifyTableState *node)
{
	PlanState  *subplan = outerPlanState(node);
	PageOrder  *order;

	if (node->operation == CMD_INSERT || !RelationUpdatesInPlace(node->resultRelInfo->ri_RelationDesc) ||
		!(IsA(subplan, HashJoinState) || IsA(subplan, NestLoopState)))
		return NULL;
	if (node->operation == CMD_MERGE && (node->mt_merge_subcommands & (MERGE_UPDATE | MERGE_DELETE)) == 0)
		return NULL;

	/*
	 * We serve one table, and one call of the node: RETURNING makes a call
	 * for each row.
	 */
	if (node->mt_nrels != 1 || node->resultRelInfo->ri_projectReturning != NULL)
		return NULL;

	order = palloc0_object(PageOrder);
	order->node = node;
	return order;
}

/* NULL for a row of MERGE's source that matches none. */
static ItemPointer
target_of(const PageOrder *order, TupleTableSlot *row)
{
	bool		isnull;
	Datum		tid = ExecGetJunkAttribute(row, order->node->resultRelInfo->ri_RowIdAttNo, &isnull);

	return isnull ? NULL : DatumGetItemPointer(tid);
}

/* The serial number keeps the first of several matches of a row the first. */
static void
begin_sort(PageOrder *order)
{
	TupleDesc	columns = ExecGetResultType(outerPlanState(order->node));
	TupleDesc	desc = CreateTemplateTupleDesc(columns->natts + 2);
	AttrNumber	keys[] = {columns->natts + 1, columns->natts + 2};
	Oid			operators[] = {Int8LessOperator, Int8LessOperator};
	Oid			collations[] = {InvalidOid, InvalidOid};
	bool		nulls_first[] = {false, false};

	for (AttrNumber i = 1; i <= columns->natts; i++)
		TupleDescCopyEntry(desc, i, columns, i);
	TupleDescInitEntry(desc, keys[0], "tid", INT8OID, -1, 0);
	TupleDescInitEntry(desc, keys[1], "serial", INT8OID, -1, 0);

	order->unsorted = ExecInitExtraTupleSlot(order->node->ps.state, desc, &TTSOpsVirtual);
	order->sorted = ExecInitExtraTupleSlot(order->node->ps.state, desc, &TTSOpsMinimalTuple);
	order->sort = tuplesort_begin_heap(desc, lengthof(keys), keys, operators, collations, nulls_first,
									   work_mem, NULL, TUPLESORT_NONE);
}

/* Our file must not make a statement fail that would keep within its limit on heap. */
static bool
should_sort(ModifyTableState *node)
{
	const FormData_pg_class *table = node->resultRelInfo->ri_RelationDesc->rd_rel;
	double		rows_per_page = table->relpages > 0 && table->reltuples > 0 ?
		table->reltuples / table->relpages : DEFAULT_ROWS_PER_PAGE;

	return is_scattered(outerPlanState(node), rows_per_page) && temp_file_limit < 0 &&
		list_length(outerPlanState(node)->plan->targetlist) + 2 <= MaxTupleAttributeNumber &&
		!ExecOrderIsWatched(node) && !ExecSubplanMayWait(node);
}

/* The slots are of different widths. */
static TupleTableSlot *
copy_columns(TupleTableSlot *to, TupleTableSlot *from)
{
	int			count = Min(to->tts_tupleDescriptor->natts, from->tts_tupleDescriptor->natts);

	slot_getsomeattrs(from, count);
	ExecClearTuple(to);
	memcpy(to->tts_values, from->tts_values, count * sizeof(Datum));
	memcpy(to->tts_isnull, from->tts_isnull, count * sizeof(bool));
	return ExecStoreVirtualTuple(to);
}

static void
gather(PageOrder *order, TupleTableSlot *row, ItemPointer tid)
{
	TupleTableSlot *slot = copy_columns(order->unsorted, row);
	int			key = row->tts_tupleDescriptor->natts;

	slot->tts_values[key] = Int64GetDatum(itemptr_encode(tid));
	slot->tts_values[key + 1] = Int64GetDatum(order->gathered++);
	slot->tts_isnull[key] = slot->tts_isnull[key + 1] = false;
	tuplesort_puttupleslot(order->sort, slot);
	order->gathered_bytes += heap_compute_data_size(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
}

/* Returns each row that has no target as it comes, and NULL once the others are sorted. */
static TupleTableSlot *
gather_rows(PageOrder *order, TupleTableSlot *row)
{
	for (; !TupIsNull(row); row = ExecProcNode(outerPlanState(order->node)))
	{
		ItemPointer tid = target_of(order, row);

		if (tid == NULL)
			return row;
		gather(order, row, tid);
		if (order->gathered_bytes > WIDTH_ALLOWANCE + order->gathered * MAX_MEAN_WIDTH ||
			(order->rehearsal != NULL && !ExecRehearseChange(order->rehearsal, row, tid)))
			break;
	}
	order->subplan_ended = TupIsNull(row);
	tuplesort_performsort(order->sort);
	order->phase = PAGE_ORDER_RETURNING;
	return NULL;
}

/* Expressions have been built for the subplan's own slot, which is virtual. */
static TupleTableSlot *
next_sorted(PageOrder *order)
{
	PlanState  *subplan = outerPlanState(order->node);

	CHECK_FOR_INTERRUPTS();
	if (tuplesort_gettupleslot(order->sort, true, false, order->sorted, NULL))
		return copy_columns(subplan->ps_ResultTupleSlot, order->sorted);

	tuplesort_end(order->sort);
	order->phase = PAGE_ORDER_PASSING;
	return order->subplan_ended ? NULL : ExecProcNode(subplan);
}

/* Takes the place of ExecProcNode() on the subplan. */
TupleTableSlot *
ExecNextInPageOrder(PageOrder *order)
{
	TupleTableSlot *row;

	if (order->phase == PAGE_ORDER_RETURNING)
		return next_sorted(order);

	row = ExecProcNode(outerPlanState(order->node));
	if (order->phase == PAGE_ORDER_UNDECIDED)
	{
		order->phase = !TupIsNull(row) && should_sort(order->node) ? PAGE_ORDER_GATHERING : PAGE_ORDER_PASSING;
		if (order->phase == PAGE_ORDER_GATHERING)
		{
			begin_sort(order);
			order->rehearsal = ExecBeginRehearsal(order->node);
		}
	}
	if (order->phase == PAGE_ORDER_PASSING)
		return row;

	row = gather_rows(order, row);
	return row != NULL ? row : next_sorted(order);
}

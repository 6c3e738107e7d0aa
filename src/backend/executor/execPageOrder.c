/*-------------------------------------------------------------------------
 *
 * execPageOrder.c
 *	  Has ModifyTable take rows in the order of their pages, where hashing has scattered them.
 *
 * A hash join of many batches comes back to each page for each batch, and a hashed subquery
 * jumps about.  A method that writes a record for each visit of a page then writes one for nearly
 * every row.  So once the rows prove scattered, the rest are sorted by TID.
 *
 * No query can count on the order that hashing gives.  Any other order stays, as it may be
 * what keeps two statements from deadlock.  execWatch.c judges whether the order could show.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execPageOrder.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam_ext.h"
#include "catalog/index.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "executor/execBatch.h"
#include "executor/execPageOrder.h"
#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/tuplesort.h"

/* Judge by this many rows at a time. */
#define SAMPLE_ROWS 4096

/* With more rows than this for each visit of a page, sorting costs more than it saves. */
#define SCATTERED_ROWS_PER_VISIT 6

typedef enum PageOrderPhase
{
	PAGE_ORDER_SAMPLING,
	PAGE_ORDER_PASSING,			/* we may not sort */
	PAGE_ORDER_GATHERING,
	PAGE_ORDER_RETURNING,
} PageOrderPhase;

struct PageOrder
{
	ModifyTableState *node;
	PageOrderPhase phase;
	int64		rows;			/* in this sample; later, gathered */
	int			visits;
	BlockNumber block;
	Tuplesortstate *sort;

	/* The subplan's columns, then the TID and a serial number */
	TupleTableSlot *unsorted;
	TupleTableSlot *sorted;
};

/* Is the order of the rows an accident of hashing?  With "already", only if that has shown. */
static bool
is_hashed(const PlanState *state, bool already)
{
	if (IsA(state, AggState))
		return ((const Agg *) state->plan)->aggstrategy == AGG_HASHED;
	if (IsA(state, HashJoinState))
	{
		const HashJoinTableData *table = ((const HashJoinState *) state)->hj_HashTable;

		if (!already || (table != NULL && table->nbatch > 1))
			return true;
	}
	else if (!IsA(state, NestLoopState))
		return false;
	return is_hashed(outerPlanState(state), already);
}

PageOrder *
ExecBeginPageOrder(ModifyTableState *node)
{
	PageOrder  *order;

	if (node->operation == CMD_INSERT || !RelationUpdatesInPlace(node->resultRelInfo->ri_RelationDesc) ||
		!is_hashed(outerPlanState(node), false) || node->mt_nrels != 1 ||
		node->resultRelInfo->ri_projectReturning != NULL)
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
may_sort(ModifyTableState *node)
{
	return temp_file_limit < 0 && list_length(outerPlanState(node)->plan->targetlist) + 2 <= MaxTupleAttributeNumber &&
		!ExecOrderIsWatched(node) && !ExecSubplanMayWait(node);
}

static void
sample(PageOrder *order, ItemPointer tid)
{
	order->visits += ItemPointerGetBlockNumber(tid) != order->block;
	order->block = ItemPointerGetBlockNumber(tid);
	if (++order->rows < SAMPLE_ROWS)
		return;

	if (order->visits > SAMPLE_ROWS / SCATTERED_ROWS_PER_VISIT && is_hashed(outerPlanState(order->node), true))
		order->phase = may_sort(order->node) ? PAGE_ORDER_GATHERING : PAGE_ORDER_PASSING;
	if (order->phase == PAGE_ORDER_GATHERING)
		begin_sort(order);
	order->rows = order->visits = 0;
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
	slot->tts_values[key + 1] = Int64GetDatum(order->rows++);
	slot->tts_isnull[key] = slot->tts_isnull[key + 1] = false;
	tuplesort_puttupleslot(order->sort, slot);
}

/* Expressions have been built for the subplan's own slot, which is virtual. */
static TupleTableSlot *
next_sorted(PageOrder *order)
{
	CHECK_FOR_INTERRUPTS();
	if (tuplesort_gettupleslot(order->sort, true, false, order->sorted, NULL))
		return copy_columns(outerPlanState(order->node)->ps_ResultTupleSlot, order->sorted);
	tuplesort_end(order->sort);
	return NULL;
}

/* Takes the place of ExecProcNode() on the subplan. */
TupleTableSlot *
ExecNextInPageOrder(PageOrder *order)
{
	while (order->phase != PAGE_ORDER_RETURNING)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(order->node));
		ItemPointer tid;

		if (TupIsNull(row) && order->phase == PAGE_ORDER_GATHERING)
		{
			tuplesort_performsort(order->sort);
			order->phase = PAGE_ORDER_RETURNING;
			break;
		}
		if (TupIsNull(row) || order->phase == PAGE_ORDER_PASSING || (tid = target_of(order, row)) == NULL)
			return row;
		if (order->phase == PAGE_ORDER_SAMPLING)
		{
			sample(order, tid);
			return row;
		}
		gather(order, row, tid);
	}
	return next_sorted(order);
}

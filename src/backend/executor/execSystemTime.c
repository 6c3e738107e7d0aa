/*-------------------------------------------------------------------------
 *
 * execSystemTime.c
 *	  Execution of FOR SYSTEM_TIME AS OF: gives a scan the snapshot of its time.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/executor/execSystemTime.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam_ext.h"
#include "access/tablehistory.h"
#include "executor/execSystemTime.h"
#include "optimizer/pastrel.h"
#include "utils/timestamp.h"

/* Evaluate the entry's time, and see that it can be read.  "node" may be NULL. */
static TimestampTz
require_time(EState *estate, PlanState *node, const RangeTblEntry *rte)
{
	MemoryContext context = MemoryContextSwitchTo(estate->es_query_cxt);
	ExprContext *econtext = CreateExprContext(estate);
	Expr	   *expr = (Expr *) RTEGetSystemTime(rte);
	bool		isnull;
	Datum		value;
	TimestampTz time;
	int64		start;

	value = ExecEvalExpr(node != NULL ? ExecInitExpr(expr, node) : ExecPrepareExpr(expr, estate),
						 econtext, &isnull);
	if (isnull)
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("argument of %s must not be null", "AS OF")));
	time = DatumGetTimestampTz(value);
	FreeExprContext(econtext, true);
	MemoryContextSwitchTo(context);

	RequireHistory(rte->relid, RTEGetNamedTable(rte), time);
	if (RTEGetHistoryStart(rte, &start))
		RequireSameHistoryStart(RTEGetNamedTable(rte), start);
	return time;
}

static Snapshot
past_snapshot(EState *estate, PlanState *node, Index rti)
{
	TimestampTz time = require_time(node->state, node, exec_rt_fetch(rti, estate));

	return MakePastSnapshot(estate->es_query_cxt, estate->es_snapshot->xmin, time, false);
}

/* At the start: the plan may have no scan left of a table whose past is unknown. */
void
ExecCheckSystemTimes(EState *estate)
{
	foreach_node(RangeTblEntry, rte, estate->es_range_table)
	{
		if (unlikely(RTEReadsPast(rte)) && past_is_checked_at_start(rte))
			require_time(estate, NULL, rte);
	}
}

/*
 * The snapshot with which to begin a scan, through "index" if that is given.  The
 * node must be running, as the time may come from a subquery.
 */
Snapshot
ExecScanSnapshot(ScanState *node, Relation index)
{
	EState	   *estate = node->ps.state;
	Snapshot	snapshot;

	if (likely(!ExecScanReadsPast(node)))
		return estate->es_snapshot;

	snapshot = past_snapshot(estate, &node->ps, ((Scan *) node->ps.plan)->scanrelid);
	if (index != NULL)
		RequireIndexHistory(index, PastSnapshotGetTime(snapshot));
	return snapshot;
}

/* For EvalPlanQual: fetch again the version that a scan has returned. */
bool
ExecFetchMarkedRow(EPQState *epqstate, ExecRowMark *erm, ItemPointer tid, TupleTableSlot *slot)
{
	EState	   *estate = epqstate->parentestate;
	bool		found;

	if (!RTEReadsPast(exec_rt_fetch(erm->rti, estate)))
		return table_tuple_fetch_scanned(erm->relation, tid, estate->es_snapshot, slot);

	if (erm->ermExtra == NULL)
		erm->ermExtra = past_snapshot(estate, epqstate->recheckplanstate, erm->rti);
	found = table_tuple_fetch_row_version(erm->relation, tid, erm->ermExtra, slot);
	RecheckPastSnapshot(erm->ermExtra);
	return found;
}

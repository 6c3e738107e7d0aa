/*-------------------------------------------------------------------------
 *
 * outsider.c
 *	  Does to a table what extensions that were written for heap do.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/outsider.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "catalog/indexing.h"
#include "commands/trigger.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "optimizer/paths.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(call_heap);
PG_FUNCTION_INFO_V1(count_former_rows);
PG_FUNCTION_INFO_V1(take_over_scans);

/* Call the named function on the first row of a table of one integer. */
Datum
call_heap(PG_FUNCTION_ARGS)
{
	Relation	rel = table_open(PG_GETARG_OID(0), RowExclusiveLock);
	const char *function = text_to_cstring(PG_GETARG_TEXT_PP(1));
	Datum		value = Int32GetDatum(7);
	bool		isnull = false;
	HeapTuple	tuple = heap_form_tuple(RelationGetDescr(rel), &value, &isnull);
	HeapTupleData first;
	TM_FailureData tmfd;
	Buffer		buffer = InvalidBuffer;

	ItemPointerSet(&first.t_self, 0, FirstOffsetNumber);
	if (strcmp(function, "insert") == 0)
		CatalogTupleInsert(rel, tuple);
	else if (strcmp(function, "update") == 0)
		CatalogTupleUpdate(rel, &first.t_self, tuple);
	else if (strcmp(function, "delete") == 0)
		CatalogTupleDelete(rel, &first.t_self);
	else if (strcmp(function, "fetch") == 0)
		heap_fetch(rel, GetActiveSnapshot(), &first, &buffer, false);
	else if (strcmp(function, "lock") == 0)
		heap_lock_tuple(rel, &first, GetCurrentCommandId(true), LockTupleShare, LockWaitBlock,
						false, &buffer, &tmfd);
	else if (strcmp(function, "scan") == 0)
		heap_endscan(heap_beginscan(rel, GetActiveSnapshot(), 0, NULL, NULL, SO_TYPE_SEQSCAN));
	else
		elog(ERROR, "unknown function \"%s\"", function);

	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

/*
 * An AFTER trigger for a statement, which works out how many rows the table had
 * before, as incremental views do: those whose TIDs the statement's snapshot can
 * fetch, and those of the old transition table.
 */
Datum
count_former_rows(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	Relation	rel = trigger->tg_relation;
	Snapshot	before = GetActiveSnapshot();
	TupleTableSlot *row = table_slot_create(rel, NULL);
	TupleTableSlot *former = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, SnapshotSelf, 0, NULL);
	int64		count = tuplestore_tuple_count(trigger->tg_oldtable);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
		count += table_tuple_fetch_row_version(rel, &row->tts_tid, before, former);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	ExecDropSingleTupleTableSlot(former);

	elog(NOTICE, "the table had " INT64_FORMAT " rows", count);
	return PointerGetDatum(NULL);
}

static void
offer_empty_scan(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (rte->rtekind != RTE_RELATION)
		return;
	elog(NOTICE, "planning a scan of %s", rte->eref->aliasname);
	mark_dummy_rel(rel);
}

/* For the rest of the session, give each table a scan of our own, which finds nothing. */
Datum
take_over_scans(PG_FUNCTION_ARGS)
{
	set_rel_pathlist_hook = offer_empty_scan;
	PG_RETURN_VOID();
}

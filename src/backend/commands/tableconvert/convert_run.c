/*-------------------------------------------------------------------------
 *
 * convert_run.c
 *	  Converts one table while others use it, in one transaction.  See the README.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/tableconvert/convert_run.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tablebatch.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogwatch.h"
#include "commands/tableconvert_internal.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* While copying, let go of WAL after so many blocks. */
#define BLOCKS_BETWEEN_READS	4096

/* After a round as short as this, the next should fit under the exclusive lock. */
#define SHORT_ROUND_MS			150

typedef struct Conversion
{
	XLogWatch  *watch;
	TableTwin  *twin;
	Snapshot	snapshot;		/* registered; the twin has the rows that it
								 * sees */
	ConvertGate gate;
	int64		ndeleted;
} Conversion;

static void
enter_phase(ConvertPhase phase)
{
	pgstat_progress_update_param(PROGRESS_CONVERT_PHASE, phase);
}

/* Take a snapshot, and read all the WAL of the changes that it sees. */
static Snapshot
read_up_to_now(Conversion *conversion)
{
	Snapshot	snapshot = RegisterSnapshot(GetLatestSnapshot());
	XLogRecPtr	end = GetXLogInsertEndRecPtr();

	while (!XLogWatchRead(conversion->watch, snapshot, end))
		ConvertGatePace(&conversion->gate);
	return snapshot;
}

static void
note_copied_block(Conversion *conversion, BlockNumber *done, BlockNumber block)
{
	if (block / BLOCKS_BETWEEN_READS != *done / BLOCKS_BETWEEN_READS)
		UnregisterSnapshot(read_up_to_now(conversion));
	*done = block;
	pgstat_progress_update_param(PROGRESS_CONVERT_BLOCKS_COPIED, block);
	INJECTION_POINT("convert-copying", NULL);
}

static void
copy_rows(Conversion *conversion)
{
	TableTwin  *twin = conversion->twin;
	int			options = TABLE_INSERT_SKIP_FSM | TABLE_INSERT_NO_LOGICAL;
	CommandId	cid = GetCurrentCommandId(true);
	BulkInsertState bistate = GetBulkInsertState();
	TableBatch *batch = table_begin_insert_batch(twin->new_rel, cid, options, bistate);
	TableScanDesc scan = table_beginscan_strat(twin->old_rel, conversion->snapshot, 0, NULL, true, false);
	TupleTableSlot *row = table_slot_create(twin->old_rel, NULL);
	MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "converted row",
													  ALLOCSET_DEFAULT_SIZES);
	BlockNumber total = RelationGetNumberOfBlocks(twin->old_rel);
	BlockNumber done = 0;

	pgstat_progress_update_param(PROGRESS_CONVERT_BLOCKS_TOTAL, total);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext outer;

		CHECK_FOR_INTERRUPTS();
		if (ItemPointerGetBlockNumber(&row->tts_tid) != done)
			note_copied_block(conversion, &done, ItemPointerGetBlockNumber(&row->tts_tid));

		outer = MemoryContextSwitchTo(row_context);
		if (batch != NULL)
			(void) table_batch_add(batch, NULL, TwinFormRow(twin, row));
		else
			table_tuple_insert(twin->new_rel, TwinFormRow(twin, row), cid, options, bistate);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(row_context);
	}
	pgstat_progress_update_param(PROGRESS_CONVERT_BLOCKS_COPIED, total);

	if (batch != NULL)
		(void) table_end_batch(batch);
	FreeBulkInsertState(bistate);
	table_finish_bulk_insert(twin->new_rel, options);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	MemoryContextDelete(row_context);
	CommandCounterIncrement();
}

static void
build_indexes(Conversion *conversion)
{
	foreach_oid(indexid, conversion->twin->new_indexes)
	{
		UnregisterSnapshot(read_up_to_now(conversion));
		TwinBuildIndex(conversion->twin, indexid);
		pgstat_progress_incr_param(PROGRESS_CONVERT_INDEXES_BUILT, 1);
		INJECTION_POINT("convert-index-built", NULL);
	}
}

/* Bring the twin up to a new snapshot. */
static void
run_round(Conversion *conversion)
{
	Snapshot	snapshot = read_up_to_now(conversion);
	TIDBitmap  *blocks = XLogWatchTakeBlocks(conversion->watch, snapshot);
	TBMPrivateIterator *iterator = tbm_begin_private_iterate(blocks);
	TwinPatcher *patcher = TwinPatchBegin(conversion->twin, conversion->snapshot, snapshot);
	TBMIterateResult next;

	while (tbm_private_iterate(iterator, &next))
	{
		INJECTION_POINT("convert-patching", NULL);
		ConvertGatePace(&conversion->gate);
		TwinPatchBlock(patcher, next.blockno);
		pgstat_progress_incr_param(PROGRESS_CONVERT_BLOCKS_REDONE, 1);
	}
	conversion->ndeleted += TwinPatchEnd(patcher);
	tbm_end_private_iterate(iterator);
	tbm_free(blocks);

	UnregisterSnapshot(conversion->snapshot);
	conversion->snapshot = snapshot;
	CommandCounterIncrement();
	pgstat_progress_incr_param(PROGRESS_CONVERT_ROUNDS, 1);
}

/* Returns the milliseconds that it took. */
static long
timed_round(Conversion *conversion)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "conversion round",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	TimestampTz start = GetCurrentTimestamp();

	run_round(conversion);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	return TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
}

/* Ends with a round that had the table to itself throughout, and keeps the lock. */
static void
catch_up(Conversion *conversion)
{
	ConvertGate *gate = &conversion->gate;
	long		last = LONG_MAX;

	do
	{
		long		took;

		if (last <= SHORT_ROUND_MS)
		{
			enter_phase(CONVERT_PHASE_WAIT_FOR_LOCK);
			INJECTION_POINT("convert-before-lock", NULL);
			if (!ConvertGateTryClose(gate))
				ConvertGateNap();
		}
		else
			enter_phase(CONVERT_PHASE_CATCH_UP);

		took = timed_round(conversion);
		if (took > SHORT_ROUND_MS && took > last - last / 4)
			ConvertGateBrake(gate);
		last = took;
	} while (!ConvertGateAllowsSwitch(gate));
}

/* What the switch needs to have locked. */
static List *
relations_of(const TableTwin *twin)
{
	List	   *relids = list_concat_copy(list_make1_oid(RelationGetRelid(twin->old_rel)), twin->old_indexes);
	Oid			toast = twin->old_rel->rd_rel->reltoastrelid;

	return OidIsValid(toast) ? lappend_oid(relids, toast) : relids;
}

/*
 * The table must have ShareUpdateExclusiveLock, and there must be an active snapshot.  On return
 * it is closed, and locked exclusively: commit soon.
 */
void
ConvertOneTable(Relation rel, Oid amoid)
{
	Conversion	conversion = {0};
	Oid			key = CheckTableConvertible(rel);

	/* Keep VACUUM away from this too, as we would have to wait for it. */
	if (OidIsValid(rel->rd_rel->reltoastrelid))
		LockRelationOid(rel->rd_rel->reltoastrelid, ShareUpdateExclusiveLock);

	enter_phase(CONVERT_PHASE_WAIT_FOR_WRITERS);
	conversion.watch = XLogWatchBegin(rel);
	conversion.twin = TwinCreate(rel, amoid, key);
	conversion.gate.relids = relations_of(conversion.twin);
	conversion.snapshot = RegisterSnapshot(GetLatestSnapshot());

	enter_phase(CONVERT_PHASE_COPY);
	copy_rows(&conversion);
	enter_phase(CONVERT_PHASE_BUILD_INDEXES);
	build_indexes(&conversion);
	catch_up(&conversion);

	enter_phase(CONVERT_PHASE_SWITCH);
	UnregisterSnapshot(conversion.snapshot);
	XLogWatchEnd(conversion.watch);

	/* Autovacuum is to know of the rows that patching has left dead. */
	pgstat_update_heap_dead_tuples(rel, -(int) Min(conversion.ndeleted, INT_MAX));
	TwinSwitch(conversion.twin);
	INJECTION_POINT("convert-before-commit", NULL);
}

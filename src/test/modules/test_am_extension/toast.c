/*-------------------------------------------------------------------------
 *
 * toast.c
 *	  A method for TOAST tables that has no pages, and tells of each chunk.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_am_extension/toast.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam_ext.h"
#include "commands/defrem.h"
#include "fmgr.h"

static void
announce_chunk(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
			   struct BulkInsertStateData *bistate)
{
	bool		isnull;
	int			number = DatumGetInt32(slot_getattr(slot, 2, &isnull));

	ereport(NOTICE, errmsg("chunk %d", number));
	ItemPointerSet(&slot->tts_tid, number, FirstOffsetNumber);
}

static double
scan_nothing(Relation table, Relation index, struct IndexInfo *info, bool allow_sync, bool anyvisible,
			 bool progress, BlockNumber start, BlockNumber count, IndexBuildCallback callback,
			 void *state, TableScanDesc scan)
{
	return 0;
}

PG_FUNCTION_INFO_V1(announcing_handler);
Datum
announcing_handler(PG_FUNCTION_ARGS)
{
	static const TableAmExtension extension = {.flags = TABLE_AM_OWN_PAGE_FORMAT};
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	routine.tuple_insert = announce_chunk;
	routine.index_build_range_scan = scan_nothing;
	RegisterTableAmExtension(&routine, &extension);
	PG_RETURN_POINTER(&routine);
}

static Oid
choose_announcing(Relation rel)
{
	return get_table_am_oid("announcing", false);
}

/* Heap, with TOAST tables of the method above */
PG_FUNCTION_INFO_V1(toasting_handler);
Datum
toasting_handler(PG_FUNCTION_ARGS)
{
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	routine.relation_toast_am = choose_announcing;
	PG_RETURN_POINTER(&routine);
}

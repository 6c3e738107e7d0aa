/*-------------------------------------------------------------------------
 *
 * zheap_tally.c
 *	  Counts what the cleaners have done since the server started.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_tally.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/cleaner.h"
#include "funcapi.h"
#include "storage/shmem.h"
#include "utils/fmgrprotos.h"

static pg_atomic_uint64 *tallies;

Size
zheap_tally_shmem_size(void)
{
	return ZHEAP_NUM_TALLIES * sizeof(pg_atomic_uint64);
}

void
zheap_tally_shmem_init(void)
{
	bool		found;

	tallies = ShmemInitStruct("ZHeap Cleaner Tallies", zheap_tally_shmem_size(), &found);
	for (int i = 0; !found && i < ZHEAP_NUM_TALLIES; i++)
		pg_atomic_init_u64(&tallies[i], 0);
}

void
zheap_tally(ZHeapTally what, int64 count)
{
	pg_atomic_fetch_add_u64(&tallies[what], count);
}

Datum
pg_stat_get_zheap_cleaner(PG_FUNCTION_ARGS)
{
	Datum		values[1 + ZHEAP_NUM_TALLIES] = {Int32GetDatum(zheap_backlog_length())};
	bool		isnull[1 + ZHEAP_NUM_TALLIES] = {0};
	TupleDesc	desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	for (int i = 0; i < ZHEAP_NUM_TALLIES; i++)
		values[1 + i] = Int64GetDatum(pg_atomic_read_u64(&tallies[i]));
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, isnull)));
}

/*-------------------------------------------------------------------------
 *
 * fuzz_wal.c
 *	  Has damaged WAL records of zheap and undo described.
 *
 * Redo is left out: it trusts the CRC, as it does for every resource manager.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/fuzz_wal.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "fuzz.h"
#include "utils/pg_lsn.h"

PG_FUNCTION_INFO_V1(fuzz_wal_record);

static char *
damaged_copy(const char *data, uint32 *size)
{
	char	   *copy;

	if (random_below(4) == 0)
		*size = random_below(*size + 1);
	copy = exact_copy(data, *size);
	for (int count = random_below(3); count > 0; count--)
		damage_front(copy, *size);
	return copy;
}

static char *
describe(XLogReaderState *reader)
{
	StringInfoData text;

	initStringInfo(&text);
	GetRmgr(XLogRecGetRmid(reader)).rm_desc(&text, reader);
	return text.data;
}

static void
try_describing(void *arg)
{
	XLogReaderState *reader = arg;
	DecodedXLogRecord *record = reader->record;

	require(strstr(describe(reader), "malformed") == NULL, "a sound record was refused");

	if (random_below(4) == 0)
		record->header.xl_info = random_below(16) << 4;
	record->main_data = damaged_copy(record->main_data, &record->main_data_len);
	for (int i = 0; i <= record->max_block_id; i++)
	{
		DecodedBkpBlock *block = &record->blocks[i];
		uint32		size = block->data_len;

		if (!block->in_use || !block->has_data)
			continue;
		block->data = damaged_copy(block->data, &size);
		block->data_len = size;
	}

	if (strstr(describe(reader), "malformed") != NULL)
		refuse();
}

/* The arguments are where a record starts, and a seed. */
Datum
fuzz_wal_record(PG_FUNCTION_ARGS)
{
	XLogReaderRoutine routine = {
		.page_read = read_local_xlog_page,
		.segment_open = wal_segment_open,
		.segment_close = wal_segment_close
	};
	XLogReaderState *reader = XLogReaderAllocate(wal_segment_size, NULL, &routine, NULL);
	char	   *message;
	Datum		outcome;

	require(reader != NULL, "out of memory");
	XLogBeginRead(reader, PG_GETARG_LSN(0));
	require(XLogReadRecord(reader, &message) != NULL, "could not read the WAL record");

	fuzz_seed(PG_GETARG_INT64(1));
	outcome = run_trial(try_describing, reader, PG_GETARG_INT64(1));
	XLogReaderFree(reader);
	return outcome;
}

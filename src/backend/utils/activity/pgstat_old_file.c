/*-------------------------------------------------------------------------
 *
 * pgstat_old_file.c
 *	  Reading the statistics file that pgundo 0.1.0 wrote.
 *
 * To discard that file would lose the counts that autovacuum goes by.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/utils/activity/pgstat_old_file.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/pgstat_old_file.h"

/* Each array had a further row, for undo. */
static bool
read_old_array(FILE *file, void *array)
{
	int64		old[IOOBJECT_NUM_TYPES + 1][IOCONTEXT_NUM_TYPES][IOOP_NUM_TYPES];

	if (fread(old, sizeof(old), 1, file) != 1)
		return false;

	memcpy(old[UNDO_COUNTERS_OBJECT][UNDO_COUNTERS_CONTEXT],
		   old[IOOBJECT_NUM_TYPES][IOCONTEXT_NORMAL], sizeof(old[0][0]));
	memcpy(array, old, IOOBJECT_NUM_TYPES * sizeof(old[0]));
	return true;
}

/*
 * Read the entry of kind PGSTAT_KIND_IO.  Returns false if it is cut short.
 */
bool
pgstat_read_old_io(FILE *file, PgStat_IO *io)
{
	if (fread(&io->stat_reset_timestamp, sizeof(TimestampTz), 1, file) != 1)
		return false;

	for (int type = 0; type < BACKEND_NUM_TYPES; type++)
	{
		if (!read_old_array(file, io->stats[type].bytes) ||
			!read_old_array(file, io->stats[type].counts) ||
			!read_old_array(file, io->stats[type].times))
			return false;
	}
	return true;
}

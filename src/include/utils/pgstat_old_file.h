/*-------------------------------------------------------------------------
 *
 * pgstat_old_file.h
 *	  Reading the statistics file that pgundo 0.1.0 wrote.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/utils/pgstat_old_file.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGSTAT_OLD_FILE_H
#define PGSTAT_OLD_FILE_H

#include "pgstat.h"

/* Such a file differs from today's only in its I/O statistics. */
#define PGSTAT_OLD_FILE_FORMAT_ID	0x01A5BDB7

extern bool pgstat_read_old_io(FILE *file, PgStat_IO *io);

#endif							/* PGSTAT_OLD_FILE_H */

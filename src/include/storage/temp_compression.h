/*-------------------------------------------------------------------------
 *
 * temp_compression.h
 *	  The settings and counters of compressed temporary files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_compression.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_COMPRESSION_H
#define TEMP_COMPRESSION_H

#include "storage/temp_frame.h"

/* The growth of compressed files, for EXPLAIN. */
typedef struct TempCompressionUsage
{
	int64		logical_bytes;
	int64		stored_bytes;
	uint32		uses[NUM_TEMP_COMPRESSION_METHODS]; /* nonzero if it had a
													 * part */
} TempCompressionUsage;

/* GUC parameters */
extern PGDLLIMPORT int temp_file_compression;
extern PGDLLIMPORT int temp_file_compression_level;

/* What no plan node has claimed yet; see executor/instrument_temp.h. */
extern PGDLLIMPORT TempCompressionUsage pgTempCompressionUsage;

extern const char *TempCompressionMethodName(TempCompressionMethod method);

#endif							/* TEMP_COMPRESSION_H */

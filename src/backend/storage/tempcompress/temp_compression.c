/*-------------------------------------------------------------------------
 *
 * temp_compression.c
 *	  The settings and counters of compressed temporary files.
 *
 * The README in this directory has the design and a map of the files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_compression.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/temp_compression.h"
#include "utils/guc.h"

const struct config_enum_entry temp_file_compression_options[] = {
	{"none", TEMP_COMPRESSION_NONE, false},
	{"pglz", TEMP_COMPRESSION_PGLZ, false},
#ifdef USE_LZ4
	{"lz4", TEMP_COMPRESSION_LZ4, false},
#endif
#ifdef USE_ZSTD
	{"zstd", TEMP_COMPRESSION_ZSTD, false},
#endif
	{"no", TEMP_COMPRESSION_NONE, true},
	{"off", TEMP_COMPRESSION_NONE, true},
	{NULL, 0, false}
};

int			temp_file_compression = TEMP_COMPRESSION_NONE;
int			temp_file_compression_level = 1;

TempCompressionUsage pgTempCompressionUsage;

/*
 * The method must be one that this build has.
 */
const char *
TempCompressionMethodName(TempCompressionMethod method)
{
	const struct config_enum_entry *entry;

	for (entry = temp_file_compression_options; entry->name; entry++)
	{
		if (entry->val == method)
			return entry->name;
	}
	elog(ERROR, "unrecognized temporary file compression method: %d", method);
}

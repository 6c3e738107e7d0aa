/*-------------------------------------------------------------------------
 *
 * explain_temp.c
 *	  EXPLAIN output for compressed temporary files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/explain_temp.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/explain_format.h"
#include "commands/explain_temp.h"

static int64
to_kilobytes(int64 bytes)
{
	return (bytes + 1023) / 1024;
}

/*
 * Show the compressed files of a node or worker, if it had any.
 */
void
ExplainTempCompression(ExplainState *es, const TempCompressionUsage *usage)
{
	int64		logical = to_kilobytes(usage->logical_bytes);
	int64		stored = to_kilobytes(usage->stored_bytes);
	StringInfoData methods;

	if (usage->logical_bytes == 0 && usage->stored_bytes == 0)
		return;

	/* There is more than one if a function that the node calls sets its own. */
	initStringInfo(&methods);
	for (int method = 0; method < NUM_TEMP_COMPRESSION_METHODS; method++)
	{
		if (usage->uses[method] != 0)
			appendStringInfo(&methods, "%s%s", methods.len > 0 ? "," : "",
							 TempCompressionMethodName(method));
	}

	if (es->format == EXPLAIN_FORMAT_TEXT)
	{
		ExplainIndentText(es);
		appendStringInfo(es->str,
						 "Temp Compression: %s  Logical: " INT64_FORMAT "kB  Stored: " INT64_FORMAT "kB\n",
						 methods.data, logical, stored);
	}
	else
	{
		ExplainPropertyText("Temp Compression", methods.data, es);
		ExplainPropertyInteger("Temp Logical Size", "kB", logical, es);
		ExplainPropertyInteger("Temp Stored Size", "kB", stored, es);
	}

	pfree(methods.data);
}

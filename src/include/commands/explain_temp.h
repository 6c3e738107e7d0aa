/*-------------------------------------------------------------------------
 *
 * explain_temp.h
 *	  EXPLAIN output for compressed temporary files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/commands/explain_temp.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXPLAIN_TEMP_H
#define EXPLAIN_TEMP_H

#include "commands/explain_state.h"
#include "storage/temp_compression.h"

extern void ExplainTempCompression(ExplainState *es,
								   const TempCompressionUsage *usage);

#endif							/* EXPLAIN_TEMP_H */

/*-------------------------------------------------------------------------
 *
 * temp_compression.h
 *	  Settings and services common to all compressed temporary files.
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

/* How one file is compressed, and how well that has been going. */
typedef struct TempCompressor
{
	TempCompressionMethod method;
	int			level;
	bool		is_private;		/* will only this process read the file? */
	bool		tried;			/* has the codec seen any frame yet? */
	uint8		misses;			/* attempts in a row that saved nothing */
	uint16		skip;			/* frames to store before the next attempt */
	uint8		dictionary;		/* the one in use, or 0 */
	uint8		dictionary_tried;	/* the newest that has been considered */
	uint16		last_size;		/* of the last full block's frame, or 0 */
} TempCompressor;

/* The growth of compressed files, for EXPLAIN. */
typedef struct TempCompressionUsage
{
	int64		logical_bytes;
	int64		stored_bytes;
	uint32		uses[NUM_TEMP_COMPRESSION_METHODS]; /* nonzero if it had a part */
} TempCompressionUsage;

/* GUC parameters */
extern PGDLLIMPORT int temp_file_compression;
extern PGDLLIMPORT int temp_file_compression_level;

/* What no plan node has claimed yet; see executor/instrument_temp.h. */
extern PGDLLIMPORT TempCompressionUsage pgTempCompressionUsage;

extern const char *TempCompressionMethodName(TempCompressionMethod method);
extern uint32 TempCompressionHashPath(const char *path);

extern void TempCompressorInit(TempCompressor *compressor,
							   TempCompressionMethod method, int level,
							   bool is_private);
extern char *TempCompressorEncode(TempCompressor *compressor,
								  const char *content, uint32 length,
								  uint32 *size);

pg_noreturn extern void TempFrameReportError(TempFrameStatus status,
											 const char *path, int64 offset);

#endif							/* TEMP_COMPRESSION_H */

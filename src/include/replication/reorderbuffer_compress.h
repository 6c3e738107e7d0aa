/*-------------------------------------------------------------------------
 *
 * reorderbuffer_compress.h
 *	  Compressed spill files for logical decoding.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/replication/reorderbuffer_compress.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef REORDERBUFFER_COMPRESS_H
#define REORDERBUFFER_COMPRESS_H

#include "storage/fd.h"
#include "storage/temp_compression.h"
#include "storage/temp_compressor.h"

/* Appends to one file after another.  Opening and closing is the caller's. */
typedef struct SpillWriter
{
	TempCompressor compressor;
	int			fd;
	char		path[MAXPGPATH];
	off_t		offset;			/* of the next frame */
	uint32		length;			/* of the content that awaits it */
	char		content[BLCKSZ];
} SpillWriter;

typedef struct SpillReader SpillReader;

extern void SpillWriterInit(SpillWriter *writer, TempCompressionMethod method);
extern void SpillWriterStartFile(SpillWriter *writer, int fd, const char *path);
extern void SpillWriterWrite(SpillWriter *writer, const char *data, size_t size);
extern void SpillWriterFlush(SpillWriter *writer);

extern SpillReader *SpillReaderCreate(MemoryContext context, File file);
extern size_t SpillReaderRead(SpillReader *reader, char *data, size_t size,
							  bool eof_ok);

#endif							/* REORDERBUFFER_COMPRESS_H */

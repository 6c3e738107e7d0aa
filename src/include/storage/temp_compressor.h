/*-------------------------------------------------------------------------
 *
 * temp_compressor.h
 *	  Choosing how to compress the next block of a file.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_compressor.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_COMPRESSOR_H
#define TEMP_COMPRESSOR_H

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

extern void TempCompressorInit(TempCompressor *compressor,
							   TempCompressionMethod method, int level,
							   bool is_private);
extern char *TempCompressorEncode(TempCompressor *compressor,
								  const char *content, uint32 length,
								  uint32 *size);

#endif							/* TEMP_COMPRESSOR_H */

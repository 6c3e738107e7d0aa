/*-------------------------------------------------------------------------
 *
 * temp_zstd.h
 *	  Every call of the zstd library.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_zstd.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_ZSTD_H
#define TEMP_ZSTD_H

/* All zeros while there is none. */
typedef struct TempZstdDictionary
{
	int			level;
	struct ZSTD_CCtx_s *compressor; /* has the dictionary loaded */
	struct ZSTD_DDict_s *for_decompression;
} TempZstdDictionary;

/* How many blocks a dictionary is made from. */
#define TEMP_ZSTD_SAMPLES	8

/* The results of TempZstdDecompress() that are not lengths. */
#define TEMP_ZSTD_BAD_INPUT (-1)
#define TEMP_ZSTD_NO_MEMORY (-2)

#ifdef USE_ZSTD
extern int	TempZstdCompress(char *payload, int room, const char *content,
							 int length, int level, bool hurry,
							 const TempZstdDictionary *dictionary);
extern int	TempZstdDecompress(char *content, int room, const char *payload,
							   int size, const TempZstdDictionary *dictionary);
#endif
extern bool TempZstdMakeDictionary(TempZstdDictionary *dictionary,
								   const char *samples, int level);
extern void TempZstdFreeDictionary(TempZstdDictionary *dictionary);

#endif							/* TEMP_ZSTD_H */

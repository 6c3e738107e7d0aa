/*-------------------------------------------------------------------------
 *
 * temp_zstd.c
 *	  Every call of the zstd library.
 *
 * zstd allocates with malloc(), so a context of a file's own could leak on
 * error.  The contexts belong to the process instead, and no call may depend
 * on how the one before it ended.
 *
 * Failures are returned, not raised: files are also written during an abort,
 * and this is linked into the fuzzer.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_zstd.c
 *
 *-------------------------------------------------------------------------
 */
#ifndef FRONTEND
#include "postgres.h"
#else
#include "postgres_fe.h"
#endif

#ifdef USE_ZSTD
#include <zdict.h>
#include <zstd.h>
#endif

#include "temp_zstd.h"

#ifdef USE_ZSTD

#define HURRY_HASH_LOG		8
#define HURRY_MIN_MATCH		6

/* Blocks that get a dictionary have few literals, so level 1 does not encode those. */
#define DICTIONARY_FAST_LEVEL	(-1)

static bool
set_parameters(ZSTD_CCtx *context, int level, bool hurry)
{
	/* Rows repeat their near neighbours, which a small table finds faster. */
	bool		small = hurry && level <= 1;

	/* 0 selects the level's default. */
	return !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level)) &&
		!ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog,
											 small ? HURRY_HASH_LOG : 0)) &&
		!ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch,
											 small ? HURRY_MIN_MATCH : 0));
}

/*
 * Returns the size of the payload, or 0 on any failure, as the content can
 * always be stored as it is.
 *
 * "dictionary" may be NULL.  Otherwise it must have been made for this level,
 * and "hurry" is ignored: zstd allows no change of parameters once a
 * dictionary is loaded.
 */
int
TempZstdCompress(char *payload, int room, const char *content, int length,
				 int level, bool hurry, const TempZstdDictionary *dictionary)
{
	static ZSTD_CCtx *plain;
	ZSTD_CCtx  *context;
	size_t		result;

	Assert(dictionary == NULL || dictionary->level == level);

	if (dictionary == NULL && plain == NULL)
		plain = ZSTD_createCCtx();
	context = dictionary ? dictionary->compressor : plain;

	/* A failure may have left a frame unfinished. */
	if (context == NULL ||
		ZSTD_isError(ZSTD_CCtx_reset(context, ZSTD_reset_session_only)))
		return 0;
	if (dictionary == NULL && !set_parameters(context, level, hurry))
		return 0;

	result = ZSTD_compress2(context, payload, room, content, length);
	return ZSTD_isError(result) ? 0 : (int) result;
}

/*
 * Returns the length of the content, TEMP_ZSTD_BAD_INPUT or
 * TEMP_ZSTD_NO_MEMORY.  "dictionary" must be the one that the payload was made
 * with, or NULL; zstd takes any other for bad input.
 */
int
TempZstdDecompress(char *content, int room, const char *payload, int size,
				   const TempZstdDictionary *dictionary)
{
	static ZSTD_DCtx *context;
	size_t		result;

	if (context == NULL)
		context = ZSTD_createDCtx();
	if (context == NULL)
		return TEMP_ZSTD_NO_MEMORY;

	result = ZSTD_decompress_usingDDict(context, content, room, payload, size,
										dictionary ? dictionary->for_decompression : NULL);
	return ZSTD_isError(result) ? TEMP_ZSTD_BAD_INPUT : (int) result;
}

#endif							/* USE_ZSTD */

/*
 * Make a dictionary from TEMP_ZSTD_SAMPLES blocks: the first is its text, and
 * the rest give statistics.  "dictionary" must be empty, and stays so if this
 * returns false, which some samples and any zstd before 1.4.5 lead to.
 */
bool
TempZstdMakeDictionary(TempZstdDictionary *dictionary, const char *samples,
					   int level)
{
#if defined(USE_ZSTD) && ZSTD_VERSION_NUMBER >= 10405
	ZDICT_params_t params = {.compressionLevel = level};
	size_t		sizes[TEMP_ZSTD_SAMPLES - 1];
	char		image[BLCKSZ + 1024];
	size_t		size;

	Assert(dictionary->compressor == NULL && dictionary->for_decompression == NULL);

	for (int i = 0; i < lengthof(sizes); i++)
		sizes[i] = BLCKSZ;
	size = ZDICT_finalizeDictionary(image, sizeof(image), samples, BLCKSZ,
									samples + BLCKSZ, sizes, lengthof(sizes),
									params);
	if (ZDICT_isError(size))
		return false;

	dictionary->level = level;
	dictionary->compressor = ZSTD_createCCtx();
	dictionary->for_decompression = ZSTD_createDDict(image, size);

	/* The dictionary's tables depend on the parameters, so those come first. */
	if (dictionary->compressor && dictionary->for_decompression &&
		set_parameters(dictionary->compressor, level == 1 ? DICTIONARY_FAST_LEVEL : level, true) &&
		!ZSTD_isError(ZSTD_CCtx_loadDictionary(dictionary->compressor, image, size)))
		return true;

	TempZstdFreeDictionary(dictionary);
#endif
	return false;
}

/*
 * Leaves the dictionary empty.  It may be half made.
 */
void
TempZstdFreeDictionary(TempZstdDictionary *dictionary)
{
#ifdef USE_ZSTD
	/* These can fail only for memory that zstd did not allocate itself. */
	(void) ZSTD_freeCCtx(dictionary->compressor);
	(void) ZSTD_freeDDict(dictionary->for_decompression);
#endif
	memset(dictionary, 0, sizeof(*dictionary));
}

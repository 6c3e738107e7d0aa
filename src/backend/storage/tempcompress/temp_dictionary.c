/*-------------------------------------------------------------------------
 *
 * temp_dictionary.c
 *	  zstd dictionaries that the private files of one process share.
 *
 * When a block compresses very well, much of the time and of the frame goes
 * to entropy tables.  A dictionary supplies them ready-made.  It exists only in
 * this process's memory, so files that others may open cannot use it.
 *
 * Like temp_frame.c, this is linked into the fuzzer.  No failure is an error:
 * compression just goes on without a dictionary.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_dictionary.c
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

#include "storage/temp_dictionary.h"

/*
 * Making a dictionary costs as much as compressing some 50 blocks.  Wait for
 * this many first, and for twice as many before each further attempt.
 */
#define FIRST_WAIT	128

typedef struct TempDictionary
{
	int			level;
	void	   *for_compression;
	void	   *for_decompression;
} TempDictionary;

static TempDictionary dictionaries[MAX_TEMP_DICTIONARIES + 1];
static int	ndictionaries;

static char samples[TEMP_DICTIONARY_SAMPLES * BLCKSZ];
static uint64 noffered;			/* since the last attempt */
static uint64 nwait = FIRST_WAIT;

static void
free_dictionary(TempDictionary *dictionary)
{
#ifdef USE_ZSTD
	ZSTD_freeCCtx(dictionary->for_compression);
	ZSTD_freeDDict(dictionary->for_decompression);
#endif
	memset(dictionary, 0, sizeof(*dictionary));
}

/*
 * The first sample is the dictionary's text, and the rest give statistics.
 */
static void
make_dictionary(int level)
{
	TempDictionary *dictionary = &dictionaries[ndictionaries + 1];

#if defined(USE_ZSTD) && ZSTD_VERSION_NUMBER >= 10405
	ZDICT_params_t params = {.compressionLevel = level};
	size_t		sizes[TEMP_DICTIONARY_SAMPLES - 1];
	char		image[BLCKSZ + 1024];
	size_t		size;

	for (int i = 0; i < lengthof(sizes); i++)
		sizes[i] = BLCKSZ;
	size = ZDICT_finalizeDictionary(image, sizeof(image), samples, BLCKSZ,
									samples + BLCKSZ, sizes, lengthof(sizes),
									params);
	if (ZDICT_isError(size))
		return;

	dictionary->level = level;
	dictionary->for_compression = ZSTD_createCCtx();
	if (dictionary->for_compression &&
		!ZSTD_isError(ZSTD_CCtx_loadDictionary(dictionary->for_compression, image, size)))
		dictionary->for_decompression = ZSTD_createDDict(image, size);
#endif

	if (dictionary->for_compression && dictionary->for_decompression)
		ndictionaries++;
	else
		free_dictionary(dictionary);
}

/*
 * The number of the latest dictionary if it is for this level, or else 0.
 */
int
TempDictionaryNewest(int level)
{
	return dictionaries[ndictionaries].level == level ? ndictionaries : 0;
}

/*
 * Offer a block that no dictionary suits yet.  Enough of them yield a new one.
 */
void
TempDictionaryOffer(const char *block, int level)
{
	if (ndictionaries == MAX_TEMP_DICTIONARIES || noffered++ < nwait)
		return;

	memcpy(samples + (noffered - nwait - 1) * BLCKSZ, block, BLCKSZ);
	if (noffered - nwait == TEMP_DICTIONARY_SAMPLES)
	{
		make_dictionary(level);
		noffered = 0;
		nwait *= 2;
	}
}

/*
 * To be called only when no file has frames that need a dictionary.
 */
void
TempDictionaryForgetAll(void)
{
	while (ndictionaries > 0)
		free_dictionary(&dictionaries[ndictionaries--]);
	noffered = 0;
	nwait = FIRST_WAIT;
}

void *
TempDictionaryForCompression(int number)
{
	return number <= ndictionaries ? dictionaries[number].for_compression : NULL;
}

const void *
TempDictionaryForDecompression(int number)
{
	return number <= ndictionaries ? dictionaries[number].for_decompression : NULL;
}

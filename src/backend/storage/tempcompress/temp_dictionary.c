/*-------------------------------------------------------------------------
 *
 * temp_dictionary.c
 *	  zstd dictionaries that the private files of one process share.
 *
 * When a block compresses very well, much of the time and of the frame goes
 * to entropy tables.  A dictionary supplies them ready-made.  It exists only
 * in this process's memory, so files that others may open cannot use it.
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

#include "temp_dictionary.h"

/*
 * Making a dictionary costs as much as compressing some 50 blocks.  Wait for
 * this many first, and for twice as many before each further attempt.
 */
#define FIRST_WAIT	128

static TempZstdDictionary dictionaries[MAX_TEMP_DICTIONARIES + 1];
static int	ndictionaries;

static char samples[TEMP_ZSTD_SAMPLES * BLCKSZ];
static uint64 noffered;			/* since the last attempt */
static uint64 nwait = FIRST_WAIT;

/*
 * The number of the latest dictionary, or 0 unless it is for this level, which
 * is the only one that it can compress at.
 */
int
TempDictionaryNewest(int level)
{
	return dictionaries[ndictionaries].level == level ? ndictionaries : 0;
}

/*
 * Offer a whole block that no dictionary suits yet.  Enough of them yield a
 * new one.  The block is copied, as its file may be gone by then.
 */
void
TempDictionaryOffer(const char *block, int level)
{
	if (ndictionaries == MAX_TEMP_DICTIONARIES || noffered++ < nwait)
		return;

	memcpy(samples + (noffered - nwait - 1) * BLCKSZ, block, BLCKSZ);
	if (noffered - nwait == TEMP_ZSTD_SAMPLES)
	{
		if (TempZstdMakeDictionary(&dictionaries[ndictionaries + 1], samples, level))
			ndictionaries++;
		noffered = 0;
		nwait *= 2;
	}
}

/*
 * NULL if there is none such.  Any number is safe, as it may come from a file.
 */
const TempZstdDictionary *
TempDictionaryGet(int number)
{
	return number >= 1 && number <= ndictionaries ? &dictionaries[number] : NULL;
}

/*
 * No private file may be open: frames that need a dictionary can never be read
 * again, and its number will be given to another.
 */
void
TempDictionaryForgetAll(void)
{
	while (ndictionaries > 0)
		TempZstdFreeDictionary(&dictionaries[ndictionaries--]);
	noffered = 0;
	nwait = FIRST_WAIT;
}

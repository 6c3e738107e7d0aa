/*-------------------------------------------------------------------------
 *
 * temp_dictionary.h
 *	  zstd dictionaries that the private files of one process share.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_dictionary.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_DICTIONARY_H
#define TEMP_DICTIONARY_H

#include "temp_zstd.h"

/* Dictionaries are numbered from 1, in the order of their making. */
#define MAX_TEMP_DICTIONARIES	8

extern int	TempDictionaryNewest(int level);
extern void TempDictionaryOffer(const char *block, int level);
extern const TempZstdDictionary *TempDictionaryGet(int number);
extern void TempDictionaryForgetAll(void);

#endif							/* TEMP_DICTIONARY_H */

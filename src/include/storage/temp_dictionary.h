/*-------------------------------------------------------------------------
 *
 * temp_dictionary.h
 *	  zstd dictionaries that the private files of one process share.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_dictionary.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_DICTIONARY_H
#define TEMP_DICTIONARY_H

/* Dictionaries are numbered from 1, in the order of their making. */
#define MAX_TEMP_DICTIONARIES	8

/* How many blocks one is made from. */
#define TEMP_DICTIONARY_SAMPLES	8

extern int	TempDictionaryNewest(int level);
extern void TempDictionaryOffer(const char *block, int level);
extern void TempDictionaryForgetAll(void);

/*
 * A ZSTD_CCtx that has the dictionary loaded, and a ZSTD_DDict.  NULL if there
 * is none such.
 */
extern void *TempDictionaryForCompression(int number);
extern const void *TempDictionaryForDecompression(int number);

#endif							/* TEMP_DICTIONARY_H */

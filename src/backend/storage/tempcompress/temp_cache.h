/*-------------------------------------------------------------------------
 *
 * temp_cache.h
 *	  Decoded frames of a segment that is accessed in pieces.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_cache.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_CACHE_H
#define TEMP_CACHE_H

#include "temp_layout.h"

typedef struct TempCache TempCache;

extern TempCache *TempCacheCreate(TempLayout *layout);
extern const char *TempCacheRead(TempCache *cache, uint32 frameno);
extern char *TempCacheModify(TempCache *cache, uint32 frameno, bool overwrite);
extern void TempCacheFlush(TempCache *cache);
extern void TempCacheForget(TempCache *cache, uint32 first, uint32 last);
extern void TempCacheFree(TempCache *cache);

#endif							/* TEMP_CACHE_H */

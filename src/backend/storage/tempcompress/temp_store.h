/*-------------------------------------------------------------------------
 *
 * temp_store.h
 *	  Loading and storing whole frames, whatever the layout.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_store.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_STORE_H
#define TEMP_STORE_H

#include "temp_layout.h"

extern void TempStoreLoad(TempLayout *layout, uint32 frameno, char *block);
extern void TempStoreReplace(TempLayout *layout, uint32 frameno,
							 const char *content, uint32 length);
extern void TempStoreErase(TempLayout *layout, uint32 frameno);
extern void TempStoreTruncate(TempLayout *layout, uint32 nframes);
extern void TempStoreFree(TempLayout *layout);

#endif							/* TEMP_STORE_H */

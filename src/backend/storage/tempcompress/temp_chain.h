/*-------------------------------------------------------------------------
 *
 * temp_chain.h
 *	  The layout of a segment that is only changed at its end.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_chain.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_CHAIN_H
#define TEMP_CHAIN_H

#include "temp_layout.h"

extern bool TempChainSeek(TempLayout *layout, uint32 frameno);
extern void TempChainReadNext(TempLayout *layout, char *block);
extern void TempChainAppend(TempLayout *layout, const char *content,
							uint32 length);
extern void TempChainTruncate(TempLayout *layout, uint32 nframes);
extern void TempChainList(TempLayout *layout, TempExtent *extents);

#endif							/* TEMP_CHAIN_H */

/*-------------------------------------------------------------------------
 *
 * temp_map.h
 *	  The layout of a segment that is accessed at random.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_map.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_MAP_H
#define TEMP_MAP_H

#include "temp_layout.h"

extern void TempMapBuild(TempLayout *layout);
extern void TempMapRead(TempLayout *layout, uint32 frameno, char *block);
extern void TempMapWrite(TempLayout *layout, uint32 frameno,
						 const char *content, uint32 length);
extern void TempMapErase(TempLayout *layout, uint32 frameno);
extern void TempMapTruncate(TempLayout *layout, uint32 nframes);

#endif							/* TEMP_MAP_H */

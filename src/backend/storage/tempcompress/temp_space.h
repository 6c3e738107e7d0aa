/*-------------------------------------------------------------------------
 *
 * temp_space.h
 *	  The gaps between the frames of a mapped segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_space.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_SPACE_H
#define TEMP_SPACE_H

#include "temp_file.h"

typedef struct TempSpace TempSpace;

extern TempSpace *TempSpaceCreate(MemoryContext context);
extern void TempSpaceFree(TempSpace *space);
extern void TempSpaceReset(TempSpace *space);
extern void TempSpaceAdd(TempSpace *space, TempExtent extent);
extern void TempSpaceRelease(TempSpace *space, TempExtent extent);
extern uint64 TempSpaceReleased(const TempSpace *space);
extern bool TempSpaceTake(TempSpace *space, uint32 size, uint32 *offset);

#endif							/* TEMP_SPACE_H */

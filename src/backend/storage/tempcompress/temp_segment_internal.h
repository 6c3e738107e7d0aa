/*-------------------------------------------------------------------------
 *
 * temp_segment_internal.h
 *	  What temp_segment.c and temp_share.c know of a segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_segment_internal.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_SEGMENT_INTERNAL_H
#define TEMP_SEGMENT_INTERNAL_H

#include "storage/temp_segment.h"
#include "temp_cache.h"
#include "temp_layout.h"

struct TempSegment
{
	TempLayout	layout;
	TempCache  *cache;			/* made at the first unaligned access */
	bool		published;		/* is the trailer up to date? */
};

/* A few bytes more would double what palloc() takes for it. */
StaticAssertDecl(sizeof(TempSegment) <= 128, "invariant 6 is broken");

extern TempSegment *TempSegmentAttach(MemoryContext context, const TempFile *file,
									  const TempCompressor *compressor);

#endif							/* TEMP_SEGMENT_INTERNAL_H */

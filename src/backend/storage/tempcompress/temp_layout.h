/*-------------------------------------------------------------------------
 *
 * temp_layout.h
 *	  Where the frames of a compressed segment lie in its file.
 *
 * temp_chain.c and temp_map.c each maintain one form of this, and temp_store.c
 * chooses between them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_layout.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_LAYOUT_H
#define TEMP_LAYOUT_H

#include "storage/temp_compressor.h"
#include "temp_file.h"
#include "temp_space.h"

/* Frame n holds the logical bytes from n * BLCKSZ on. */
typedef struct TempLayout
{
	MemoryContext context;		/* for all that the segment allocates */
	TempFile	file;
	TempCompressor compressor;

	uint32		size;			/* logical size */
	uint32		nframes;		/* later frames are zeros, or still cached */
	uint32		end;			/* no frame is stored beyond this offset */

	/* While there is no map, the frames form a chain. */
	uint32		last_size;		/* size of the last frame, 0 if none */
	uint32		cursor_frame;	/* the frame after the one last read... */
	uint32		cursor_offset;	/* ...and where it starts */
	uint32		nwalked;		/* headers read only to find other frames */

	TempExtent *map;			/* by frame; an empty extent stands for zeros */
	uint32		map_capacity;
	TempSpace  *space;			/* made at the first write through the map */
} TempLayout;

/*
 * How far frames may reach, for a given logical size (invariant 3).  The 2%
 * of slack spaces out the closing of gaps, and with the headers and a
 * published map stays below 3%.
 */
static inline uint32
TempLayoutEndBound(uint32 logical_size)
{
	return logical_size + logical_size / 50 +
		(logical_size / BLCKSZ + 1) * TEMP_FRAME_HEADER_SIZE;
}

#endif							/* TEMP_LAYOUT_H */

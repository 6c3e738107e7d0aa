/*-------------------------------------------------------------------------
 *
 * temp_map.c
 *	  The layout of a segment that is accessed at random.
 *
 * An array gives the extent of each frame.  A new frame goes to the first of
 * these that works, each dearer than the one before:
 *
 * 1. a gap that temp_space.c knows of;
 * 2. the same after merging adjacent gaps, if enough has been freed to pay;
 * 3. the end of the file, if that keeps the file within its bound;
 * 4. the end of the file, after closing all gaps.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_map.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/temp_segment_internal.h"
#include "utils/memutils.h"

#define MIN_MAP_CAPACITY	16

/* Merge gaps once one part in this many of the file has been freed. */
#define MERGE_DIVISOR		16

#define ST_SORT sort_by_offset
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE_ARG_TYPE TempExtent
#define ST_COMPARE(a, b, map) ((int) map[*(a)].offset - (int) map[*(b)].offset)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static uint32
map_capacity_for(uint32 nframes)
{
	return pg_nextpower2_32(Max(nframes, MIN_MAP_CAPACITY));
}

/*
 * Give the segment a map, if it has none yet.  There is no way back.
 */
void
TempMapBuild(TempSegment *segment)
{
	uint32		capacity;
	TempExtent *map;

	if (segment->map)
		return;

	capacity = map_capacity_for(segment->nframes);
	map = MemoryContextAlloc(GetMemoryChunkContext(segment),
							 capacity * sizeof(TempExtent));
	TempChainList(segment, map);
	segment->map = map;
	segment->map_capacity = capacity;
}

static void
extend_map(TempSegment *segment, uint32 nframes)
{
	if (nframes > segment->map_capacity)
	{
		uint32		capacity = map_capacity_for(nframes);

		segment->map = repalloc_array(segment->map, TempExtent, capacity);
		segment->map_capacity = capacity;
	}
	while (segment->nframes < nframes)
		segment->map[segment->nframes++] = MakeTempExtent(0, 0);
}

/*
 * The numbers of the stored frames, in the order of their offsets.  The array
 * is allocated in the current memory context.
 */
static uint32 *
list_stored_frames(TempSegment *segment, uint32 *count)
{
	uint32	   *frames = palloc_array(uint32, segment->nframes);

	*count = 0;
	for (uint32 frameno = 0; frameno < segment->nframes; frameno++)
	{
		if (segment->map[frameno].size > 0)
			frames[(*count)++] = frameno;
	}
	sort_by_offset(frames, *count, segment->map);

	return frames;
}

/*
 * Work out the gaps afresh from the map, which merges adjacent ones.
 */
static void
find_gaps(TempSegment *segment)
{
	uint32		count;
	uint32	   *frames = list_stored_frames(segment, &count);
	uint32		end = 0;

	if (segment->space == NULL)
		segment->space = TempSpaceCreate(GetMemoryChunkContext(segment));
	TempSpaceReset(segment->space);

	for (uint32 i = 0; i < count; i++)
	{
		TempExtent	extent = segment->map[frames[i]];

		TempSpaceAdd(segment->space, MakeTempExtent(end, extent.offset - end));
		end = extent.offset + extent.size;
	}
	segment->end = end;
	pfree(frames);
}

/*
 * Slide every frame down to the one before it.  The map is right after each
 * step, so this can be interrupted.
 */
static void
close_gaps(TempSegment *segment)
{
	uint32		count;
	uint32	   *frames = list_stored_frames(segment, &count);
	uint32		end = 0;

	TempSpaceReset(segment->space);

	for (uint32 i = 0; i < count; i++)
	{
		TempExtent *extent = &segment->map[frames[i]];

		if (extent->offset != end)
		{
			char		frame[TEMP_FRAME_MAX_SIZE];

			TempReadExtent(segment, frame, *extent);
			TempWriteExtent(segment, frame, MakeTempExtent(end, extent->size));
			extent->offset = end;
		}
		end += extent->size;

		CHECK_FOR_INTERRUPTS();
	}
	segment->end = end;
	pfree(frames);
}

/*
 * How far frames may reach, for a given logical size (invariant 3).  The 2%
 * of slack spaces out the calls of close_gaps(), and with the headers and a
 * published map stays below 3%.
 */
static uint32
end_bound(uint32 logical_size)
{
	return logical_size + logical_size / 50 +
		(logical_size / BLCKSZ + 1) * TEMP_FRAME_HEADER_SIZE;
}

static uint32
find_room(TempSegment *segment, uint32 size, uint32 logical_size)
{
	uint32		offset;

	if (segment->space == NULL)
		find_gaps(segment);
	if (TempSpaceTake(segment->space, size, &offset))
		return offset;

	/* The work of merging grows with the map, even where that has no frames. */
	if (TempSpaceReleased(segment->space) >
		Max(segment->end / MERGE_DIVISOR, segment->nframes * sizeof(TempExtent)))
	{
		find_gaps(segment);
		if (TempSpaceTake(segment->space, size, &offset))
			return offset;
	}

	if (segment->end + size > end_bound(logical_size))
		close_gaps(segment);
	return segment->end;
}

void
TempMapRead(TempSegment *segment, uint32 frameno, char *block)
{
	TempExtent	extent = segment->map[frameno];

	if (extent.size == 0)
		memset(block, 0, BLCKSZ);
	else
		TempReadFrame(segment, frameno, extent, false, block);
}

void
TempMapWrite(TempSegment *segment, uint32 frameno, const char *content,
			 uint32 length)
{
	TempExtent	extent;
	char	   *frame;

	extend_map(segment, frameno + 1);
	TempMapErase(segment, frameno);

	/* logtape.c fills the blocks that it has reserved with zeros. */
	if (pg_memory_is_all_zeros(content, length))
		return;

	frame = TempCompressorEncode(&segment->compressor, content, length,
								 &extent.size);
	TempFrameSeal(frame, TempSegmentAddress(segment, frameno), 0);
	extent.offset = find_room(segment, extent.size,
							  Max(segment->size, frameno * BLCKSZ + length));
	TempWriteExtent(segment, frame, extent);

	segment->map[frameno] = extent;
	segment->end = Max(segment->end, extent.offset + extent.size);
}

/*
 * Turn a frame into zeros, and free its space.
 */
void
TempMapErase(TempSegment *segment, uint32 frameno)
{
	TempExtent	extent = segment->map[frameno];

	segment->map[frameno] = MakeTempExtent(0, 0);
	if (segment->space)
		TempSpaceRelease(segment->space, extent);
}

/*
 * Keep no more than the first "nframes" frames.  The logical size must have
 * been reduced already.
 */
void
TempMapTruncate(TempSegment *segment, uint32 nframes)
{
	segment->nframes = Min(segment->nframes, nframes);
	find_gaps(segment);
	if (segment->end > end_bound(segment->size))
		close_gaps(segment);
}

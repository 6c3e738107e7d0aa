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
#include "temp_chain.h"
#include "temp_map.h"
#include "temp_read.h"
#include "temp_write.h"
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
 * Give the segment a map, if it has none yet; the other functions here need
 * one.  There is no way back.  The map is put in place last, so that an error
 * leaves the chain as it was.
 */
void
TempMapBuild(TempLayout *layout)
{
	uint32		capacity;
	TempExtent *map;

	if (layout->map)
		return;

	capacity = map_capacity_for(layout->nframes);
	map = MemoryContextAlloc(layout->context, capacity * sizeof(TempExtent));
	TempChainList(layout, map);
	layout->map = map;
	layout->map_capacity = capacity;
}

static void
extend_map(TempLayout *layout, uint32 nframes)
{
	if (nframes > layout->map_capacity)
	{
		uint32		capacity = map_capacity_for(nframes);

		layout->map = repalloc_array(layout->map, TempExtent, capacity);
		layout->map_capacity = capacity;
	}
	while (layout->nframes < nframes)
		layout->map[layout->nframes++] = MakeTempExtent(0, 0);
}

/*
 * The numbers of the stored frames, in the order of their offsets.  The array
 * is allocated in the current memory context.
 */
static uint32 *
list_stored_frames(TempLayout *layout, uint32 *count)
{
	uint32	   *frames = palloc_array(uint32, layout->nframes);

	*count = 0;
	for (uint32 frameno = 0; frameno < layout->nframes; frameno++)
	{
		if (layout->map[frameno].size > 0)
			frames[(*count)++] = frameno;
	}
	sort_by_offset(frames, *count, layout->map);

	return frames;
}

/*
 * Work out the gaps afresh from the map, which merges adjacent ones.
 */
static void
find_gaps(TempLayout *layout)
{
	uint32		count;
	uint32	   *frames = list_stored_frames(layout, &count);
	uint32		end = 0;

	if (layout->space == NULL)
		layout->space = TempSpaceCreate(layout->context);
	TempSpaceReset(layout->space);

	for (uint32 i = 0; i < count; i++)
	{
		TempExtent	extent = layout->map[frames[i]];

		TempSpaceAdd(layout->space, MakeTempExtent(end, extent.offset - end));
		end = extent.offset + extent.size;
	}
	layout->end = end;
	pfree(frames);
}

/*
 * Slide every frame down to the one before it.  The map is right after each
 * step, so this can be interrupted.
 */
static void
close_gaps(TempLayout *layout)
{
	uint32		count;
	uint32	   *frames = list_stored_frames(layout, &count);
	uint32		end = 0;

	TempSpaceReset(layout->space);

	for (uint32 i = 0; i < count; i++)
	{
		TempExtent *extent = &layout->map[frames[i]];

		if (extent->offset != end)
		{
			char		frame[TEMP_FRAME_MAX_SIZE];

			TempReadExtent(&layout->file, frame, *extent);
			TempWriteExtent(&layout->file, frame, MakeTempExtent(end, extent->size));
			extent->offset = end;
		}
		end += extent->size;

		CHECK_FOR_INTERRUPTS();
	}
	layout->end = end;
	pfree(frames);
}

static uint32
find_room(TempLayout *layout, uint32 size, uint32 logical_size)
{
	uint32		offset;

	if (layout->space == NULL)
		find_gaps(layout);
	if (TempSpaceTake(layout->space, size, &offset))
		return offset;

	/* The work of merging grows with the map, even where that has no frames. */
	if (TempSpaceReleased(layout->space) >
		Max(layout->end / MERGE_DIVISOR, layout->nframes * sizeof(TempExtent)))
	{
		find_gaps(layout);
		if (TempSpaceTake(layout->space, size, &offset))
			return offset;
	}

	if (layout->end + size > TempLayoutEndBound(logical_size))
		close_gaps(layout);

	/* Invariant 3 */
	Assert(layout->end + size <= TempLayoutEndBound(logical_size));
	return layout->end;
}

/*
 * Fetch the BLCKSZ bytes of a frame that the map covers.  The next frame
 * could be anywhere, so nothing is read ahead.
 */
void
TempMapRead(TempLayout *layout, uint32 frameno, char *block)
{
	TempExtent	extent;

	Assert(layout->map != NULL && frameno < layout->nframes);

	extent = layout->map[frameno];
	if (extent.size == 0)
		memset(block, 0, BLCKSZ);
	else
		TempReadFrame(&layout->file, frameno, extent, false, block);
}

/*
 * Store a frame, which may lie beyond those that the map covers.  The old
 * frame is erased first, or a full file would have no room for the new one
 * within invariant 3.  So after an error it reads as zeros, and the caller
 * must write it again.
 */
void
TempMapWrite(TempLayout *layout, uint32 frameno, const char *content,
			 uint32 length)
{
	TempExtent	extent;
	char	   *frame;

	Assert(layout->map != NULL);

	extend_map(layout, frameno + 1);
	TempMapErase(layout, frameno);

	/* logtape.c fills the blocks that it has reserved with zeros. */
	if (pg_memory_is_all_zeros(content, length))
		return;

	frame = TempCompressorEncode(&layout->compressor, content, length,
								 &extent.size);
	TempFrameSeal(frame, TempFileAddress(&layout->file, frameno), 0);
	extent.offset = find_room(layout, extent.size,
							  Max(layout->size, frameno * BLCKSZ + length));
	TempWriteExtent(&layout->file, frame, extent);

	layout->map[frameno] = extent;
	layout->end = Max(layout->end, extent.offset + extent.size);
}

/*
 * Turn a frame that the map covers into zeros, and free its space.  If no
 * gaps are on record yet, the first write will find this one in the map.
 */
void
TempMapErase(TempLayout *layout, uint32 frameno)
{
	TempExtent	extent;

	Assert(layout->map != NULL && frameno < layout->nframes);

	extent = layout->map[frameno];
	layout->map[frameno] = MakeTempExtent(0, 0);
	if (layout->space)
		TempSpaceRelease(layout->space, extent);
}

/*
 * Keep no more than the first "nframes" frames.  The logical size must have
 * been reduced already, since it says how far the others may reach (invariant
 * 3).
 */
void
TempMapTruncate(TempLayout *layout, uint32 nframes)
{
	Assert(layout->map != NULL && nframes * BLCKSZ <= layout->size);

	layout->nframes = Min(layout->nframes, nframes);
	find_gaps(layout);
	if (layout->end > TempLayoutEndBound(layout->size))
		close_gaps(layout);
}

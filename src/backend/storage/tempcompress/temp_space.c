/*-------------------------------------------------------------------------
 *
 * temp_space.c
 *	  The gaps between the frames of a mapped segment.
 *
 * Gaps are kept in lists by size, for a best fit.  Those too small for the
 * first list are forgotten, and neighbors are not merged: temp_map.c recovers
 * both now and then, by starting afresh from the map.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_space.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "temp_space.h"

/* List n has gaps of n granules or more.  Any frame fits the last list's. */
#define GRANULE		(BLCKSZ / 256)
#define NUM_LISTS	((TEMP_FRAME_MAX_SIZE + GRANULE - 1) / GRANULE + 1)

/* Lists are linked by index into TempSpace.gaps, whose element 0 is unused. */
#define END_OF_LIST 0

typedef struct TempGap
{
	TempExtent	extent;
	uint32		next;
} TempGap;

struct TempSpace
{
	TempGap    *gaps;
	uint32		capacity;
	uint32		nused;			/* elements that have been handed out */
	uint32		spare;			/* list of those that have come back */
	uint32		ngaps;			/* how many are on the lists below */
	uint64		released;		/* bytes released since the last reset */
	uint32		lists[NUM_LISTS];
};

/*
 * It starts with no gaps, and grows in "context", which must be its segment's
 * (invariant 5).
 */
TempSpace *
TempSpaceCreate(MemoryContext context)
{
	TempSpace  *space = MemoryContextAlloc(context, sizeof(TempSpace));

	space->capacity = 32;
	space->gaps = MemoryContextAlloc(context, space->capacity * sizeof(TempGap));
	TempSpaceReset(space);

	return space;
}

/*
 * Only for an orderly close: after an error, the context takes the memory
 * along.
 */
void
TempSpaceFree(TempSpace *space)
{
	pfree(space->gaps);
	pfree(space);
}

/*
 * Forget all gaps.  That is always safe, and needed before frames are moved.
 */
void
TempSpaceReset(TempSpace *space)
{
	space->nused = 1;
	space->spare = END_OF_LIST;
	space->ngaps = 0;
	space->released = 0;
	memset(space->lists, END_OF_LIST, sizeof(space->lists));
}

/*
 * No frame and no other gap may overlap the extent, or one frame would be
 * written over another.  If memory runs out, the gap is merely lost.
 */
void
TempSpaceAdd(TempSpace *space, TempExtent extent)
{
	uint32		list = Min(extent.size / GRANULE, NUM_LISTS - 1);
	uint32		index = space->spare;

	if (list == 0)
		return;

	if (index != END_OF_LIST)
		space->spare = space->gaps[index].next;
	else
	{
		if (space->nused == space->capacity)
		{
			space->gaps = repalloc_array(space->gaps, TempGap, space->capacity * 2);
			space->capacity *= 2;
		}
		index = space->nused++;
	}

	space->gaps[index].extent = extent;
	space->gaps[index].next = space->lists[list];
	space->lists[list] = index;
	space->ngaps++;
}

/*
 * Like TempSpaceAdd(), for the gap that a frame leaves behind.  That may
 * adjoin others, so it counts toward the next merge.
 */
void
TempSpaceRelease(TempSpace *space, TempExtent extent)
{
	space->released += extent.size;
	TempSpaceAdd(space, extent);
}

/*
 * The bytes released since the last reset, by which to judge what a merge
 * gains.
 */
uint64
TempSpaceReleased(const TempSpace *space)
{
	return space->released;
}

/*
 * Take a frame's "size" bytes from the start of the gap that fits best.  Only
 * the head of each list is tried, so that the cost does not grow with the
 * file: false does not prove that no gap fits.
 */
bool
TempSpaceTake(TempSpace *space, uint32 size, uint32 *offset)
{
	Assert(size > 0 && size <= TEMP_FRAME_MAX_SIZE);

	if (space->ngaps == 0)
		return false;

	/* Only some gaps on the first list fit, but frames of equal size do. */
	for (uint32 list = size / GRANULE; list < NUM_LISTS; list++)
	{
		uint32		index = space->lists[list];
		TempExtent	gap;

		if (index == END_OF_LIST || space->gaps[index].extent.size < size)
			continue;

		gap = space->gaps[index].extent;
		space->lists[list] = space->gaps[index].next;
		space->gaps[index].next = space->spare;
		space->spare = index;
		space->ngaps--;

		TempSpaceAdd(space, MakeTempExtent(gap.offset + size, gap.size - size));
		*offset = gap.offset;
		return true;
	}

	return false;
}

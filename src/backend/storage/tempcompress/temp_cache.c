/*-------------------------------------------------------------------------
 *
 * temp_cache.c
 *	  Decoded frames of a segment that is accessed in pieces.
 *
 * A tuplestore may switch between its write position and several read
 * positions for every row.  Each position needs a slot here, or each switch
 * would run the codec.  The cache learns how many there are: it grows when
 * asked for a frame that it has recently evicted.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_cache.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/temp_segment_internal.h"
#include "utils/memutils.h"

#define MAX_SLOTS	32
#define NO_FRAME	PG_UINT32_MAX

typedef struct TempCacheSlot
{
	uint32		frameno;		/* or NO_FRAME */
	bool		dirty;
	uint64		last_used;
	char	   *block;			/* zeros beyond the end of the segment */
} TempCacheSlot;

struct TempCache
{
	uint64		clock;
	int			nslots;
	int			next_evicted;
	uint32		evicted[MAX_SLOTS]; /* ring of frame numbers */
	TempCacheSlot slots[MAX_SLOTS];
};

static TempCache *
get_cache(TempSegment *segment)
{
	if (segment->cache == NULL)
	{
		segment->cache = MemoryContextAllocZero(GetMemoryChunkContext(segment),
												sizeof(TempCache));
		for (int i = 0; i < MAX_SLOTS; i++)
			segment->cache->evicted[i] = NO_FRAME;
	}
	return segment->cache;
}

static void
flush_slot(TempSegment *segment, TempCacheSlot *slot)
{
	if (!slot->dirty)
		return;
	TempSegmentStoreFrame(segment, slot->frameno, slot->block,
						  Min(BLCKSZ, segment->size - slot->frameno * BLCKSZ));
	slot->dirty = false;
}

static bool
should_grow(const TempCache *cache, uint32 frameno)
{
	if (cache->nslots == MAX_SLOTS)
		return false;
	for (int i = 0; i < MAX_SLOTS; i++)
	{
		if (cache->evicted[i] == frameno)
			return true;
	}
	return cache->nslots == 0;
}

/*
 * Return an empty slot for a frame that is not cached.
 */
static TempCacheSlot *
vacate_slot(TempSegment *segment, uint32 frameno)
{
	TempCache  *cache = segment->cache;
	TempCacheSlot *slot = &cache->slots[0];

	if (should_grow(cache, frameno))
	{
		slot = &cache->slots[cache->nslots];
		slot->block = MemoryContextAlloc(GetMemoryChunkContext(cache), BLCKSZ);
		cache->nslots++;

		/* Only evictions at the new size are evidence for growing again. */
		for (int i = 0; i < MAX_SLOTS; i++)
			cache->evicted[i] = NO_FRAME;
	}
	else
	{
		for (int i = 1; i < cache->nslots; i++)
		{
			if (cache->slots[i].last_used < slot->last_used)
				slot = &cache->slots[i];
		}
		flush_slot(segment, slot);
		cache->evicted[cache->next_evicted] = slot->frameno;
		cache->next_evicted = (cache->next_evicted + 1) % MAX_SLOTS;
	}

	slot->frameno = NO_FRAME;
	return slot;
}

static TempCacheSlot *
get_slot(TempSegment *segment, uint32 frameno, bool load)
{
	TempCache  *cache = get_cache(segment);
	TempCacheSlot *slot = NULL;

	for (int i = 0; i < cache->nslots && slot == NULL; i++)
	{
		if (cache->slots[i].frameno == frameno)
			slot = &cache->slots[i];
	}

	if (slot == NULL)
	{
		slot = vacate_slot(segment, frameno);
		if (load)
			TempSegmentLoadFrame(segment, frameno, slot->block);
		else
			memset(slot->block, 0, BLCKSZ);
		slot->frameno = frameno;
	}

	slot->last_used = ++cache->clock;
	return slot;
}

/*
 * Return a frame's BLCKSZ bytes, valid until the next call for this segment.
 */
const char *
TempCacheRead(TempSegment *segment, uint32 frameno)
{
	return get_slot(segment, frameno, true)->block;
}

/*
 * The same, for changing them.  With "overwrite", the caller will replace all
 * of the frame's content, so that the old need not be read.
 */
char *
TempCacheModify(TempSegment *segment, uint32 frameno, bool overwrite)
{
	TempCacheSlot *slot = get_slot(segment, frameno, !overwrite);

	slot->dirty = true;
	return slot->block;
}

void
TempCacheFlush(TempSegment *segment)
{
	TempCache  *cache = segment->cache;

	for (int i = 0; cache && i < cache->nslots; i++)
		flush_slot(segment, &cache->slots[i]);
}

/*
 * Drop the frames from "first" to "last" inclusive, changed or not.
 */
void
TempCacheForget(TempSegment *segment, uint32 first, uint32 last)
{
	TempCache  *cache = segment->cache;

	for (int i = 0; cache && i < cache->nslots; i++)
	{
		TempCacheSlot *slot = &cache->slots[i];

		if (slot->frameno >= first && slot->frameno <= last)
		{
			slot->frameno = NO_FRAME;
			slot->dirty = false;
			slot->last_used = 0;
		}
	}
}

void
TempCacheFree(TempCache *cache)
{
	for (int i = 0; i < cache->nslots; i++)
		pfree(cache->slots[i].block);
	pfree(cache);
}

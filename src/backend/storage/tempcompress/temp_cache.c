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

#include "temp_cache.h"
#include "temp_store.h"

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
	TempLayout *layout;
	uint64		clock;
	int			nslots;
	int			next_evicted;
	uint32		evicted[MAX_SLOTS]; /* ring of frame numbers */
	TempCacheSlot slots[MAX_SLOTS];
};

static void
forget_evictions(TempCache *cache)
{
	for (int i = 0; i < MAX_SLOTS; i++)
		cache->evicted[i] = NO_FRAME;
}

/*
 * From now on the layout's frames must be read and written only through the
 * cache, which may have newer ones.
 */
TempCache *
TempCacheCreate(TempLayout *layout)
{
	TempCache  *cache = MemoryContextAllocZero(layout->context, sizeof(TempCache));

	cache->layout = layout;
	forget_evictions(cache);

	return cache;
}

/* The slot stays dirty if the write fails (invariant 4). */
static void
flush_slot(TempCache *cache, TempCacheSlot *slot)
{
	uint32		size = cache->layout->size;

	if (!slot->dirty)
		return;

	Assert(slot->frameno != NO_FRAME && slot->frameno * BLCKSZ < size);
	TempStoreReplace(cache->layout, slot->frameno, slot->block,
					 Min(BLCKSZ, size - slot->frameno * BLCKSZ));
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
vacate_slot(TempCache *cache, uint32 frameno)
{
	TempCacheSlot *slot = &cache->slots[0];

	if (should_grow(cache, frameno))
	{
		slot = &cache->slots[cache->nslots];
		slot->block = MemoryContextAlloc(cache->layout->context, BLCKSZ);
		cache->nslots++;

		/* Only evictions at the new size are evidence for growing again. */
		forget_evictions(cache);
	}
	else
	{
		for (int i = 1; i < cache->nslots; i++)
		{
			if (cache->slots[i].last_used < slot->last_used)
				slot = &cache->slots[i];
		}
		flush_slot(cache, slot);
		cache->evicted[cache->next_evicted] = slot->frameno;
		cache->next_evicted = (cache->next_evicted + 1) % MAX_SLOTS;
	}

	/* Invariant 4: nothing unwritten is dropped. */
	Assert(!slot->dirty);
	slot->frameno = NO_FRAME;
	return slot;
}

static TempCacheSlot *
get_slot(TempCache *cache, uint32 frameno, bool load)
{
	TempCacheSlot *slot = NULL;

	for (int i = 0; i < cache->nslots && slot == NULL; i++)
	{
		if (cache->slots[i].frameno == frameno)
			slot = &cache->slots[i];
	}

	if (slot == NULL)
	{
		slot = vacate_slot(cache, frameno);
		if (load)
			TempStoreLoad(cache->layout, frameno, slot->block);
		else
			memset(slot->block, 0, BLCKSZ);
		slot->frameno = frameno;
	}

	slot->last_used = ++cache->clock;
	return slot;
}

/*
 * Return a frame's BLCKSZ bytes, valid until the next call for this cache.
 * Making room may write another frame, so even this can fail as a write does.
 */
const char *
TempCacheRead(TempCache *cache, uint32 frameno)
{
	return get_slot(cache, frameno, true)->block;
}

/*
 * The same, for changing them.  With "overwrite", the caller will replace all
 * of the frame's content, so that the old need not be read.  Before the next
 * call the layout's size must cover the change, as it says how much is
 * stored.
 */
char *
TempCacheModify(TempCache *cache, uint32 frameno, bool overwrite)
{
	TempCacheSlot *slot = get_slot(cache, frameno, !overwrite);

	slot->dirty = true;
	return slot->block;
}

/*
 * Store all changed frames.  After an error, those not yet stored are still
 * here.
 */
void
TempCacheFlush(TempCache *cache)
{
	for (int i = 0; i < cache->nslots; i++)
		flush_slot(cache, &cache->slots[i]);
}

/*
 * Drop the frames from "first" to "last" inclusive, changed or not.  This
 * must go with any erasing or truncating of the layout, or they would come
 * back.
 */
void
TempCacheForget(TempCache *cache, uint32 first, uint32 last)
{
	for (int i = 0; i < cache->nslots; i++)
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

/*
 * Changes are not stored, as the File may be closed already.
 */
void
TempCacheFree(TempCache *cache)
{
	for (int i = 0; i < cache->nslots; i++)
		pfree(cache->slots[i].block);
	pfree(cache);
}

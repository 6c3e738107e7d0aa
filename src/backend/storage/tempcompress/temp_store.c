/*-------------------------------------------------------------------------
 *
 * temp_store.c
 *	  Loading and storing whole frames, whatever the layout.
 *
 * A segment stays a chain for as long as that serves, and then gets a map.
 * Nothing here knows of the cache: if a segment has one, the caller must keep
 * the two in step.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_store.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "temp_chain.h"
#include "temp_map.h"
#include "temp_store.h"
#include "temp_write.h"
#include "utils/memutils.h"

/*
 * Fetch a frame's BLCKSZ bytes.  One that was never stored is zeros, like a
 * hole in an uncompressed file.
 */
void
TempStoreLoad(TempLayout *layout, uint32 frameno, char *block)
{
	if (frameno >= layout->nframes)
		memset(block, 0, BLCKSZ);
	else if (layout->map == NULL && TempChainSeek(layout, frameno))
		TempChainReadNext(layout, block);
	else
	{
		TempMapBuild(layout);
		TempMapRead(layout, frameno, block);
	}
}

/*
 * Replace or add a frame.  On error the old frame may be gone, so the caller
 * must hold on to the content (invariant 4).  The logical size is the caller's
 * to raise.
 */
void
TempStoreReplace(TempLayout *layout, uint32 frameno, const char *content,
				 uint32 length)
{
	Assert(length > 0 && length <= BLCKSZ);

	if (layout->map == NULL &&
		(frameno == layout->nframes || frameno + 1 == layout->nframes))
	{
		TempChainTruncate(layout, frameno);
		TempChainAppend(layout, content, length);
	}
	else
	{
		TempMapBuild(layout);
		TempMapWrite(layout, frameno, content, length);
	}
}

/*
 * Turn any frame into zeros.  A chain can have no gap, so this ends one.
 */
void
TempStoreErase(TempLayout *layout, uint32 frameno)
{
	if (frameno < layout->nframes)
	{
		TempMapBuild(layout);
		TempMapErase(layout, frameno);
	}
}

/*
 * Keep no more than the first "nframes" frames, and give the rest of the file
 * back.  The logical size must have been reduced already.
 */
void
TempStoreTruncate(TempLayout *layout, uint32 nframes)
{
	if (layout->map)
		TempMapTruncate(layout, nframes);
	else
		TempChainTruncate(layout, nframes);

	/* Invariant 3 */
	Assert(layout->end <= TempLayoutEndBound(layout->size));
	TempWriteEndAt(&layout->file, layout->end);
}

/*
 * Release what the layout has allocated.  The File may be closed already.
 */
void
TempStoreFree(TempLayout *layout)
{
	/* Invariant 5: had there been an error, the context would have done this. */
	Assert(layout->space == NULL || GetMemoryChunkContext(layout->space) == layout->context);
	Assert(layout->map == NULL || GetMemoryChunkContext(layout->map) == layout->context);

	if (layout->space)
		TempSpaceFree(layout->space);
	if (layout->map)
		pfree(layout->map);
}

/*-------------------------------------------------------------------------
 *
 * temp_segment.c
 *	  The bytes of a compressed segment, as buffile.c sees them.
 *
 * Whole frames pass straight between the caller's buffer and the codec.  Any
 * other access goes through the cache, and from then on all of them do.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_segment.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/temp_segment_internal.h"
#include "temp_dictionary.h"

static int64 open_segments;

/*
 * Start a segment in an empty file.  It is compressed in the same way as
 * "like", or as the settings say if that is NULL.  Only a segment that is not
 * private can be published.
 */
TempSegment *
TempSegmentCreate(MemoryContext context, File file, bool is_private,
				  const TempSegment *like)
{
	static uint64 last_id = 0;
	TempSegment *segment = MemoryContextAllocZero(context, sizeof(TempSegment));

	segment->file = file;
	segment->path_hash = TempCompressionHashPath(FilePathName(file));
	segment->id = ++last_id;
	if (like)
		segment->compressor = like->compressor;
	else
		TempCompressorInit(&segment->compressor, temp_file_compression,
						   temp_file_compression_level, is_private);

	/* From now on, fd.c will call TempSegmentFileClosed(). */
	FileNoteLogicalSize(file, 0);
	open_segments++;

	return segment;
}

/*
 * Release a segment's memory, writing nothing.
 */
void
TempSegmentFree(TempSegment *segment)
{
	if (segment->cache)
		TempCacheFree(segment->cache);
	if (segment->space)
		TempSpaceFree(segment->space);
	if (segment->map)
		pfree(segment->map);
	pfree(segment);
}

/*
 * Release what a segment holds outside its memory context.  Unlike
 * TempSegmentFree(), this is sure to be called, even after an error.
 */
void
TempSegmentFileClosed(File file)
{
	Assert(open_segments > 0);

	TempWriteAbandon(file);
	if (--open_segments == 0)
		TempDictionaryForgetAll();
}

/*
 * Fetch a frame's BLCKSZ bytes from the file, bypassing the cache.
 */
void
TempSegmentLoadFrame(TempSegment *segment, uint32 frameno, char *block)
{
	if (frameno >= segment->nframes)
		memset(block, 0, BLCKSZ);
	else if (segment->map == NULL && TempChainSeek(segment, frameno))
		TempChainReadNext(segment, block);
	else
	{
		TempMapBuild(segment);
		TempMapRead(segment, frameno, block);
	}
}

/*
 * Replace a frame in the file, bypassing the cache.  On error the old frame
 * may be gone, so the caller must hold on to the content (invariant 4).
 */
void
TempSegmentStoreFrame(TempSegment *segment, uint32 frameno,
					  const char *content, uint32 length)
{
	segment->published = false;

	if (segment->map == NULL &&
		(frameno == segment->nframes || frameno + 1 == segment->nframes))
	{
		TempChainTruncate(segment, frameno);
		TempChainAppend(segment, content, length);
	}
	else
	{
		TempMapBuild(segment);
		TempMapWrite(segment, frameno, content, length);
	}
}

static void
set_size(TempSegment *segment, uint32 size)
{
	if (size > segment->size)
	{
		pgTempCompressionUsage.logical_bytes += size - segment->size;
		pgTempCompressionUsage.uses[segment->compressor.method]++;
	}
	segment->size = size;
	FileNoteLogicalSize(segment->file, size);
}

/*
 * Read from "offset" to the end of its frame, into a buffer of BLCKSZ bytes.
 * Returns the number of bytes, which is 0 only at the end of the segment.
 */
int
TempSegmentRead(TempSegment *segment, char *block, off_t offset)
{
	uint32		frameno = offset / BLCKSZ;
	uint32		start = offset % BLCKSZ;
	uint32		length;

	if (offset >= segment->size)
		return 0;
	length = Min(BLCKSZ - start, segment->size - offset);

	if (start == 0 && segment->cache == NULL)
		TempSegmentLoadFrame(segment, frameno, block);
	else
		memcpy(block, TempCacheRead(segment, frameno) + start, length);

	return length;
}

static void
write_within_frame(TempSegment *segment, const char *data, uint32 length,
				   uint32 offset)
{
	uint32		frameno = offset / BLCKSZ;
	uint32		start = offset % BLCKSZ;
	uint32		new_size = Max(segment->size, offset + length);
	bool		overwrite = start == 0 &&
		(length == BLCKSZ || offset + length == new_size);

	if (overwrite && segment->cache == NULL)
	{
		TempSegmentStoreFrame(segment, frameno, data, length);
		set_size(segment, new_size);
		return;
	}

	memcpy(TempCacheModify(segment, frameno, overwrite) + start, data, length);
	set_size(segment, new_size);

	/* Storing frames as they fill up keeps an appended file a chain. */
	if (start + length == BLCKSZ)
		TempCacheFlush(segment);
}

/*
 * Write all of the data.  After an error, the same call can be made again.
 */
void
TempSegmentWrite(TempSegment *segment, const char *data, int length,
				 off_t offset)
{
	segment->published = false;

	while (length > 0)
	{
		int			piece = Min(length, BLCKSZ - offset % BLCKSZ);

		write_within_frame(segment, data, piece, offset);
		data += piece;
		offset += piece;
		length -= piece;
	}
}

off_t
TempSegmentSize(const TempSegment *segment)
{
	return segment->size;
}

/*
 * Like ftruncate(): cut the segment short, or extend it with zeros.
 */
void
TempSegmentTruncate(TempSegment *segment, off_t size)
{
	uint32		nframes = size / BLCKSZ;
	uint32		rest = size % BLCKSZ;

	segment->published = false;
	if (size >= segment->size)
	{
		set_size(segment, size);
		return;
	}

	/* What remains of a frame that is cut in two lives on in the cache. */
	if (rest > 0)
		memset(TempCacheModify(segment, nframes, false) + rest, 0, BLCKSZ - rest);
	TempCacheForget(segment, rest > 0 ? nframes + 1 : nframes, PG_UINT32_MAX);
	set_size(segment, size);

	if (segment->map)
		TempMapTruncate(segment, nframes);
	else
		TempChainTruncate(segment, nframes);
	TempWriteEndAt(segment, segment->end);
}

/*
 * Free the space of the block at "offset", which will read as zeros.
 */
void
TempSegmentDiscard(TempSegment *segment, off_t offset)
{
	uint32		frameno = offset / BLCKSZ;

	segment->published = false;
	TempCacheForget(segment, frameno, frameno);
	if (frameno < segment->nframes)
	{
		TempMapBuild(segment);
		TempMapErase(segment, frameno);
	}
}

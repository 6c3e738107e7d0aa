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

#include "common/string.h"
#include "storage/temp_compression.h"
#include "temp_dictionary.h"
#include "temp_segment_internal.h"
#include "temp_store.h"
#include "temp_write.h"

/* Dictionaries last until this falls to zero. */
static int64 open_segments;

/*
 * Make an empty segment.  A File may get only one in its life, because fd.c
 * reports one close for it.  For the same reason, nothing that can fail may
 * come between marking the File and counting it.
 */
TempSegment *
TempSegmentAttach(MemoryContext context, const TempFile *file,
				  const TempCompressor *compressor)
{
	TempSegment *segment = MemoryContextAllocZero(context, sizeof(TempSegment));

	/* Invariant 1: whoever else opens the file tells its format by its name. */
	Assert(compressor->method != TEMP_COMPRESSION_NONE);
	Assert(compressor->is_private ||
		   pg_str_endswith(FilePathName(file->vfd), TEMP_SEGMENT_SUFFIX));

	segment->layout.context = context;
	segment->layout.file = *file;
	segment->layout.compressor = *compressor;

	/* From now on, fd.c will call TempSegmentFileClosed(). */
	FileNoteLogicalSize(file->vfd, 0);
	open_segments++;

	return segment;
}

/*
 * Start a segment in an empty file.  It is compressed in the same way as
 * "like", or as the settings say if that is NULL.  Only a segment that is not
 * private can be published, and its name must end in TEMP_SEGMENT_SUFFIX.
 *
 * "context" must be the BufFile's, so that both go together (invariant 5).
 */
TempSegment *
TempSegmentCreate(MemoryContext context, File vfd, bool is_private,
				  const TempSegment *like)
{
	TempCompressor compressor;
	TempFile	file;

	if (like)
		compressor = like->layout.compressor;
	else
		TempCompressorInit(&compressor, temp_file_compression,
						   temp_file_compression_level, is_private);
	Assert(compressor.is_private == is_private);

	TempFileInit(&file, vfd, 0, compressor.method);
	return TempSegmentAttach(context, &file, &compressor);
}

/*
 * Release a segment's memory, writing nothing.  The File may be closed before
 * or after; if it is to be opened again, the segment must have been published.
 */
void
TempSegmentFree(TempSegment *segment)
{
	if (segment->cache)
		TempCacheFree(segment->cache);
	TempStoreFree(&segment->layout);
	pfree(segment);
}

/*
 * Release what a segment holds outside its memory context.  Unlike
 * TempSegmentFree(), this is sure to be called, even after an error, when the
 * segment itself may be gone.  It cannot fail.
 *
 * It must be called only once, though FileClose() is repeated if it is
 * interrupted.  A second call would free the dictionaries of other files.
 */
void
TempSegmentFileClosed(File vfd)
{
	Assert(open_segments > 0);

	TempWriteAbandon(vfd);
	if (--open_segments == 0)
	{
		/* Invariant 5 */
		Assert(TempWritePoolIsEmpty());
		TempDictionaryForgetAll();
	}
}

static TempCache *
get_cache(TempSegment *segment)
{
	if (segment->cache == NULL)
		segment->cache = TempCacheCreate(&segment->layout);
	return segment->cache;
}

static void
set_size(TempLayout *layout, uint32 size)
{
	if (size > layout->size)
	{
		pgTempCompressionUsage.logical_bytes += size - layout->size;
		pgTempCompressionUsage.uses[layout->compressor.method]++;
	}
	layout->size = size;
	FileNoteLogicalSize(layout->file.vfd, size);
}

/*
 * Read from "offset" to the end of its frame.  Returns the number of bytes,
 * which is 0 only at the end of the segment.  "block" needs BLCKSZ bytes
 * however few those are, as frames are decoded straight into it.
 */
int
TempSegmentRead(TempSegment *segment, char *block, off_t offset)
{
	uint32		frameno = offset / BLCKSZ;
	uint32		start = offset % BLCKSZ;
	uint32		length;

	Assert(offset >= 0);

	if (offset >= segment->layout.size)
		return 0;
	length = Min(BLCKSZ - start, segment->layout.size - offset);

	if (start == 0 && segment->cache == NULL)
		TempStoreLoad(&segment->layout, frameno, block);
	else
		memcpy(block, TempCacheRead(get_cache(segment), frameno) + start, length);

	return length;
}

static void
write_within_frame(TempSegment *segment, const char *data, uint32 length,
				   uint32 offset)
{
	uint32		frameno = offset / BLCKSZ;
	uint32		start = offset % BLCKSZ;
	uint32		new_size = Max(segment->layout.size, offset + length);
	bool		overwrite = start == 0 &&
		(length == BLCKSZ || offset + length == new_size);

	if (overwrite && segment->cache == NULL)
	{
		TempStoreReplace(&segment->layout, frameno, data, length);
		set_size(&segment->layout, new_size);
		return;
	}

	memcpy(TempCacheModify(get_cache(segment), frameno, overwrite) + start,
		   data, length);
	set_size(&segment->layout, new_size);

	/* Storing frames as they fill up keeps an appended file a chain. */
	if (start + length == BLCKSZ)
		TempCacheFlush(segment->cache);
}

/*
 * Write all of the data, which must end within TEMP_SEGMENT_MAX_SIZE.  After
 * an error the range is undefined, so the caller must keep the data, and make
 * the same call again before it reads there (invariant 4).
 */
void
TempSegmentWrite(TempSegment *segment, const char *data, int length,
				 off_t offset)
{
	Assert(offset >= 0 && offset + length <= TEMP_SEGMENT_MAX_SIZE);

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

/*
 * Unlike FileSize(), this cannot fail.  It includes what is not yet on disk.
 */
off_t
TempSegmentSize(const TempSegment *segment)
{
	return segment->layout.size;
}

/*
 * Like ftruncate(): cut the segment short, or extend it with zeros.  After an
 * error the segment is fit only to be closed, as is the BufFile above it.
 */
void
TempSegmentTruncate(TempSegment *segment, off_t size)
{
	uint32		nframes = size / BLCKSZ;
	uint32		rest = size % BLCKSZ;

	/* BufFileTell() can point past a segment's end, by what is in the buffer. */
	Assert(size >= 0 && size <= TEMP_SEGMENT_MAX_SIZE + BLCKSZ);

	segment->published = false;
	if (size >= segment->layout.size)
	{
		set_size(&segment->layout, size);
		return;
	}

	/* What remains of a frame that is cut in two lives on in the cache. */
	if (rest > 0)
		memset(TempCacheModify(get_cache(segment), nframes, false) + rest, 0,
			   BLCKSZ - rest);
	if (segment->cache)
		TempCacheForget(segment->cache, rest > 0 ? nframes + 1 : nframes,
						PG_UINT32_MAX);
	set_size(&segment->layout, size);
	TempStoreTruncate(&segment->layout, nframes);
}

/*
 * Free the space of the block at "offset", which will read as zeros.  The
 * offset must be aligned, as only a whole frame has space of its own.
 */
void
TempSegmentDiscard(TempSegment *segment, off_t offset)
{
	uint32		frameno = offset / BLCKSZ;

	Assert(offset >= 0 && offset % BLCKSZ == 0);

	segment->published = false;
	if (segment->cache)
		TempCacheForget(segment->cache, frameno, frameno);
	TempStoreErase(&segment->layout, frameno);
}

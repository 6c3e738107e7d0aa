/*-------------------------------------------------------------------------
 *
 * temp_share.c
 *	  Handing a compressed segment on to whoever opens it next.
 *
 * A segment in a FileSet is published when its BufFile is exported or closed.
 * Its file then holds the frames, the map if there is one, and a trailer.  A
 * writer that opens it again overwrites those last two, and publishes anew.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_share.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/string.h"
#include "port/pg_crc32c.h"
#include "temp_read.h"
#include "temp_segment_internal.h"
#include "temp_write.h"

/* Most fields are those of TempLayout. */
typedef struct TempTrailer
{
	uint32		size;
	uint32		nframes;
	uint32		end;
	uint16		last_size;
	uint8		method;
	int8		level;
	uint32		map_bytes;		/* 0 for a chain */
	pg_crc32c	map_checksum;
	pg_crc32c	checksum;		/* of the fields above */
} TempTrailer;

static pg_crc32c
checksum_in_file(uint32 path_hash, const void *data, size_t size)
{
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, &path_hash, sizeof(path_hash));
	COMP_CRC32C(crc, data, size);
	FIN_CRC32C(crc);

	return crc;
}

static pg_crc32c
trailer_checksum(uint32 path_hash, const TempTrailer *trailer)
{
	return checksum_in_file(path_hash, trailer, offsetof(TempTrailer, checksum));
}

static bool
trailer_is_valid(uint32 path_hash, const TempTrailer *trailer, off_t file_size)
{
	return trailer->checksum == trailer_checksum(path_hash, trailer) &&
		(uint64) trailer->end + trailer->map_bytes + sizeof(TempTrailer) == file_size &&
		(trailer->map_bytes == 0 ||
		 trailer->map_bytes == (uint64) trailer->nframes * sizeof(TempExtent)) &&
		trailer->method != TEMP_COMPRESSION_NONE &&
		trailer->method < NUM_TEMP_COMPRESSION_METHODS;
}

/*
 * Bring the file into the state that TempSegmentOpen() expects.  The segment
 * must not be private, since such a one's frames may need a dictionary.
 *
 * This is the last chance to write: closing the File drops what is held back.
 * After an error the call can be made again.
 */
void
TempSegmentPublish(TempSegment *segment)
{
	TempLayout *layout = &segment->layout;
	TempFile   *file = &layout->file;
	TempTrailer trailer = {0};
	TempExtent	extent;

	Assert(!layout->compressor.is_private);

	if (segment->published)
		return;

	if (segment->cache)
		TempCacheFlush(segment->cache);

	/* Invariant 3 */
	Assert(layout->end <= TempLayoutEndBound(layout->size));

	trailer.size = layout->size;
	trailer.nframes = layout->nframes;
	trailer.end = layout->end;
	trailer.method = layout->compressor.method;
	trailer.level = layout->compressor.level;
	if (layout->map)
	{
		trailer.map_bytes = layout->nframes * sizeof(TempExtent);
		trailer.map_checksum = checksum_in_file(file->path_hash, layout->map,
												trailer.map_bytes);
		TempWriteExtent(file, layout->map,
						MakeTempExtent(layout->end, trailer.map_bytes));
	}
	else
		trailer.last_size = layout->last_size;
	trailer.checksum = trailer_checksum(file->path_hash, &trailer);

	extent = MakeTempExtent(layout->end + trailer.map_bytes, sizeof(trailer));
	TempWriteExtent(file, &trailer, extent);
	TempWriteEndAt(file, extent.offset + extent.size);

	segment->published = true;
}

/* Set up "file" as the trailer says. */
static void
read_trailer(File vfd, TempFile *file, TempTrailer *trailer)
{
	off_t		file_size = FileSize(vfd);
	TempExtent	extent = {file_size - sizeof(TempTrailer), sizeof(TempTrailer)};

	if (file_size < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not seek to end of file \"%s\": %m",
					   FilePathName(vfd)));

	TempFileInit(file, vfd, file_size, TEMP_COMPRESSION_NONE);
	if (file_size < sizeof(TempTrailer))
		TempFileReportError(file, TEMP_FRAME_TRUNCATED, file_size);

	TempReadExtent(file, trailer, extent);
	if (!trailer_is_valid(file->path_hash, trailer, file_size))
		TempFileReportError(file, TEMP_FRAME_BAD_CHECKSUM, extent.offset);
	file->method = trailer->method;
}

/*
 * Open a published segment; any other file is reported as corrupt.  Method and
 * level come from the trailer, never from our settings (invariant 1).  No one
 * else may write to the file while it is open, as we keep a copy of its map.
 *
 * "context" must be the BufFile's, so that both go together (invariant 5).
 */
TempSegment *
TempSegmentOpen(MemoryContext context, File vfd)
{
	TempCompressor compressor;
	TempFile	file;
	TempTrailer trailer;
	TempSegment *segment;
	TempLayout *layout;

	read_trailer(vfd, &file, &trailer);
	TempCompressorInit(&compressor, trailer.method, trailer.level, false);
	segment = TempSegmentAttach(context, &file, &compressor);
	segment->published = true;

	layout = &segment->layout;
	layout->size = trailer.size;
	layout->nframes = trailer.nframes;
	layout->end = trailer.end;
	layout->last_size = trailer.last_size;

	if (trailer.map_bytes > 0)
	{
		layout->map = MemoryContextAlloc(context, trailer.map_bytes);
		layout->map_capacity = trailer.nframes;
		TempReadExtent(&layout->file, layout->map,
					   MakeTempExtent(trailer.end, trailer.map_bytes));
		if (trailer.map_checksum !=
			checksum_in_file(file.path_hash, layout->map, trailer.map_bytes))
			TempFileReportError(&file, TEMP_FRAME_BAD_CHECKSUM, trailer.end);
	}

	return segment;
}

/*
 * The logical size of the published segment at "path", or -1 if there is no
 * such thing.  This runs during error cleanup, and so raises no error.
 */
off_t
TempSegmentPeekSize(const char *path)
{
	TempTrailer trailer;
	off_t		file_size;
	bool		valid;
	int			fd;

	if (!pg_str_endswith(path, TEMP_SEGMENT_SUFFIX))
		return -1;

	fd = BasicOpenFile(path, O_RDONLY | PG_BINARY);
	if (fd < 0)
		return -1;

	file_size = lseek(fd, 0, SEEK_END);
	valid = file_size >= (off_t) sizeof(trailer) &&
		pg_pread(fd, &trailer, sizeof(trailer),
				 file_size - sizeof(trailer)) == sizeof(trailer) &&
		trailer_is_valid(TempFrameHashPath(path), &trailer, file_size);
	close(fd);

	return valid ? (off_t) trailer.size : -1;
}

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

#include "port/pg_crc32c.h"
#include "storage/temp_segment_internal.h"

/* Most fields are those of TempSegment. */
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
		trailer->method < NUM_TEMP_COMPRESSION_METHODS;
}

/*
 * Bring the file into the state that TempSegmentOpen() expects.
 */
void
TempSegmentPublish(TempSegment *segment)
{
	TempTrailer trailer = {0};
	TempExtent	extent;

	Assert(!segment->compressor.is_private);

	if (segment->published)
		return;

	TempCacheFlush(segment);

	trailer.size = segment->size;
	trailer.nframes = segment->nframes;
	trailer.end = segment->end;
	trailer.method = segment->compressor.method;
	trailer.level = segment->compressor.level;
	if (segment->map)
	{
		trailer.map_bytes = segment->nframes * sizeof(TempExtent);
		trailer.map_checksum = checksum_in_file(segment->path_hash, segment->map,
												trailer.map_bytes);
		TempWriteExtent(segment, segment->map,
						MakeTempExtent(segment->end, trailer.map_bytes));
	}
	else
		trailer.last_size = segment->last_size;
	trailer.checksum = trailer_checksum(segment->path_hash, &trailer);

	extent = MakeTempExtent(segment->end + trailer.map_bytes, sizeof(trailer));
	TempWriteExtent(segment, &trailer, extent);
	TempWriteEndAt(segment, extent.offset + extent.size);

	segment->published = true;
}

static void
read_trailer(TempSegment *segment, TempTrailer *trailer)
{
	off_t		file_size = FileSize(segment->file);
	TempExtent	extent = {file_size - sizeof(TempTrailer), sizeof(TempTrailer)};

	if (file_size < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not seek to end of file \"%s\": %m",
					   FilePathName(segment->file)));
	if (file_size < sizeof(TempTrailer))
		TempSegmentReportError(segment, TEMP_FRAME_TRUNCATED, file_size);

	TempReadExtent(segment, trailer, extent);
	if (!trailer_is_valid(segment->path_hash, trailer, file_size))
		TempSegmentReportError(segment, TEMP_FRAME_BAD_CHECKSUM, extent.offset);
	segment->file_size = file_size;
}

TempSegment *
TempSegmentOpen(MemoryContext context, File file)
{
	TempSegment *segment = TempSegmentCreate(context, file, false, NULL);
	TempTrailer trailer;

	read_trailer(segment, &trailer);

	TempCompressorInit(&segment->compressor, trailer.method, trailer.level, false);
	segment->published = true;
	segment->size = trailer.size;
	segment->nframes = trailer.nframes;
	segment->end = trailer.end;
	segment->last_size = trailer.last_size;

	if (trailer.map_bytes > 0)
	{
		segment->map = MemoryContextAlloc(context, trailer.map_bytes);
		segment->map_capacity = trailer.nframes;
		TempReadExtent(segment, segment->map,
					   MakeTempExtent(trailer.end, trailer.map_bytes));
		if (trailer.map_checksum !=
			checksum_in_file(segment->path_hash, segment->map, trailer.map_bytes))
			TempSegmentReportError(segment, TEMP_FRAME_BAD_CHECKSUM, trailer.end);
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

	if (strcmp(path + strlen(path) - strlen(TEMP_SEGMENT_SUFFIX),
			   TEMP_SEGMENT_SUFFIX) != 0)
		return -1;

	fd = BasicOpenFile(path, O_RDONLY | PG_BINARY);
	if (fd < 0)
		return -1;

	file_size = lseek(fd, 0, SEEK_END);
	valid = file_size >= (off_t) sizeof(trailer) &&
		pg_pread(fd, &trailer, sizeof(trailer),
				 file_size - sizeof(trailer)) == sizeof(trailer) &&
		trailer_is_valid(TempCompressionHashPath(path), &trailer, file_size);
	close(fd);

	return valid ? (off_t) trailer.size : -1;
}

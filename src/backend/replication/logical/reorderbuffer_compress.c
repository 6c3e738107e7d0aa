/*-------------------------------------------------------------------------
 *
 * reorderbuffer_compress.c
 *	  Compressed spill files for logical decoding.
 *
 * These files are not BufFiles: they are only appended to and read in order.
 * A compressed one is a plain series of frames, each addressed by its offset.
 * Changes may straddle frames, but every spill ends its last frame, so that the
 * next can append without reading.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/replication/logical/reorderbuffer_compress.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "replication/reorderbuffer_compress.h"
#include "storage/temp_error.h"
#include "utils/wait_event.h"

struct SpillReader
{
	File		file;
	off_t		offset;			/* of the next frame */
	uint32		length;			/* of the current frame's content */
	uint32		consumed;
	char		content[BLCKSZ];
};

static TempFrameAddress
frame_address(const char *path, off_t offset)
{
	TempFrameAddress address = {TempFrameHashPath(path), (uint32) offset};

	return address;
}

void
SpillWriterInit(SpillWriter *writer, TempCompressionMethod method)
{
	TempCompressorInit(&writer->compressor, method, temp_file_compression_level,
					   false);
	writer->length = 0;
}

/*
 * Go on to a file that is open for appending.  The one before must have been
 * flushed.
 */
void
SpillWriterStartFile(SpillWriter *writer, int fd, const char *path)
{
	Assert(writer->length == 0);

	writer->fd = fd;
	strlcpy(writer->path, path, sizeof(writer->path));
	writer->offset = lseek(fd, 0, SEEK_END);
	if (writer->offset < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not seek to end of file \"%s\": %m", path));
}

void
SpillWriterWrite(SpillWriter *writer, const char *data, size_t size)
{
	while (size > 0)
	{
		size_t		piece = Min(size, BLCKSZ - writer->length);

		memcpy(writer->content + writer->length, data, piece);
		writer->length += piece;
		data += piece;
		size -= piece;

		if (writer->length == BLCKSZ)
			SpillWriterFlush(writer);
	}
}

/*
 * Write out whatever content is waiting.
 */
void
SpillWriterFlush(SpillWriter *writer)
{
	char	   *frame;
	uint32		size;

	if (writer->length == 0)
		return;

	frame = TempCompressorEncode(&writer->compressor, writer->content,
								 writer->length, &size);
	TempFrameSeal(frame, frame_address(writer->path, writer->offset), 0);

	errno = 0;
	pgstat_report_wait_start(WAIT_EVENT_REORDER_BUFFER_WRITE);
	if (write(writer->fd, frame, size) != size)
	{
		/* if write didn't set errno, assume problem is no disk space */
		if (errno == 0)
			errno = ENOSPC;
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", writer->path));
	}
	pgstat_report_wait_end();

	writer->offset += size;
	writer->length = 0;
}

/*
 * Start reading a file from its beginning.  pfree() the result when done.
 */
SpillReader *
SpillReaderCreate(MemoryContext context, File file)
{
	SpillReader *reader = MemoryContextAlloc(context, sizeof(SpillReader));

	reader->file = file;
	reader->offset = 0;
	reader->length = reader->consumed = 0;

	return reader;
}

/*
 * Decode the next frame, or return false if the file ends here.
 */
static bool
read_frame(SpillReader *reader)
{
	const char *path = FilePathName(reader->file);
	char		frame[TEMP_FRAME_MAX_SIZE];
	TempFrameHeader header;
	TempFrameStatus status;
	ssize_t		nread;

	nread = FileRead(reader->file, frame, sizeof(frame), reader->offset,
					 WAIT_EVENT_REORDER_BUFFER_READ);
	if (nread < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", path));
	if (nread == 0)
		return false;

	status = TempFrameDecode(frame, nread, frame_address(path, reader->offset),
							 reader->content);
	if (status != TEMP_FRAME_OK)
		TempFrameReportError(status, path, reader->offset);

	memcpy(&header, frame, sizeof(header));
	reader->offset += header.size;
	reader->length = header.length;
	reader->consumed = 0;

	return true;
}

/*
 * Read exactly "size" bytes, or with "eof_ok" none if the file has ended.
 * Returns their number.
 */
size_t
SpillReaderRead(SpillReader *reader, char *data, size_t size, bool eof_ok)
{
	size_t		done = 0;

	while (done < size)
	{
		size_t		piece;

		if (reader->consumed == reader->length && !read_frame(reader))
		{
			if (done == 0 && eof_ok)
				break;
			TempFrameReportError(TEMP_FRAME_TRUNCATED,
								 FilePathName(reader->file), reader->offset);
		}

		piece = Min(size - done, reader->length - reader->consumed);
		memcpy(data + done, reader->content + reader->consumed, piece);
		reader->consumed += piece;
		done += piece;
	}

	return done;
}

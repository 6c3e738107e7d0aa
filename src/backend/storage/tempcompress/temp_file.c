/*-------------------------------------------------------------------------
 *
 * temp_file.c
 *	  The physical file of a compressed segment.
 *
 * These are the bare system calls, which is also all that track_io_timing
 * covers.  They know nothing of what temp_write.c holds back, so frames go
 * through that and temp_read.c instead.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_file.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/file_utils.h"
#include "executor/instrument.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/temp_error.h"
#include "temp_file.h"

static void
stop_timing(instr_time start, instr_time *total)
{
	instr_time	now;

	if (!track_io_timing)
		return;
	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_ACCUM_DIFF(*total, now, start);
}

/*
 * "vfd" must be open and hold "size" bytes.  It remains the caller's to close.
 */
void
TempFileInit(TempFile *file, File vfd, uint32 size, TempCompressionMethod method)
{
	memset(file, 0, sizeof(*file));
	file->vfd = vfd;
	file->path_hash = TempFrameHashPath(FilePathName(vfd));
	file->size = size;
	file->method = method;
	TempFileWillChange(file);
}

/*
 * Outdate whatever has been read ahead.  This must come before the change, as
 * a write that fails may have done part of it.
 *
 * No version is used twice, so a file that is closed need not tell anyone,
 * even though its File and its memory will be used again.
 */
void
TempFileWillChange(TempFile *file)
{
	static uint64 last_version = 0;

	file->version = ++last_version;
}

/*
 * Read the extent, and what there is of the "extra" bytes that follow it.
 * Returns the number of bytes read.  The extent must have been written, as the
 * end of the file within it is taken for damage.
 */
uint32
TempFileRead(const TempFile *file, void *data, TempExtent extent, uint32 extra)
{
	instr_time	start = pgstat_prepare_io_time(track_io_timing);
	uint32		done = 0;

	while (done < extent.size)
	{
		ssize_t		nread = FileRead(file->vfd, (char *) data + done,
									 extent.size + extra - done,
									 extent.offset + done,
									 WAIT_EVENT_BUFFILE_READ);

		if (nread < 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m",
						   FilePathName(file->vfd)));
		if (nread == 0)
			TempFileReportError(file, TEMP_FRAME_TRUNCATED, extent.offset + done);
		done += nread;
	}
	stop_timing(start, &pgBufferUsage.temp_blk_read_time);

	return done;
}

/*
 * Write all of "iov", which is clobbered.  This takes a bare File, because a
 * write buffer can outlive its TempFile.
 */
void
TempFileWrite(File vfd, struct iovec *iov, int iovcnt, off_t offset)
{
	instr_time	start = pgstat_prepare_io_time(track_io_timing);

	while (iovcnt > 0)
	{
		ssize_t		written = FileWriteV(vfd, iov, iovcnt, offset,
										 WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m",
						   FilePathName(vfd)));
		offset += written;
		iovcnt = compute_remaining_iovec(iov, iov, iovcnt, written);
	}
	stop_timing(start, &pgBufferUsage.temp_blk_write_time);
}

/*
 * The File must still be open, for its name.
 */
void
TempFileReportError(const TempFile *file, TempFrameStatus status, uint32 offset)
{
	TempFrameReportError(status, FilePathName(file->vfd), offset);
}

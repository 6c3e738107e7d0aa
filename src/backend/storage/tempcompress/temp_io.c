/*-------------------------------------------------------------------------
 *
 * temp_io.c
 *	  Reading and writing the physical file of a compressed segment.
 *
 * Frames are read through a window that all the segments of a process share.
 * While one segment is read in order, the window takes in more and more at a
 * time, which saves system calls at no cost in memory for each file.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_io.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/temp_segment_internal.h"

#define WINDOW_SIZE (8 * BLCKSZ)

static uint64 window_owner;		/* a segment's id, or 0 */
static TempExtent window_extent;
static char window[WINDOW_SIZE];

void
TempIOReportError(const TempSegment *segment, TempFrameStatus status,
				  uint32 offset)
{
	TempFrameReportError(status, FilePathName(segment->file), offset);
}

static instr_time
start_timing(void)
{
	instr_time	start;

	if (track_io_timing)
		INSTR_TIME_SET_CURRENT(start);
	else
		INSTR_TIME_SET_ZERO(start);
	return start;
}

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
 * Read the extent, and what there is of the "extra" bytes that follow it.
 * Returns the number of bytes read.
 */
static uint32
read_at_least(TempSegment *segment, char *data, TempExtent extent, uint32 extra)
{
	instr_time	start = start_timing();
	uint32		done = 0;

	while (done < extent.size)
	{
		ssize_t		nread = FileRead(segment->file, data + done,
									 extent.size + extra - done,
									 extent.offset + done,
									 WAIT_EVENT_BUFFILE_READ);

		if (nread < 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m",
						   FilePathName(segment->file)));
		if (nread == 0)
			TempIOReportError(segment, TEMP_FRAME_TRUNCATED, extent.offset + done);
		done += nread;
	}
	stop_timing(start, &pgBufferUsage.temp_blk_read_time);

	return done;
}

void
TempIORead(TempSegment *segment, void *data, TempExtent extent)
{
	read_at_least(segment, data, extent, 0);
}

/*
 * Return the bytes of a frame or header.  They are valid until the next call
 * for any segment.
 */
const char *
TempIOView(TempSegment *segment, TempExtent extent, bool read_ahead)
{
	uint32		window_end = window_extent.offset + window_extent.size;
	uint32		wanted = read_ahead ? TEMP_FRAME_MAX_SIZE : extent.size;

	Assert(extent.size <= TEMP_FRAME_MAX_SIZE);

	if (window_owner == segment->id &&
		extent.offset >= window_extent.offset && extent.offset <= window_end)
	{
		if (extent.offset + extent.size <= window_end)
			return window + (extent.offset - window_extent.offset);
		if (read_ahead)
			wanted = Max(wanted, Min(2 * window_extent.size, WINDOW_SIZE));
	}

	window_owner = 0;
	window_extent.offset = extent.offset;
	window_extent.size = read_at_least(segment, window, extent,
									   wanted - extent.size);
	window_owner = segment->id;

	return window;
}

/*
 * Read, check and decode the frame in an extent.
 */
void
TempIODecode(TempSegment *segment, uint32 frameno, TempExtent extent,
			 bool read_ahead, char *block)
{
	TempFrameStatus status;

	status = TempFrameDecode(TempIOView(segment, extent, read_ahead), extent.size,
							 TempSegmentAddress(segment, frameno), block);
	if (status != TEMP_FRAME_OK)
		TempIOReportError(segment, status, extent.offset);
}

static void
forget_window(const TempSegment *segment)
{
	if (window_owner == segment->id)
		window_owner = 0;
}

void
TempIOWrite(TempSegment *segment, const void *data, TempExtent extent)
{
	instr_time	start = start_timing();
	uint32		done = 0;

	forget_window(segment);

	while (done < extent.size)
	{
		ssize_t		written = FileWrite(segment->file, (const char *) data + done,
										extent.size - done, extent.offset + done,
										WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m",
						   FilePathName(segment->file)));
		done += written;

		if (extent.offset + done > segment->file_size)
		{
			pgTempCompressionUsage.stored_bytes +=
				extent.offset + done - segment->file_size;
			pgTempCompressionUsage.methods |= 1 << segment->compressor.method;
			segment->file_size = extent.offset + done;
		}
	}
	stop_timing(start, &pgBufferUsage.temp_blk_write_time);
}

/*
 * Make the file no longer than "file_size".
 */
void
TempIOTruncate(TempSegment *segment, uint32 file_size)
{
	if (file_size >= segment->file_size)
		return;

	forget_window(segment);
	if (FileTruncate(segment->file, file_size, WAIT_EVENT_BUFFILE_TRUNCATE) < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not truncate file \"%s\": %m",
					   FilePathName(segment->file)));
	segment->file_size = file_size;
}

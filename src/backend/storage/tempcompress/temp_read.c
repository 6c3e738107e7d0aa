/*-------------------------------------------------------------------------
 *
 * temp_read.c
 *	  Reading the physical file of a compressed segment.
 *
 * Frames are read through a window that all the segments of a process share.
 * While one segment is read in order, the window takes in more and more at a
 * time, which saves system calls at no cost in memory for each file.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_read.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/temp_segment_internal.h"
#include "utils/wait_event.h"

#define WINDOW_SIZE (8 * BLCKSZ)

static uint64 window_owner;		/* a segment's id, or 0 */
static TempExtent window_extent;
static char window[WINDOW_SIZE];

void
TempSegmentReportError(const TempSegment *segment, TempFrameStatus status,
					   uint32 offset)
{
	TempFrameReportError(status, FilePathName(segment->file), offset);
}

/*
 * Read the extent, and what there is of the "extra" bytes that follow it.
 * Returns the number of bytes read.
 */
static uint32
read_at_least(TempSegment *segment, char *data, TempExtent extent, uint32 extra)
{
	instr_time	start;
	uint32		done = 0;

	TempWriteSettle(segment, extent.offset + extent.size + extra);
	start = TempIOStartTiming();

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
			TempSegmentReportError(segment, TEMP_FRAME_TRUNCATED, extent.offset + done);
		done += nread;
	}
	TempIOStopTiming(start, &pgBufferUsage.temp_blk_read_time);

	return done;
}

void
TempReadExtent(TempSegment *segment, void *data, TempExtent extent)
{
	read_at_least(segment, data, extent, 0);
}

/*
 * Return the bytes of a frame or header.  They are valid until the next call
 * for any segment.
 */
const char *
TempReadView(TempSegment *segment, TempExtent extent, bool read_ahead)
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
TempReadFrame(TempSegment *segment, uint32 frameno, TempExtent extent,
			  bool read_ahead, char *block)
{
	TempFrameStatus status;

	status = TempFrameDecode(TempReadView(segment, extent, read_ahead), extent.size,
							 TempSegmentAddress(segment, frameno), block);
	if (status != TEMP_FRAME_OK)
		TempSegmentReportError(segment, status, extent.offset);
}

/*
 * To be called before the file changes.
 */
void
TempReadForget(const TempSegment *segment)
{
	if (window_owner == segment->id)
		window_owner = 0;
}

/*-------------------------------------------------------------------------
 *
 * temp_read.c
 *	  Reading ahead in a compressed segment.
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

#include "temp_read.h"
#include "temp_write.h"

#define WINDOW_SIZE (8 * BLCKSZ)

static uint64 window_version;	/* of the file that it shows, or 0 */
static TempExtent window_extent;
static char window[WINDOW_SIZE];

/* Like TempFileRead(), but sees what a write buffer holds too. */
static uint32
read_at_least(TempFile *file, void *data, TempExtent extent, uint32 extra)
{
	TempWriteFlush(file, extent.offset + extent.size + extra);
	return TempFileRead(file, data, extent, extra);
}

/*
 * Copy an extent, leaving the window as it is.  Nothing is checked, so the
 * caller must verify the bytes, or else only move them (invariant 2).
 */
void
TempReadExtent(TempFile *file, void *data, TempExtent extent)
{
	read_at_least(file, data, extent, 0);
}

/*
 * Return the unchecked bytes of a frame or header.  They are valid until the
 * next call for any file.  "read_ahead" says that the following frames will
 * be wanted; for a random access it would only cost copying.
 */
const char *
TempReadView(TempFile *file, TempExtent extent, bool read_ahead)
{
	uint32		window_end = window_extent.offset + window_extent.size;
	uint32		wanted = read_ahead ? TEMP_FRAME_MAX_SIZE : extent.size;

	Assert(extent.size <= TEMP_FRAME_MAX_SIZE);

	if (window_version == file->version &&
		extent.offset >= window_extent.offset && extent.offset <= window_end)
	{
		if (extent.offset + extent.size <= window_end)
			return window + (extent.offset - window_extent.offset);
		if (read_ahead)
			wanted = Max(wanted, Min(2 * window_extent.size, WINDOW_SIZE));
	}

	/* The read may fail halfway. */
	window_version = 0;
	window_extent.offset = extent.offset;
	window_extent.size = read_at_least(file, window, extent,
									   wanted - extent.size);
	window_version = file->version;

	return window;
}

/*
 * Read, check and decode the frame in an extent, into BLCKSZ bytes.  All
 * content leaves a file by this way, which raises an error unless the frame
 * was sealed as number "frameno" of this file (invariant 2).
 */
void
TempReadFrame(TempFile *file, uint32 frameno, TempExtent extent,
			  bool read_ahead, char *block)
{
	TempFrameStatus status;

	status = TempFrameDecode(TempReadView(file, extent, read_ahead), extent.size,
							 TempFileAddress(file, frameno), block);
	if (status != TEMP_FRAME_OK)
		TempFileReportError(file, status, extent.offset);
}

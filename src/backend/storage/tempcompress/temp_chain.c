/*-------------------------------------------------------------------------
 *
 * temp_chain.c
 *	  The layout of a segment that is only changed at its end.
 *
 * The frames lie in order with no gaps, and each header leads to the frame
 * before and the frame after.  This takes no memory however long the file is,
 * which is what a hash join with many batches needs.
 *
 * None of this may be used once the segment has a map, which lets frames move
 * without their headers knowing.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_chain.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "temp_chain.h"
#include "temp_read.h"
#include "temp_write.h"

/*
 * Read the header at "offset".  A plausible but wrong one can lead us astray,
 * but then the checksum of the frame that we arrive at does not match.
 */
static TempFrameHeader
read_header(TempLayout *layout, uint32 offset, bool read_ahead)
{
	TempExtent	extent = {offset, TEMP_FRAME_HEADER_SIZE};
	TempFrameHeader header;

	if (TempFrameReadHeader(TempReadView(&layout->file, extent, read_ahead),
							extent.size, &header) != TEMP_FRAME_OK ||
		offset + header.size > layout->end || header.prev_size > offset)
		TempFileReportError(&layout->file, TEMP_FRAME_BAD_HEADER, offset);

	return header;
}

/*
 * Walk back from the end.  Returns the offset of frame "frameno", and the
 * size of the frame before it in *prev_size.
 */
static uint32
walk_back(TempLayout *layout, uint32 frameno, uint32 *prev_size)
{
	uint32		offset = layout->end;
	uint32		size = layout->last_size;

	for (uint32 n = layout->nframes; n > frameno; n--)
	{
		TempFrameHeader header;

		offset -= size;
		header = read_header(layout, offset, false);
		if (header.size != size)
			TempFileReportError(&layout->file, TEMP_FRAME_BAD_HEADER, offset);
		size = header.prev_size;
	}

	*prev_size = size;
	return offset;
}

/*
 * Move the cursor to a frame that is stored.  Returns false instead, once
 * walking would have cost more in all than building a map does.  After an
 * error the cursor is still at some frame.
 */
bool
TempChainSeek(TempLayout *layout, uint32 frameno)
{
	uint32		forward;
	uint32		backward = layout->nframes - frameno;

	Assert(layout->map == NULL && frameno < layout->nframes);

	if (frameno < layout->cursor_frame)
		layout->cursor_frame = layout->cursor_offset = 0;
	forward = frameno - layout->cursor_frame;

	layout->nwalked += Min(forward, backward);
	if (layout->nwalked > layout->nframes)
		return false;

	if (backward < forward)
	{
		uint32		prev_size;

		layout->cursor_offset = walk_back(layout, frameno, &prev_size);
		layout->cursor_frame = frameno;
	}
	while (layout->cursor_frame < frameno)
	{
		layout->cursor_offset +=
			read_header(layout, layout->cursor_offset, false).size;
		layout->cursor_frame++;
	}

	return true;
}

/*
 * Decode the frame that TempChainSeek() has found, and advance, so that
 * reading in order never has to walk.
 */
void
TempChainReadNext(TempLayout *layout, char *block)
{
	TempExtent	extent;

	Assert(layout->map == NULL && layout->cursor_frame < layout->nframes);

	extent.offset = layout->cursor_offset;
	extent.size = read_header(layout, extent.offset, true).size;
	TempReadFrame(&layout->file, layout->cursor_frame, extent, true, block);

	layout->cursor_offset += extent.size;
	layout->cursor_frame++;
}

/*
 * Add frame number "nframes".  The chain takes it in only once the write has
 * succeeded, so that the call can be made again after an error (invariant 4).
 */
void
TempChainAppend(TempLayout *layout, const char *content, uint32 length)
{
	TempExtent	extent = {.offset = layout->end};
	char	   *frame;

	Assert(layout->map == NULL);

	frame = TempCompressorEncode(&layout->compressor, content, length,
								 &extent.size);
	TempFrameSeal(frame, TempFileAddress(&layout->file, layout->nframes),
				  layout->last_size);

	/* Invariant 3 */
	Assert(extent.offset + extent.size <=
		   TempLayoutEndBound(layout->nframes * BLCKSZ + length));
	TempWriteExtent(&layout->file, frame, extent);

	layout->nframes++;
	layout->end += extent.size;
	layout->last_size = extent.size;
}

/*
 * Keep no more than the first "nframes" frames.  The file keeps its length, as
 * this is mostly done to write the last frame anew.
 */
void
TempChainTruncate(TempLayout *layout, uint32 nframes)
{
	Assert(layout->map == NULL);

	if (nframes >= layout->nframes)
		return;

	layout->end = walk_back(layout, nframes, &layout->last_size);
	layout->nframes = nframes;
	if (layout->cursor_frame > nframes)
	{
		layout->cursor_frame = nframes;
		layout->cursor_offset = layout->end;
	}
}

/*
 * Fill in the extent of every frame; "extents" needs room for "nframes".  This
 * reads all headers, so it allows interrupts, and changes nothing.
 */
void
TempChainList(TempLayout *layout, TempExtent *extents)
{
	uint32		offset = 0;
	uint32		prev_size = 0;

	Assert(layout->map == NULL);

	for (uint32 frameno = 0; frameno < layout->nframes; frameno++)
	{
		TempFrameHeader header = read_header(layout, offset, true);

		if (header.prev_size != prev_size)
			TempFileReportError(&layout->file, TEMP_FRAME_BAD_HEADER, offset);
		extents[frameno] = MakeTempExtent(offset, header.size);
		offset += header.size;
		prev_size = header.size;

		CHECK_FOR_INTERRUPTS();
	}

	if (offset != layout->end)
		TempFileReportError(&layout->file, TEMP_FRAME_BAD_HEADER, offset);
}

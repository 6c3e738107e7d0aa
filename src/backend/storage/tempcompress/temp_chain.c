/*-------------------------------------------------------------------------
 *
 * temp_chain.c
 *	  The layout of a segment that is only changed at its end.
 *
 * The frames lie in order with no gaps, and each header leads to the frame
 * before and the frame after.  This takes no memory however long the file is,
 * which is what a hash join with many batches needs.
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
#include "storage/temp_segment_internal.h"

/*
 * Read the header at "offset".  A plausible but wrong one can lead us astray,
 * but then the checksum of the frame that we arrive at does not match.
 */
static TempFrameHeader
read_header(TempSegment *segment, uint32 offset, bool read_ahead)
{
	TempExtent	extent = {offset, TEMP_FRAME_HEADER_SIZE};
	TempFrameHeader header;

	if (TempFrameReadHeader(TempReadView(segment, extent, read_ahead),
							extent.size, &header) != TEMP_FRAME_OK ||
		offset + header.size > segment->end || header.prev_size > offset)
		TempSegmentReportError(segment, TEMP_FRAME_BAD_HEADER, offset);

	return header;
}

/*
 * Walk back from the end.  Returns the offset of frame "frameno", and the
 * size of the frame before it in *prev_size.
 */
static uint32
walk_back(TempSegment *segment, uint32 frameno, uint32 *prev_size)
{
	uint32		offset = segment->end;
	uint32		size = segment->last_size;

	for (uint32 n = segment->nframes; n > frameno; n--)
	{
		TempFrameHeader header;

		offset -= size;
		header = read_header(segment, offset, false);
		if (header.size != size)
			TempSegmentReportError(segment, TEMP_FRAME_BAD_HEADER, offset);
		size = header.prev_size;
	}

	*prev_size = size;
	return offset;
}

/*
 * Move the cursor to a frame.  Returns false instead, once walking would have
 * cost more in all than building a map does.
 */
bool
TempChainSeek(TempSegment *segment, uint32 frameno)
{
	uint32		forward;
	uint32		backward = segment->nframes - frameno;

	if (frameno < segment->cursor_frame)
		segment->cursor_frame = segment->cursor_offset = 0;
	forward = frameno - segment->cursor_frame;

	segment->nwalked += Min(forward, backward);
	if (segment->nwalked > segment->nframes)
		return false;

	if (backward < forward)
	{
		uint32		prev_size;

		segment->cursor_offset = walk_back(segment, frameno, &prev_size);
		segment->cursor_frame = frameno;
	}
	while (segment->cursor_frame < frameno)
	{
		segment->cursor_offset +=
			read_header(segment, segment->cursor_offset, false).size;
		segment->cursor_frame++;
	}

	return true;
}

/*
 * Decode the frame at the cursor, and advance.
 */
void
TempChainReadNext(TempSegment *segment, char *block)
{
	TempExtent	extent;

	extent.offset = segment->cursor_offset;
	extent.size = read_header(segment, extent.offset, true).size;
	TempReadFrame(segment, segment->cursor_frame, extent, true, block);

	segment->cursor_offset += extent.size;
	segment->cursor_frame++;
}

void
TempChainAppend(TempSegment *segment, const char *content, uint32 length)
{
	TempExtent	extent = {.offset = segment->end};
	char	   *frame;

	frame = TempCompressorEncode(&segment->compressor, content, length,
								 &extent.size);
	TempFrameSeal(frame, TempSegmentAddress(segment, segment->nframes),
				  segment->last_size);
	TempWriteExtent(segment, frame, extent);

	segment->nframes++;
	segment->end += extent.size;
	segment->last_size = extent.size;
}

/*
 * Keep no more than the first "nframes" frames.
 */
void
TempChainTruncate(TempSegment *segment, uint32 nframes)
{
	if (nframes >= segment->nframes)
		return;

	segment->end = walk_back(segment, nframes, &segment->last_size);
	segment->nframes = nframes;
	if (segment->cursor_frame > nframes)
	{
		segment->cursor_frame = nframes;
		segment->cursor_offset = segment->end;
	}
}

/*
 * Fill in the extent of every frame.
 */
void
TempChainList(TempSegment *segment, TempExtent *extents)
{
	uint32		offset = 0;
	uint32		prev_size = 0;

	for (uint32 frameno = 0; frameno < segment->nframes; frameno++)
	{
		TempFrameHeader header = read_header(segment, offset, true);

		if (header.prev_size != prev_size)
			TempSegmentReportError(segment, TEMP_FRAME_BAD_HEADER, offset);
		extents[frameno] = MakeTempExtent(offset, header.size);
		offset += header.size;
		prev_size = header.size;

		CHECK_FOR_INTERRUPTS();
	}

	if (offset != segment->end)
		TempSegmentReportError(segment, TEMP_FRAME_BAD_HEADER, offset);
}

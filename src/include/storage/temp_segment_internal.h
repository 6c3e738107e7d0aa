/*-------------------------------------------------------------------------
 *
 * temp_segment_internal.h
 *	  What the files in storage/tempcompress share about a segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_segment_internal.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_SEGMENT_INTERNAL_H
#define TEMP_SEGMENT_INTERNAL_H

#include "executor/instrument.h"
#include "storage/bufmgr.h"
#include "storage/temp_compression.h"
#include "storage/temp_segment.h"

/* A range of the physical file. */
typedef struct TempExtent
{
	uint32		offset;
	uint32		size;
} TempExtent;

static inline TempExtent
MakeTempExtent(uint32 offset, uint32 size)
{
	TempExtent	extent = {offset, size};

	return extent;
}

typedef struct TempCache TempCache;
typedef struct TempSpace TempSpace;

/*
 * Frame n holds the logical bytes from n * BLCKSZ on.  A segment holds at
 * most 1 GB and is stored in little more, so that uint32 suffices throughout.
 */
struct TempSegment
{
	File		file;
	uint32		path_hash;
	uint64		id;				/* never reused by this process */
	TempCompressor compressor;
	bool		published;		/* is the trailer up to date? */

	uint32		size;			/* logical size */
	uint32		nframes;		/* later frames are zeros, or still cached */
	uint32		end;			/* no frame is stored beyond this offset */
	uint32		file_size;		/* physical size, once all is written */
	int			write_buffer;	/* the one it last had from the pool */
	uint64		last_append;	/* by the pool's clock */

	/* While there is no map, the frames form a chain. */
	uint32		last_size;		/* size of the last frame, 0 if none */
	uint32		cursor_frame;	/* the frame after the one last read... */
	uint32		cursor_offset;	/* ...and where it starts */
	uint32		nwalked;		/* headers read only to find other frames */

	TempExtent *map;			/* by frame; an empty extent stands for zeros */
	uint32		map_capacity;
	TempSpace  *space;			/* made at the first write through the map */

	TempCache  *cache;			/* made at the first unaligned access */
};

static inline TempFrameAddress
TempSegmentAddress(const TempSegment *segment, uint32 frameno)
{
	TempFrameAddress address = {segment->path_hash, frameno};

	return address;
}

/* track_io_timing covers the system calls, not the codecs. */
static inline instr_time
TempIOStartTiming(void)
{
	instr_time	start;

	if (track_io_timing)
		INSTR_TIME_SET_CURRENT(start);
	else
		INSTR_TIME_SET_ZERO(start);
	return start;
}

static inline void
TempIOStopTiming(instr_time start, instr_time *total)
{
	instr_time	now;

	if (!track_io_timing)
		return;
	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_ACCUM_DIFF(*total, now, start);
}

/* temp_segment.c */
extern void TempSegmentLoadFrame(TempSegment *segment, uint32 frameno,
								 char *block);
extern void TempSegmentStoreFrame(TempSegment *segment, uint32 frameno,
								  const char *content, uint32 length);

/* temp_cache.c */
extern const char *TempCacheRead(TempSegment *segment, uint32 frameno);
extern char *TempCacheModify(TempSegment *segment, uint32 frameno,
							 bool overwrite);
extern void TempCacheFlush(TempSegment *segment);
extern void TempCacheForget(TempSegment *segment, uint32 first, uint32 last);
extern void TempCacheFree(TempCache *cache);

/* temp_chain.c */
extern bool TempChainSeek(TempSegment *segment, uint32 frameno);
extern void TempChainReadNext(TempSegment *segment, char *block);
extern void TempChainAppend(TempSegment *segment, const char *content,
							uint32 length);
extern void TempChainTruncate(TempSegment *segment, uint32 nframes);
extern void TempChainList(TempSegment *segment, TempExtent *extents);

/* temp_map.c */
extern void TempMapBuild(TempSegment *segment);
extern void TempMapRead(TempSegment *segment, uint32 frameno, char *block);
extern void TempMapWrite(TempSegment *segment, uint32 frameno,
						 const char *content, uint32 length);
extern void TempMapErase(TempSegment *segment, uint32 frameno);
extern void TempMapTruncate(TempSegment *segment, uint32 nframes);

/* temp_space.c */
extern TempSpace *TempSpaceCreate(MemoryContext context);
extern void TempSpaceFree(TempSpace *space);
extern void TempSpaceReset(TempSpace *space);
extern void TempSpaceAdd(TempSpace *space, TempExtent extent);
extern void TempSpaceRelease(TempSpace *space, TempExtent extent);
extern uint64 TempSpaceReleased(const TempSpace *space);
extern bool TempSpaceTake(TempSpace *space, uint32 size, uint32 *offset);

/* temp_read.c */
pg_noreturn extern void TempSegmentReportError(const TempSegment *segment,
											   TempFrameStatus status, uint32 offset);
extern void TempReadExtent(TempSegment *segment, void *data, TempExtent extent);
extern const char *TempReadView(TempSegment *segment, TempExtent extent,
								bool read_ahead);
extern void TempReadFrame(TempSegment *segment, uint32 frameno,
						  TempExtent extent, bool read_ahead, char *block);
extern void TempReadForget(const TempSegment *segment);

/* temp_write.c */
extern void TempWriteExtent(TempSegment *segment, const void *data,
							TempExtent extent);
extern void TempWriteSettle(TempSegment *segment, uint32 end);
extern void TempWriteEndAt(TempSegment *segment, uint32 file_size);
extern void TempWriteAbandon(File file);

#endif							/* TEMP_SEGMENT_INTERNAL_H */

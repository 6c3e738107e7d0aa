/*-------------------------------------------------------------------------
 *
 * temp_segment.h
 *	  A compressed segment of a BufFile.
 *
 * A TempSegment makes a File look as if it held its content uncompressed: all
 * offsets and sizes here are logical.  The File remains the caller's to close.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_segment.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_SEGMENT_H
#define TEMP_SEGMENT_H

#include "storage/fd.h"

/*
 * Ends the name of a compressed segment in a FileSet.  The names of the other
 * segments end in a digit.
 */
#define TEMP_SEGMENT_SUFFIX "z"

/* Offsets are kept in 32 bits, with room for the overhead of frames. */
#define TEMP_SEGMENT_MAX_SIZE 0x40000000

typedef struct TempSegment TempSegment;

/* in temp_segment.c */
extern TempSegment *TempSegmentCreate(MemoryContext context, File vfd,
									  bool is_private, const TempSegment *like);
extern void TempSegmentFree(TempSegment *segment);
extern void TempSegmentFileClosed(File vfd);
extern int	TempSegmentRead(TempSegment *segment, char *block, off_t offset);
extern void TempSegmentWrite(TempSegment *segment, const char *data,
							 int length, off_t offset);
extern off_t TempSegmentSize(const TempSegment *segment);
extern void TempSegmentTruncate(TempSegment *segment, off_t size);
extern void TempSegmentDiscard(TempSegment *segment, off_t offset);

/* in temp_share.c */
extern void TempSegmentPublish(TempSegment *segment);
extern TempSegment *TempSegmentOpen(MemoryContext context, File vfd);
extern off_t TempSegmentPeekSize(const char *path);

/* in fd.c */
extern void FileNoteLogicalSize(File file, off_t size);

#endif							/* TEMP_SEGMENT_H */

/*-------------------------------------------------------------------------
 *
 * temp_file.h
 *	  The physical file of a compressed segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_file.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_FILE_H
#define TEMP_FILE_H

#include "port/pg_iovec.h"
#include "storage/fd.h"
#include "storage/temp_frame.h"

/*
 * A range of the physical file.  A segment holds at most 1 GB and is stored in
 * little more, so that uint32 suffices throughout.
 */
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

typedef struct TempFile
{
	File		vfd;
	uint32		path_hash;
	uint64		version;		/* of the content; unique in this process */
	uint32		size;			/* once all is written */

	/* These are temp_write.c's. */
	uint8		method;			/* what EXPLAIN counts its growth under */
	uint16		write_buffer;	/* the one it last had from the pool */
	uint64		last_append;	/* by the pool's clock */
} TempFile;

static inline TempFrameAddress
TempFileAddress(const TempFile *file, uint32 frameno)
{
	TempFrameAddress address = {file->path_hash, frameno};

	return address;
}

extern void TempFileInit(TempFile *file, File vfd, uint32 size,
						 TempCompressionMethod method);
extern void TempFileWillChange(TempFile *file);
extern uint32 TempFileRead(const TempFile *file, void *data, TempExtent extent,
						   uint32 extra);
extern void TempFileWrite(File vfd, struct iovec *iov, int iovcnt, off_t offset);
pg_noreturn extern void TempFileReportError(const TempFile *file,
											TempFrameStatus status, uint32 offset);

#endif							/* TEMP_FILE_H */

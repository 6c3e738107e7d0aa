/*-------------------------------------------------------------------------
 *
 * temp_write.h
 *	  Gathering the writes to a compressed segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_write.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_WRITE_H
#define TEMP_WRITE_H

#include "temp_file.h"

extern void TempWriteExtent(TempFile *file, const void *data, TempExtent extent);
extern void TempWriteFlush(TempFile *file, uint32 end);
extern void TempWriteEndAt(TempFile *file, uint32 size);
extern void TempWriteAbandon(File vfd);
#ifdef USE_ASSERT_CHECKING
extern bool TempWritePoolIsEmpty(void);
#endif

#endif							/* TEMP_WRITE_H */

/*-------------------------------------------------------------------------
 *
 * temp_read.h
 *	  Reading ahead in a compressed segment.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_read.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_READ_H
#define TEMP_READ_H

#include "temp_file.h"

extern void TempReadExtent(TempFile *file, void *data, TempExtent extent);
extern const char *TempReadView(TempFile *file, TempExtent extent,
								bool read_ahead);
extern void TempReadFrame(TempFile *file, uint32 frameno, TempExtent extent,
						  bool read_ahead, char *block);

#endif							/* TEMP_READ_H */

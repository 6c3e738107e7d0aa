/*-------------------------------------------------------------------------
 *
 * temp_error.h
 *	  The error for a frame that cannot be read.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_error.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_ERROR_H
#define TEMP_ERROR_H

#include "storage/temp_frame.h"

pg_noreturn extern void TempFrameReportError(TempFrameStatus status,
											 const char *path, int64 offset);

#endif							/* TEMP_ERROR_H */

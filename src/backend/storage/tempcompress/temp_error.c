/*-------------------------------------------------------------------------
 *
 * temp_error.c
 *	  The error for a frame that cannot be read.
 *
 * This is apart from temp_frame.c, which must link without the server.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_error.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/temp_error.h"

/*
 * "offset" is the physical one, at which the damage can be inspected.  A lack
 * of memory gets its own error code, lest it be taken for a failing disk.
 */
void
TempFrameReportError(TempFrameStatus status, const char *path, int64 offset)
{
	Assert(status != TEMP_FRAME_OK);

	if (status == TEMP_FRAME_NO_MEMORY)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("out of memory"),
				errdetail("Failed while decompressing temporary file \"%s\".",
						  path));

	ereport(ERROR,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("compressed temporary file \"%s\" is corrupt at offset %" PRId64,
				   path, offset),
			status == TEMP_FRAME_TRUNCATED ?
			errdetail("The file ends too early.") :
			status == TEMP_FRAME_BAD_HEADER ?
			errdetail("The frame header is invalid.") :
			status == TEMP_FRAME_BAD_CHECKSUM ?
			errdetail("The checksum does not match.") :
			errdetail("The frame could not be decompressed."));
}

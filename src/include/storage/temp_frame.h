/*-------------------------------------------------------------------------
 *
 * temp_frame.h
 *	  The unit in which compressed temporary files are stored.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/storage/temp_frame.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TEMP_FRAME_H
#define TEMP_FRAME_H

typedef enum TempCompressionMethod
{
	TEMP_COMPRESSION_NONE,
	TEMP_COMPRESSION_PGLZ,
	TEMP_COMPRESSION_LZ4,
	TEMP_COMPRESSION_ZSTD,
} TempCompressionMethod;

#define NUM_TEMP_COMPRESSION_METHODS (TEMP_COMPRESSION_ZSTD + 1)

/* How to compress one frame. */
typedef struct TempCodec
{
	TempCompressionMethod method;
	int			level;			/* these two are for zstd */
	int			dictionary;		/* 0 for none */
	bool		hurry;			/* a thorough search for matches won't pay */
} TempCodec;

/* Frames lie at any byte offset, so access a header with memcpy(). */
typedef struct TempFrameHeader
{
	uint32		checksum;		/* of the address and all that follows */
	uint16		size;			/* stored bytes, this header included */
	uint16		length;			/* bytes of content, 1 to BLCKSZ */
	uint16		prev_size;		/* size of the frame before, in a chain */
	uint8		method;			/* a TempCompressionMethod */
	uint8		dictionary;		/* see temp_dictionary.h; 0 for none */
} TempFrameHeader;

#define TEMP_FRAME_HEADER_SIZE	((uint32) sizeof(TempFrameHeader))
#define TEMP_FRAME_MAX_SIZE		(TEMP_FRAME_HEADER_SIZE + BLCKSZ)

/* Room for encoding a frame: the codecs may overshoot before giving up. */
#define TEMP_FRAME_BUFFER_SIZE	(TEMP_FRAME_MAX_SIZE + BLCKSZ / 16 + 128)

/* Where a frame belongs.  Not stored, but covered by the checksum. */
typedef struct TempFrameAddress
{
	uint32		file;			/* hash of the file's path */
	uint32		position;		/* tells apart the frames of a file */
} TempFrameAddress;

typedef enum TempFrameStatus
{
	TEMP_FRAME_OK,
	TEMP_FRAME_TRUNCATED,
	TEMP_FRAME_BAD_HEADER,
	TEMP_FRAME_BAD_CHECKSUM,
	TEMP_FRAME_BAD_PAYLOAD,
	TEMP_FRAME_NO_MEMORY,
} TempFrameStatus;

extern uint32 TempFrameHashPath(const char *path);
extern uint32 TempFrameEncode(char *frame, const char *content, uint32 length,
							  TempCodec codec);
extern void TempFrameSeal(char *frame, TempFrameAddress address,
						  uint32 prev_size);
extern TempFrameStatus TempFrameReadHeader(const char *frame, size_t available,
										   TempFrameHeader *header);
extern TempFrameStatus TempFrameDecode(const char *frame, size_t available,
									   TempFrameAddress address, char *content);

#endif							/* TEMP_FRAME_H */

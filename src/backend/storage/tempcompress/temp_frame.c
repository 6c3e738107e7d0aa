/*-------------------------------------------------------------------------
 *
 * temp_frame.c
 *	  Encoding, checking and decoding of one frame.
 *
 * Nothing here reports errors or uses memory contexts, so that the fuzzer can
 * link this file without the rest of the server.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_frame.c
 *
 *-------------------------------------------------------------------------
 */
#ifndef FRONTEND
#include "postgres.h"
#else
#include "postgres_fe.h"
#endif

#ifdef USE_LZ4
#include <lz4.h>
#endif

#include "common/hashfn.h"
#include "common/pg_lzcompress.h"
#include "port/pg_crc32c.h"
#include "storage/temp_frame.h"
#include "temp_dictionary.h"

/* A smaller saving than one part in this many is not worth decompressing. */
#define MIN_SAVING_DIVISOR	16

#define LZ4_HURRY_ACCELERATION	4

#define CRC_LANES			4
#define CRC_STRIPE			128

StaticAssertDecl(TEMP_FRAME_MAX_SIZE <= PG_UINT16_MAX,
				 "frame sizes must fit their header fields");

/* The default strategy would refuse savings below 25%. */
static const PGLZ_Strategy pglz_strategy = {
	.min_input_size = 32,
	.max_input_size = BLCKSZ,
	.min_comp_rate = 100 / MIN_SAVING_DIVISOR,
	.first_success_by = 2048,
	.match_size_good = 128,
	.match_size_drop = 10,
};

/*
 * Returns the compressed size, or 0 if the codec gave up.
 */
static uint32
compress_payload(char *payload, const char *content, uint32 length,
				 TempCodec codec)
{
	const int	room pg_attribute_unused() =
		TEMP_FRAME_BUFFER_SIZE - TEMP_FRAME_HEADER_SIZE;
	int			size = 0;

	if (codec.method == TEMP_COMPRESSION_PGLZ)
		size = pglz_compress(content, length, payload, &pglz_strategy);
#ifdef USE_LZ4
	else if (codec.method == TEMP_COMPRESSION_LZ4)
		size = LZ4_compress_fast(content, payload, length, room,
								 codec.hurry ? LZ4_HURRY_ACCELERATION : 1);
#endif
#ifdef USE_ZSTD
	else if (codec.method == TEMP_COMPRESSION_ZSTD)
		size = TempZstdCompress(payload, room, content, length, codec.level,
								codec.hurry, TempDictionaryGet(codec.dictionary));
#endif

	return Max(size, 0);
}

static TempFrameStatus
decompress_payload(const TempFrameHeader *header, const char *payload,
				   char *content)
{
	int			size = header->size - TEMP_FRAME_HEADER_SIZE;
	int			length = -1;

	Assert(size > 0 && size <= header->length && header->length <= BLCKSZ);

	if (header->method == TEMP_COMPRESSION_NONE && size == header->length)
	{
		memcpy(content, payload, size);
		length = size;
	}
	else if (header->method == TEMP_COMPRESSION_PGLZ)
		length = pglz_decompress(payload, size, content, header->length, true);
#ifdef USE_LZ4
	else if (header->method == TEMP_COMPRESSION_LZ4)
		length = LZ4_decompress_safe(payload, content, size, header->length);
#endif
#ifdef USE_ZSTD
	else if (header->method == TEMP_COMPRESSION_ZSTD)
	{
		length = TempZstdDecompress(content, header->length, payload, size,
									TempDictionaryGet(header->dictionary));
		if (length == TEMP_ZSTD_NO_MEMORY)
			return TEMP_FRAME_NO_MEMORY;
	}
#endif

	return length == header->length ? TEMP_FRAME_OK : TEMP_FRAME_BAD_PAYLOAD;
}

/*
 * A CRC instruction must wait for the result of the one before.  Dealing the
 * frame out in stripes to independent CRCs lets the processor overlap them.
 */
static uint32
frame_checksum(const char *frame, uint32 size, TempFrameAddress address)
{
	const char *next = frame + offsetof(TempFrameHeader, size);
	const char *end = frame + size;
	pg_crc32c	lanes[CRC_LANES];
	pg_crc32c	crc;

	for (int i = 0; i < CRC_LANES; i++)
		INIT_CRC32C(lanes[i]);
	while (end - next >= CRC_LANES * CRC_STRIPE)
	{
		for (int i = 0; i < CRC_LANES; i++, next += CRC_STRIPE)
			COMP_CRC32C(lanes[i], next, CRC_STRIPE);
	}

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, &address, sizeof(address));
	COMP_CRC32C(crc, lanes, sizeof(lanes));
	COMP_CRC32C(crc, next, end - next);
	FIN_CRC32C(crc);

	return crc;
}

/*
 * The identity of a file in the addresses of its frames.  Everyone who opens
 * the file must spell its path alike.
 */
uint32
TempFrameHashPath(const char *path)
{
	return hash_bytes((const unsigned char *) path, strlen(path));
}

/*
 * Build a frame in a buffer of TEMP_FRAME_BUFFER_SIZE bytes, and return its
 * size.  Content that does not compress is stored as it is.  The frame is not
 * valid until TempFrameSeal() has given it a place.
 */
uint32
TempFrameEncode(char *frame, const char *content, uint32 length,
				TempCodec codec)
{
	char	   *payload = frame + TEMP_FRAME_HEADER_SIZE;
	TempFrameHeader header = {.length = length};
	uint32		size;

	Assert(length > 0 && length <= BLCKSZ);
	Assert(codec.dictionary == 0 || TempDictionaryGet(codec.dictionary) != NULL);

	size = compress_payload(payload, content, length, codec);
	if (size == 0 || size >= length - length / MIN_SAVING_DIVISOR)
	{
		memcpy(payload, content, length);
		size = length;
	}
	else
	{
		header.method = codec.method;
		header.dictionary = codec.dictionary;
	}
	header.size = TEMP_FRAME_HEADER_SIZE + size;
	memcpy(frame, &header, sizeof(header));

	return header.size;
}

/*
 * Bind an encoded frame to its address, where alone it will pass its checksum
 * (invariant 2).  That is no file offset in a segment, so that a frame can be
 * moved without being sealed again.
 */
void
TempFrameSeal(char *frame, TempFrameAddress address, uint32 prev_size)
{
	TempFrameHeader header;

	Assert(prev_size <= TEMP_FRAME_MAX_SIZE);

	memcpy(&header, frame, sizeof(header));
	header.prev_size = prev_size;
	memcpy(frame, &header, sizeof(header));
	header.checksum = frame_checksum(frame, header.size, address);
	memcpy(frame, &header, sizeof(header));
}

/*
 * Fetch a frame's header.  On success its fields are within bounds, though
 * only TempFrameDecode() can tell whether they are right.
 */
TempFrameStatus
TempFrameReadHeader(const char *frame, size_t available,
					TempFrameHeader *header)
{
	if (available < TEMP_FRAME_HEADER_SIZE)
		return TEMP_FRAME_TRUNCATED;

	memcpy(header, frame, sizeof(*header));
	if (header->length == 0 || header->length > BLCKSZ ||
		header->size <= TEMP_FRAME_HEADER_SIZE ||
		header->size > TEMP_FRAME_HEADER_SIZE + header->length ||
		header->prev_size > TEMP_FRAME_MAX_SIZE ||
		header->method >= NUM_TEMP_COMPRESSION_METHODS)
		return TEMP_FRAME_BAD_HEADER;

	return TEMP_FRAME_OK;
}

/*
 * Check a frame and decode it into "content", which receives BLCKSZ bytes:
 * short content is padded with zeros.  Any input at all is safe.  The checksum
 * is verified before a codec sees the payload (invariant 2).
 */
TempFrameStatus
TempFrameDecode(const char *frame, size_t available, TempFrameAddress address,
				char *content)
{
	TempFrameHeader header;
	TempFrameStatus status = TempFrameReadHeader(frame, available, &header);

	if (status != TEMP_FRAME_OK)
		return status;
	if (available < header.size)
		return TEMP_FRAME_TRUNCATED;
	if (header.checksum != frame_checksum(frame, header.size, address))
		return TEMP_FRAME_BAD_CHECKSUM;

	memset(content + header.length, 0, BLCKSZ - header.length);
	return decompress_payload(&header, frame + TEMP_FRAME_HEADER_SIZE, content);
}

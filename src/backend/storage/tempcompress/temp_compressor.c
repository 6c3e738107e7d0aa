/*-------------------------------------------------------------------------
 *
 * temp_compressor.c
 *	  Choosing how to compress the next block of a file.
 *
 * Each frame says how it was compressed, so the choice affects only size and
 * speed.  Nothing here needs undoing if the frame is not written after all.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_compressor.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/temp_compressor.h"
#include "temp_dictionary.h"

/* This many misses in a row are forgiven; then 1, 2, 4... frames are skipped. */
#define FORGIVEN_MISSES		2
#define MAX_MISSES			(FORGIVEN_MISSES + 9)
#define MAX_RECENT_MISSES	(FORGIVEN_MISSES + 5)

/* Where blocks stay larger than this, a thorough search gains little. */
#define LZ4_HURRY_ABOVE		(BLCKSZ * 3 / 4)
#define ZSTD_HURRY_ABOVE	(BLCKSZ / 2)

/* Only where blocks become smaller than this does a zstd dictionary pay. */
#define DICTIONARY_BELOW	(BLCKSZ / 4)

/* Like TempCompressor.misses, over all the files of this process. */
static uint8 recent_misses;

/*
 * "is_private" allows dictionaries, which exist only in this process, and
 * only while it has a segment open.  So it is for segments that no one else
 * can open.
 */
void
TempCompressorInit(TempCompressor *compressor, TempCompressionMethod method,
				   int level, bool is_private)
{
	memset(compressor, 0, sizeof(*compressor));
	compressor->method = method;
	compressor->level = level;
	compressor->is_private = is_private;
}

static void
note_attempt(TempCompressor *compressor, bool compressed)
{
	/*
	 * A hash join's many files may hold few frames each, too few to learn
	 * from.  So a file that starts badly takes over the others' experience.
	 */
	if (!compressor->tried)
		compressor->misses = recent_misses;
	compressor->tried = true;

	if (compressed)
	{
		compressor->misses = recent_misses = 0;
		return;
	}

	recent_misses = Min(recent_misses + 1, MAX_RECENT_MISSES);
	compressor->misses = Min(compressor->misses + 1, MAX_MISSES);
	if (compressor->misses > FORGIVEN_MISSES)
		compressor->skip = 1 << (compressor->misses - FORGIVEN_MISSES - 1);
}

/*
 * Try each new dictionary on one of the file's blocks, and switch to it if it
 * does better.  "frame" is scratch space.
 */
static void
choose_dictionary(TempCompressor *compressor, const char *block, char *frame)
{
	TempCodec	current = {compressor->method, compressor->level, compressor->dictionary};
	TempCodec	candidate = current;

	candidate.dictionary = TempDictionaryNewest(compressor->level);
	if (candidate.dictionary > compressor->dictionary_tried)
	{
		uint32		size = TempFrameEncode(frame, block, BLCKSZ, current);

		/* The dictionary is faster, which at the lowest levels is worth more. */
		if (TempFrameEncode(frame, block, BLCKSZ, candidate) <=
			size + (compressor->level <= 1 ? BLCKSZ : size) / 32)
			compressor->dictionary = candidate.dictionary;
		compressor->dictionary_tried = candidate.dictionary;
	}
	else if (compressor->dictionary == 0)
		TempDictionaryOffer(block, compressor->level);
}

/*
 * Suit the codec to what the file's last block was like.
 */
static TempCodec
choose_codec(TempCompressor *compressor, const char *content, uint32 length,
			 char *frame)
{
	TempCodec	codec = {compressor->method, compressor->level, 0};

	codec.hurry = compressor->last_size >
		(codec.method == TEMP_COMPRESSION_LZ4 ? LZ4_HURRY_ABOVE : ZSTD_HURRY_ABOVE);
	if (codec.method == TEMP_COMPRESSION_ZSTD && compressor->is_private &&
		compressor->last_size > 0 && compressor->last_size < DICTIONARY_BELOW)
	{
		if (length == BLCKSZ)
			choose_dictionary(compressor, content, frame);
		codec.dictionary = compressor->dictionary;
	}

	/* Invariant 1: a file's readers need nothing but the file. */
	Assert(codec.dictionary == 0 || compressor->is_private);

	return codec;
}

/*
 * Make an unsealed frame of 1 to BLCKSZ bytes, sparing the codec while the
 * file's content does not compress.  The result is valid until the next call
 * for any file: a buffer for each would break invariant 6.
 */
char *
TempCompressorEncode(TempCompressor *compressor, const char *content,
					 uint32 length, uint32 *size)
{
	static char frame[TEMP_FRAME_BUFFER_SIZE];

	if (compressor->skip > 0)
	{
		TempCodec	none = {TEMP_COMPRESSION_NONE};

		compressor->skip--;
		*size = TempFrameEncode(frame, content, length, none);
	}
	else
	{
		*size = TempFrameEncode(frame, content, length,
								choose_codec(compressor, content, length, frame));
		if (length == BLCKSZ)
			compressor->last_size = *size;
		note_attempt(compressor, *size < TEMP_FRAME_HEADER_SIZE + length);
	}

	return frame;
}

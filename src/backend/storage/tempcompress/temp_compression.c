/*-------------------------------------------------------------------------
 *
 * temp_compression.c
 *	  Settings and services common to all compressed temporary files.
 *
 * The README in this directory has the design and a map of the files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_compression.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/temp_compression.h"
#include "temp_dictionary.h"
#include "utils/guc.h"

/* This many misses in a row are forgiven; then 1, 2, 4... frames are skipped. */
#define FORGIVEN_MISSES		2
#define MAX_MISSES			(FORGIVEN_MISSES + 9)
#define MAX_RECENT_MISSES	(FORGIVEN_MISSES + 5)

/* Where blocks stay larger than this, a thorough search gains little. */
#define LZ4_HURRY_ABOVE		(BLCKSZ * 3 / 4)
#define ZSTD_HURRY_ABOVE	(BLCKSZ / 2)

/* Only where blocks become smaller than this does a zstd dictionary pay. */
#define DICTIONARY_BELOW	(BLCKSZ / 4)

const struct config_enum_entry temp_file_compression_options[] = {
	{"none", TEMP_COMPRESSION_NONE, false},
	{"pglz", TEMP_COMPRESSION_PGLZ, false},
#ifdef USE_LZ4
	{"lz4", TEMP_COMPRESSION_LZ4, false},
#endif
#ifdef USE_ZSTD
	{"zstd", TEMP_COMPRESSION_ZSTD, false},
#endif
	{"no", TEMP_COMPRESSION_NONE, true},
	{"off", TEMP_COMPRESSION_NONE, true},
	{NULL, 0, false}
};

int			temp_file_compression = TEMP_COMPRESSION_NONE;
int			temp_file_compression_level = 1;

TempCompressionUsage pgTempCompressionUsage;

/* Like TempCompressor.misses, over all the files of this process. */
static uint8 recent_misses;

const char *
TempCompressionMethodName(TempCompressionMethod method)
{
	const struct config_enum_entry *entry;

	for (entry = temp_file_compression_options; entry->name; entry++)
	{
		if (entry->val == method)
			return entry->name;
	}
	elog(ERROR, "unrecognized temporary file compression method: %d", method);
}

/*
 * The identity of a file in the addresses of its frames.
 */
uint32
TempCompressionHashPath(const char *path)
{
	return hash_bytes((const unsigned char *) path, strlen(path));
}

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

		/* A tie goes to the dictionary, which is faster. */
		if (TempFrameEncode(frame, block, BLCKSZ, candidate) <= size + size / 32)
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

	return codec;
}

/*
 * Make an unsealed frame, sparing the codec while the file's content does not
 * compress.  The result is valid until the next call for any file.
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

/*-------------------------------------------------------------------------
 *
 * fuzz_temp_frame.c
 *	  A mutation fuzzer for the frame decoder, to be run under sanitizers.
 *
 * Usage: fuzz_temp_frame [ROUNDS [SEED]]
 *
 * Most mutants are given a right checksum again, or they would never reach a
 * decompressor.  Buffers have their exact size, so that any overrun shows.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_temp_compression/fuzz_temp_frame.c
 *
 *-------------------------------------------------------------------------
 */
#define FRONTEND 1

#include "postgres_fe.h"

#include "../../../backend/storage/tempcompress/temp_dictionary.h"
#include "sample_data.h"
#include "storage/temp_frame.h"

#define MUTANTS_PER_FRAME 50

static pg_prng_state rng;
static long outcomes[TEMP_FRAME_NO_MEMORY + 1];

static void
require(bool condition, const char *what)
{
	if (!condition)
	{
		fprintf(stderr, "fuzz_temp_frame: %s\n", what);
		abort();
	}
}

/* If "expected" is given, a frame that is accepted must decode to that. */
static TempFrameStatus
decode(const char *frame, int size, TempFrameAddress address,
	   const char *expected)
{
	char	   *input = malloc(Max(size, 1));
	char	   *content = malloc(BLCKSZ);
	TempFrameStatus status;

	if (input == NULL || content == NULL)
		abort();
	memcpy(input, frame, size);
	status = TempFrameDecode(input, size, address, content);
	if (status == TEMP_FRAME_OK && expected)
		require(memcmp(content, expected, BLCKSZ) == 0, "wrong content accepted");
	free(input);
	free(content);

	outcomes[status]++;
	return status;
}

/* Returns the mutant's size. */
static int
mutate(char *frame, int size)
{
	TempFrameHeader header;
	int			position = random_up_to(&rng, size - 1);
	int			span = 1 + random_up_to(&rng, Min(size - position - 1, 16));

	memcpy(&header, frame, sizeof(header));

	switch (random_up_to(&rng, 5))
	{
		case 0:
			frame[position] ^= 1 << random_up_to(&rng, 7);
			return size;
		case 1:
			memset(frame + position, random_up_to(&rng, 1) ? 0xFF : 0, span);
			return size;
		case 2:
			memmove(frame + position, frame + random_up_to(&rng, size - span), span);
			return size;
		case 3:
			header.size = size = position + 1;
			break;
		case 4:
			header.length = random_up_to(&rng, BLCKSZ + 1);
			break;
		default:
			header.method = random_up_to(&rng, NUM_TEMP_COMPRESSION_METHODS);
			header.dictionary = random_up_to(&rng, MAX_TEMP_DICTIONARIES + 1);
			break;
	}

	memcpy(frame, &header, sizeof(header));
	return size;
}

static void
fuzz_one_frame(void)
{
	static char content[BLCKSZ];
	static char frame[TEMP_FRAME_BUFFER_SIZE];
	static char mutant[TEMP_FRAME_BUFFER_SIZE];
	int			length = random_up_to(&rng, 1) ? BLCKSZ : 1 + random_up_to(&rng, BLCKSZ - 1);
	TempCodec	codec = {.level = 1};
	TempFrameAddress address;
	int			size;

	address.file = pg_prng_uint32(&rng);
	address.position = pg_prng_uint32(&rng);
	memset(content, 0, BLCKSZ);
	fill_sample(&rng, content, length, random_up_to(&rng, SAMPLE_NOISE));
	TempDictionaryOffer(content, codec.level);
	codec.method = random_up_to(&rng, NUM_TEMP_COMPRESSION_METHODS - 1);
	if (codec.method == TEMP_COMPRESSION_ZSTD && random_up_to(&rng, 1))
		codec.dictionary = TempDictionaryNewest(codec.level);
	codec.hurry = random_up_to(&rng, 1);
	size = TempFrameEncode(frame, content, length, codec);
	TempFrameSeal(frame, address, 0);
	require(decode(frame, size, address, content) == TEMP_FRAME_OK,
			"sound frame refused");
	require(decode(frame, random_up_to(&rng, size - 1), address, NULL) != TEMP_FRAME_OK,
			"truncated frame accepted");

	for (int i = 0; i < MUTANTS_PER_FRAME; i++)
	{
		TempFrameHeader header;
		int			mutant_size = size;

		memcpy(mutant, frame, size);
		for (int n = random_up_to(&rng, 2); n >= 0; n--)
			mutant_size = mutate(mutant, mutant_size);

		if (i % 5 > 0 &&
			TempFrameReadHeader(mutant, mutant_size, &header) == TEMP_FRAME_OK)
		{
			TempFrameSeal(mutant, address, 0);
			decode(mutant, mutant_size, address, NULL);
		}
		else
			decode(mutant, mutant_size, address, content);
	}
}

int
main(int argc, char **argv)
{
	long		rounds = argc > 1 ? atol(argv[1]) : 20000;

	pg_prng_seed(&rng, argc > 2 ? atol(argv[2]) : 1);
	for (long i = 0; i < rounds; i++)
		fuzz_one_frame();

	printf("decoded %ld, truncated %ld, bad header %ld, bad checksum %ld, bad payload %ld\n",
		   outcomes[TEMP_FRAME_OK], outcomes[TEMP_FRAME_TRUNCATED],
		   outcomes[TEMP_FRAME_BAD_HEADER], outcomes[TEMP_FRAME_BAD_CHECKSUM],
		   outcomes[TEMP_FRAME_BAD_PAYLOAD]);
	return 0;
}

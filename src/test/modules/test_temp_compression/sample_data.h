/*-------------------------------------------------------------------------
 *
 * sample_data.h
 *	  Random data of varying compressibility, for the tests and the fuzzer.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_temp_compression/sample_data.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef SAMPLE_DATA_H
#define SAMPLE_DATA_H

#include "common/pg_prng.h"

typedef enum SampleKind
{
	SAMPLE_ZEROS,
	SAMPLE_REPETITIVE,
	SAMPLE_HALF_NOISE,
	SAMPLE_NOISE,
} SampleKind;

/* A number from 0 to "max" inclusive. */
static inline int
random_up_to(pg_prng_state *rng, int max)
{
	return (int) pg_prng_uint64_range(rng, 0, max);
}

static inline void
fill_sample(pg_prng_state *rng, char *data, int size, SampleKind kind)
{
	int			noise = 0;

	if (kind == SAMPLE_REPETITIVE)
		noise = 1 + random_up_to(rng, 60);
	else if (kind == SAMPLE_HALF_NOISE)
		noise = 1 + random_up_to(rng, size);
	else if (kind == SAMPLE_NOISE)
		noise = size;

	for (int i = 0; i < size; i++)
		data[i] = i < noise ? (char) pg_prng_uint32(rng) :
			noise > 0 ? data[i - noise] : 0;
}

#endif							/* SAMPLE_DATA_H */

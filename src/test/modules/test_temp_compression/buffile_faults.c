/*-------------------------------------------------------------------------
 *
 * buffile_faults.c
 *	  Damage to compressed files, and a disk that fills up.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_temp_compression/buffile_faults.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#ifndef WIN32
#include <sys/resource.h>
#endif

#include "fmgr.h"
#include "sample_data.h"
#include "storage/buffile.h"
#include "storage/temp_frame.h"
#include "utils/builtins.h"

#define NBLOCKS		3
#define FILE_SIZE	(NBLOCKS * BLCKSZ)

/* The blocks are alike, so that only its place tells one frame from another. */
static void
write_file(FileSet *fileset, const char *name, const char *block, bool backward)
{
	BufFile    *file = BufFileCreateFileSet(fileset, name);

	for (int i = 0; i < NBLOCKS; i++)
	{
		if (BufFileSeekBlock(file, backward ? NBLOCKS - 1 - i : i) != 0)
			elog(ERROR, "could not seek");
		BufFileWrite(file, block, BLCKSZ);
	}
	BufFileClose(file);
}

static int
read_stored(FileSet *fileset, const char *name, char *stored)
{
	File		file = FileSetOpen(fileset, name, O_RDONLY);
	int			size = file > 0 ? FileRead(file, stored, FILE_SIZE, 0, 0) : -1;

	if (size <= 0)
		elog(ERROR, "could not read \"%s\": %m", name);
	FileClose(file);
	return size;
}

/* Returns false if there is no such position to damage. */
static bool
damage_file(FileSet *fileset, const char *damage, int position)
{
	char	   *stored = palloc(FILE_SIZE);
	char	   *other = palloc(FILE_SIZE);
	int			size = read_stored(fileset, "victim.0z", stored);
	TempFrameHeader header;
	File		file;

	read_stored(fileset, "other.0z", other);
	memcpy(&header, stored, sizeof(header));

	if (strcmp(damage, "flip") == 0 && position < size)
		stored[position] ^= 1 << (position % 8);
	else if (strcmp(damage, "cut") == 0 && position < size)
		size = position;
	else if (strcmp(damage, "wrong place") == 0 && position == 0)
		memcpy(stored + 2 * header.size, stored + header.size, header.size);
	else if (strcmp(damage, "wrong file") == 0 && position < NBLOCKS)
		memcpy(stored + position * header.size, other + position * header.size,
			   header.size);
	else
		return false;

	file = FileSetCreate(fileset, "victim.0z");
	if (FileWrite(file, stored, size, 0, 0) != size)
		elog(ERROR, "could not write: %m");
	FileClose(file);
	return true;
}

static void
read_file(FileSet *fileset, const char *expected)
{
	BufFile    *file = BufFileOpenFileSet(fileset, "victim", O_RDONLY, false);
	PGAlignedBlock block;

	for (int i = 0; i < NBLOCKS; i++)
	{
		BufFileReadExact(file, block.data, BLCKSZ);
		if (memcmp(block.data, expected, BLCKSZ) != 0)
			elog(ERROR, "block %d has the wrong contents", i);
	}
	BufFileClose(file);
}

/*
 * Write a shared file, damage it and read it, which should raise an error.
 * Returns whether there was such a position to damage.
 */
PG_FUNCTION_INFO_V1(buffile_damage);
Datum
buffile_damage(PG_FUNCTION_ARGS)
{
	bool		backward = PG_GETARG_BOOL(0);
	char	   *damage = text_to_cstring(PG_GETARG_TEXT_PP(1));
	volatile bool damaged = false;
	PGAlignedBlock block;
	pg_prng_state rng;
	FileSet		fileset;

	pg_prng_seed(&rng, 1);
	fill_sample(&rng, block.data, BLCKSZ, SAMPLE_REPETITIVE);

	FileSetInit(&fileset);
	PG_TRY();
	{
		write_file(&fileset, "victim", block.data, backward);
		write_file(&fileset, "other", block.data, backward);
		damaged = damage_file(&fileset, damage, PG_GETARG_INT32(2));
		read_file(&fileset, block.data);
	}
	PG_FINALLY();
	{
		FileSetDeleteAll(&fileset);
	}
	PG_END_TRY();

	PG_RETURN_BOOL(damaged);
}

/*
 * Make this process's writes behave as on a full disk, once a file reaches
 * the given size: first a short write, then an error.  It must write no WAL.
 */
PG_FUNCTION_INFO_V1(limit_file_size);
Datum
limit_file_size(PG_FUNCTION_ARGS)
{
#ifdef WIN32
	elog(ERROR, "file sizes cannot be limited on this platform");
#else
	struct rlimit limit;

	limit.rlim_cur = limit.rlim_max = PG_GETARG_INT32(0);
	if (setrlimit(RLIMIT_FSIZE, &limit) != 0)
		elog(ERROR, "could not limit the file size: %m");
#endif

	PG_RETURN_VOID();
}

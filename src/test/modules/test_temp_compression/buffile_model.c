/*-------------------------------------------------------------------------
 *
 * buffile_model.c
 *	  Random operations on a BufFile, checked against an array in memory.
 *
 * The array stands for a window of the file.  It lies either at the start, or
 * across the first segment boundary, which is reached by leaving a hole.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_temp_compression/buffile_model.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "sample_data.h"
#include "storage/buffile.h"
#include "utils/guc.h"

#define SEGMENT_SIZE	INT64CONST(0x40000000)
#define WINDOW_SIZE		(96 * BLCKSZ)
#define MAX_TRANSFER	(3 * BLCKSZ)
#define FILE_NAME		"model"

/* These resemble a tuplestore, a tape set, and nothing in particular. */
typedef enum Style
{
	STYLE_APPEND,
	STYLE_BLOCKS,
	STYLE_ANYTHING,
} Style;

typedef struct Model
{
	pg_prng_state rng;
	Style		style;
	FileSet    *fileset;		/* NULL for a private file */
	BufFile    *file;
	int64		base;			/* where in the file the window starts */
	int			size;			/* these two count from there */
	int			position;
	char		bytes[WINDOW_SIZE];
} FileModel;

#define EXPECT(condition) \
	do { \
		if (!(condition)) \
			elog(ERROR, "line %d: expected %s", __LINE__, #condition); \
	} while (0)

static int
pick(FileModel *model, int max)
{
	return random_up_to(&model->rng, max);
}

/* Favor the edges of blocks, and so of segments. */
static int
pick_position(FileModel *model, int max)
{
	int			position = pick(model, max);

	if (model->style == STYLE_BLOCKS || pick(model, 3) == 0)
		position -= position % BLCKSZ;
	return position;
}

static int
pick_length(FileModel *model)
{
	if (model->style == STYLE_BLOCKS)
		return BLCKSZ;
	return pick(model, pick(model, 1) ? 100 : MAX_TRANSFER);
}

/* Sizes and truncation only know of what has left the BufFile's buffer. */
static void
flush(BufFile *file)
{
	BufFileReadExact(file, NULL, 0);
}

static void
seek_file(BufFile *file, int64 address)
{
	EXPECT(BufFileSeek(file, address / SEGMENT_SIZE, address % SEGMENT_SIZE,
					   SEEK_SET) == 0);
}

static void
seek_to(FileModel *model, int position)
{
	if (pick(model, 1))
		seek_file(model->file, model->base + position);
	else
		EXPECT(BufFileSeek(model->file, 0, position - model->position,
						   SEEK_CUR) == 0);
	model->position = position;
}

static void
check_position(FileModel *model)
{
	int			fileno;
	off_t		offset;

	BufFileTell(model->file, &fileno, &offset);
	EXPECT(fileno * SEGMENT_SIZE + offset == model->base + model->position);
}

static void
check_size(FileModel *model)
{
	flush(model->file);
	EXPECT(BufFileSize(model->file) == model->base + model->size);
	EXPECT(BufFileSeek(model->file, 0, 0, SEEK_END) == 0);
	model->position = model->size;
}

static void
write_here(FileModel *model, int length)
{
	char	   *data = model->bytes + model->position;

	length = Min(length, WINDOW_SIZE - model->position);
	if (length == 0)
		return;
	fill_sample(&model->rng, data, length, pick(model, SAMPLE_NOISE));
	BufFileWrite(model->file, data, length);
	model->position += length;
	model->size = Max(model->size, model->position);
}

static void
random_write(FileModel *model)
{
	int			limit = model->size;

	/* Leave a hole at times, but a seek cannot add a segment. */
	if (model->base == 0 && pick(model, 20) == 0)
		limit = Min(limit + 2 * BLCKSZ, WINDOW_SIZE - 1);

	if (model->style == STYLE_APPEND || pick(model, 2) == 0)
		seek_to(model, model->size);
	else if (pick(model, 3) > 0)
		seek_to(model, pick_position(model, limit));
	write_here(model, pick_length(model));
}

static void
random_read(FileModel *model)
{
	char		data[MAX_TRANSFER];
	int			length = pick_length(model);
	int			expected;

	if (pick(model, 2) == 0)
		seek_to(model, pick_position(model, model->size));
	expected = Max(0, Min(length, model->size - model->position));

	EXPECT(BufFileRead(model->file, data, length) == expected);
	EXPECT(memcmp(data, model->bytes + model->position, expected) == 0);
	model->position += expected;
}

/* The contents are undefined until they are written again. */
static void
discard_and_rewrite(FileModel *model)
{
	int			nblocks = pick(model, Min(8, model->size / BLCKSZ));
	int			first = pick(model, model->size / BLCKSZ - nblocks);

	flush(model->file);
	for (int i = first; i < first + nblocks; i++)
		BufFileDiscardBlock(model->file, model->base / BLCKSZ + i);
	seek_to(model, first * BLCKSZ);
	for (int i = 0; i < nblocks; i++)
		write_here(model, BLCKSZ);
}

static void
random_truncate(FileModel *model)
{
	int			size = pick_position(model, model->size);
	int64		address = model->base + size;

	flush(model->file);
	BufFileTruncateFileSet(model->file, address / SEGMENT_SIZE,
						   address % SEGMENT_SIZE);
	memset(model->bytes + size, 0, model->size - size);
	model->size = size;
	check_size(model);
}

/* A write that fails must leave the file usable, with nothing lost. */
static void
flush_beyond_limit(FileModel *model)
{
	MemoryContext context = CurrentMemoryContext;
	int			old_limit = temp_file_limit;

	temp_file_limit = 0;
	PG_TRY();
	{
		flush(model->file);
	}
	PG_CATCH();
	{
		temp_file_limit = old_limit;
		if (geterrcode() != ERRCODE_CONFIGURATION_LIMIT_EXCEEDED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();
	temp_file_limit = old_limit;
}

/* Compare the whole window with what a file has at "base". */
static void
check_contents(FileModel *model, BufFile *file, int64 base)
{
	char	   *data = palloc(WINDOW_SIZE + 1);

	seek_file(file, base);
	EXPECT(BufFileRead(file, data, WINDOW_SIZE + 1) == model->size);
	EXPECT(memcmp(data, model->bytes, model->size) == 0);
	pfree(data);
}

/* No segment may take over 3% more than its content, and a little to spare. */
static void
check_stored_size(FileModel *model)
{
	File		file = FileSetOpen(model->fileset, FILE_NAME ".0z", O_RDONLY);

	if (file <= 0)
		return;
	EXPECT(FileSize(file) <= (model->base + model->size) * 1.03 + 64);
	FileClose(file);
}

/* Read two copies end to end, as the leader of a parallel sort does. */
static void
share(FileModel *model)
{
	BufFile    *first;
	int64		start;

	if (pick(model, 1))
		BufFileExportFileSet(model->file);
	else
	{
		BufFileClose(model->file);
		model->file = NULL;
	}
	check_stored_size(model);

	first = BufFileOpenFileSet(model->fileset, FILE_NAME, O_RDONLY, false);
	check_contents(model, first, model->base);
	start = BufFileAppend(first, BufFileOpenFileSet(model->fileset, FILE_NAME,
													O_RDONLY, false));
	check_contents(model, first, start * BLCKSZ + model->base);
	BufFileClose(first);

	if (model->file)
		BufFileClose(model->file);
	model->file = BufFileOpenFileSet(model->fileset, FILE_NAME, O_RDWR, false);
	check_size(model);
}

static void
random_step(FileModel *model)
{
	int			dice = pick(model, 199);

	if (dice < 2 && model->fileset)
		share(model);
	else if (dice < 3 && model->fileset)
		random_truncate(model);
	else if (dice < 6)
		check_size(model);
	else if (dice < 12 && model->style != STYLE_APPEND)
		discard_and_rewrite(model);
	else if (dice < 20 && model->base == 0)
		flush_beyond_limit(model);
	else if (dice < 110)
		random_write(model);
	else
		random_read(model);
	check_position(model);
}

static void
run_model(FileModel *model, int nsteps)
{
	model->file = model->fileset ?
		BufFileCreateFileSet(model->fileset, FILE_NAME) : BufFileCreateTemp(false);
	seek_file(model->file, model->base);
	write_here(model, BLCKSZ);

	/* The file must keep its format whatever the setting does. */
	set_config_option("temp_file_compression", pick(model, 1) ? "none" : "pglz",
					  PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	for (int i = 0; i < nsteps; i++)
	{
		CHECK_FOR_INTERRUPTS();
		random_step(model);
	}
	check_contents(model, model->file, model->base);
	BufFileClose(model->file);

	if (model->fileset)
	{
		BufFileDeleteFileSet(model->fileset, FILE_NAME, false);
		EXPECT(BufFileOpenFileSet(model->fileset, FILE_NAME, O_RDONLY, true) == NULL);
	}
}

/*
 * Any 12 consecutive seeds cover all combinations of style, privacy and
 * window.  Returns the number of bytes that the window ended up with.
 */
PG_FUNCTION_INFO_V1(buffile_model);
Datum
buffile_model(PG_FUNCTION_ARGS)
{
	uint32		seed = PG_GETARG_INT32(0);
	FileModel  *model = palloc0(sizeof(FileModel));
	int			guc_level = NewGUCNestLevel();
	FileSet		fileset;

	FileSetInit(&fileset);
	pg_prng_seed(&model->rng, seed);
	model->style = seed % 3;
	model->fileset = seed / 3 % 2 ? &fileset : NULL;
	model->base = seed / 6 % 2 ? SEGMENT_SIZE - WINDOW_SIZE / 4 : 0;

	PG_TRY();
	{
		run_model(model, PG_GETARG_INT32(1));
	}
	PG_FINALLY();
	{
		FileSetDeleteAll(&fileset);
	}
	PG_END_TRY();
	AtEOXact_GUC(true, guc_level);

	PG_RETURN_INT32(model->size);
}

/*-------------------------------------------------------------------------
 *
 * bitmap.c
 *	  Combines TID bitmaps for SQL.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_am_extension/bitmap.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "nodes/tidbitmap.h"
#include "utils/array.h"
#include "utils/tuplestore.h"

PG_MODULE_MAGIC;

static TIDBitmap *
bitmap_of(ArrayType *array, Size limit)
{
	TIDBitmap  *bitmap = tbm_create(limit, NULL);
	Datum	   *tids;
	int			count;

	deconstruct_array_builtin(array, TIDOID, &tids, NULL, &count);
	for (int i = 0; i < count; i++)
		tbm_add_tuples(bitmap, DatumGetItemPointer(tids[i]), 1, false);
	return bitmap;
}

/* The blocks and offsets of a union or an intersection.  A lossy block has a null offset. */
PG_FUNCTION_INFO_V1(combine_bitmaps);
Datum
combine_bitmaps(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	TIDBitmap  *bitmap = bitmap_of(PG_GETARG_ARRAYTYPE_P(0), PG_GETARG_INT32(3));
	const TIDBitmap *other = bitmap_of(PG_GETARG_ARRAYTYPE_P(1), PG_GETARG_INT32(3));
	TBMPrivateIterator *iterator;
	TBMIterateResult page;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_GETARG_BOOL(2))
		tbm_intersect(bitmap, other);
	else
		tbm_union(bitmap, other);

	iterator = tbm_begin_private_iterate(bitmap);
	while (tbm_private_iterate(iterator, &page))
	{
		OffsetNumber offsets[TBM_MAX_TUPLES_PER_PAGE] = {0};
		int			count = page.lossy ? 1 : tbm_extract_page_tuple(&page, offsets, lengthof(offsets));

		for (int i = 0; i < count; i++)
		{
			Datum		values[] = {Int32GetDatum(page.blockno), Int32GetDatum(offsets[i])};
			bool		nulls[] = {false, page.lossy};

			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		}
	}
	tbm_end_private_iterate(iterator);
	return (Datum) 0;
}

/*-------------------------------------------------------------------------
 *
 * zheap_estimate.c
 *	  Estimates, from a sample, the size that a table would have as zheap.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_estimate.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "access/toast_helper.h"
#include "access/zheap/maintenance.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/sampling.h"

#define SAMPLE_BLOCKS 3000

/* Sampled rows, put on imaginary pages in turn. */
typedef struct Packing
{
	int			capacity;		/* of a page, within fillfactor */
	int			used;			/* of the last page */
	double		full_pages;
} Packing;

/* TOAST's passes over a row's values, in its order. */
static const struct ToastPass
{
	bool		compress;		/* or else move out of line */
	bool		main;			/* the columns with STORAGE MAIN, or the
								 * others */
}			toast_passes[] = {{true, false}, {false, false}, {true, true}, {false, true}};

static void
pretend_external(ToastTupleContext *toast, int index)
{
	char	   *pointer = palloc0(TOAST_POINTER_SIZE);

	SET_VARTAG_EXTERNAL(pointer, VARTAG_ONDISK);
	toast->ttc_values[index] = PointerGetDatum(pointer);
}

static void
pretend_pass(ToastTupleContext *toast, struct ToastPass pass, Size header)
{
	Relation	rel = toast->ttc_rel;
	TupleDesc	desc = RelationGetDescr(rel);
	Size		limit = (pass.main && !pass.compress ? TOAST_TUPLE_TARGET_MAIN :
						 RelationGetToastTupleTarget(rel, TOAST_TUPLE_TARGET)) - header;
	int			i;

	while (heap_compute_data_size(desc, toast->ttc_values, toast->ttc_isnull) > limit &&
		   (i = toast_tuple_find_biggest_attribute(toast, pass.compress, pass.main)) >= 0)
	{
		if (pass.compress && TupleDescAttr(desc, i)->attstorage != TYPSTORAGE_EXTERNAL)
			toast_tuple_try_compression(toast, i);
		toast->ttc_attr[i].tai_colflags |= TOASTCOL_INCOMPRESSIBLE;
		if (!pass.compress || (!pass.main && toast->ttc_attr[i].tai_size > limit))
			pretend_external(toast, i);
	}
}

/*
 * Shrink the slot's values as TOAST would, but store nothing.  A stored row
 * needs this if its columns or their storage have been altered since.
 */
static void
pretend_toast(Relation rel, TupleTableSlot *slot)
{
	int			natts = slot->tts_nvalid;
	bool	   *is_done = palloc_array(bool, natts);
	bool		has_nulls = false;
	ToastTupleContext toast = {
		.ttc_rel = rel,
		.ttc_values = slot->tts_values,
		.ttc_isnull = is_done,
		.ttc_attr = palloc_array(ToastAttrInfo, natts)
	};

	/*
	 * Pass off what is out of line already as null, so that it is not
	 * fetched.
	 */
	for (int i = 0; i < natts; i++)
	{
		has_nulls |= slot->tts_isnull[i];
		is_done[i] = slot->tts_isnull[i] ||
			(TupleDescCompactAttr(slot->tts_tupleDescriptor, i)->attlen == -1 &&
			 VARATT_IS_EXTERNAL(DatumGetPointer(slot->tts_values[i])));
	}
	toast_tuple_init(&toast);
	toast.ttc_isnull = slot->tts_isnull;

	for (int i = 0; i < lengthof(toast_passes); i++)
		pretend_pass(&toast, toast_passes[i],
					 MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(natts) : 0)));
}

static void
pack_row(Packing *packing, Relation rel, TupleTableSlot *slot)
{
	ZHeapRowBuffer row;
	int			size;

	/* The conversion leaves out the values of dropped columns. */
	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
		slot->tts_isnull[i] |= TupleDescCompactAttr(slot->tts_tupleDescriptor, i)->attisdropped;

	size = zheap_form_untoasted(rel, slot, row.data);
	if (size < 0)
	{
		pretend_toast(rel, slot);
		size = zheap_form_row(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull,
							  row.data, ZHEAP_MAX_ROW_SIZE);
	}
	size = (size < 0 ? ZHEAP_MAX_ROW_SIZE : size) + sizeof(ItemIdData);

	if (packing->used > 0 && packing->used + size > packing->capacity)
	{
		packing->full_pages++;
		packing->used = 0;
	}
	packing->used += size;
}

static BlockNumber
next_sampled_block(ReadStream *stream, void *private_data, void *per_buffer_data)
{
	return BlockSampler_HasMore(private_data) ?
		BlockSampler_Next(private_data) : InvalidBlockNumber;
}

static double
estimate_pages(Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	TransactionId oldest_xmin = GetOldestNonRemovableTransactionId(rel);
	TableScanDesc scan = table_beginscan_analyze(rel);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	Packing		packing = {
		.capacity = zheap_empty_page_bytes(rel) -
		RelationGetTargetPageFreeSpace(rel, HEAP_DEFAULT_FILLFACTOR)
	};
	BlockSamplerData sampler;
	BlockNumber nsampled = BlockSampler_Init(&sampler, nblocks, SAMPLE_BLOCKS,
											 pg_prng_uint32(&pg_global_prng_state));
	ReadStream *stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE, NULL, rel,
													MAIN_FORKNUM, next_sampled_block,
													&sampler, 0);
	MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "zheap estimate",
													  ALLOCSET_DEFAULT_SIZES);
	double		live = 0;
	double		dead = 0;

	while (table_scan_analyze_next_block(scan, stream))
	{
		while (table_scan_analyze_next_tuple(scan, oldest_xmin, &live, &dead, slot))
		{
			MemoryContext context = MemoryContextSwitchTo(row_context);

			pack_row(&packing, rel, slot);
			ExecClearTuple(slot);
			MemoryContextSwitchTo(context);
			MemoryContextReset(row_context);
		}
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(row_context);
	read_stream_end(stream);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);

	if (nsampled == 0)
		return 0;
	return (packing.full_pages + Min(1.0, (double) packing.used / packing.capacity)) *
		nblocks / nsampled;
}

/* The bytes of the main fork.  TOAST and indexes would stay as they are. */
Datum
pg_zheap_estimate_size(PG_FUNCTION_ARGS)
{
	Relation	rel = table_open(PG_GETARG_OID(0), AccessShareLock);
	double		pages;

	if (!RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot estimate the size of relation \"%s\"",
						RelationGetRelationName(rel)),
				 errdetail_relkind_not_supported(rel->rd_rel->relkind)));
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot access temporary tables of other sessions")));
	if (!has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES) &&
		pg_class_aclcheck(RelationGetRelid(rel), GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(rel->rd_rel->relkind),
					   RelationGetRelationName(rel));

	pages = estimate_pages(rel);
	table_close(rel, AccessShareLock);
	PG_RETURN_INT64((int64) ceil(pages) * BLCKSZ);
}

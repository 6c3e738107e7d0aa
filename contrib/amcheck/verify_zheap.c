/*-------------------------------------------------------------------------
 *
 * verify_zheap.c
 *	  Checks a zheap table, a page at a time, and reports what is damaged.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/amcheck/verify_zheap.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "verify_zheap.h"

PG_FUNCTION_INFO_V1(verify_zheap);

void
zheap_verify_report(ZHeapCheck *check, const char *format,...)
{
	char		message[1024];
	Datum		values[4];
	bool		nulls[4] = {false, check->offset == InvalidOffsetNumber, check->attnum < 0, false};
	va_list		args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	values[0] = Int64GetDatum(check->block);
	values[1] = Int32GetDatum(check->offset);
	values[2] = Int32GetDatum(check->attnum);
	values[3] = CStringGetTextDatum(message);
	tuplestore_putvalues(check->result->setResult, check->result->setDesc, values, nulls);
	check->nreports++;
}

/* Redo changes the map and the page one after the other, so a standby differs. */
static void
verify_map_bit(ZHeapCheck *check)
{
	Buffer		map = InvalidBuffer;

	if (!RecoveryInProgress() && !PageIsAllVisible(BufferGetPage(check->buffer)) &&
		visibilitymap_get_status(check->rel, check->block, &map) != 0)
		zheap_verify_report(check, "page is not marked all-visible, but the visibility map says it is");
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}

static void
verify_page(ZHeapCheck *check)
{
	check->buffer = ReadBufferExtended(check->rel, MAIN_FORKNUM, check->block, RBM_NORMAL,
									   check->strategy);
	LockBuffer(check->buffer, BUFFER_LOCK_SHARE);
	verify_map_bit(check);
	if (!PageIsNew(BufferGetPage(check->buffer)) && zheap_verify_layout(check))
		zheap_verify_rows(check, zheap_verify_chains(check));
	UnlockReleaseBuffer(check->buffer);
}

static bool
error_means_damage(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_INTERNAL_ERROR ||
		ERRCODE_TO_CATEGORY(code) == ERRCODE_SYSTEM_ERROR;
}

/*
 * Check a toasted value, or else the current page.  The server raises an error
 * at a bad checksum or a missing file; make that a report, and carry on.
 */
static void
verify_catching_errors(ZHeapCheck *check, const ZHeapToastedValue *value)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	check->offset = value ? value->offset : InvalidOffsetNumber;
	check->attnum = value ? value->attnum : -1;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		if (value != NULL)
			zheap_verify_toasted(check, value);
		else
			verify_page(check);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData  *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;

		if (!error_means_damage(error->sqlerrcode))
			ReThrowError(error);
		zheap_verify_report(check, "%s%s%s", error->message,
							error->detail ? ": " : "", error->detail ? error->detail : "");
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
}

static void
verify_blocks(ZHeapCheck *check, BlockNumber first, BlockNumber last, uint8 skip_bits,
			  bool on_error_stop)
{
	MemoryContext page_context = AllocSetContextCreate(CurrentMemoryContext, "verify_zheap",
													   ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(page_context);
	Buffer		map = InvalidBuffer;

	for (check->block = first; check->block <= last; check->block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (skip_bits && (visibilitymap_get_status(check->rel, check->block, &map) & skip_bits))
			continue;

		check->toasted = NIL;
		verify_catching_errors(check, NULL);
		foreach_ptr(ZHeapToastedValue, value, check->toasted)
			verify_catching_errors(check, value);
		MemoryContextReset(page_context);

		if (on_error_stop && check->nreports > 0)
			break;
	}

	if (BufferIsValid(map))
		ReleaseBuffer(map);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(page_context);
}

static uint8
parse_skip(const char *skip)
{
	if (pg_strcasecmp(skip, "all-visible") == 0)
		return VISIBILITYMAP_ALL_VISIBLE;
	if (pg_strcasecmp(skip, "all-frozen") == 0)
		return VISIBILITYMAP_ALL_FROZEN;
	if (pg_strcasecmp(skip, "none") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid skip option"),
				 errhint("Valid skip options are \"all-visible\", \"all-frozen\", and \"none\".")));
	return 0;
}

static BlockNumber
block_argument(FunctionCallInfo fcinfo, int index, const char *name, BlockNumber nblocks,
			   BlockNumber if_null)
{
	if (PG_ARGISNULL(index))
		return if_null;
	if (PG_GETARG_INT64(index) < 0 || PG_GETARG_INT64(index) >= nblocks)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be between 0 and %u", name, nblocks - 1)));
	return (BlockNumber) PG_GETARG_INT64(index);
}

/* Takes the arguments of verify_heapam(), and returns its columns. */
Datum
verify_zheap(PG_FUNCTION_ARGS)
{
	static const char *const required[] = {"relation", "on_error_stop", "check_toast", "skip"};
	ZHeapCheck	check = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	BlockNumber nblocks = 0;
	uint8		skip_bits;

	for (int i = 0; i < lengthof(required); i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("%s cannot be null", required[i])));
	}
	skip_bits = parse_skip(text_to_cstring(PG_GETARG_TEXT_PP(3)));
	InitMaterializedSRF(fcinfo, 0);

	check.rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	zheap_check_readable(check.rel);
	check.check_toast = PG_GETARG_BOOL(2);
	check.strategy = GetAccessStrategy(BAS_BULKREAD);

	/* An unlogged table has no file on a standby. */
	if (RelationIsPermanent(check.rel) || !RecoveryInProgress())
		nblocks = RelationGetNumberOfBlocks(check.rel);
	if (nblocks > 0)
	{
		BlockNumber first = block_argument(fcinfo, 4, "starting block number", nblocks, 0);
		BlockNumber last = block_argument(fcinfo, 5, "ending block number", nblocks, nblocks - 1);

		verify_blocks(&check, first, last, skip_bits, PG_GETARG_BOOL(1));
	}

	FreeAccessStrategy(check.strategy);
	relation_close(check.rel, AccessShareLock);
	return (Datum) 0;
}

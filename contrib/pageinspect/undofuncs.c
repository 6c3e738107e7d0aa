/*-------------------------------------------------------------------------
 *
 * undofuncs.c
 *	  Fetches undo pages, and decodes images of them and of their records.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pageinspect/undofuncs.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo.h"
#include "pageinspect.h"
#include "utils/builtins.h"
#include "utils/xid8.h"
#include "zheapinspect.h"

PG_FUNCTION_INFO_V1(get_raw_undo_page);
PG_FUNCTION_INFO_V1(undo_page_records);
PG_FUNCTION_INFO_V1(zheap_undo_record);
PG_FUNCTION_INFO_V1(zheap_undo_entries);

Datum
get_raw_undo_page(PG_FUNCTION_ARGS)
{
	UndoAddress address = (UndoAddress) PG_GETARG_INT64(0);
	UndoSegment segment = UndoAddressSegment(address);
	bytea	   *image = palloc(VARHDRSZ + BLCKSZ);
	Buffer		buffer = InvalidBuffer;

	inspect_require_superuser();
	if (UndoSegmentKind(segment) == UNDO_TEMP)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot get raw undo pages of temporary tables"),
				 errhint("Use zheap_undo_chain() instead.")));

	if (UndoSegmentKind(segment) < UNDO_TEMP && (uint32) segment != 0 &&
		UndoSegmentNumber(segment) >= UNDO_FIRST_NUMBER)
	{
		UndoLockSegments(false);
		if (UndoAddressBlock(address) < UndoSegmentBlocks(segment))
			buffer = UndoReadPage(address, RBM_NORMAL);
		UndoUnlockSegments();
	}
	if (!BufferIsValid(buffer))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("there is no undo at address %" PRId64, (int64) address),
				 errdetail("It has been discarded, or was never written.")));

	SET_VARSIZE(image, VARHDRSZ + BLCKSZ);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(VARDATA(image), BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
	PG_RETURN_BYTEA_P(image);
}

static void
emit_page_record(FunctionCallInfo fcinfo, uint32 offset, const UndoRecordHeader *record)
{
	InspectRow	row = {0};

	inspect_add(&row, Int32GetDatum(offset));
	inspect_add(&row, Int32GetDatum(record->size));
	inspect_add(&row, FullTransactionIdGetDatum(record->xid));
	inspect_add(&row, ObjectIdGetDatum(record->locator.spcOid));
	inspect_add(&row, ObjectIdGetDatum(record->locator.dbOid));
	inspect_add(&row, ObjectIdGetDatum(record->locator.relNumber));
	inspect_add(&row, Int64GetDatum(record->block));
	inspect_add_bytes(&row, record->size <= UNDO_PAGE_CAPACITY ? record : NULL, record->size);
	inspect_emit(fcinfo, &row);
}

Datum
undo_page_records(PG_FUNCTION_ARGS)
{
	Page		page;
	uint32		offset;

	inspect_begin(fcinfo);
	page = get_page_from_raw(PG_GETARG_BYTEA_P(0));
	if (PageIsNew(page))
		return (Datum) 0;
	if (!UndoPageIsSound(page))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("input page is not a valid %s page", "undo")));

	offset = MAXALIGN(UNDO_PAGE_START + UndoPageGetOpaque(page)->continuation);
	while (offset < ((PageHeader) page)->pd_lower)
	{
		const UndoRecordHeader *record = UndoPageGetRecord(page, offset);

		if (record == NULL)
			ereport(ERROR,
					(errcode(ERRCODE_DATA_CORRUPTED),
					 errmsg("input page has no valid undo record at offset %u", offset)));
		emit_page_record(fcinfo, offset, record);
		offset += MAXALIGN(record->size);
	}
	return (Datum) 0;
}

pg_noreturn static void
refuse_record(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("input is not a valid zheap undo record")));
}

/* Start a function whose argument is a record.  Returns an aligned copy. */
static const ZHeapRecord *
begin_with_record(FunctionCallInfo fcinfo)
{
	bytea	   *image = PG_GETARG_BYTEA_PP(0);
	Size		size = VARSIZE_ANY_EXHDR(image);
	const ZHeapRecord *record;

	inspect_begin(fcinfo);
	if (size < SizeOfZHeapRecord)
		refuse_record();
	record = memcpy(palloc(size), VARDATA_ANY(image), size);
	if (record->undo.size != size || !zheap_record_is_sound(&record->undo))
		refuse_record();
	return record;
}

Datum
zheap_undo_record(PG_FUNCTION_ARGS)
{
	static const InspectFlag flags[] = {
		{UNDO_RECORD_PASSIVE, "PASSIVE"},
		{UNDO_RECORD_CLEANUP, "CLEANUP"},
		{UNDO_RECORD_REVERTED, "REVERTED"},
		{UNDO_RECORD_SKIPS_WAL, "SKIPS_WAL"},
		{ZHEAP_RECORD_SHARED, "SHARED"},
		{ZHEAP_RECORD_RUN, "RUN"},
		{ZHEAP_RECORD_HISTORY, "HISTORY"},
		{ZHEAP_RECORD_ROSTER, "ROSTER"},
		{0}
	};
	const ZHeapRecord *record = begin_with_record(fcinfo);
	InspectRow	row = {0};

	inspect_add(&row, FullTransactionIdGetDatum(record->undo.xid));
	inspect_add(&row, TransactionIdGetDatum(record->undo.top_xid));
	inspect_add(&row, CommandIdGetDatum(record->cid));
	inspect_add(&row, Int64GetDatum(record->sequence));
	inspect_add(&row, Int64GetDatum(record->depth));
	inspect_add_flags(&row, record->undo.flags, flags);
	inspect_add_link(&row, record->previous);
	if (record->position % ZHEAP_SUMMARY_INTERVAL == 0)
		inspect_add_link(&row, zheap_longest_skip(record, NULL, NULL).skip);
	inspect_emit(fcinfo, &row);
	return (Datum) 0;
}

static void
emit_entry(FunctionCallInfo fcinfo, const ZHeapEntry *entry)
{
	static const char *const modes[] = {
		[LockTupleKeyShare] = "key share",
		[LockTupleShare] = "share",
		[LockTupleNoKeyExclusive] = "no key update",
		[LockTupleExclusive] = "update"
	};
	InspectRow	row = {0};
	ItemPointerData new_tid = {0};

	if (entry->kind == ZHEAP_ENTRY_MOVE)
		memcpy(&new_tid, entry->data, sizeof(new_tid));

	inspect_add(&row, Int32GetDatum(entry->offset));
	inspect_add_kind(&row, entry->kind);
	inspect_add_if(&row, !ZHeapEntryIsInsertion(entry->kind),
				   CStringGetTextDatum(modes[entry->mode]));
	inspect_add_if(&row, entry->kind >= ZHEAP_ENTRY_PATCH, Int32GetDatum(entry->previous_slot));
	inspect_add_if(&row, entry->kind == ZHEAP_ENTRY_MOVE, PointerGetDatum(&new_tid));
	inspect_add_bytes(&row, entry->size > 0 ? entry->data : NULL, entry->size);
	inspect_emit(fcinfo, &row);
}

Datum
zheap_undo_entries(PG_FUNCTION_ARGS)
{
	const ZHeapRecord *record = begin_with_record(fcinfo);
	const char *next = record->entries;
	const char *end = next + record->entries_size;

	while (next < end)
	{
		ZHeapEntry	entry;

		next = zheap_decode_entry(next, end, &entry);
		if (next == NULL)
			refuse_record();
		emit_entry(fcinfo, &entry);
	}
	return (Datum) 0;
}

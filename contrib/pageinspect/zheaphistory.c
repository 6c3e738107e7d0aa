/*-------------------------------------------------------------------------
 *
 * zheaphistory.c
 *	  Follows undo from a live zheap page: a slot's chain, and a row's versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pageinspect/zheaphistory.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/zheap.h"
#include "catalog/pg_type_d.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "zheapinspect.h"

PG_FUNCTION_INFO_V1(zheap_undo_chain);
PG_FUNCTION_INFO_V1(zheap_row_versions);

/* The lock keeps a rollback from changing the page and its undo meanwhile. */
static Buffer
lock_page(Relation rel, int64 block)
{
	Buffer		buffer;

	zheap_check_readable(rel);
	if (block < 0 || block >= RelationGetNumberOfBlocks(rel))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("block number %" PRId64 " is out of range for relation \"%s\"",
						block, RelationGetRelationName(rel))));

	buffer = ReadBuffer(rel, (BlockNumber) block);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(buffer);
	return buffer;
}

Datum
zheap_undo_chain(PG_FUNCTION_ARGS)
{
	int			slot = PG_GETARG_INT32(2);
	UndoReader	reader = {0};
	Relation	rel;
	Buffer		buffer;
	ZHeapCursor cursor;
	const ZHeapRecord *record;

	inspect_begin(fcinfo);
	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	buffer = lock_page(rel, PG_GETARG_INT64(1));
	if (PageIsNew(BufferGetPage(buffer)) || slot < ZHEAP_SHARED_SLOT ||
		slot > ZHeapPageGetLastSlot(BufferGetPage(buffer)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("the page has no transaction slot %d", slot)));

	zheap_cursor_start(&cursor, buffer, slot);
	while ((record = zheap_cursor_read(&cursor, &reader)) != NULL)
	{
		InspectRow	row = {0};

		inspect_add(&row, Int64GetDatum((int64) cursor.link.address));
		inspect_add_bytes(&row, record, record->undo.size);
		inspect_emit(fcinfo, &row);
		cursor.link = record->previous;
	}

	UndoReaderRelease(&reader);
	UnlockReleaseBuffer(buffer);
	relation_close(rel, AccessShareLock);
	return (Datum) 0;
}

/* Null if the table's columns do not describe the row. */
static void
add_values(InspectRow *row, TupleDesc desc, const char *version, int length)
{
	ZHeapRowLayout layout = zheap_row_layout(version, length);
	int			natts = layout.natts;
	int			position = layout.data_offset;
	int			lower_bound = 1;
	Datum		values[ZHEAP_NATTS_MASK];
	bool		nulls[ZHEAP_NATTS_MASK];

	if (!zheap_row_is_sound(desc, version, length))
		return;

	for (int i = 0; i < natts; i++)
	{
		int			size;

		nulls[i] = zheap_row_is_null(layout.nulls, i);
		if (nulls[i])
			continue;
		size = zheap_value_size(TupleDescCompactAttr(desc, i), version + position,
								length - position);
		values[i] = PointerGetDatum(cstring_to_text_with_len(version + position, size));
		position += size;
	}
	inspect_add(row, PointerGetDatum(construct_md_array(values, nulls, 1, &natts, &lower_bound,
														BYTEAOID, -1, false, TYPALIGN_INT)));
}

/* Without a step, the version is frozen.  Without bytes, the row is gone. */
static void
emit_version(FunctionCallInfo fcinfo, Relation rel, const ZHeapStep *step,
			 const char *version, int length)
{
	static const char *const statuses[] = {
		[UNDO_XID_FROZEN] = "frozen",
		[UNDO_XID_COMMITTED] = "committed",
		[UNDO_XID_MINE] = "in progress",
		[UNDO_XID_RUNNING] = "in progress",
		[UNDO_XID_ABORTED] = "aborted"
	};
	InspectRow	row = {0};

	inspect_add(&row, CStringGetTextDatum(statuses[step ? step->status : UNDO_XID_FROZEN]));
	if (step != NULL)
	{
		inspect_add_kind(&row, step->entry.kind);
		inspect_add_link(&row, step->link);
		inspect_add(&row, CommandIdGetDatum(step->cid));
	}
	while (row.ncolumns < 5)
		inspect_add_if(&row, false, (Datum) 0);

	if (version != NULL)
		add_values(&row, RelationGetDescr(rel), version, length);
	inspect_emit(fcinfo, &row);
}

static void
emit_versions(FunctionCallInfo fcinfo, Relation rel, Buffer buffer, OffsetNumber offset)
{
	static const ZHeapVision frozen_only = {0};
	int			length;
	const char *stored = zheap_get_row(buffer, offset, &length);
	ZHeapRowBuffer version;
	ZHeapWalk	walk;
	ZHeapStep	step;
	bool		exists;

	if (stored == NULL || ZHeapRowIsWithdrawn(stored))
		return;

	memcpy(version.data, stored, length);
	exists = !ZHeapRowIsDeleted(stored);
	zheap_walk_begin(&walk, buffer, &frozen_only, offset, offset, NULL);
	zheap_walk_add(&walk, offset, ZHeapRowGetSlot(stored));
	while (zheap_walk_next(&walk, &step))
	{
		emit_version(fcinfo, rel, &step,
					 ZHeapEntryIsRemoval(step.entry.kind) ? NULL : version.data, length);
		length = zheap_undo_step(&step, version.data, length);
		exists = !ZHeapEntryIsInsertion(step.entry.kind);
	}
	zheap_walk_end(&walk);

	if (exists)
		emit_version(fcinfo, rel, NULL, version.data, length);
}

Datum
zheap_row_versions(PG_FUNCTION_ARGS)
{
	const ItemPointerData *tid = PG_GETARG_ITEMPOINTER(1);
	Relation	rel;
	Buffer		buffer;

	inspect_begin(fcinfo);
	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	buffer = lock_page(rel, ItemPointerGetBlockNumberNoCheck(tid));
	emit_versions(fcinfo, rel, buffer, ItemPointerGetOffsetNumberNoCheck(tid));
	UnlockReleaseBuffer(buffer);
	relation_close(rel, AccessShareLock);
	return (Datum) 0;
}

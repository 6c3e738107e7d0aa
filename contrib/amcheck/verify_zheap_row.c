/*-------------------------------------------------------------------------
 *
 * verify_zheap_row.c
 *	  Checks each version of the rows of a zheap page, and their toasted values.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/amcheck/verify_zheap_row.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/toast_compression.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "verify_zheap.h"

static bool
verify_toast_pointer(ZHeapCheck *check, const char *value)
{
	varatt_external pointer;

	VARATT_EXTERNAL_GET_POINTER(pointer, value);
	if (pointer.va_toastrelid != check->rel->rd_rel->reltoastrelid ||
		!OidIsValid(pointer.va_toastrelid))
		zheap_verify_report(check, "toast value %u is said to be in relation %u, which is not the table's toast table",
							pointer.va_valueid, pointer.va_toastrelid);
	else if (pointer.va_rawsize < VARHDRSZ || !AllocSizeIsValid(pointer.va_rawsize) ||
			 VARATT_EXTERNAL_GET_EXTSIZE(pointer) > pointer.va_rawsize - VARHDRSZ)
		zheap_verify_report(check, "toast value %u has impossible sizes: %d raw, %u stored",
							pointer.va_valueid, pointer.va_rawsize,
							VARATT_EXTERNAL_GET_EXTSIZE(pointer));
	else if (VARATT_EXTERNAL_GET_COMPRESS_METHOD(pointer) >= TOAST_INVALID_COMPRESSION_ID)
		zheap_verify_report(check, "toast value %u has invalid compression method %u",
							pointer.va_valueid, VARATT_EXTERNAL_GET_COMPRESS_METHOD(pointer));
	else
		return true;
	return false;
}

static void
note_if_toasted(ZHeapCheck *check, const char *value, int size)
{
	ZHeapToastedValue *toasted;

	if (!VARATT_IS_EXTERNAL(value) && !VARATT_IS_COMPRESSED(value))
		return;
	toasted = palloc_object(ZHeapToastedValue);
	toasted->offset = check->offset;
	toasted->attnum = check->attnum;
	toasted->stored = memcpy(palloc(size), value, size);
	check->toasted = lappend(check->toasted, toasted);
}

/* "what" names the version in reports.  Returns false if there were any. */
static bool
verify_version(ZHeapCheck *check, const char *what, const char *row, int length,
			   bool note_toasted)
{
	TupleDesc	desc = RelationGetDescr(check->rel);
	ZHeapRowLayout layout = zheap_row_layout(row, length);
	int			natts = layout.natts;
	int			position = layout.data_offset;
	bool		has_external = false;
	bool		sound = true;

	if (natts > desc->natts)
	{
		zheap_verify_report(check, "%s has %d attributes, but the table has %d",
							what, natts, desc->natts);
		return false;
	}
	if (position > length)
	{
		zheap_verify_report(check, "%s of %d bytes is too short for its null bitmap", what, length);
		return false;
	}

	for (check->attnum = 0; sound && check->attnum < natts; check->attnum++)
	{
		const CompactAttribute *attribute = TupleDescCompactAttr(desc, check->attnum);
		const char *value = row + position;
		int			size;

		if (zheap_row_is_null(layout.nulls, check->attnum))
			continue;
		size = zheap_value_size(attribute, value, length - position);
		if (size > length - position)
		{
			zheap_verify_report(check, "value at byte %d is malformed, or ends beyond the %s of %d bytes",
								position, what, length);
			sound = false;
			break;
		}
		position += size;
		if (attribute->attlen != -1)
			continue;

		if (VARATT_IS_EXTERNAL(value))
		{
			has_external = true;
			sound = verify_toast_pointer(check, value);
		}
		if (sound && note_toasted && !attribute->attisdropped)
			note_if_toasted(check, value, size);
	}
	check->attnum = -1;

	if (!sound)
		return false;
	if (position != length)
		zheap_verify_report(check, "%s has %d bytes, but its values end at %d",
							what, length, position);
	else if (has_external != ((ZHeapRowGetInfo(row) & ZHEAP_HASEXTERNAL) != 0))
		zheap_verify_report(check, "%s's flag for external values disagrees with its values", what);
	else
		return true;
	return false;
}

/* Returns whether the row's slot can be followed. */
static bool
verify_state(ZHeapCheck *check, const char *row)
{
	Page		page = BufferGetPage(check->buffer);

	if (ZHeapRowIsRekeyed(row) && !(ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_REKEYED))
		zheap_verify_report(check, "row is rekeyed, but the page's flags say none is");
	if (ZHeapRowIsRekeyed(row) && PageIsAllVisible(page))
		zheap_verify_report(check, "row is rekeyed on an all-visible page");
	if (ZHeapRowIsDeleted(row) && PageIsAllVisible(page))
		zheap_verify_report(check, "row is deleted on an all-visible page");
	if (ZHeapRowIsDeleted(row) && ZHeapRowGetSlot(row) == ZHEAP_NO_SLOT)
		zheap_verify_report(check, "row is deleted, but names no slot");

	if (ZHeapRowGetSlot(row) <= ZHeapPageGetLastSlot(page))
		return true;
	zheap_verify_report(check, "row names slot %d, but the page's last is %d",
						ZHeapRowGetSlot(row), ZHeapPageGetLastSlot(page));
	return false;
}

/*
 * Take back each change that is not frozen, and check the versions between.
 * One that an aborted transaction made may have columns that went with it.
 */
static bool
verify_history(ZHeapCheck *check, const char *stored, int length)
{
	static const ZHeapVision frozen_only = {0};
	const char *what = "row";
	bool		deleted = ZHeapRowIsDeleted(stored);
	bool		exists = !deleted;
	bool		has_steps = false;
	bool		sound = true;
	ZHeapRowBuffer row;
	ZHeapWalk	walk;
	ZHeapStep	step;

	memcpy(row.data, stored, length);
	zheap_walk_begin(&walk, check->buffer, &frozen_only, check->offset, check->offset, NULL);
	zheap_walk_add(&walk, check->offset, ZHeapRowGetSlot(stored));
	while (sound && zheap_walk_next(&walk, &step))
	{
		if (ZHeapEntryIsRemoval(step.entry.kind) != deleted)
		{
			zheap_verify_report(check, "%s is %s, which contradicts undo address %" PRId64,
								what, deleted ? "deleted" : "not deleted",
								(int64) step.link.address);
			sound = false;
		}
		else if (!deleted)
		{
			if (step.status != UNDO_XID_ABORTED)
				sound = verify_version(check, what, row.data, length, false);
			if (sound)
				length = zheap_undo_step(&step, row.data, length);
			what = "older version";
		}
		else
			length = zheap_undo_step(&step, row.data, length);
		has_steps = true;
		deleted = false;
		exists = !ZHeapEntryIsInsertion(step.entry.kind);
	}
	zheap_walk_end(&walk);

	if (!has_steps && zheap_set_has(check->unfinished, check->offset))
		zheap_verify_report(check, "row's slot does not lead to its unfinished change");
	return sound && (!exists || verify_version(check, what, row.data, length, false));
}

/* Only our snapshot's version is sure to keep its toasted values meanwhile. */
static void
note_toasted_values(ZHeapCheck *check)
{
	ZHeapVision vision = zheap_snapshot_vision(GetActiveSnapshot());
	ZHeapRowBuffer scratch;
	ZHeapReading reading;

	if (zheap_read_row(check->buffer, check->offset, &vision, &scratch, &reading) &&
		zheap_reading_exists(&reading))
		verify_version(check, "row", reading.row, reading.length, true);
}

/* Without undo there is no telling which rows the table's columns describe. */
void
zheap_verify_rows(ZHeapCheck *check, bool with_undo)
{
	Page		page = BufferGetPage(check->buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (check->offset = FirstOffsetNumber; check->offset <= ZHEAP_MAX_OFFSET; check->offset++)
	{
		const char *row;
		int			length = 0;

		if (check->offset > last || !ItemIdIsNormal(PageGetItemId(page, check->offset)))
		{
			if (zheap_set_has(check->unfinished, check->offset))
				zheap_verify_report(check, "row is missing, but undo has an unfinished change of it");
			continue;
		}

		row = zheap_item_get_row(page, *PageGetItemId(page, check->offset), &length);
		if (verify_state(check, row) && with_undo && !ZHeapRowIsWithdrawn(row) &&
			verify_history(check, row, length) && check->check_toast)
			note_toasted_values(check);
	}
	check->offset = InvalidOffsetNumber;
}

/* The server's own code complains of bad chunks and bad compressed data. */
void
zheap_verify_toasted(ZHeapCheck *check, const ZHeapToastedValue *value)
{
	Size		expected = toast_raw_datum_size(PointerGetDatum(value->stored));
	struct varlena *plain = detoast_attr(value->stored);

	if (VARSIZE(plain) != expected)
		zheap_verify_report(check, "toasted value has %u bytes, expected %zu",
							(uint32) VARSIZE(plain), expected);
	pfree(plain);
}

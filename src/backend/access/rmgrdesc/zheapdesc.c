/*-------------------------------------------------------------------------
 *
 * zheapdesc.c
 *	  rmgr descriptor routines for access/zheap/zheap_xlog.c
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/rmgrdesc/zheapdesc.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap_xlog.h"

/* Rebuild the undo record from what follows its append.  Returns false if that is malformed. */
static bool
unpack_record(ParsedZHeapChange *parsed, const char *data, const char *end, ZHeapRecord *record)
{
	uint8		flags = parsed->xlrec.flags;
	uint64		sequence;
	uint64		position;
	uint64		cid = FirstCommandId;
	uint64		depth = 1;
	uint64		entries_size = 0;

	record->undo = parsed->append.header;
	memset(&record->previous, 0, sizeof(ZHeapLink));
	if (flags & XLZ_CHANGE_HAS_PREVIOUS)
	{
		data = UndoLoadNear(data, end, &record->previous.xid.value, record->undo.xid.value);
		data = UndoLoadNear(data, end, &record->previous.address, parsed->append.address);
	}
	data = UndoLoadNumber(data, end, &sequence);
	data = UndoLoadNumber(data, end, &position);
	if (flags & XLZ_CHANGE_HAS_CID)
		data = UndoLoadNumber(data, end, &cid);
	if (flags & XLZ_CHANGE_HAS_DEPTH)
		data = UndoLoadNumber(data, end, &depth);
	if (flags & XLZ_CHANGE_HAS_TAIL)
		data = UndoLoadNumber(data, end, &entries_size);
	if (data == NULL || entries_size > end - data ||
		SizeOfZHeapRecord + (end - data) > UNDO_MAX_RECORD_SIZE)
		return false;

	record->undo.size = SizeOfZHeapRecord + (end - data);
	record->sequence = sequence;
	record->position = position;
	record->cid = cid;
	record->depth = depth;
	record->entries_size = flags & XLZ_CHANGE_HAS_TAIL ? entries_size : end - data;
	memcpy(record->entries, data, end - data);

	parsed->link.xid.value = Max(record->undo.xid.value, record->previous.xid.value);
	parsed->link.address = parsed->append.address;
	parsed->entries = record->entries;
	parsed->entries_size = record->entries_size;
	return true;
}

/*
 * Decode what zheap_log_edit() wrote, and put any undo record in "undo".  "xid" is as
 * for ParseUndoAppend().  Returns false if it is malformed.
 */
bool
ParseZHeapChange(XLogReaderState *record, FullTransactionId xid, ParsedZHeapChange *parsed,
				 UndoRecordBuffer *undo)
{
	const char *data = XLogRecGetData(record);
	const char *end = data + XLogRecGetDataLen(record);

	memset(parsed, 0, sizeof(*parsed));
	data = UndoLoadField(data, end, &parsed->xlrec, sizeof(xl_zheap_change));
	if (parsed->xlrec.flags & XLZ_CHANGE_NEW_PAGE)
		data = UndoLoadField(data, end, &parsed->init_last_slot, sizeof(uint8));
	if (parsed->xlrec.flags & XLZ_CHANGE_HAS_LINK)
		data = UndoLoadField(data, end, &parsed->link, sizeof(ZHeapLink));
	if (parsed->xlrec.flags & XLZ_CHANGE_HAS_UNDO)
		return unpack_record(parsed, ParseUndoAppend(record, xid, data, end, &parsed->append),
							 end, (ZHeapRecord *) undo->data);
	if (data == NULL)
		return false;

	parsed->entries = data;
	parsed->entries_size = end - data;
	return true;
}

const char *
zheap_entry_kind_name(ZHeapEntryKind kind)
{
	static const char *const names[] = {
		[ZHEAP_ENTRY_RUN] = "run",
		[ZHEAP_ENTRY_INSERT] = "insert",
		[ZHEAP_ENTRY_SPECULATIVE] = "speculative",
		[ZHEAP_ENTRY_LOCK] = "lock",
		[ZHEAP_ENTRY_PATCH] = "patch",
		[ZHEAP_ENTRY_SPLICE] = "splice",
		[ZHEAP_ENTRY_DELETE] = "delete",
		[ZHEAP_ENTRY_MOVE] = "move",
	};

	return names[kind];
}

static void
describe_entries(StringInfo buf, const char *next, const char *end)
{
	const char *separator = "";
	ZHeapEntry	entry;

	appendStringInfoString(buf, ", entries: [");
	while (next < end && (next = zheap_decode_entry(next, end, &entry)) != NULL)
	{
		appendStringInfo(buf, "%s%s %u", separator, zheap_entry_kind_name(entry.kind),
						 entry.offset);
		separator = ", ";
	}
	appendStringInfoString(buf, next == NULL ? "(malformed)]" : "]");
}

static void
describe_change(StringInfo buf, XLogReaderState *record)
{
	ParsedZHeapChange parsed;
	UndoRecordBuffer undo;

	if (!ParseZHeapChange(record, InvalidFullTransactionId, &parsed, &undo))
	{
		appendStringInfoString(buf, "(malformed)");
		return;
	}

	appendStringInfo(buf, "slot: %u", parsed.xlrec.slot);
	if (parsed.xlrec.flags & XLZ_CHANGE_NEW_PAGE)
		appendStringInfoString(buf, ", new page");
	if (parsed.xlrec.flags & XLZ_CHANGE_LINK_ONLY)
		appendStringInfoString(buf, ", history");
	if (parsed.xlrec.flags & XLZ_CHANGE_HAS_LINK)
		appendStringInfoString(buf, ", frozen");
	if (parsed.xlrec.flags & XLZ_CHANGE_HAS_UNDO)
	{
		appendStringInfoString(buf, ", undo: ");
		undo_desc_address(buf, parsed.append.address);
	}
	describe_entries(buf, parsed.entries, parsed.entries + parsed.entries_size);
}

static void
describe_revert(StringInfo buf, XLogReaderState *record)
{
	xl_zheap_revert xlrec;

	memcpy(&xlrec, XLogRecGetData(record), SizeOfZHeapRevert);
	appendStringInfo(buf, "slot: %u, link: ", xlrec.slot);
	undo_desc_address(buf, xlrec.link.address);
	if (XLogRecHasBlockData(record, ZHEAP_BLOCK_TABLE) &&
		!(XLogRecGetInfo(record) & XLOG_ZHEAP_BYTES))
	{
		Size		size;
		const char *entries = XLogRecGetBlockData(record, ZHEAP_BLOCK_TABLE, &size);

		describe_entries(buf, entries, entries + size);
	}
}

static void
describe_conflict(StringInfo buf, FullTransactionId xid)
{
	appendStringInfo(buf, "snapshotConflictHorizon: %u:%u",
					 EpochFromFullTransactionId(xid), XidFromFullTransactionId(xid));
}

static void
describe_logical(StringInfo buf, XLogReaderState *record)
{
	static const char *const actions[] = {
		"insert", "update", "delete", "speculate", "confirm", "withdraw", "chunk"
	};
	xl_zheap_logical xlrec;

	memcpy(&xlrec, XLogRecGetData(record), SizeOfZHeapLogical);
	appendStringInfo(buf, "action: %s, rel: %u/%u/%u, old size: %u, new size: %u",
					 xlrec.action < lengthof(actions) ? actions[xlrec.action] : "?",
					 xlrec.locator.spcOid, xlrec.locator.dbOid, xlrec.locator.relNumber,
					 xlrec.old_size, xlrec.new_size);
}

static Size
fixed_size_of(uint8 info)
{
	switch (info)
	{
		case XLOG_ZHEAP_CHANGE:
			return sizeof(xl_zheap_change);
		case XLOG_ZHEAP_REVERT:
			return SizeOfZHeapRevert;
		case XLOG_ZHEAP_PRUNE:
			return SizeOfZHeapPrune;
		case XLOG_ZHEAP_CONFIRM:
			return SizeOfZHeapConfirm;
		case XLOG_ZHEAP_VISIBLE:
			return sizeof(xl_zheap_visible);
		case XLOG_ZHEAP_LOGICAL:
			return SizeOfZHeapLogical;
		case XLOG_ZHEAP_CONFLICT:
			return SizeOfZHeapConflict;
	}
	return 0;
}

void
zheap_desc(StringInfo buf, XLogReaderState *record)
{
	const char *data = XLogRecGetData(record);
	uint8		info = XLogRecGetInfo(record) & XLOG_ZHEAP_OPMASK;
	xl_zheap_prune prune;

	if (XLogRecGetDataLen(record) < fixed_size_of(info))
	{
		appendStringInfoString(buf, "(malformed)");
		return;
	}

	switch (info)
	{
		case XLOG_ZHEAP_CHANGE:
			describe_change(buf, record);
			break;
		case XLOG_ZHEAP_REVERT:
			describe_revert(buf, record);
			break;
		case XLOG_ZHEAP_PRUNE:
			memcpy(&prune, data, SizeOfZHeapPrune);
			describe_conflict(buf, prune.conflict_xid);
			appendStringInfo(buf, ", ndead: %u, ntrimmed: %u, nfreed: %u",
							 prune.ndead, prune.ntrimmed, prune.nfreed);
			if (prune.nsettled > 0)
				appendStringInfo(buf, ", nsettled: %u", prune.nsettled);
			break;
		case XLOG_ZHEAP_CONFIRM:
			appendStringInfo(buf, "off: %u, %s", ((const xl_zheap_confirm *) data)->offset,
							 data[offsetof(xl_zheap_confirm, withdrawn)] ? "withdrawn" : "confirmed");
			break;
		case XLOG_ZHEAP_VISIBLE:
			describe_conflict(buf, ((const xl_zheap_visible *) data)->conflict_xid);
			break;
		case XLOG_ZHEAP_LOGICAL:
			describe_logical(buf, record);
			break;
		case XLOG_ZHEAP_CONFLICT:
			describe_conflict(buf, ((const xl_zheap_conflict *) data)->conflict_xid);
			break;
	}
}

const char *
zheap_identify(uint8 info)
{
	switch (info & ~XLR_INFO_MASK)
	{
		case XLOG_ZHEAP_CHANGE:
			return "CHANGE";
		case XLOG_ZHEAP_CHANGE | XLOG_ZHEAP_BYTES:
			return "CHANGE+BYTES";
		case XLOG_ZHEAP_REVERT:
			return "REVERT";
		case XLOG_ZHEAP_REVERT | XLOG_ZHEAP_BYTES:
			return "REVERT+BYTES";
		case XLOG_ZHEAP_PRUNE:
			return "PRUNE";
		case XLOG_ZHEAP_PRUNE | XLOG_ZHEAP_BYTES:
			return "PRUNE+BYTES";
		case XLOG_ZHEAP_CONFIRM:
			return "CONFIRM";
		case XLOG_ZHEAP_CONFIRM | XLOG_ZHEAP_BYTES:
			return "CONFIRM+BYTES";
		case XLOG_ZHEAP_VISIBLE:
			return "VISIBLE";
		case XLOG_ZHEAP_VISIBLE | XLOG_ZHEAP_BYTES:
			return "VISIBLE+BYTES";
		case XLOG_ZHEAP_LOGICAL:
			return "LOGICAL";
		case XLOG_ZHEAP_CONFLICT:
			return "CONFLICT";
	}
	return NULL;
}

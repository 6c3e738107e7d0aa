/*-------------------------------------------------------------------------
 *
 * undodesc.c
 *	  rmgr descriptor routines for access/undo/undo_xlog.c
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/rmgrdesc/undodesc.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo_xlog.h"
#include "utils/timestamp.h"

/* Returns NULL past the end, or if "source" was NULL. */
const char *
UndoLoadField(const char *source, const char *end, void *field, int size)
{
	if (source == NULL || end - source < size)
		return NULL;
	memcpy(field, source, size);
	return source + size;
}

/*
 * Decode what UndoRegisterAppend() wrote.  "xid" is the WAL record's, with its epoch
 * if that matters.  Returns what follows, or NULL if it is malformed.
 */
const char *
ParseUndoAppend(XLogReaderState *xlog, FullTransactionId xid, const char *data,
				const char *end, ParsedUndoAppend *parsed)
{
	UndoRecordHeader *header = &parsed->header;
	uint8		has = 0;
	uint64		number;

	*header = (UndoRecordHeader)
	{
		.xid = xid,.owner = XLogRecGetRmid(xlog)
	};
	data = UndoLoadField(data, end, &has, sizeof(has));
	data = UndoLoadNumber(data, end, &number);
	parsed->address = number * MAXIMUM_ALIGNOF;
	if (has & XLU_IS_HISTORY)
		parsed->address |= UNDO_ADDRESS_HISTORY;

	if (has & XLU_HAS_FLAGS)
		data = UndoLoadField(data, end, &header->flags, sizeof(header->flags));
	if (has & XLU_HAS_XID)
		data = UndoLoadField(data, end, &header->xid, sizeof(header->xid));

	header->top_xid = XidFromFullTransactionId(header->xid);
	if (has & XLU_HAS_TOP_XID)
	{
		data = UndoLoadNumber(data, end, &number);
		header->top_xid -= (TransactionId) number;
	}

	if (has & XLU_HAS_TARGET)
	{
		data = UndoLoadField(data, end, &header->owner, sizeof(header->owner));
		data = UndoLoadField(data, end, &header->locator, sizeof(header->locator));
		data = UndoLoadField(data, end, &header->block, sizeof(header->block));
	}
	else if (!XLogRecGetBlockTagExtended(xlog, 0, &header->locator, NULL, &header->block, NULL))
		return NULL;

	parsed->keep_until = header->xid;
	if (has & XLU_HAS_KEEP_UNTIL)
		data = UndoLoadNear(data, end, &parsed->keep_until.value, header->xid.value);
	return data;
}

/* As the file's name and the offset in it. */
void
undo_desc_address(StringInfo buf, UndoAddress address)
{
	static const char *const prefixes[] = {"", "u", "t", "?"};

	appendStringInfo(buf, "%s%012" PRIX64 "/%05X",
					 prefixes[UndoAddressKind(address)],
					 UndoSegmentNumber(UndoAddressSegment(address)),
					 (uint32) (address % UNDO_SEGMENT_SIZE));
}

void
undo_desc(StringInfo buf, XLogReaderState *record)
{
	uint8		info = XLogRecGetInfo(record) & ~XLR_INFO_MASK;
	uint32		size = XLogRecGetDataLen(record);
	const char *end = XLogRecGetData(record) + size;
	const char *body;
	ParsedUndoAppend parsed;

	if (info == XLOG_UNDO_APPEND &&
		(body = ParseUndoAppend(record, InvalidFullTransactionId, XLogRecGetData(record), end,
								&parsed)) != NULL)
	{
		appendStringInfoString(buf, "undo: ");
		undo_desc_address(buf, parsed.address);
		appendStringInfo(buf, ", size: %u, target: %s, block: %u",
						 (uint32) (sizeof(UndoRecordHeader) + (end - body)),
						 relpathperm(parsed.header.locator, MAIN_FORKNUM).str,
						 parsed.header.block);
	}
	else if (info == XLOG_UNDO_REVERTED && size >= sizeof(uint16))
		appendStringInfo(buf, "offset: %u", *(uint16 *) XLogRecGetData(record));
	else if ((info == XLOG_UNDO_ENTER || info == XLOG_UNDO_STRIKE) && size >= sizeof(UndoSegment))
	{
		UndoSegment segment;

		memcpy(&segment, XLogRecGetData(record), sizeof(segment));
		appendStringInfo(buf, "segment: %012" PRIX64, UndoSegmentNumber(segment));
	}
	else if (info == XLOG_UNDO_HORIZON && size >= SizeOfUndoMetaData(0) &&
			 size <= sizeof(UndoMetaData))
	{
		UndoMetaData meta;

		memcpy(&meta, XLogRecGetData(record), size);
		appendStringInfo(buf, "horizon: %u:%u, oldest segment: %012" PRIX64
						 ", next segment: %012" PRIX64,
						 EpochFromFullTransactionId(meta.horizons.others),
						 XidFromFullTransactionId(meta.horizons.others),
						 meta.oldest_number, meta.next_number);
		if (meta.history.last_commit != 0)
			appendStringInfo(buf, ", history from: %s", timestamptz_to_str(meta.history.earliest));
		for (int i = 0; SizeOfUndoMetaData(i + 1) <= size; i++)
			appendStringInfo(buf, ", in database %u: %u:%u", meta.horizons.laggards[i].database,
							 EpochFromFullTransactionId(meta.horizons.laggards[i].xid),
							 XidFromFullTransactionId(meta.horizons.laggards[i].xid));
	}
	else if (info == XLOG_UNDO_TIME && size >= SizeOfUndoTime)
	{
		const xl_undo_time *xlrec = (xl_undo_time *) XLogRecGetData(record);

		appendStringInfo(buf, "xid: %u:%u, time: %s", EpochFromFullTransactionId(xlrec->xid),
						 XidFromFullTransactionId(xlrec->xid),
						 xlrec->time == UNDO_TIME_PREPARED ? "prepared" :
						 timestamptz_to_str(xlrec->time));
	}
	else if (info == XLOG_UNDO_COMPLETE && size >= sizeof(TimestampTz))
		appendStringInfo(buf, "time: %s", timestamptz_to_str(*(TimestampTz *) XLogRecGetData(record)));
	else
		appendStringInfoString(buf, "(malformed)");
}

const char *
undo_identify(uint8 info)
{
	switch (info & ~XLR_INFO_MASK)
	{
		case XLOG_UNDO_APPEND:
			return "APPEND";
		case XLOG_UNDO_REVERTED:
			return "REVERTED";
		case XLOG_UNDO_HORIZON:
			return "HORIZON";
		case XLOG_UNDO_ENTER:
			return "ENTER";
		case XLOG_UNDO_STRIKE:
			return "STRIKE";
		case XLOG_UNDO_TIME:
			return "TIME";
		case XLOG_UNDO_COMPLETE:
			return "COMPLETE";
	}
	return NULL;
}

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

/* Returns NULL past the end. */
static const char *
take(const char *data, const char *end, void *field, int size)
{
	if (data == NULL || end - data < size)
		return NULL;
	memcpy(field, data, size);
	return data + size;
}

/* Decode what UndoRegisterAppend() wrote.  Returns false if it is malformed. */
bool
ParseUndoAppend(XLogReaderState *xlog, uint8 block_id, const char *data,
				Size size, ParsedUndoAppend *parsed)
{
	const char *end = data + size;
	UndoRecordHeader *header = &parsed->header;
	xl_undo_append xlrec;
	RelFileLocator locator;
	BlockNumber block;

	data = take(data, end, &xlrec, sizeof(xlrec));
	if (data == NULL ||
		!XLogRecGetBlockTagExtended(xlog, block_id, &locator, NULL, &block, NULL))
		return false;
	parsed->address = UndoSegmentStart(UndoLocatorSegment(locator)) +
		block * BLCKSZ + xlrec.offset;
	if (xlrec.has & XLU_IS_HISTORY)
		parsed->address |= UNDO_ADDRESS_HISTORY;
	parsed->has = xlrec.has;
	header->flags = xlrec.flags;

	if (xlrec.has & XLU_HAS_XIDS)
	{
		data = take(data, end, &header->xid, sizeof(header->xid));
		data = take(data, end, &header->top_xid, sizeof(header->top_xid));
	}
	else
	{
		header->top_xid = XLogRecGetXid(xlog);
		header->xid = FullTransactionIdFromEpochAndXid(0, header->top_xid);
	}

	if (xlrec.has & XLU_HAS_TARGET)
	{
		data = take(data, end, &header->owner, sizeof(header->owner));
		data = take(data, end, &header->locator, sizeof(header->locator));
		data = take(data, end, &header->block, sizeof(header->block));
	}
	else
	{
		header->owner = XLogRecGetRmid(xlog);
		if (!XLogRecGetBlockTagExtended(xlog, 0, &header->locator, NULL, &header->block, NULL))
			return false;
	}

	parsed->keep_until = header->xid;
	if (xlrec.has & XLU_HAS_KEEP_UNTIL)
		data = take(data, end, &parsed->keep_until, sizeof(parsed->keep_until));

	if (data == NULL || sizeof(UndoRecordHeader) + (end - data) > UNDO_MAX_RECORD_SIZE)
		return false;
	parsed->body = data;
	header->size = sizeof(UndoRecordHeader) + (end - data);
	return true;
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
	ParsedUndoAppend parsed;

	if (info == XLOG_UNDO_APPEND &&
		ParseUndoAppend(record, 0, XLogRecGetData(record), size, &parsed))
	{
		appendStringInfoString(buf, "undo: ");
		undo_desc_address(buf, parsed.address);
		appendStringInfo(buf, ", size: %u, target: %s, block: %u",
						 parsed.header.size,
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

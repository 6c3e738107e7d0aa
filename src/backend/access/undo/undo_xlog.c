/*-------------------------------------------------------------------------
 *
 * undo_xlog.c
 *	  Redo for the undo resource manager.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/undo_xlog.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/bufmask.h"
#include "access/undo.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "storage/standby.h"

static void
redo_append(XLogReaderState *record)
{
	const char *end = XLogRecGetData(record) + XLogRecGetDataLen(record);
	ParsedUndoAppend parsed;
	const char *body = ParseUndoAppend(record, XLogRecGetFullXid(record),
									   XLogRecGetData(record), end, &parsed);
	UndoRecordHeader *undo;

	if (body == NULL || sizeof(UndoRecordHeader) + (end - body) > UNDO_MAX_RECORD_SIZE)
		elog(PANIC, "malformed undo append");
	parsed.header.size = sizeof(UndoRecordHeader) + (end - body);

	undo = palloc(parsed.header.size);
	*undo = parsed.header;
	memcpy(undo + 1, body, end - body);
	UndoRedoAppend(record, 0, &parsed, undo);
	pfree(undo);
}

/* With no queries to wait for, discard at once. */
static void
discard_now(XLogReaderState *record, UndoSegment segment)
{
	/* After a restart, queries must not begin before this is replayed. */
	XLogFlush(record->EndRecPtr);
	UndoRemoveSegment(segment);
}

/* At the limit, the discard worker has waited for our queries long enough. */
static void
end_queries_if_full(void)
{
	RelFileLocator every_database = {0};
	UndoMetaData meta;
	int			count;

	if (undo_max_size < 0)
		return;
	pfree(UndoListSegments(&count));
	if (count < undo_max_size)
		return;

	UndoGetMeta(&meta);
	FullTransactionIdRetreat(&meta.horizons.others);
	ResolveRecoveryConflictWithSnapshotFullXid(meta.horizons.others, false, every_database);
	UndoRequestRound();
}

static void
redo_horizon(XLogReaderState *record)
{
	UndoMetaData meta;

	UndoRedoMeta(record);
	UndoTruncateTimes(record->EndRecPtr);
	if (HotStandbyActive())
		return;

	UndoGetMeta(&meta);
	UndoAdvanceFrozen(&meta.horizons);
}

static void
redo_strike(XLogReaderState *record)
{
	UndoSegment segment = UndoRedoLedger(record, false);

	if (HotStandbyActive())
		end_queries_if_full();
	else
		discard_now(record, segment);
}

void
undo_redo(XLogReaderState *record)
{
	uint8		info = XLogRecGetInfo(record) & ~XLR_INFO_MASK;

	switch (info)
	{
		case XLOG_UNDO_APPEND:
			redo_append(record);
			break;
		case XLOG_UNDO_REVERTED:
			UndoRedoMarkReverted(record, 0, *(uint16 *) XLogRecGetData(record));
			break;
		case XLOG_UNDO_HORIZON:
			redo_horizon(record);
			break;
		case XLOG_UNDO_ENTER:
			UndoRedoLedger(record, true);
			break;
		case XLOG_UNDO_STRIKE:
			redo_strike(record);
			break;
		case XLOG_UNDO_TIME:
			UndoRedoTime(record);
			break;
		case XLOG_UNDO_COMPLETE:
			UndoRedoCompleteTime(record);
			break;
		default:
			elog(PANIC, "undo_redo: unknown op code %u", info);
	}
}

void
undo_mask(char *pagedata, BlockNumber blkno)
{
	mask_page_lsn_and_checksum(pagedata);
	mask_unused_space(pagedata);
}

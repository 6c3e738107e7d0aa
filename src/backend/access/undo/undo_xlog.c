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
#include "access/undo_internal.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "storage/standby.h"

static void
redo_append(XLogReaderState *record)
{
	UndoRecordHeader *undo = palloc(UNDO_MAX_RECORD_SIZE);

	UndoRedoAppend(record, 0, XLogRecGetData(record), XLogRecGetDataLen(record),
				   undo);
	pfree(undo);
}

/* Are we at the limit, with segments that the primary has discarded? */
static bool
standby_must_discard(const UndoMetaData *meta)
{
	int			count;
	UndoSegment *segments;
	bool		result;

	if (undo_max_size < 0)
		return false;
	segments = UndoListSegments(&count);
	result = count > 0 && count >= undo_max_size &&
		UndoSegmentNumber(segments[0]) < meta->oldest_number;
	pfree(segments);
	return result;
}

static void
redo_horizon(XLogReaderState *record)
{
	UndoMetaData meta;

	UndoRedoMeta(record);
	meta = UndoGetMeta(NULL);

	if (!HotStandbyActive())
	{
		/* With no queries to wait for, discard at once. */
		XLogFlush(record->EndRecPtr);
		UndoAdvanceFrozenBefore(meta.horizon);
		UndoRemoveSegmentsBefore(meta.oldest_number);
	}
	else if (standby_must_discard(&meta))
	{
		RelFileLocator every_database = {0};

		/* The discard worker has waited for our queries long enough. */
		FullTransactionIdRetreat(&meta.horizon);
		ResolveRecoveryConflictWithSnapshotFullXid(meta.horizon, false,
												   every_database);
		UndoWakeDiscardWorker();
	}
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
		case XLOG_UNDO_STRIKE:
			UndoRedoLedger(record, info == XLOG_UNDO_ENTER);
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

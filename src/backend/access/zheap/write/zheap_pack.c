/*-------------------------------------------------------------------------
 *
 * zheap_pack.c
 *	  Builds the WAL record of an edit, in as few bytes as will do.
 *
 * An undo record's header is several times the size of a typical change, and
 * mostly holds small numbers.  ParseZHeapChange() is the way back.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_pack.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "access/zheap/write.h"

#define PACKED_FIELDS	7

StaticAssertDecl(SizeOfZHeapRecord == sizeof(UndoRecordHeader) + 32,
				 "a new field of ZHeapRecord must be packed and parsed");

/* Returns the end.  The flags are told which fields are there. */
static char *
pack_header(char *out, uint8 *flags, const ZHeapRecord *record, UndoAddress address)
{
	if (FullTransactionIdIsValid(record->previous.xid) ||
		record->previous.address != InvalidUndoAddress)
	{
		*flags |= XLZ_CHANGE_HAS_PREVIOUS;
		out = UndoStoreNear(out, record->previous.xid.value, record->undo.xid.value);
		out = UndoStoreNear(out, record->previous.address, address);
	}
	out = UndoStoreNumber(out, record->sequence);
	out = UndoStoreNumber(out, record->position);
	if (record->cid != FirstCommandId)
	{
		*flags |= XLZ_CHANGE_HAS_CID;
		out = UndoStoreNumber(out, record->cid);
	}
	if (record->depth != 1)
	{
		*flags |= XLZ_CHANGE_HAS_DEPTH;
		out = UndoStoreNumber(out, record->depth);
	}
	if (record->undo.size != SizeOfZHeapRecord + record->entries_size)
	{
		*flags |= XLZ_CHANGE_HAS_TAIL;
		out = UndoStoreNumber(out, record->entries_size);
	}
	return out;
}

/*
 * Log an edit that has just been applied, and set the LSN of its page and of the
 * map's, if that was changed.  "append" is NULL if it has added no undo record.
 */
XLogRecPtr
zheap_log_edit(const ZHeapEdit *edit, ZHeapPageLog *log, const ZHeapLink *link,
			   UndoAppend *append, Buffer map, uint8 init_last_slot)
{
	const ZHeapRecord *record = zheap_edit_record(edit);
	char		header[PACKED_FIELDS * UNDO_MAX_NUMBER_SIZE];
	xl_zheap_change xlrec = {
		.flags = edit->link_only ? XLZ_CHANGE_LINK_ONLY : 0,
		.slot = edit->place.slot
	};
	XLogRecPtr	lsn;

	XLogBeginInsert();
	XLogRegisterData(&xlrec, sizeof(xlrec));
	if (init_last_slot != 0)
	{
		xlrec.flags |= XLZ_CHANGE_NEW_PAGE;
		XLogRegisterData(&init_last_slot, sizeof(init_last_slot));
	}
	if (!edit->has_undo)
	{
		xlrec.flags |= XLZ_CHANGE_HAS_LINK;
		XLogRegisterData(link, sizeof(ZHeapLink));
	}
	if (append != NULL)
	{
		xlrec.flags |= XLZ_CHANGE_HAS_UNDO;
		UndoRegisterAppend(append, ZHEAP_BLOCK_UNDO, true);
		XLogRegisterData(header, pack_header(header, &xlrec.flags, record, append->address) - header);
		XLogRegisterData(record->entries, record->undo.size - SizeOfZHeapRecord);
	}
	else
		XLogRegisterData(record->entries, record->entries_size);
	if (BufferIsValid(map))
		XLogRegisterBuffer(ZHEAP_BLOCK_MAP, map, 0);
	lsn = zheap_log_page(log, XLOG_ZHEAP_CHANGE, edit->new_bytes, edit->rows_size);

	if (BufferIsValid(map))
		PageSetLSN(BufferGetPage(map), lsn);
	return lsn;
}

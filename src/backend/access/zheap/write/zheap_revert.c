/*-------------------------------------------------------------------------
 *
 * zheap_revert.c
 *	  Takes the changes of aborted transactions off a page.
 *
 * Each undo record is taken back in one WAL record, which also unlinks and marks
 * it.  So it happens exactly once, whoever does it: a worker, VACUUM, or a
 * writer in its way.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_revert.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "access/zheap/write.h"
#include "access/zheap_xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/rel.h"

typedef struct Reverter
{
	Relation	rel;			/* NULL to change nothing */
	Buffer		buffer;
	bool		ended_only;
	bool		found;
	FullTransactionId last_aborted;
	UndoReader	reader;
} Reverter;

static void
log_revert(ZHeapPageLog *log, Buffer undo_buffer, const xl_zheap_revert *xlrec,
		   const ZHeapRecord *record)
{
	XLogRecPtr	lsn;

	XLogBeginInsert();
	XLogRegisterData(xlrec, SizeOfZHeapRevert);
	if (BufferIsValid(undo_buffer))
		XLogRegisterBuffer(ZHEAP_BLOCK_UNDO, undo_buffer, REGBUF_STANDARD);
	lsn = zheap_log_page(log, XLOG_ZHEAP_REVERT, record->entries, record->entries_size);

	if (BufferIsValid(undo_buffer))
		PageSetLSN(BufferGetPage(undo_buffer), lsn);
}

/*
 * A page that SET TABLESPACE has copied shares its records with the original.
 * If one of them aborts, so does the copy, and the mark is the original's to set.
 */
static bool
is_of_this_file(const ZHeapRecord *record, Buffer buffer)
{
	RelFileLocator locator;
	ForkNumber	fork;
	BlockNumber block;

	BufferGetTag(buffer, &locator, &fork, &block);
	return RelFileLocatorEquals(record->undo.locator, locator);
}

/* The page is about to become "result". */
static void
note_aborted_rows(Relation rel, Buffer buffer, Page result)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber offsets[ZHEAP_MAX_OFFSET];
	int			count = 0;

	for (OffsetNumber offset = PageGetMaxOffsetNumber(result); offset > 0; offset--)
	{
		if (ItemIdIsDead(PageGetItemId(result, offset)) && ItemIdIsNormal(PageGetItemId(page, offset)))
			offsets[count++] = offset;
	}
	zheap_note_deaths(rel, BufferGetBlockNumber(buffer), page, offsets, count, true);
}

static void
revert_record(Reverter *reverter, int slot, const ZHeapRecord *record,
			  UndoAddress address)
{
	Page		page = BufferGetPage(reverter->buffer);
	Buffer		undo_buffer = InvalidBuffer;
	PGAlignedBlock result;
	ZHeapPageLog log;
	xl_zheap_revert xlrec = {
		.link = slot == ZHEAP_SHARED_SLOT ? *ZHeapPageGetLink(page, slot) : record->previous,
		.undo_offset = UndoAddressOffset(address),
		.slot = slot
	};

	/* Work on a copy, so that damage is an error and not a panic. */
	memcpy(result.data, page, BLCKSZ);
	if (!zheap_apply_revert(result.data, slot, xlrec.link, record->entries,
							record->entries_size))
		zheap_report_bad_record(address);
	/* Invariant 3 */
	Assert(zheap_page_free_bytes(result.data) >= zheap_page_free_bytes(page));

	note_aborted_rows(reverter->rel, reverter->buffer, result.data);
	if (ZHeapPageGetMeta(page)->flags & ZHEAP_PAGE_HAS_REKEYED)
		zheap_note_old_keys(reverter->rel, BufferGetBlockNumber(reverter->buffer), page,
							record->entries, record->entries_size);

	/* The mark is proof for when the block has been truncated away. */
	if (is_of_this_file(record, reverter->buffer))
		undo_buffer = UndoLockRecord(address);

	zheap_log_prepare(&log, reverter->rel, reverter->buffer);
	START_CRIT_SECTION();
	memcpy(page, result.data, BLCKSZ);
	MarkBufferDirty(reverter->buffer);
	if (BufferIsValid(undo_buffer))
		UndoMarkReverted(undo_buffer, xlrec.undo_offset);

	if (RelationNeedsWAL(reverter->rel))
		log_revert(&log, undo_buffer, &xlrec, record);
	else if (BufferIsValid(undo_buffer) && RelationIsPermanent(reverter->rel))
		UndoLogReverted(undo_buffer, xlrec.undo_offset);
	END_CRIT_SECTION();

	if (BufferIsValid(undo_buffer))
		UnlockReleaseBuffer(undo_buffer);
}

static bool
has_aborted(Reverter *reverter, FullTransactionId xid, UndoAddress address)
{
	if (FullTransactionIdEquals(xid, reverter->last_aborted))
		return true;
	if (UndoGetXidStatus(xid, address) != UNDO_XID_ABORTED)
		return false;
	reverter->last_aborted = xid;
	return true;
}

/* Returns false if the record has to stay. */
static bool
revert_if_allowed(Reverter *reverter, int slot, const ZHeapRecord *record,
				  UndoAddress address)
{
	if (reverter->ended_only && TransactionIdIsInProgress(record->undo.top_xid))
		return false;
	reverter->found = true;
	if (reverter->rel == NULL)
		return false;
	revert_record(reverter, slot, record, address);
	return true;
}

/* Pop for as long as the head has aborted: a parent may lie behind a child. */
static void
revert_ordinary_chain(Reverter *reverter, int slot)
{
	ZHeapCursor cursor;
	const ZHeapRecord *record;

	zheap_cursor_start(&cursor, reverter->buffer, slot);
	while (!UndoIsFrozen(cursor.link.xid, cursor.link.address) &&
		   has_aborted(reverter, cursor.link.xid, cursor.link.address) &&
		   (record = zheap_cursor_read(&cursor, &reverter->reader)) != NULL &&
		   revert_if_allowed(reverter, slot, record, cursor.link.address))
		cursor.link = record->previous;
}

/* Does the record change a row in the set?  With "add", put its rows there. */
static bool
overlaps_rows(const ZHeapRecord *record, UndoAddress address, bits8 *rows, bool add)
{
	ZHeapEntries entries = zheap_entries_of(record, address);
	ZHeapEntry	entry;
	bool		overlaps = false;

	while (zheap_next_entry(&entries, &entry))
	{
		if (entry.kind == ZHEAP_ENTRY_LOCK)
			continue;
		overlaps |= zheap_set_has(rows, entry.offset);
		if (add)
			zheap_set_add(rows, entry.offset);
	}
	return overlaps;
}

/* How far back the shared chain may have aborted changes, in records. */
static uint32
reach_of_aborted(Reverter *reverter)
{
	ZHeapTenants tenants;
	ZHeapTenant tenant;
	uint32		reach = 0;

	zheap_tenants_begin(&tenants, reverter->buffer);
	while (zheap_tenants_next(&tenants, &tenant))
	{
		if (tenant.changes && tenant.distance > reach &&
			(tenant.is_family || has_aborted(reverter, tenant.xid, tenant.address)))
			reach = tenant.distance;
	}
	zheap_tenants_end(&tenants);
	return reach;
}

/*
 * A transaction may abort while we are at it.  Its older changes of a row must
 * then stay, as we have passed the newer ones.
 */
static void
revert_shared_chain(Reverter *reverter)
{
	ZHeapCursor cursor;
	const ZHeapRecord *record;
	UndoAddress address;
	bits8		passed[ZHEAP_OFFSET_SET_SIZE] = {0};

	zheap_cursor_start(&cursor, reverter->buffer, ZHEAP_SHARED_SLOT);
	cursor.window = reach_of_aborted(reverter);
	while ((record = zheap_cursor_next_shared(&cursor, &reverter->reader, &address)) != NULL)
	{
		if (!(record->undo.flags & (UNDO_RECORD_PASSIVE | UNDO_RECORD_REVERTED)) &&
			!(has_aborted(reverter, record->undo.xid, address) &&
			  is_of_this_file(record, reverter->buffer) &&
			  (reverter->rel == NULL || !overlaps_rows(record, address, passed, false)) &&
			  revert_if_allowed(reverter, ZHEAP_SHARED_SLOT, record, address)))
			overlaps_rows(record, address, passed, true);
	}
}

static bool
revert_chains(Reverter *reverter)
{
	int			last_slot = ZHeapPageGetLastSlot(BufferGetPage(reverter->buffer));

	for (int slot = ZHEAP_FIRST_SLOT; slot <= last_slot; slot++)
		revert_ordinary_chain(reverter, slot);
	UndoReaderRelease(&reverter->reader);
	revert_shared_chain(reverter);
	UndoReaderRelease(&reverter->reader);
	return reverter->found;
}

/*
 * Revert an initialized page that is locked exclusively, and say whether there
 * was anything to do.  Rows may move.  With ended_only, subtransactions wait for
 * their top level, as they must if "rel" is a stand-in.
 */
bool
zheap_revert_page(Relation rel, Buffer buffer, bool ended_only)
{
	Reverter	reverter = {.rel = rel,.buffer = buffer,.ended_only = ended_only};

	Assert(BufferIsExclusiveLocked(buffer));
	Assert(ended_only || !UndoIsStandIn(rel) || RelationUsesLocalBuffers(rel));

	return revert_chains(&reverter);
}

/* Would zheap_revert_page() find anything?  A shared lock is enough. */
bool
zheap_page_has_aborted(Buffer buffer)
{
	Reverter	reverter = {.buffer = buffer};

	return revert_chains(&reverter);
}

/*-------------------------------------------------------------------------
 *
 * zheap_storage.c
 *	  Creates, empties and copies a table's files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/maintenance/zheap_storage.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/maintenance.h"
#include "catalog/storage.h"

/* The caller's lock on the table must keep all writers out. */
static void
revert_all_pages(Relation rel)
{
	TableScanDesc scan = table_beginscan_strat(rel, SnapshotAny, 0, NULL, true, false);
	Buffer		buffer;

	while (BufferIsValid(buffer = zheap_scan_next_buffer((ZHeapScan) scan, ForwardScanDirection)))
	{
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		zheap_check_page(buffer);
		if (!PageIsNew(BufferGetPage(buffer)))
			zheap_revert_page(rel, buffer, false);
		UnlockReleaseBuffer(buffer);
	}
	table_endscan(scan);
}

/*
 * The table is temporary, or its file is new in this subtransaction.  In the latter
 * case workers would wait for the blocks that our aborted subtransactions changed
 * (undo's invariant J).
 */
void
zheap_nontransactional_truncate(Relation rel)
{
	if (UndoSubxactAborted && !RelationUsesLocalBuffers(rel))
		revert_all_pages(rel);
	RelationTruncate(rel, 0);
}

/* Undo names the old file, so nobody would roll back in the copy. */
void
zheap_copy_data(Relation rel, const RelFileLocator *locator)
{
	UndoKeepWorkersFrom(rel->rd_locator);
	revert_all_pages(rel);
	GetHeapamTableAmRoutine()->relation_copy_data(rel, locator);
	if (!RelationUsesLocalBuffers(rel))
		zheap_backlog_add(*locator, GetTopTransactionId(), undo_discard_delay);
}

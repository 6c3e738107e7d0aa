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

#include "access/multixact.h"
#include "access/zheap/maintenance.h"
#include "catalog/storage.h"

/* Pages hold 64-bit xids and no MultiXacts, so there is nothing to freeze. */
void
zheap_set_new_filelocator(Relation rel, const RelFileLocator *locator, char persistence,
						  TransactionId *freeze_xid, MultiXactId *min_multi)
{
	GetHeapamTableAmRoutine()->relation_set_new_filelocator(rel, locator, persistence,
															freeze_xid, min_multi);
	*freeze_xid = InvalidTransactionId;
	*min_multi = InvalidMultiXactId;
}

void
zheap_nontransactional_truncate(Relation rel)
{
	RelationTruncate(rel, 0);
}

/* Undo names the old file, so nobody would roll back in the copy. */
void
zheap_copy_data(Relation rel, const RelFileLocator *locator)
{
	TableScanDesc scan = table_beginscan_strat(rel, SnapshotAny, 0, NULL, true, false);
	Buffer		buffer;

	UndoKeepWorkersFrom(rel->rd_locator);
	while (BufferIsValid(buffer = zheap_scan_next_buffer((ZHeapScan) scan, ForwardScanDirection)))
	{
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		zheap_check_page(buffer);
		if (!PageIsNew(BufferGetPage(buffer)))
			zheap_revert_page(rel, buffer, false);
		UnlockReleaseBuffer(buffer);
	}
	table_endscan(scan);

	GetHeapamTableAmRoutine()->relation_copy_data(rel, locator);
}

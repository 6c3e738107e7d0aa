/*-------------------------------------------------------------------------
 *
 * zheap_roster.c
 *	  Finds the records of the shared chain that may be unfinished.
 *
 * They lie within the window that the records' depths give (invariant 6).  But one
 * transaction that stays open keeps the window open too, however many pass through
 * meanwhile.  So a writer that had to read many records leaves a roster of the
 * unfinished ones, and nobody reads past that.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/mvcc/zheap_roster.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/mvcc.h"

/*
 * The page must stay locked until zheap_tenants_end(), and no other undo be read
 * meanwhile.
 */
void
zheap_tenants_begin(ZHeapTenants *tenants, Buffer buffer)
{
	memset(tenants, 0, sizeof(ZHeapTenants));
	zheap_cursor_start(&tenants->cursor, buffer, ZHEAP_SHARED_SLOT);
}

void
zheap_tenants_end(ZHeapTenants *tenants)
{
	UndoReaderRelease(&tenants->reader);
}

static bool
next_in_roster(ZHeapTenants *tenants, ZHeapTenant *tenant)
{
	const char *locks = tenants->roster + SizeOfZHeapRosterItem;
	ZHeapRosterItem item;

	if (tenants->roster == tenants->roster_end)
		return false;
	if (locks > tenants->roster_end)
		zheap_report_bad_record(tenants->address);
	memcpy(&item, tenants->roster, SizeOfZHeapRosterItem);
	if (item.locks_size > tenants->roster_end - locks)
		zheap_report_bad_record(tenants->address);
	tenants->roster = locks + item.locks_size;

	tenant->xid = item.xid;
	tenant->top_xid = item.top_xid;
	tenant->address = tenants->address;
	tenant->distance = tenants->nrecords + item.distance;
	tenant->from_roster = true;
	tenant->is_family = item.is_family != 0;
	tenant->changes = item.locks_size == 0;
	tenant->locks = (ZHeapEntries)
	{
		locks, tenants->roster, tenants->address
	};
	return true;
}

/*
 * Returns false after the last.  A tenant from a roster may have been reverted
 * since; any may have ended.
 */
bool
zheap_tenants_next(ZHeapTenants *tenants, ZHeapTenant *tenant)
{
	while (tenants->roster == NULL)
	{
		const ZHeapRecord *record = zheap_cursor_next_shared(&tenants->cursor, &tenants->reader,
															 &tenants->address);

		if (record == NULL)
			return false;
		tenants->nrecords++;
		if (record->undo.flags & ZHEAP_RECORD_ROSTER)
		{
			tenants->roster = (const char *) record + zheap_roster_offset(record);
			tenants->roster_end = (const char *) record + record->undo.size;
		}
		if (record->undo.flags & (UNDO_RECORD_REVERTED | ZHEAP_RECORD_HISTORY))
			continue;

		/* History aside, the passive records are those that only lock. */
		tenant->xid = record->undo.xid;
		tenant->top_xid = record->undo.top_xid;
		tenant->address = tenants->address;
		tenant->distance = tenants->nrecords;
		tenant->from_roster = tenant->is_family = false;
		tenant->changes = !(record->undo.flags & UNDO_RECORD_PASSIVE);
		tenant->locks = zheap_entries_of(record, tenants->address);
		return true;
	}
	return next_in_roster(tenants, tenant);
}

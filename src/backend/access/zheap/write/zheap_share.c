/*-------------------------------------------------------------------------
 *
 * zheap_share.c
 *	  What a writer must know of the shared chain's other tenants.
 *
 * A new record's depth has to cover every record that is unfinished (invariant 6).
 * If finding those took many reads, it also gets a roster of them; see
 * mvcc/zheap_roster.c.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_share.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/write.h"
#include "lib/stringinfo.h"

/* A roster must spare this many reads, and may cost this much for each. */
#define ROSTER_MIN_RECORDS		16
#define ROSTER_BYTES_PER_RECORD 16

/* One transaction's unfinished changes, or else one xid's locks. */
typedef struct RosterDraft
{
	ZHeapRosterItem item;
	StringInfoData locks;
} RosterDraft;

typedef struct SharedSurvey
{
	List	   *drafts;
	uint32		nrecords;		/* that were read */
	bool		met_aborted;	/* changes, which may be on the page still */
	bool		roster_is_stale;	/* it has some of those */
} SharedSurvey;

/* Does the shared chain hold changes of ours? */
bool
zheap_has_shared_changes(Buffer buffer)
{
	FullTransactionId top = GetTopFullTransactionId();
	ZHeapTenants tenants;
	ZHeapTenant tenant;
	bool		found = false;

	if (FullTransactionIdPrecedes(ZHeapPageGetLink(BufferGetPage(buffer), ZHEAP_SHARED_SLOT)->xid,
								  top))
		return false;

	zheap_tenants_begin(&tenants, buffer);
	while (!found && zheap_tenants_next(&tenants, &tenant))
		found = tenant.changes && zheap_xid_is_mine(tenant.xid);
	zheap_tenants_end(&tenants);
	return found;
}

static RosterDraft *
find_draft(const SharedSurvey *survey, const ZHeapTenant *tenant)
{
	foreach_ptr(RosterDraft, draft, survey->drafts)
	{
		if (tenant->changes ? draft->locks.data == NULL && draft->item.top_xid == tenant->top_xid :
			draft->locks.data != NULL && FullTransactionIdEquals(draft->item.xid, tenant->xid))
			return draft;
	}
	return NULL;
}

static bool
is_unfinished(SharedSurvey *survey, const ZHeapTenant *tenant, bool keep_aborted)
{
	UndoXidStatus status = UndoGetXidStatus(tenant->xid, tenant->address);

	if (status == UNDO_XID_RUNNING || status == UNDO_XID_MINE)
		return true;
	if (!tenant->changes || status == UNDO_XID_FROZEN ||
		(status == UNDO_XID_COMMITTED && !tenant->is_family))
		return false;

	survey->met_aborted = true;
	survey->roster_is_stale |= tenant->from_roster && !keep_aborted;
	return keep_aborted;
}

static void
run_survey(SharedSurvey *survey, Buffer buffer, bool keep_aborted)
{
	ZHeapTenants tenants;
	ZHeapTenant tenant;

	memset(survey, 0, sizeof(SharedSurvey));
	zheap_tenants_begin(&tenants, buffer);
	while (zheap_tenants_next(&tenants, &tenant))
	{
		RosterDraft *draft;

		if (!is_unfinished(survey, &tenant, keep_aborted))
			continue;

		draft = find_draft(survey, &tenant);
		if (draft == NULL)
		{
			draft = palloc0_object(RosterDraft);
			draft->item.xid = tenant.xid;
			draft->item.top_xid = tenant.top_xid;
			if (!tenant.changes)
				initStringInfoExt(&draft->locks, 16);
			survey->drafts = lappend(survey->drafts, draft);
		}
		if (tenant.is_family || !FullTransactionIdEquals(draft->item.xid, tenant.xid))
		{
			draft->item.is_family = true;
			draft->item.xid = FullTransactionIdFromAllowableAt(tenant.xid, tenant.top_xid);
		}
		draft->item.distance = Max(draft->item.distance, tenant.distance);
		if (!tenant.changes)
			appendBinaryStringInfo(&draft->locks, tenant.locks.next,
								   tenant.locks.end - tenant.locks.next);
	}
	survey->nrecords = tenants.nrecords;
	zheap_tenants_end(&tenants);
}

static void
free_survey(SharedSurvey *survey)
{
	foreach_ptr(RosterDraft, draft, survey->drafts)
	{
		if (draft->locks.data != NULL)
			pfree(draft->locks.data);
	}
	list_free_deep(survey->drafts);
}

static void
write_roster(ZHeapPlace *place, const SharedSurvey *survey)
{
	char	   *out = place->roster;

	foreach_ptr(RosterDraft, draft, survey->drafts)
	{
		draft->item.locks_size = draft->locks.len;
		memcpy(out, &draft->item, SizeOfZHeapRosterItem);
		out += SizeOfZHeapRosterItem;
		if (draft->locks.len > 0)
			memcpy(out, draft->locks.data, draft->locks.len);
		out += draft->locks.len;
	}
	place->roster_size = out - place->roster;
}

/*
 * Give a place in the shared chain its depth, and perhaps a roster.  The page must
 * be locked exclusively; aborted changes may be reverted.
 */
void
zheap_survey_shared(ZHeapPlace *place, Relation rel, Buffer buffer)
{
	SharedSurvey survey;
	int64		size = 0;

	Assert(BufferIsExclusiveLocked(buffer));
	Assert(place->slot == ZHEAP_SHARED_SLOT);

	/*
	 * A roster does not tell whether an aborted change has been reverted
	 * since. See to it that it has.  That fails only for a transaction in
	 * mid-abort.
	 */
	run_survey(&survey, buffer, false);
	if (survey.met_aborted)
	{
		zheap_revert_page(rel, buffer, false);
		if (zheap_page_has_aborted(buffer))
		{
			free_survey(&survey);
			run_survey(&survey, buffer, true);
		}
	}

	foreach_ptr(RosterDraft, draft, survey.drafts)
	{
		place->depth = Max(place->depth, draft->item.distance + 1);
		size += SizeOfZHeapRosterItem + draft->locks.len;
	}

	if (size <= ZHEAP_MAX_ROSTER_SIZE &&
		(survey.roster_is_stale ||
		 (survey.nrecords >= ROSTER_MIN_RECORDS && place->depth > ROSTER_MIN_RECORDS &&
		  size <= (int64) survey.nrecords * ROSTER_BYTES_PER_RECORD)))
		write_roster(place, &survey);
	free_survey(&survey);
}

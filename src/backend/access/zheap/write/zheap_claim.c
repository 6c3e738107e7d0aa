/*-------------------------------------------------------------------------
 *
 * zheap_claim.c
 *	  What update, delete and lock share: finding out whether a version of a row
 *	  can be had, and waiting for those who stand in the way.
 *
 *	examine		lock the page, and read the version and the row's lockers
 *	judge		TM_Ok, a failure, or TM_BeingModified with xids to wait for
 *	queue, wait	unlock the page and sleep; then examine again
 *
 * Verdicts and waits are heap's (README.tuplock).  What heap reads in the xmax
 * of the caller's version is here the oldest change that the caller does not
 * see.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_claim.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/write.h"
#include "common/int.h"
#include "miscadmin.h"
#include "utils/rel.h"

/* The mode of the heavyweight lock that waiters for a row queue on. */
static const LOCKMODE queue_modes[] = {
	[LockTupleKeyShare] = AccessShareLock,
	[LockTupleShare] = RowShareLock,
	[LockTupleNoKeyExclusive] = ExclusiveLock,
	[LockTupleExclusive] = AccessExclusiveLock,
};

/* Without an MVCC snapshot, the version is the newest before this command. */
void
zheap_claim_begin(ZHeapClaim *claim, Relation rel, const ItemPointerData *tid,
				  Snapshot snapshot, CommandId cid, XLTW_Oper operation)
{
	if (unlikely(zheap_has_pending()) && zheap_find_pending(rel, tid) != NULL)
		InterruptTableBatch();

	zheap_edit_open(&claim->edit, rel, true);
	claim->tid = *tid;
	claim->vision = snapshot != NULL && IsMVCCSnapshot(snapshot) ?
		zheap_snapshot_vision(snapshot) : zheap_latest_vision(cid);
	claim->vision.exact_status = true;
	claim->operation = operation;
	claim->skips_key_shares = false;
	claim->queued = false;
	claim->lockers = claim->blockers = NIL;
}

static void
forget_findings(ZHeapClaim *claim)
{
	list_free_deep(claim->lockers);
	list_free(claim->blockers);
	claim->lockers = claim->blockers = NIL;
	claim->held = -1;
}

/* Leaves the page locked, and the row without aborted changes. */
void
zheap_claim_examine(ZHeapClaim *claim)
{
	ZHeapEdit  *edit = &claim->edit;
	OffsetNumber offset = ItemPointerGetOffsetNumber(&claim->tid);

	forget_findings(claim);
	for (;;)
	{
		zheap_edit_unlock(edit);
		CHECK_FOR_INTERRUPTS();
		zheap_edit_lock(edit, zheap_block_of(&claim->tid));
		claim->found = zheap_read_row(edit->buffer, offset, &claim->vision,
									  &claim->scratch, &claim->reading);
		if (!claim->found || !claim->reading.has_aborted)
			break;

		/* A transaction in mid-abort may still lie on top of its own changes. */
		if (!zheap_revert_page(edit->rel, edit->buffer, false) &&
			(claim->reading.nunseen == 0 || claim->reading.newest.status != UNDO_XID_RUNNING))
			zheap_report_corruption(edit->buffer,
									psprintf(_("An aborted change of row %u cannot be rolled back."),
											 offset));
	}

	if (claim->found && (claim->reading.page_state & ZHEAP_LOCKED))
		claim->lockers = zheap_find_lockers(edit->buffer, offset);
	if (claim->found)
		claim->lockers = zheap_add_holders(claim->lockers, edit->rel, edit->block, offset,
										   claim->skips_key_shares);
	foreach_ptr(ZHeapLocker, locker, claim->lockers)
	{
		if (locker->mine)
			claim->held = Max(claim->held, (int) locker->mode);
	}
}

/* The failure that a change of ours, or a committed one, amounts to. */
TM_Result
zheap_claim_report(const ZHeapClaim *claim, const ZHeapStep *step, TM_FailureData *tmfd)
{
	tmfd->ctid = step->entry.kind == ZHEAP_ENTRY_MOVE ? step->u.new_tid : claim->tid;
	tmfd->xmax = XidFromFullTransactionId(step->link.xid);
	tmfd->cmax = step->status == UNDO_XID_MINE ? step->cid : InvalidCommandId;

	if (step->status == UNDO_XID_MINE)
		return TM_SelfModified;
	return step->entry.kind == ZHEAP_ENTRY_DELETE ? TM_Deleted : TM_Updated;
}

/* The same for a row that is gone even in the caller's eyes. */
TM_Result
zheap_claim_report_gone(ZHeapClaim *claim, TM_FailureData *tmfd)
{
	ZHeapStep	step;

	if (claim->found &&
		zheap_last_change(claim->edit.buffer, ItemPointerGetOffsetNumber(&claim->tid), &step))
		return zheap_claim_report(claim, &step, tmfd);

	tmfd->ctid = claim->tid;
	tmfd->xmax = InvalidTransactionId;
	tmfd->cmax = InvalidCommandId;
	return TM_Deleted;
}

/* Add the lockers that conflict with this mode to the blockers. */
TM_Result
zheap_claim_judge_lockers(ZHeapClaim *claim, LockTupleMode mode)
{
	foreach_ptr(ZHeapLocker, locker, claim->lockers)
	{
		if (!locker->mine && zheap_modes_conflict(locker->mode, mode))
			claim->blockers = lappend_xid(claim->blockers,
										  XidFromFullTransactionId(locker->xid));
	}
	return claim->blockers != NIL ? TM_BeingModified : TM_Ok;
}

/* For a mode that conflicts with every change, which is all but KEY SHARE. */
TM_Result
zheap_claim_judge(ZHeapClaim *claim, LockTupleMode mode, TM_FailureData *tmfd)
{
	const ZHeapReading *reading = &claim->reading;

	Assert(claim->edit.locked);

	if (!claim->found || reading->deleted)
	{
		TM_Result	result = zheap_claim_report_gone(claim, tmfd);

		return result == TM_SelfModified ? TM_Invisible : result;
	}
	if (reading->unborn)
		return TM_Invisible;

	if (reading->nunseen > 0)
	{
		TM_Result	result = zheap_claim_report(claim, &reading->oldest, tmfd);

		if (reading->oldest.status != UNDO_XID_RUNNING)
			return result;
		claim->blockers = list_make1_xid(tmfd->xmax);
	}
	return zheap_claim_judge_lockers(claim, mode);
}

/* Returns false if the policy is to skip. */
static bool
cannot_wait(const ZHeapClaim *claim, LockWaitPolicy policy)
{
	if (policy == LockWaitError)
		ereport(ERROR,
				(errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				 errmsg("could not obtain lock on row in relation \"%s\"",
						RelationGetRelationName(claim->edit.rel))));
	return false;
}

/*
 * Take our place among the examined version's waiters.  Whoever has a hold on
 * the row goes ahead of them, as they may be waiting for it.  Returns false to
 * skip.
 */
bool
zheap_claim_queue(ZHeapClaim *claim, LockTupleMode mode, LockWaitPolicy policy)
{
	ZHeapVersion *examined = &claim->reading.version;
	ItemPointerData version;
	bool		has_queue;

	Assert(claim->edit.locked);

	if (claim->held >= 0 || zheap_version_is_mine(examined, &claim->tid))
	{
		zheap_edit_unlock(&claim->edit);
		return true;
	}

	zheap_version_resolve(examined, &claim->tid);
	has_queue = zheap_choose_queue(claim->edit.rel, &claim->tid, examined->origin, &version);
	zheap_edit_unlock(&claim->edit);
	if (claim->queued && has_queue && ItemPointerEquals(&claim->queued_tid, &version))
		return true;

	if (claim->queued)
		UnlockTuple(claim->edit.rel, &claim->queued_tid, claim->queued_mode);
	claim->queued = false;
	if (!has_queue)
		return true;

	claim->queued_tid = version;
	claim->queued_mode = queue_modes[mode];
	if (policy == LockWaitBlock)
		LockTuple(claim->edit.rel, &version, claim->queued_mode);
	else if (!ConditionalLockTuple(claim->edit.rel, &version, claim->queued_mode,
								   policy == LockWaitError && log_lock_failures))
	{
		zheap_forget_queue();
		return cannot_wait(claim, policy);
	}
	claim->queued = true;
	return true;
}

static int
compare_xids(const ListCell *a, const ListCell *b)
{
	return pg_cmp_u32(lfirst_xid(a), lfirst_xid(b));
}

/* Wait for the blockers, in the order of a MultiXact.  Returns false to skip. */
bool
zheap_claim_wait(ZHeapClaim *claim, LockWaitPolicy policy)
{
	zheap_edit_unlock(&claim->edit);
	Assert(NoPageIsLockedByMe());
	list_sort(claim->blockers, compare_xids);

	foreach_xid(xid, claim->blockers)
	{
		if (policy == LockWaitBlock)
			XactLockTableWait(xid, claim->edit.rel, &claim->tid, claim->operation);
		else if (!ConditionalXactLockTableWait(xid, policy == LockWaitError && log_lock_failures))
			return cannot_wait(claim, policy);
	}
	return true;
}

/* After TM_Ok: record a lock, unless we have one as strong. */
void
zheap_claim_lock(ZHeapClaim *claim, LockTupleMode mode, CommandId cid)
{
	ZHeapEntry	entry = {
		.kind = ZHEAP_ENTRY_LOCK,
		.mode = mode,
		.offset = ItemPointerGetOffsetNumber(&claim->tid)
	};

	Assert(claim->edit.locked && claim->found && claim->blockers == NIL);

	/* Our change of the row keeps off whoever a shared lock would. */
	if (claim->held >= (int) mode ||
		(mode <= LockTupleShare && zheap_reading_exists(&claim->reading) &&
		 zheap_version_is_mine(&claim->reading.version, &claim->tid)) ||
		zheap_hold_lock(claim->edit.rel, &claim->tid, mode))
		return;
	zheap_edit_begin(&claim->edit, cid, 0);
	zheap_edit_add(&claim->edit, &entry);
	zheap_edit_commit(&claim->edit);
}

/* Unlock the page too.  The claim can then be examined again. */
void
zheap_claim_leave_queue(ZHeapClaim *claim)
{
	zheap_edit_unlock(&claim->edit);
	if (claim->queued)
	{
		zheap_forget_queue();
		UnlockTuple(claim->edit.rel, &claim->queued_tid, claim->queued_mode);
	}
	claim->queued = false;
}

/* Release everything.  Locks that the claim has recorded stay. */
void
zheap_claim_end(ZHeapClaim *claim)
{
	zheap_claim_leave_queue(claim);
	zheap_edit_close(&claim->edit);
	forget_findings(claim);
}

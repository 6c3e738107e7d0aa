/*-------------------------------------------------------------------------
 *
 * zheap_lock.c
 *	  Locks a row, or its latest version.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_lock.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/write.h"
#include "utils/injection_point.h"

typedef struct LockRequest
{
	ZHeapClaim	claim;
	CommandId	cid;
	LockTupleMode mode;
	LockWaitPolicy policy;
	TupleTableSlot *slot;
	TM_FailureData *tmfd;
	bool		wants_newest;	/* as of when the wait begins */
	Snapshot	wait_began;
} LockRequest;

static void
move_claim(ZHeapClaim *claim, ZHeapTrail *trail, ItemPointerData tid)
{
	zheap_check_move(trail, claim->edit.rel, claim->edit.buffer, &tid);
	zheap_claim_leave_queue(claim);
	claim->tid = tid;
	if (zheap_has_pending() && zheap_find_pending(claim->edit.rel, &tid) != NULL)
		InterruptTableBatch();
}

static void
return_version(LockRequest *request)
{
	const ZHeapClaim *claim = &request->claim;

	if (claim->found)
		zheap_slot_store(request->slot, claim->edit.rel, &claim->tid, &claim->reading);
}

/*
 * KEY SHARE passes over updates that leave the key alone.  *later is set if the
 * blocker concerns a later version than the claim's.
 */
static TM_Result
judge_key_share(ZHeapClaim *claim, TM_FailureData *tmfd, bool *later)
{
	const ZHeapReading *reading = &claim->reading;
	TM_Result	result;

	*later = reading->nunseen > 0;
	if (!reading->key_changed)
		return zheap_claim_judge_lockers(claim, LockTupleKeyShare);

	result = zheap_claim_report(claim, &reading->key_change, tmfd);
	if (reading->key_change.status != UNDO_XID_RUNNING)
		return result;

	*later = reading->key_change.link.address != reading->oldest.link.address;
	claim->blockers = list_make1_xid(tmfd->xmax);
	return TM_BeingModified;
}

static TM_Result
judge_lock(LockRequest *request, bool *later)
{
	ZHeapClaim *claim = &request->claim;
	const ZHeapReading *reading = &claim->reading;

	*later = false;
	if (request->mode == LockTupleKeyShare && claim->found &&
		zheap_reading_exists(reading) &&
		(reading->nunseen == 0 || reading->oldest.status != UNDO_XID_MINE))
		return judge_key_share(claim, request->tmfd, later);
	return zheap_claim_judge(claim, request->mode, request->tmfd);
}

/* Has the examined row gone elsewhere, in a change that we do not see? */
static bool
has_moved(const ZHeapClaim *claim)
{
	return claim->reading.nunseen > 0 &&
		claim->reading.newest.entry.kind == ZHEAP_ENTRY_MOVE &&
		!ItemPointerIndicatesMovedPartitions(&claim->reading.newest.u.new_tid);
}

/* Having locked a row for KEY SHARE, lock it wherever it has moved since. */
static TM_Result
lock_successors(LockRequest *request)
{
	ZHeapClaim *claim = &request->claim;
	ZHeapTrail	trail = {0};

	while (has_moved(claim))
	{
		TransactionId mover = claim->reading.newest.top_xid;
		TM_Result	result;
		bool		later;

		move_claim(claim, &trail, claim->reading.newest.u.new_tid);
		INJECTION_POINT("zheap-lock-before-successor", NULL);

		/* The insertion must stay unseen, even if the mover commits now. */
		claim->vision.cutoff = InvalidFullTransactionId;
		do
		{
			zheap_claim_examine(claim);

			/* If the mover has aborted, anything may be here by now. */
			if (!claim->found || !claim->reading.unborn ||
				claim->reading.oldest.top_xid != mover)
				return TM_Ok;
			result = judge_key_share(claim, request->tmfd, &later);
		} while (result == TM_BeingModified && zheap_claim_wait(claim, LockWaitBlock));

		if (result != TM_Ok)
			return result;
		zheap_claim_lock(claim, request->mode, request->cid);
	}
	return TM_Ok;
}

/* Like heap, wait for one version, and fail if it is replaced meanwhile. */
static void
settle_on_version(LockRequest *request)
{
	ZHeapClaim *claim = &request->claim;

	zheap_edit_unlock(&claim->edit);
	request->wait_began = RegisterSnapshot(GetLatestSnapshot());
	claim->vision = zheap_snapshot_vision(request->wait_began);
	claim->vision.cid = request->cid;
	claim->vision.exact_status = true;
}

/* Lock the version that the claim's vision picks, and put it in the slot. */
static TM_Result
lock_version(LockRequest *request)
{
	ZHeapClaim *claim = &request->claim;
	TM_Result	result;

	for (;;)
	{
		bool		later;

		zheap_claim_examine(claim);
		result = judge_lock(request, &later);
		if (result != TM_BeingModified)
			break;

		if (request->wants_newest && request->wait_began == NULL)
		{
			settle_on_version(request);
			continue;
		}

		/* Like heap, wait for a later version whatever the policy. */
		if (later)
			zheap_claim_wait(claim, LockWaitBlock);
		else if (!zheap_claim_queue(claim, request->mode, request->policy) ||
				 !zheap_claim_wait(claim, request->policy))
			return TM_WouldBlock;
	}

	return_version(request);
	if (result != TM_Ok)
		return result;

	zheap_claim_lock(claim, request->mode, request->cid);
	zheap_slot_note_locked(request->slot);
	return lock_successors(request);
}

static void
check_same_partition(const ItemPointerData *tid)
{
	if (ItemPointerIndicatesMovedPartitions(tid))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("tuple to be locked was already moved to another partition due to concurrent update")));
}

/* Bring the claim to the row's last committed version, outside the queue. */
static TM_Result
find_last_version(LockRequest *request)
{
	ZHeapClaim *claim = &request->claim;
	const ZHeapReading *reading = &claim->reading;
	TM_FailureData *tmfd = request->tmfd;
	ZHeapTrail	trail = {0};

	zheap_claim_leave_queue(claim);
	claim->vision = zheap_latest_vision(request->cid);

	for (;;)
	{
		zheap_claim_examine(claim);

		if (!claim->found || reading->deleted)
		{
			zheap_claim_report_gone(claim, tmfd);
			if (ItemPointerEquals(&tmfd->ctid, &claim->tid))
				return TM_Deleted;
			check_same_partition(&tmfd->ctid);
			move_claim(claim, &trail, tmfd->ctid);
			continue;
		}
		if (reading->nunseen == 0)
			return TM_Ok;

		/* Of our own changes, the last one decides. */
		if (reading->newest.status == UNDO_XID_MINE)
		{
			zheap_claim_report(claim, &reading->newest, tmfd);
			if (reading->newest.entry.kind != ZHEAP_ENTRY_MOVE)
				return reading->newest.entry.kind == ZHEAP_ENTRY_DELETE ?
					TM_Deleted : TM_SelfModified;
			check_same_partition(&tmfd->ctid);
			move_claim(claim, &trail, tmfd->ctid);
			continue;
		}

		zheap_claim_report(claim, &reading->oldest, tmfd);
		claim->blockers = list_make1_xid(tmfd->xmax);
		if (!zheap_claim_wait(claim, request->policy))
			return TM_WouldBlock;
	}
}

/*
 * SnapshotSelf asks for the newest version even if this command made it, as ON
 * CONFLICT does.  Such a version is returned, with TM_Invisible.
 */
TM_Result
zheap_tuple_lock(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
				 CommandId cid, LockTupleMode mode, LockWaitPolicy policy, uint8 flags,
				 TM_FailureData *tmfd)
{
	LockRequest request;
	ItemPointerData locked_tid = *tid;
	TM_Result	result;

	request.cid = cid;
	request.mode = mode;
	request.policy = policy;
	request.slot = slot;
	request.tmfd = tmfd;
	request.wants_newest = snapshot == SnapshotSelf;
	request.wait_began = NULL;
	zheap_prepare_to_hold(rel, zheap_block_of(tid));
	zheap_claim_begin(&request.claim, rel, tid, snapshot, cid, XLTW_Lock);
	request.claim.skips_key_shares = mode != LockTupleExclusive;

	tmfd->traversed = false;
	while ((result = lock_version(&request)) == TM_Updated &&
		   (flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION))
	{
		tmfd->traversed = true;
		request.claim.operation = XLTW_FetchUpdated;
		result = find_last_version(&request);
		request.claim.operation = XLTW_Lock;
		if (result != TM_Ok)
			break;
		locked_tid = request.claim.tid;
		zheap_edit_unlock(&request.claim.edit);
		INJECTION_POINT("zheap-lock-after-last-version", NULL);
	}

	/* After a failure MERGE tries again, from a row that its snapshot sees. */
	if (result == TM_Ok)
		*tid = locked_tid;

	if (request.wants_newest && (result == TM_SelfModified || result == TM_Invisible))
	{
		request.claim.vision = zheap_latest_vision(InvalidCommandId);
		zheap_claim_examine(&request.claim);
		return_version(&request);
		result = TM_Invisible;
	}

	zheap_claim_end(&request.claim);
	UnregisterSnapshot(request.wait_began);
	return result;
}

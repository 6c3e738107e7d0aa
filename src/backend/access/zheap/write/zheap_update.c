/*-------------------------------------------------------------------------
 *
 * zheap_update.c
 *	  Updates and deletes a row.
 *
 * An update is in place unless the row outgrows its page, or an index that it changes
 * needs a new TID.  Then the row moves: a new row is inserted, and the old one is removed
 * with an entry that leads to it.  Only one page is ever locked, so the new row
 * may come first, and is withdrawn if the old one is lost to us meanwhile.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_update.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "access/zheap/write.h"
#include "pgstat.h"
#include "utils/injection_point.h"

typedef struct Update
{
	ZHeapClaim	claim;
	CommandId	cid;
	TupleTableSlot *slot;
	uint64		changed;		/* ZHEAP_ROLE_* */
	List	   *indexes;		/* OIDs of those that it rekeys, or moves for */
	uint32		keys_clear_at;	/* the page's sequence when they were found
								 * unambiguous */
	bool		locked_first;	/* the row, so as to let go of the page */
	LockTupleMode mode;
	bool		wants_stamp;
	bool		must_move;		/* whatever it changes */
	HeapTuple	old_tuple;		/* made only if it is needed */
	bool		toasted;
	bool		deferrable;
	bool		deferred;
	ZHeapNewRow new_row;		/* its TID is valid once it has one */
	ZHeapRowBuffer buffer;
} Update;

static bool
passes_crosscheck(ZHeapClaim *claim, Snapshot crosscheck, TM_FailureData *tmfd)
{
	ZHeapVision vision = zheap_snapshot_vision(crosscheck);
	ZHeapRowBuffer scratch;
	ZHeapReading reading;

	zheap_read_row(claim->edit.buffer, ItemPointerGetOffsetNumber(&claim->tid),
				   &vision, &scratch, &reading);
	if (reading.nunseen == 0)
		return true;

	tmfd->ctid = claim->tid;
	tmfd->xmax = XidFromFullTransactionId(reading.newest.link.xid);
	tmfd->cmax = InvalidCommandId;
	return false;
}

/* Judge an examined claim.  Returns false, having waited, to have it retried. */
static bool
decide_claim(ZHeapClaim *claim, LockTupleMode mode, Snapshot crosscheck, bool wait,
			 TM_FailureData *tmfd, TM_Result *result)
{
	*result = zheap_claim_judge(claim, mode, tmfd);

	if (*result == TM_Invisible && claim->vision.snapshot != NULL)
		zheap_report_lost_row(claim->edit.buffer, &claim->tid);
	if (*result == TM_Invisible)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 claim->operation == XLTW_Update ?
				 errmsg("attempted to update invisible tuple") :
				 errmsg("attempted to delete invisible tuple")));

	if (*result == TM_BeingModified && wait)
	{
		zheap_claim_queue(claim, mode, LockWaitBlock);
		zheap_claim_wait(claim, LockWaitBlock);
		return false;
	}

	if (*result == TM_Ok && crosscheck != InvalidSnapshot &&
		!passes_crosscheck(claim, crosscheck, tmfd))
		*result = TM_Updated;
	if (*result == TM_Ok)
		zheap_check_conflict_in(claim->edit.rel, &claim->tid, claim->reading.row,
								claim->reading.length);
	return true;
}

/* As in heap, an update under FOR UPDATE counts as a change of the key. */
static ZHeapEntry
entry_for(const ZHeapClaim *claim, ZHeapEntryKind kind, LockTupleMode mode)
{
	ZHeapEntry	entry = {
		.kind = kind,
		.mode = Max((int) mode, claim->held),
		.offset = ItemPointerGetOffsetNumber(&claim->tid),
		.previous_slot = claim->reading.page_state & ZHEAP_SLOT_MASK,
		.unlocks = claim->lockers == NIL
	};

	return entry;
}

static HeapTuple
old_tuple_of(const ZHeapClaim *claim)
{
	return zheap_row_to_heap(claim->edit.rel, &claim->tid, claim->reading.row,
							 claim->reading.length);
}

static void
add_removal(ZHeapClaim *claim, LockTupleMode mode, const ItemPointerData *new_tid, bool lends)
{
	ZHeapEntry	entry = entry_for(claim, new_tid ? ZHEAP_ENTRY_MOVE : ZHEAP_ENTRY_DELETE,
								  mode);

	entry.data = (const char *) new_tid;
	entry.size = new_tid ? sizeof(ItemPointerData) : 0;
	if (lends)
		entry.annex = zheap_get_row(claim->edit.buffer, entry.offset, &entry.annex_size);
	zheap_edit_add(&claim->edit, &entry);
}

static void
delete_row(ZHeapClaim *claim, CommandId cid, bool changing_partition, bool deferrable)
{
	ZHeapEntry	entry = entry_for(claim, ZHEAP_ENTRY_DELETE, LockTupleExclusive);
	ItemPointerData elsewhere;

	if (deferrable && zheap_defer_change(&claim->edit, &entry, cid, NULL, 0))
		return;

	ItemPointerSetMovedPartitions(&elsewhere);
	zheap_edit_begin(&claim->edit, cid, 0);
	add_removal(claim, LockTupleExclusive, changing_partition ? &elsewhere : NULL, false);
	zheap_edit_commit(&claim->edit);
}

/* The snapshot picks the version; see TABLE_AM_UPDATES_IN_PLACE. */
TM_Result
zheap_tuple_delete_extended(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot,
							Snapshot crosscheck, bool wait, TM_FailureData *tmfd,
							bool changing_partition, int options)
{
	bool		deferrable = (options & TABLE_WRITE_DEFERRABLE) && !changing_partition;
	ZHeapClaim	claim;
	HeapTuple	old_tuple = NULL;
	TM_Result	result;

	if (IsInParallelMode())
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				 errmsg("cannot delete tuples during a parallel operation")));
	(void) GetCurrentTransactionId();

	if (deferrable)
		zheap_prepare_to_change(rel, tid);
	zheap_claim_begin(&claim, rel, tid, snapshot, cid, XLTW_Delete);
	zheap_edit_pin(&claim.edit, zheap_block_of(tid), NULL);
	zheap_expect_company(claim.edit.buffer);
	do
		zheap_claim_examine(&claim);
	while (!decide_claim(&claim, LockTupleExclusive, crosscheck, wait, tmfd, &result));

	if (result == TM_Ok)
	{
		if ((claim.reading.page_info & ZHEAP_HASEXTERNAL) || RelationIsLogicallyLogged(rel))
			old_tuple = old_tuple_of(&claim);

		delete_row(&claim, cid, changing_partition, deferrable);
	}
	zheap_claim_end(&claim);
	if (result != TM_Ok)
		return result;

	if (RelationIsLogicallyLogged(rel))
		zheap_log_logical(rel, ZHEAP_LOGICAL_DELETE, old_tuple, true, NULL, 0);
	if (old_tuple != NULL)
	{
		if (HeapTupleHasExternal(old_tuple))
			heap_toast_delete(rel, old_tuple, false);
		heap_freetuple(old_tuple);
	}
	pgstat_count_heap_delete(rel);
	return TM_Ok;
}

TM_Result
zheap_tuple_delete(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot,
				   Snapshot crosscheck, bool wait, TM_FailureData *tmfd, bool changing_partition)
{
	return zheap_tuple_delete_extended(rel, tid, cid, snapshot, crosscheck, wait, tmfd,
									   changing_partition, 0);
}

/* Examine the row, and find out what the update would change. */
static void
examine_update(Update *update)
{
	ZHeapClaim *claim = &update->claim;
	Relation	rel = claim->edit.rel;
	const ZHeapRoles *roles;

	zheap_edit_unlock(&claim->edit);
	roles = zheap_get_roles(rel);
	zheap_claim_examine(claim);

	update->changed = 0;
	if (claim->found &&
		!zheap_row_find_changes(RelationGetDescr(rel), claim->reading.row,
								claim->reading.length, update->slot->tts_values,
								update->slot->tts_isnull, roles->columns,
								roles->ncolumns, &update->changed))
		zheap_report_bad_row(claim->edit.buffer, ItemPointerGetOffsetNumber(&claim->tid));
	update->changed |= roles->always;
	list_free(update->indexes);
	update->indexes = zheap_indexes_in(roles, update->changed & ZHEAP_ROLE_INDEXED ?
									   update->changed & ~roles->rekeyable : update->changed);
	update->mode = update->changed & ZHEAP_ROLE_KEY ?
		LockTupleExclusive : LockTupleNoKeyExclusive;
}

/* TOAST cannot be taken back, so lock the row before letting go of the page. */
static void
toast_update(Update *update)
{
	ZHeapClaim *claim = &update->claim;

	update->old_tuple = old_tuple_of(claim);
	zheap_claim_lock(claim, update->mode, update->cid);
	zheap_edit_unlock(&claim->edit);

	update->new_row.length = zheap_form_toasted(claim->edit.rel, update->slot->tts_values,
												update->slot->tts_isnull,
												update->old_tuple, 0, update->buffer.data);
	update->toasted = update->locked_first = true;
}

/*
 * Returns false if the page had to be let go to look at the indexes.  An update that has
 * aborted meanwhile may have left an entry, so on a busy page lock the row and look again.
 */
static bool
keys_are_known(Update *update)
{
	ZHeapClaim *claim = &update->claim;
	uint32		sequence = ZHeapPageGetMeta(claim->edit.page)->sequence;
	int			length = claim->reading.length;
	char	   *old_row;

	if (update->keys_clear_at == sequence || (update->keys_clear_at != 0 && update->locked_first))
		return true;

	old_row = memcpy(palloc(length), claim->reading.row, length);
	if (update->keys_clear_at != 0)
	{
		zheap_claim_lock(claim, update->mode, update->cid);
		update->locked_first = true;
	}
	zheap_edit_unlock(&claim->edit);

	update->must_move = zheap_keys_are_ambiguous(claim->edit.rel, update->indexes, &claim->tid,
												 old_row, length, update->slot);
	update->keys_clear_at = sequence;
	pfree(old_row);
	INJECTION_POINT("zheap-update-after-keys", NULL);
	return false;
}

static void
stamp_new_row(Update *update)
{
	update->new_row.length = zheap_stamp_row(update->buffer.data, update->new_row.length,
											 GetCurrentFullTransactionId());
}

static int
room_needed(const Update *update, bool in_place)
{
	const ZHeapClaim *claim = &update->claim;
	OffsetNumber offset = ItemPointerGetOffsetNumber(&claim->tid);

	if (!in_place)
		return update->new_row.length + sizeof(ItemIdData);
	return update->new_row.length - (int) PageGetItemId(claim->edit.page, offset)->lp_len;
}

/*
 * Begin the record for a new version on the row's page, and say whether there is
 * room.  The chain that it gets may call for a stamp.
 */
static bool
begin_new_version(Update *update, bool in_place)
{
	ZHeapEdit  *edit = &update->claim.edit;
	int			size;

	/* Pruning can take the row's own slack. */
	if (room_needed(update, in_place) > zheap_page_free_bytes(edit->page))
		zheap_prune_for_room(edit->rel, edit->buffer);
	size = room_needed(update, in_place);
	if (size > zheap_page_free_bytes(edit->page) &&
		(!in_place || size > zheap_room_to_grow(edit->page)))
		return false;

	zheap_edit_begin(edit, update->cid, Max(size, 0));
	if (unlikely(edit->place.needs_stamps))
	{
		stamp_new_row(update);
		if (!ZHeapRowIsStamped(update->buffer.data))
			return false;
	}
	size = room_needed(update, in_place);
	return in_place ? zheap_edit_can_grow(edit, size) : size <= edit->room;
}

/* A summary that is made meanwhile must find the new values on the page. */
static bool
can_be_put_off(const Update *update)
{
	return update->deferrable && !update->locked_first &&
		update->new_row.length <= update->claim.reading.length &&
		!(update->changed & ZHEAP_ROLE_SUMMARIZED);
}

static bool
try_in_place(Update *update)
{
	ZHeapClaim *claim = &update->claim;
	ZHeapEdit  *edit = &claim->edit;
	ZHeapEntry	entry = entry_for(claim, ZHEAP_ENTRY_PATCH, update->mode);
	const char *old_row;
	int			old_length;

	entry.rekeys = (update->changed & ZHEAP_ROLE_REKEYS) != 0;
	if (can_be_put_off(update) &&
		zheap_defer_change(edit, &entry, update->cid, update->buffer.data, update->new_row.length))
	{
		update->deferred = true;
		update->new_row.tid = claim->tid;
		update->new_row.link = (ZHeapLink)
		{
			GetCurrentFullTransactionId(), InvalidUndoAddress
		};
		return true;
	}
	if (!begin_new_version(update, true))
		return false;

	old_row = zheap_get_row(edit->buffer, entry.offset, &old_length);
	zheap_edit_update(edit, &entry, old_row, old_length, update->buffer.data,
					  update->new_row.length);
	zheap_edit_commit(edit);

	update->new_row.tid = claim->tid;
	update->new_row.link = edit->link;
	return true;
}

static bool
try_move_within_page(Update *update)
{
	ZHeapClaim *claim = &update->claim;
	ZHeapEdit  *edit = &claim->edit;
	ZHeapNewRow *row = &update->new_row;

	if (!begin_new_version(update, false) ||
		zheap_edit_room_for_row(edit) < row->length)
		return false;

	ItemPointerSet(&row->tid, edit->block, zheap_edit_next_offset(edit));
	add_removal(claim, update->mode, &row->tid, false);
	zheap_edit_insert(edit, row->row, row->length, NULL);
	zheap_edit_commit(edit);
	row->link = edit->link;
	return true;
}

static bool
has_to_move(const Update *update)
{
	return update->must_move || (update->changed & ZHEAP_ROLE_INDEXED);
}

/*
 * Should a row that has outgrown its page leave its room to the others?  That puts the row
 * in undo, so it is done only for a transaction in which this has happened before.
 */
static bool
should_lend(const Update *update)
{
	static FullTransactionId last_xid;
	bool		again = FullTransactionIdEquals(last_xid, GetTopFullTransactionId());

	if (has_to_move(update) || update->claim.edit.place.slot == ZHEAP_SHARED_SLOT)
		return false;
	last_xid = GetTopFullTransactionId();
	return again;
}

/* Act on a granted claim.  Returns false if the page had to be let go first. */
static bool
advance_update(Update *update)
{
	ZHeapClaim *claim = &update->claim;
	ZHeapInsertion how = {.cid = update->cid};

	if (!update->toasted &&
		(update->new_row.length < 0 || (claim->reading.page_info & ZHEAP_HASEXTERNAL)))
	{
		toast_update(update);
		return false;
	}

	if (RelationIsLogicallyLogged(claim->edit.rel) && !update->toasted)
	{
		if (update->old_tuple != NULL)
			heap_freetuple(update->old_tuple);
		update->old_tuple = old_tuple_of(claim);
	}

	if (ItemPointerIsValid(&update->new_row.tid))
	{
		zheap_edit_begin(&claim->edit, update->cid, 0);
		add_removal(claim, update->mode, &update->new_row.tid, should_lend(update));
		zheap_edit_commit(&claim->edit);
		return true;
	}
	if ((update->changed & ZHEAP_ROLE_AMBIGUOUS) && !has_to_move(update) && !keys_are_known(update))
		return false;

	/* Whoever has relied on the row's xmin once will do so again. */
	if (update->wants_stamp || ZHeapRowIsStamped(claim->reading.row))
		stamp_new_row(update);

	if (has_to_move(update) ? try_move_within_page(update) : try_in_place(update))
		return true;

	zheap_edit_unlock(&claim->edit);
	zheap_insert_rows(claim->edit.rel, &update->new_row, 1, &how);
	INJECTION_POINT("zheap-update-after-insert", NULL);
	return false;
}

/* KEY SHARE locks that others hold on a row go along when it moves. */
static void
carry_locks(Update *update)
{
	ZHeapEdit  *edit = &update->claim.edit;
	const ItemPointerData *tid = &update->new_row.tid;

	foreach_ptr(ZHeapLocker, locker, update->claim.lockers)
	{
		ZHeapEntry	entry = {
			.kind = ZHEAP_ENTRY_LOCK,
			.mode = locker->mode,
			.offset = ItemPointerGetOffsetNumber(tid)
		};

		if (locker->mine)
			continue;
		zheap_edit_unlock(edit);
		zheap_edit_lock(edit, ItemPointerGetBlockNumber(tid));
		zheap_edit_begin_passive(edit, locker->xid, locker->top_xid, FirstCommandId, false);
		zheap_edit_add(edit, &entry);
		zheap_edit_commit(edit);
	}
}

/*
 * Statistics count an update in place as HOT.  It leaves no dead row, unless stale index
 * entries stand for one.  A move for lack of room counts as an update to a new page.
 */
void
zheap_count_update(Relation rel, bool moved, bool indexed)
{
	if (moved)
		pgstat_count_heap_update(rel, false, !indexed);
	else if (indexed)
		pgstat_count_heap_update(rel, true, false);
	else
		pgstat_count_update_in_place(rel);
}

static TU_UpdateIndexes
finish_update(Update *update, bool moved)
{
	Relation	rel = update->claim.edit.rel;
	const ZHeapNewRow *row = &update->new_row;

	if (RelationIsLogicallyLogged(rel))
		zheap_log_logical(rel, ZHEAP_LOGICAL_UPDATE, update->old_tuple,
						  (update->changed & ZHEAP_ROLE_IDENTITY) != 0,
						  row->row, row->length);

	zheap_slot_note_stored(update->slot, rel, &row->tid, row->link, update->cid);
	zheap_count_update(rel, moved, moved ? has_to_move(update) : update->indexes != NIL);

	if (update->changed & ZHEAP_ROLE_INDEXED)
		zheap_blame_indexes(update->indexes);
	if (moved)
		return TU_All;
	if (update->indexes != NIL && update->deferred)
		zheap_defer_index_entries(update->indexes, update->slot);
	else
		zheap_rekey_indexes(rel, update->indexes, update->slot);
	return update->changed & ZHEAP_ROLE_SUMMARIZED ? TU_Summarizing : TU_None;
}

/*
 * The snapshot picks the version.  Each wait, and each step that needs the page
 * unlocked, is followed by a new look at the row.
 */
TM_Result
zheap_tuple_update_extended(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid,
							Snapshot snapshot, Snapshot crosscheck, bool wait,
							TM_FailureData *tmfd, LockTupleMode *lockmode,
							TU_UpdateIndexes *update_indexes, int options)
{
	Update		update;
	TM_Result	result;
	bool		moved;
	bool		was_locked = false;

	if (IsInParallelMode())
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				 errmsg("cannot update tuples during a parallel operation")));
	(void) GetCurrentTransactionId();

	update.cid = cid;
	update.slot = slot;
	update.wants_stamp = (options & TABLE_WRITE_EXACT_XMIN) || zheap_stamps_all_rows(rel);
	update.must_move = (options & TABLE_WRITE_NEW_TID) != 0;
	update.old_tuple = NULL;
	update.indexes = NIL;
	update.keys_clear_at = 0;
	update.toasted = update.locked_first = false;
	update.new_row.row = update.buffer.data;
	update.new_row.length = zheap_form_untoasted(rel, slot, update.buffer.data);
	ItemPointerSetInvalid(&update.new_row.tid);
	update.deferred = false;
	update.deferrable = (options & TABLE_WRITE_DEFERRABLE) != 0;
	if (update.deferrable)
		zheap_prepare_to_change(rel, tid);
	zheap_claim_begin(&update.claim, rel, tid, snapshot, cid, XLTW_Update);

	do
	{
		examine_update(&update);
		if (!update.locked_first)
			was_locked = update.claim.held >= 0;
	} while (!decide_claim(&update.claim, update.mode, crosscheck, wait, tmfd, &result) ||
			 (result == TM_Ok && !advance_update(&update)));

	moved = ItemPointerIsValid(&update.new_row.tid) &&
		!ItemPointerEquals(&update.new_row.tid, &update.claim.tid);
	if (result == TM_Ok && moved)
		carry_locks(&update);
	zheap_claim_end(&update.claim);

	*lockmode = update.mode;
	*update_indexes = TU_None;
	if (result == TM_Ok)
	{
		*update_indexes = finish_update(&update, moved);
		if (was_locked)
			zheap_slot_note_locked(slot);
	}
	else if (moved)
	{
		zheap_withdraw_row(rel, &update.new_row.tid);
		pgstat_update_heap_dead_tuples(rel, -1);
	}

	if (update.old_tuple != NULL)
		heap_freetuple(update.old_tuple);
	list_free(update.indexes);
	return result;
}

TM_Result
zheap_tuple_update(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid,
				   Snapshot snapshot, Snapshot crosscheck, bool wait,
				   TM_FailureData *tmfd, LockTupleMode *lockmode,
				   TU_UpdateIndexes *update_indexes)
{
	return zheap_tuple_update_extended(rel, tid, slot, cid, snapshot, crosscheck, wait, tmfd,
									   lockmode, update_indexes, 0);
}

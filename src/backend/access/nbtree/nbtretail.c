/*-------------------------------------------------------------------------
 *
 * nbtretail.c
 *	  Finds, revives and removes entries one by one, by key and TID.
 *
 * A table that changes keys in place gives one TID several entries, and can come back
 * to a key that it has had.  The tree needs no change for that, as key and TID together
 * stay unique.  See "Keys that change in place" in the README.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/nbtree/nbtretail.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "catalog/pg_type_d.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/indexfsm.h"
#include "storage/proc.h"
#include "utils/rel.h"

void		(*BTPageDeletedHook) (Relation rel, BlockNumber block) = NULL;

/* To allocate a scan's room for keys would add 1% to a lookup, so there is one to borrow. */
static PGAlignedBlock workspace[2];
static LocalTransactionId workspace_borrower = InvalidLocalTransactionId;

/* Where an entry is on its leaf. */
typedef struct BTEntryPlace
{
	OffsetNumber offset;		/* invalid if it is not there */
	int			posting;		/* its place in a posting list, or -1 */
} BTEntryPlace;

static IndexTuple
tuple_at(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

/* Entries that are marked dead count too. */
static BTEntryPlace
search_leaf(Relation rel, Buffer buffer, BTScanInsert key)
{
	Page		page = BufferGetPage(buffer);
	BTInsertStateData state = {.itup_key = key,.buf = buffer};
	BTEntryPlace place = {_bt_binsrch_insert(rel, &state), -1};
	BTEntryPlace absent = {InvalidOffsetNumber, -1};
	IndexTuple	itup;

	Assert(key->scantid != NULL);

	if (place.offset > PageGetMaxOffsetNumber(page) ||
		_bt_compare(rel, key, page, place.offset) != 0)
		return absent;
	itup = tuple_at(page, place.offset);
	if (!BTreeTupleIsPosting(itup))
		return place;

	for (place.posting = 0; place.posting < BTreeTupleGetNPosting(itup); place.posting++)
	{
		if (ItemPointerEquals(BTreeTupleGetPostingN(itup, place.posting), key->scantid))
			return place;
	}
	return absent;
}

static Buffer
lock_leaf_for(Relation rel, Relation heaprel, BTScanInsert key, int access)
{
	Buffer		buffer;

	_bt_freestack(_bt_search(rel, heaprel, key, &buffer, access));
	return buffer;
}

static void
clear_dead_mark(Page page, OffsetNumber offset)
{
	PageGetItemId(page, offset)->lp_flags = LP_NORMAL;
}

/*
 * If the entry to be inserted is on its locked leaf already, make sure that it
 * counts, release the leaf and return true.
 *
 * This is logged even if there is no mark to clear.  A standby's copy may have one,
 * and a scan that is about to set one must find that the leaf's LSN has moved.
 */
bool
_bt_revive(Relation rel, BTInsertState insertstate)
{
	Buffer		buffer = insertstate->buf;
	BTEntryPlace place = search_leaf(rel, buffer, insertstate->itup_key);

	if (place.offset == InvalidOffsetNumber)
		return false;

	START_CRIT_SECTION();
	clear_dead_mark(BufferGetPage(buffer), place.offset);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		XLogRegisterData(&place.offset, sizeof(OffsetNumber));
		XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
		PageSetLSN(BufferGetPage(buffer), XLogInsert(RM_BTREE_ID, XLOG_BTREE_REVIVE));
	}
	END_CRIT_SECTION();

	_bt_relbuf(rel, buffer);
	return true;
}

void
_bt_redo_revive(XLogReaderState *record)
{
	Buffer		buffer;

	if (XLogReadBufferForRedo(record, 0, &buffer) == BLK_NEEDS_REDO)
	{
		clear_dead_mark(BufferGetPage(buffer), *(OffsetNumber *) XLogRecGetData(record));
		PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
		MarkBufferDirty(buffer);
	}
	if (BufferIsValid(buffer))
		UnlockReleaseBuffer(buffer);
}

/* A copy of the tuple that has this entry's TID and an equal key; or NULL. */
IndexTuple
btfind_entry(Relation rel, Relation heaprel, IndexTuple itup)
{
	BTScanInsert key = _bt_mkscankey(rel, itup);
	Buffer		buffer = lock_leaf_for(rel, heaprel, key, BT_READ);
	IndexTuple	found = NULL;

	if (BufferIsValid(buffer))
	{
		BTEntryPlace place = search_leaf(rel, buffer, key);

		if (place.offset != InvalidOffsetNumber)
			found = CopyIndexTuple(tuple_at(BufferGetPage(buffer), place.offset));
		_bt_relbuf(rel, buffer);
	}
	pfree(key);
	return found;
}

static int
compare_keys(Relation rel, IndexTuple a, IndexTuple b)
{
	/* The second may be a high key, which can lack columns. */
	int			ncolumns = Min(IndexRelationGetNumberOfKeyAttributes(rel), BTreeTupleGetNAtts(b, rel));

	for (int i = 0; i < ncolumns; i++)
	{
		bool		a_isnull;
		bool		b_isnull;
		Datum		a_value = index_getattr(a, i + 1, RelationGetDescr(rel), &a_isnull);
		Datum		b_value = index_getattr(b, i + 1, RelationGetDescr(rel), &b_isnull);
		int			order = a_isnull - b_isnull;

		if (rel->rd_indoption[i] & INDOPTION_NULLS_FIRST)
			order = -order;
		if (!a_isnull && !b_isnull)
		{
			order = DatumGetInt32(FunctionCall2Coll(index_getprocinfo(rel, i + 1, BTORDER_PROC),
													rel->rd_indcollation[i], a_value, b_value));
			if (rel->rd_indoption[i] & INDOPTION_DESC)
				INVERT_COMPARE_RESULT(order);
		}
		if (order != 0)
			return order;
	}
	return 0;
}

/* By the operator classes, so INCLUDE columns do not count. */
bool
btkeys_are_equal(Relation rel, IndexTuple a, IndexTuple b)
{
	return compare_keys(rel, a, b) == 0;
}

/* Likewise.  The bound is an entry, or else from btfind_gap(). */
bool
btkey_is_less(Relation rel, IndexTuple entry, IndexTuple bound)
{
	return compare_keys(rel, entry, bound) < 0;
}

/*
 * Are entries with equal keys sure to be identical?  Deduplication compares the bytes for
 * itself, and so survives a false claim, such as bpchar's with trailing blanks.
 */
bool
btequal_is_identical(Relation rel)
{
	bool		heapkeyspace;
	bool		allequalimage;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(rel); i++)
	{
		if (rel->rd_opcintype[i] == BPCHAROID || rel->rd_opfamily[i] >= FirstNormalObjectId)
			return false;
	}
	_bt_metaversion(rel, &heapkeyspace, &allequalimage);
	return allequalimage;
}

/* The index's order of two IndexTuples, for qsort_arg().  INCLUDE columns do not count. */
int
btcompare_entries(const void *a, const void *b, void *rel)
{
	IndexTuple	left = *(const IndexTuple *) a;
	IndexTuple	right = *(const IndexTuple *) b;
	int			order = compare_keys(rel, left, right);

	return order != 0 ? order : ItemPointerCompare(&left->t_tid, &right->t_tid);
}

/* What is to go from one leaf, in the order of the page. */
typedef struct BTLeafRemoval
{
	int			count;
	BTEntryPlace places[MaxTIDsPerBTreePage];
} BTLeafRemoval;

/* An entry that is asked for twice, or that a broken order brings late, is passed over. */
static bool
comes_next(const BTLeafRemoval *removal, BTEntryPlace place)
{
	const BTEntryPlace *last = &removal->places[Max(removal->count - 1, 0)];

	return removal->count == 0 || place.offset > last->offset ||
		(place.offset == last->offset && place.posting > last->posting);
}

static void
remove_from_leaf(Relation rel, Buffer buffer, const BTLeafRemoval *removal)
{
	OffsetNumber deletable[MaxIndexTuplesPerPage];
	BTVacuumPosting updatable[MaxIndexTuplesPerPage];
	int			ndeletable = 0;
	int			nupdatable = 0;

	for (int first = 0, count; first < removal->count; first += count)
	{
		const BTEntryPlace *places = &removal->places[first];
		IndexTuple	itup = tuple_at(BufferGetPage(buffer), places->offset);
		BTVacuumPosting posting;

		for (count = 1; first + count < removal->count; count++)
		{
			if (places[count].offset != places->offset)
				break;
		}
		if (!BTreeTupleIsPosting(itup) || count == BTreeTupleGetNPosting(itup))
		{
			deletable[ndeletable++] = places->offset;
			continue;
		}

		posting = palloc(offsetof(BTVacuumPostingData, deletetids) + count * sizeof(uint16));
		posting->itup = itup;
		posting->updatedoffset = places->offset;
		posting->ndeletedtids = count;
		for (int i = 0; i < count; i++)
			posting->deletetids[i] = places[i].posting;
		updatable[nupdatable++] = posting;
	}

	_bt_delitems_vacuum(rel, buffer, deletable, ndeletable, updatable, nupdatable);
	for (int i = 0; i < nupdatable; i++)
		pfree(updatable[i]);
}

static void
release_or_delete_leaf(Relation rel, Relation heaprel, Buffer buffer)
{
	Page		page = BufferGetPage(buffer);
	IndexVacuumInfo info = {.index = rel,.heaprel = heaprel};
	IndexBulkDeleteResult stats = {0};
	BTVacState	state = {.info = &info,.stats = &stats};

	if (P_FIRSTDATAKEY(BTPageGetOpaque(page)) > PageGetMaxOffsetNumber(page))
		_bt_pagedel(rel, buffer, &state);
	else
		_bt_relbuf(rel, buffer);
}

static bool
belongs_further_right(Relation rel, Buffer buffer, BTScanInsert key)
{
	Page		page = BufferGetPage(buffer);

	return !P_RIGHTMOST(BTPageGetOpaque(page)) && _bt_compare(rel, key, page, P_HIKEY) > 0;
}

/*
 * Look up these entries, and remove those that are found and that the callback lets
 * go.  Returns how many.  The array is sorted, and leaves that become empty are
 * deleted.  This leaks into the current context.
 *
 * The caller must hold the lock that VACUUM takes.  Unlike VACUUM, this does not wait
 * for scans that have copied an entry.  So its TID cannot be used again, nor its page
 * marked all-visible, until every scan that is running now has ended.
 */
int
btremove_entries(Relation rel, Relation heaprel, IndexTuple *entries, int count,
				 BTEntryCallback callback, void *arg)
{
	BTLeafRemoval *removal = palloc_object(BTLeafRemoval);
	BTScanInsert key = _bt_mkscankey(rel, NULL);
	int			removed = 0;
	int			next = 0;

	qsort_interruptible(entries, count, sizeof(IndexTuple), btcompare_entries, rel);
	while (next < count)
	{
		Buffer		buffer;
		OffsetNumber spared;

		vacuum_delay_point(false);
		pfree(key);
		key = _bt_mkscankey(rel, entries[next]);
		buffer = lock_leaf_for(rel, heaprel, key, BT_WRITE);

		/*
		 * VACUUM waits for the scans that have a leaf pinned, but not once it
		 * is deleted. So such a leaf must keep a tuple.
		 */
		spared = IsBufferCleanupOK(buffer) ? InvalidOffsetNumber :
			PageGetMaxOffsetNumber(BufferGetPage(buffer));

		removal->count = 0;
		do
		{
			BTEntryPlace place = search_leaf(rel, buffer, key);

			if (place.offset != InvalidOffsetNumber && place.offset != spared &&
				comes_next(removal, place) &&
				callback(tuple_at(BufferGetPage(buffer), place.offset), key->scantid, arg))
				removal->places[removal->count++] = place;
			if (++next == count)
				break;
			pfree(key);
			key = _bt_mkscankey(rel, entries[next]);
		} while (!belongs_further_right(rel, buffer, key));

		if (removal->count > 0)
			remove_from_leaf(rel, buffer, removal);
		removed += removal->count;
		release_or_delete_leaf(rel, heaprel, buffer);
	}
	return removed;
}

bool
_bt_judge_entry(ItemPointer tid, void *judge)
{
	const BTEntryJudge *entry = judge;

	return entry->callback(entry->itup, tid, entry->arg);
}

/* index_bulk_delete(), with a callback that is shown the keys too. */
IndexBulkDeleteResult *
btbulkdelete_entries(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
					 BTEntryCallback callback, void *arg)
{
	BTEntryJudge judge = {.callback = callback,.arg = arg};

	return index_bulk_delete(info, stats, _bt_judge_entry, &judge);
}

/* Offer a deleted page for reuse.  Returns false if it is too early for that. */
bool
btrecycle_page(Relation rel, Relation heaprel, BlockNumber block)
{
	Buffer		buffer = ReadBuffer(rel, block);
	Page		page = BufferGetPage(buffer);
	bool		deleted;
	bool		recyclable;

	_bt_lockbuf(rel, buffer, BT_READ);
	deleted = !PageIsNew(page) && P_ISDELETED(BTPageGetOpaque(page));
	recyclable = deleted && BTPageIsRecyclable(page, heaprel);
	_bt_relbuf(rel, buffer);

	if (recyclable)
	{
		RecordFreeIndexPage(rel, block);
		FreeSpaceMapVacuumRange(rel, block, block + 1);
	}
	return recyclable || !deleted;
}

/* A scan that fails keeps it until the end of its transaction. */
char *
_bt_borrow_workspace(void)
{
	if (workspace_borrower == MyProc->vxid.lxid)
		return palloc(sizeof(workspace));
	workspace_borrower = MyProc->vxid.lxid;
	return (char *) workspace;
}

/* Returns false if the space was allocated instead. */
bool
_bt_return_workspace(const char *space)
{
	if (space != (char *) workspace)
		return false;
	workspace_borrower = InvalidLocalTransactionId;
	return true;
}

/*-------------------------------------------------------------------------
 *
 * nbtsorted.c
 *	  Inserts entries that come in the index's order, a leaf at a time.
 *
 * Only the plain case is done here: an entry that fits, between two that differ from it.  Any
 * other is left to _bt_doinsert().  See "Inserting in order" in the README.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/nbtree/nbtsorted.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/rel.h"

/* What one leaf is to get, laid out as in the WAL record. */
typedef struct BTLeafInsertion
{
	int			count;
	int			size;
	OffsetNumber offsets[MaxIndexTuplesPerPage];
	PGAlignedBlock tuples;
} BTLeafInsertion;

/* Cheaper than a new scan key.  Without a TID, it equals every entry with the same key. */
static void
aim_key(Relation rel, BTScanInsert key, IndexTuple entry, bool with_tid)
{
	for (int i = 0; i < key->keysz; i++)
	{
		ScanKey		column = &key->scankeys[i];
		bool		isnull;

		column->sk_argument = index_getattr(entry, i + 1, RelationGetDescr(rel), &isnull);
		column->sk_flags = (column->sk_flags & ~SK_ISNULL) | (isnull ? SK_ISNULL : 0);
	}
	key->scantid = with_tid && key->heapkeyspace ? &entry->t_tid : NULL;
}

/*
 * The offset, from "low" on, before which the key belongs.  Invalid if the leaf has an equal
 * entry, or if one could be further right.
 */
static OffsetNumber
find_place(Relation rel, Buffer buffer, BTScanInsert key, OffsetNumber low)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber end = OffsetNumberNext(PageGetMaxOffsetNumber(page));
	BTInsertStateData search = {
		.itup_key = key,.buf = buffer,.bounds_valid = true,.low = low,.stricthigh = end
	};

	/* Mostly it goes where the last one went. */
	if (low < end && _bt_compare(rel, key, page, low) < 0)
		return low;
	if (low < end)
		low = _bt_binsrch_insert(rel, &search);

	if (low == end && P_RIGHTMOST(BTPageGetOpaque(page)))
		return low;
	return _bt_compare(rel, key, page, low < end ? low : P_HIKEY) < 0 ? low : InvalidOffsetNumber;
}

/* Take as many of the first entries as the locked leaf can have. */
static void
plan_insertion(Relation rel, Buffer buffer, BTScanInsert key, const IndexTuple *entries, int count,
			   BTLeafInsertion *plan)
{
	Page		page = BufferGetPage(buffer);
	OffsetNumber place = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	int			room = PageGetExactFreeSpace(page);

	for (plan->count = plan->size = 0; plan->count < count; plan->count++)
	{
		IndexTuple	entry = entries[plan->count];
		int			size = IndexTupleSize(entry);

		Assert(size == MAXALIGN(size));
		room -= size + sizeof(ItemIdData);
		if (room < 0 || size > BTMaxItemSize)
			break;
		aim_key(rel, key, entry, key->scantid != NULL);
		if ((place = find_place(rel, buffer, key, place)) == InvalidOffsetNumber)
			break;

		plan->offsets[plan->count] = place + plan->count;
		memcpy(plan->tuples.data + plan->size, entry, size);
		plan->size += size;
	}
}

static void
add_tuples(Page page, const OffsetNumber *offsets, int count, char *tuples)
{
	for (int i = 0; i < count; i++)
	{
		Size		size = IndexTupleSize((IndexTuple) tuples);

		if (PageAddItem(page, (Item) tuples, size, offsets[i], false, false) == InvalidOffsetNumber)
			elog(PANIC, "failed to add new item");
		tuples += size;
	}
}

static void
insert_on_leaf(Relation rel, Buffer buffer, BTLeafInsertion *plan)
{
	CheckForSerializableConflictIn(rel, NULL, BufferGetBlockNumber(buffer));

	START_CRIT_SECTION();
	add_tuples(BufferGetPage(buffer), plan->offsets, plan->count, plan->tuples.data);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		XLogRegisterData(plan->offsets, plan->count * SizeOfBtreeInsert);
		XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
		XLogRegisterBufData(0, plan->tuples.data, plan->size);
		PageSetLSN(BufferGetPage(buffer), XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF));
	}
	END_CRIT_SECTION();
}

/* For an XLOG_BTREE_INSERT_LEAF with more than one xl_btree_insert. */
void
_bt_redo_insert_sorted(XLogReaderState *record, Page page)
{
	add_tuples(page, (OffsetNumber *) XLogRecGetData(record),
			   XLogRecGetDataLen(record) / SizeOfBtreeInsert, XLogRecGetBlockData(record, 0, NULL));
}

/*
 * Does what _bt_doinsert() would for each entry in turn.  They must be in strictly rising order;
 * for UNIQUE_CHECK_YES, by their keys alone.
 */
void
btinsert_sorted(Relation rel, Relation heaprel, const IndexTuple *entries, int count,
				IndexUniqueCheck check)
{
	BTLeafInsertion plan;
	BTScanInsert key;

	Assert(check == UNIQUE_CHECK_NO || check == UNIQUE_CHECK_YES || check == UNIQUE_CHECK_REVIVE);

	if (count == 0)
		return;
	key = _bt_mkscankey(rel, entries[0]);
	for (int next = 0; next < count; next += Max(plan.count, 1))
	{
		Buffer		buffer;

		CHECK_FOR_INTERRUPTS();
		aim_key(rel, key, entries[next], check != UNIQUE_CHECK_YES);
		_bt_freestack(_bt_search(rel, heaprel, key, &buffer, BT_WRITE));
		plan_insertion(rel, buffer, key, entries + next, count - next, &plan);
		if (plan.count > 0)
			insert_on_leaf(rel, buffer, &plan);
		_bt_relbuf(rel, buffer);

		if (plan.count == 0)
			_bt_doinsert(rel, entries[next], check, false, heaprel);
	}
	pfree(key);
}

/*
 * Returns false if the index may have this entry's key.  Else it has, for now, no key from that
 * up to *end, which is for btkey_is_less(); NULL if there is no end.
 */
bool
btfind_gap(Relation rel, Relation heaprel, IndexTuple entry, IndexTuple *end)
{
	BTScanInsert key = _bt_mkscankey(rel, entry);
	OffsetNumber place;
	Buffer		buffer;
	Page		page;

	key->scantid = NULL;
	_bt_freestack(_bt_search(rel, heaprel, key, &buffer, BT_READ));
	*end = NULL;
	if (!BufferIsValid(buffer))
	{
		pfree(key);
		return true;
	}

	page = BufferGetPage(buffer);
	place = find_place(rel, buffer, key, P_FIRSTDATAKEY(BTPageGetOpaque(page)));
	if (place > PageGetMaxOffsetNumber(page) && !P_RIGHTMOST(BTPageGetOpaque(page)))
		place = P_HIKEY;
	if (place != InvalidOffsetNumber && place <= PageGetMaxOffsetNumber(page))
		*end = CopyIndexTuple((IndexTuple) PageGetItem(page, PageGetItemId(page, place)));
	_bt_relbuf(rel, buffer);
	pfree(key);
	return place != InvalidOffsetNumber;
}

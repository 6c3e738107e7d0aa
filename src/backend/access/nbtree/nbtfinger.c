/*-------------------------------------------------------------------------
 *
 * nbtfinger.c
 *	  Looks up a series of keys, each of which is likely to follow the last.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/nbtree/nbtfinger.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "utils/rel.h"

/* The page may have been deleted and used again, so nothing is taken for granted. */
static bool
follows_finger(Relation rel, const BTFinger *finger, Page page)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);

	return P_ISLEAF(opaque) && !P_IGNORE(opaque) && finger->offset >= P_FIRSTDATAKEY(opaque) &&
		finger->offset < PageGetMaxOffsetNumber(page) &&
		_bt_compare(rel, finger->key, page, finger->offset + 1) == 0 &&
		_bt_compare(rel, finger->key, page, finger->offset) > 0;
}

/* Lock the leaf where the finger's key belongs, and point at the place.  Invalid for an empty index. */
static Buffer
move_finger(Relation rel, BTFinger *finger)
{
	BTInsertStateData search = {.itup_key = finger->key};

	if (finger->leaf != P_NONE)
	{
		search.buf = _bt_getbuf(rel, finger->leaf, BT_READ);
		if (follows_finger(rel, finger, BufferGetPage(search.buf)))
		{
			finger->offset++;
			return search.buf;
		}
		_bt_relbuf(rel, search.buf);
	}

	_bt_freestack(_bt_search(rel, NULL, finger->key, &search.buf, BT_READ));
	if (BufferIsValid(search.buf))
	{
		finger->leaf = BufferGetBlockNumber(search.buf);
		finger->offset = _bt_binsrch_insert(rel, &search);
	}
	return search.buf;
}

/*
 * Find the first entry that has this key, of which no column is null.  That takes no descent if
 * it follows the last one found.  Returns its leaf, locked, so that *tid stays its row's.
 * InvalidBuffer means that it takes a scan to tell.
 */
Buffer
btfind_first(Relation rel, BTFinger *finger, const Datum *values, ItemPointer tid)
{
	Buffer		buffer;
	Page		page;

	if (finger->key == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(finger->context);

		finger->key = _bt_mkscankey(rel, NULL);
		_bt_metaversion(rel, &finger->key->heapkeyspace, &finger->key->allequalimage);
		finger->key->keysz = IndexRelationGetNumberOfKeyAttributes(rel);
		finger->key->anynullkeys = false;
		MemoryContextSwitchTo(outer);
	}
	for (int i = 0; i < finger->key->keysz; i++)
	{
		finger->key->scankeys[i].sk_argument = values[i];
		finger->key->scankeys[i].sk_flags &= ~SK_ISNULL;
	}

	buffer = move_finger(rel, finger);
	if (!BufferIsValid(buffer))
		return InvalidBuffer;

	page = BufferGetPage(buffer);
	if (finger->offset > PageGetMaxOffsetNumber(page) || ItemIdIsDead(PageGetItemId(page, finger->offset)) ||
		_bt_compare(rel, finger->key, page, finger->offset) != 0)
	{
		_bt_relbuf(rel, buffer);
		return InvalidBuffer;
	}
	*tid = *BTreeTupleGetHeapTID((IndexTuple) PageGetItem(page, PageGetItemId(page, finger->offset)));
	return buffer;
}

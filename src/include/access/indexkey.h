/*-------------------------------------------------------------------------
 *
 * indexkey.h
 *	  Relates a row's version to the entries of an index whose keys change in place.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/indexkey.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef INDEXKEY_H
#define INDEXKEY_H

#include "access/itup.h"
#include "catalog/pg_am_d.h"
#include "executor/tuptable.h"
#include "utils/rel.h"

/*
 * Can one TID have several entries in this index?  If so, that is for good: it does
 * not depend on the index's state.
 */
static inline bool
IndexMayRepeatTids(Relation index)
{
	if (index->rd_index->indisunique || index->rd_index->indisexclusion ||
		index->rd_rel->relam != BTREE_AM_OID)
		return false;
	for (int i = 0; i < index->rd_index->indnatts; i++)
	{
		if (index->rd_index->indkey.values[i] <= 0)
			return false;
	}
	return true;
}

extern bool IndexPredicateIsBuiltIn(Relation index);
extern bool IndexExpressionsAreBuiltIn(Relation index);
extern void IndexPreparePredicate(Relation index);
extern IndexTuple IndexEntryFor(Relation index, TupleTableSlot *row, const ItemPointerData *tid);
extern bool IndexEntryHasKeysOf(Relation index, IndexTuple entry, TupleTableSlot *row);
extern bool IndexEntryIsOf(Relation index, IndexTuple entry, TupleTableSlot *row);
extern uint32 IndexKeysHash(Relation index, IndexTuple entry, TupleTableSlot *row);
extern Bitmapset *IndexColumnsUsed(Relation index);
extern const char *IndexReasonForNewTid(Relation index);

#endif							/* INDEXKEY_H */

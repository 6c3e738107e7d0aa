/*-------------------------------------------------------------------------
 *
 * indexkey.c
 *	  Relates a row's version to the entries of an index whose keys change in place.
 *
 * Such an index has plain columns, and at most a predicate of built-in functions.  So this
 * runs no user's code, and any process can call it, with a leaf locked too.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/index/indexkey.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/indexkey.h"
#include "access/relation.h"
#include "access/sysattr.h"
#include "access/transam.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

typedef struct CompiledPredicate
{
	Oid			index;
	ExprState  *state;			/* NULL unless it is built in */
} CompiledPredicate;

/* In the TopTransactionContext of the transaction "compiled_in". */
static HTAB *predicates;
static ExprContext *predicate_context;
static LocalTransactionId compiled_in = InvalidLocalTransactionId;

static bool
is_users_function(Oid function, void *context)
{
	return function >= FirstNormalObjectId;
}

static bool
may_run_users_code(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) && ((Var *) node)->varattno <= 0)
		return true;
	return IsA(node, CoerceToDomain) ||
		check_functions_in_node(node, is_users_function, NULL) ||
		expression_tree_walker(node, may_run_users_code, NULL);
}

/* True too if it has none.  Such a predicate is sure to be as immutable as it says. */
bool
IndexPredicateIsBuiltIn(Relation index)
{
	return !may_run_users_code((Node *) RelationGetIndexPredicate(index), NULL);
}

/* Likewise. */
bool
IndexExpressionsAreBuiltIn(Relation index)
{
	return !may_run_users_code((Node *) RelationGetIndexExpressions(index), NULL);
}

static ExprState *
compile_predicate(Relation index)
{
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);
	Oid			oid = RelationGetRelid(index);
	CompiledPredicate *compiled;

	if (compiled_in != MyProc->vxid.lxid)
	{
		HASHCTL		ctl = {
			.keysize = sizeof(Oid),
			.entrysize = sizeof(CompiledPredicate),
			.hcxt = TopTransactionContext
		};

		predicates = hash_create("index predicates", 8, &ctl, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		predicate_context = CreateStandaloneExprContext();
		compiled_in = MyProc->vxid.lxid;
	}

	compiled = hash_search(predicates, &oid, HASH_FIND, NULL);
	if (compiled == NULL)
	{
		ExprState  *state = !IndexPredicateIsBuiltIn(index) ? NULL :
			ExecInitQual(RelationGetIndexPredicate(index), NULL);

		compiled = hash_search(predicates, &oid, HASH_ENTER, NULL);
		compiled->state = state;
	}
	MemoryContextSwitchTo(context);
	return compiled->state;
}

/* Do the catalog look-ups for the predicate now, rather than with a page locked. */
void
IndexPreparePredicate(Relation index)
{
	(void) compile_predicate(index);
}

/* An index with any other predicate never gets a stale entry, so that need not be run. */
static bool
satisfies_predicate(Relation index, TupleTableSlot *row)
{
	ExprState  *state;

	if (heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return true;
	state = compile_predicate(index);
	predicate_context->ecxt_scantuple = row;
	return ExecQualAndReset(state, predicate_context);
}

/* The entry that a version has; NULL if it fails the predicate. */
IndexTuple
IndexEntryFor(Relation index, TupleTableSlot *row, const ItemPointerData *tid)
{
	Datum		values[INDEX_MAX_KEYS];
	bool		isnull[INDEX_MAX_KEYS];
	IndexTuple	entry;

	Assert(IndexMayRepeatTids(index));

	if (!satisfies_predicate(index, row))
		return NULL;
	for (int i = 0; i < index->rd_index->indnatts; i++)
		values[i] = slot_getattr(row, index->rd_index->indkey.values[i], &isnull[i]);
	entry = index_form_tuple(RelationGetDescr(index), values, isnull);
	entry->t_tid = *tid;
	return entry;
}

/*
 * Has the entry the version's values?  They must be identical, not just equal, but either
 * may be compressed.
 */
bool
IndexEntryHasKeysOf(Relation index, IndexTuple entry, TupleTableSlot *row)
{
	TupleDesc	desc = RelationGetDescr(index);

	for (int i = 0; i < desc->natts; i++)
	{
		/* The index's own type counts: it stores a name as a C string. */
		const CompactAttribute *attribute = TupleDescCompactAttr(desc, i);
		bool		entry_isnull;
		bool		row_isnull;
		Datum		entry_value = index_getattr(entry, i + 1, desc, &entry_isnull);
		Datum		row_value = slot_getattr(row, index->rd_index->indkey.values[i], &row_isnull);

		if (entry_isnull != row_isnull ||
			(!row_isnull &&
			 !datum_image_eq(entry_value, row_value, attribute->attbyval, attribute->attlen)))
			return false;
	}
	return true;
}

/*
 * Is this the entry that the version has, its TID aside?  The predicate may raise an error for
 * a version whose update is about to fail for that reason.
 */
bool
IndexEntryIsOf(Relation index, IndexTuple entry, TupleTableSlot *row)
{
	return IndexEntryHasKeysOf(index, entry, row) && satisfies_predicate(index, row);
}

/* Of an entry, or else of a version.  It is the same for both if IndexEntryHasKeysOf(). */
uint32
IndexKeysHash(Relation index, IndexTuple entry, TupleTableSlot *row)
{
	TupleDesc	desc = RelationGetDescr(index);
	uint32		hash = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		const CompactAttribute *attribute = TupleDescCompactAttr(desc, i);
		bool		isnull;
		Datum		value = entry != NULL ? index_getattr(entry, i + 1, desc, &isnull) :
			slot_getattr(row, index->rd_index->indkey.values[i], &isnull);

		hash = hash_combine(hash, isnull ? 0 :
							datum_image_hash(value, attribute->attbyval, attribute->attlen));
	}
	return hash;
}

/* The table's columns that an index depends on, numbered as by pull_varattnos(). */
Bitmapset *
IndexColumnsUsed(Relation index)
{
	Bitmapset  *columns = NULL;

	for (int i = 0; i < index->rd_index->indnatts; i++)
	{
		AttrNumber	attnum = index->rd_index->indkey.values[i];

		if (attnum != InvalidAttrNumber)
			columns = bms_add_member(columns, attnum - FirstLowInvalidHeapAttributeNumber);
	}
	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &columns);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &columns);
	return columns;
}

/* Why a change of the index's entry needs a new TID, for users; NULL if it does not. */
const char *
IndexReasonForNewTid(Relation index)
{
	const FormData_pg_index *form = index->rd_index;

	if (form->indisexclusion)
		return "exclusion constraint";
	if (form->indisunique)
		return "unique";
	if (index->rd_rel->relam != BTREE_AM_OID)
		return "not a B-tree";
	if (!IndexMayRepeatTids(index))
		return "expression";
	if (!IndexPredicateIsBuiltIn(index))
		return "user-defined predicate";

	/* A concurrent build is validated by TIDs alone. */
	return form->indisvalid ? NULL : "not valid";
}

/* NULL too for what is no index, and while the index is locked exclusively. */
Datum
pg_index_move_reason(PG_FUNCTION_ARGS)
{
	Oid			oid = PG_GETARG_OID(0);
	const char *reason = NULL;
	Relation	index;

	if (!ConditionalLockRelationOid(oid, AccessShareLock))
		PG_RETURN_NULL();
	if ((index = try_relation_open(oid, NoLock)) != NULL)
	{
		if (index->rd_rel->relkind == RELKIND_INDEX && !index->rd_indam->amsummarizing)
			reason = IndexReasonForNewTid(index);
		relation_close(index, NoLock);
	}
	UnlockRelationOid(oid, AccessShareLock);

	if (reason == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(reason));
}

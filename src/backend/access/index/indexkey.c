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

#include "access/indexkey.h"
#include "access/transam.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "storage/proc.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

typedef struct CompiledPredicate
{
	Oid			index;
	ExprState  *state;			/* NULL if there is no predicate */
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
		ExprState  *state = ExecInitQual(RelationGetIndexPredicate(index), NULL);

		compiled = hash_search(predicates, &oid, HASH_ENTER, NULL);
		compiled->state = state;
	}
	MemoryContextSwitchTo(context);
	return compiled->state;
}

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
 * Is this the entry that the version has, its TID aside?  Values must be identical,
 * not just equal, but either may be compressed.
 */
bool
IndexEntryIsOf(Relation index, IndexTuple entry, TupleTableSlot *row)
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
	return satisfies_predicate(index, row);
}

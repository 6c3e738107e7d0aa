/*-------------------------------------------------------------------------
 *
 * entries.c
 *	  Adds and removes entries of a B-tree on one integer for SQL.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_am_extension/entries.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtretail.h"
#include "access/table.h"
#include "fmgr.h"
#include "utils/rel.h"

/* From the arguments: an index, the first and last key, and the one TID of all the entries */
typedef struct EntryRange
{
	Relation	index;
	Relation	table;
	int			count;
	IndexTuple *entries;
} EntryRange;

static EntryRange
open_entries(FunctionCallInfo fcinfo)
{
	EntryRange	test = {.count = PG_GETARG_INT32(2) - PG_GETARG_INT32(1) + 1};

	test.index = index_open(PG_GETARG_OID(0), RowExclusiveLock);
	test.table = table_open(test.index->rd_index->indrelid, ShareUpdateExclusiveLock);
	test.entries = palloc_array(IndexTuple, test.count);
	for (int i = 0; i < test.count; i++)
	{
		Datum		key = Int32GetDatum(PG_GETARG_INT32(1) + i);
		bool		isnull = false;

		test.entries[i] = index_form_tuple(RelationGetDescr(test.index), &key, &isnull);
		test.entries[i]->t_tid = *PG_GETARG_ITEMPOINTER(3);
	}
	return test;
}

/* Returns how many of the entries the index has. */
static Datum
close_entries(const EntryRange *test)
{
	int			found = 0;

	for (int i = 0; i < test->count; i++)
		found += btfind_entry(test->index, test->table, test->entries[i]) != NULL;
	index_close(test->index, NoLock);
	table_close(test->table, NoLock);
	return Int32GetDatum(found);
}

PG_FUNCTION_INFO_V1(add_sorted_entries);
Datum
add_sorted_entries(PG_FUNCTION_ARGS)
{
	EntryRange	test = open_entries(fcinfo);

	btinsert_sorted(test.index, test.table, test.entries, test.count, UNIQUE_CHECK_NO);
	return close_entries(&test);
}

PG_FUNCTION_INFO_V1(revive_entries);
Datum
revive_entries(PG_FUNCTION_ARGS)
{
	EntryRange	test = open_entries(fcinfo);

	for (int i = 0; i < test.count; i++)
		_bt_doinsert(test.index, test.entries[i], UNIQUE_CHECK_REVIVE, false, test.table);
	return close_entries(&test);
}

static bool
let_go(IndexTuple itup, ItemPointer tid, void *arg)
{
	return true;
}

PG_FUNCTION_INFO_V1(remove_entries);
Datum
remove_entries(PG_FUNCTION_ARGS)
{
	EntryRange	test = open_entries(fcinfo);

	btremove_entries(test.index, test.table, test.entries, test.count, let_go, NULL);
	return close_entries(&test);
}

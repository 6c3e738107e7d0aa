/*-------------------------------------------------------------------------
 *
 * systemtime.h
 *	  How FOR SYSTEM_TIME AS OF is represented in a query.
 *
 * Modules allocate a RangeTblEntry at the size that it was released with.  So the clause
 * stands in its "tablesample", which it excludes anyway, as a TableSampleClause whose handler
 * only raises an error.  The first argument is the time.  The planner adds a second, the
 * OID of the table that the query names, for its children to inherit; and unless that is
 * read ONLY, the start of its history as a third.  In the raw parse tree the clause is a
 * RangeTableSample without a method.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/nodes/systemtime.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYSTEMTIME_H
#define SYSTEMTIME_H

#include "nodes/parsenodes.h"
#include "utils/fmgroids.h"

static inline bool
RTEReadsPast(const RangeTblEntry *rte)
{
	return rte->tablesample != NULL && rte->tablesample->tsmhandler == F_PG_SYSTEM_TIME;
}

static inline Node *
RTEGetSystemTime(const RangeTblEntry *rte)
{
	Assert(RTEReadsPast(rte));
	return (Node *) linitial(rte->tablesample->args);
}

static inline Oid
RTEGetNamedTable(const RangeTblEntry *rte)
{
	const List *args = rte->tablesample->args;

	return list_length(args) > 1 ? DatumGetObjectId(lsecond_node(Const, args)->constvalue) :
		rte->relid;
}

/* Returns false if the plan does not depend on which children the named table has. */
static inline bool
RTEGetHistoryStart(const RangeTblEntry *rte, int64 *start)
{
	const List *args = rte->tablesample->args;

	if (list_length(args) < 3)
		return false;
	*start = DatumGetInt64(lthird_node(Const, args)->constvalue);
	return true;
}

#endif							/* SYSTEMTIME_H */

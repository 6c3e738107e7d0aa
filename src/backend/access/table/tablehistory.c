/*-------------------------------------------------------------------------
 *
 * tablehistory.c
 *	  Decides whether a table can be read as of a time, and says why not.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/table/tablehistory.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam_ext.h"
#include "access/tablehistory.h"
#include "access/undo/history.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_history_start.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

/* Beside HISTORY_START_*: reasons that no catalog row gives. */
#define HISTORY_EXPIRED		'x'
#define HISTORY_NOT_KEPT	'n'
#define HISTORY_FILE_SWAPPED 's'

/* The earliest time that can be read; infinity if none can. */
typedef struct HistoryBound
{
	TimestampTz time;
	char		reason;
	Oid			relid;			/* that the reason applies to */
} HistoryBound;

static TimestampTz
start_time(const FormData_pg_history_start * start)
{
	FullTransactionId xid = FullTransactionIdFromU64(start->hsxid);

	if (FullTransactionIdFollowsOrEquals(xid, UndoGetHistory()->horizon) &&
		TransactionIdIsCurrentTransactionId(XidFromFullTransactionId(xid)))
		return DT_NOEND;
	return UndoGetCommitTime(xid);
}

static Oid
filenode_of(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode, ObjectIdGetDatum(relid));
}

static HistoryBound
bound_of(Oid relid)
{
	HistoryBound bound = {DT_NOEND, HISTORY_NOT_KEPT, relid};
	FormData_pg_history_start start;

	if (!GetHistoryStart(relid, &start))
		return bound;

	/* An extension has rebuilt the table. */
	if (start.hsfilenode != filenode_of(relid))
	{
		bound.reason = HISTORY_FILE_SWAPPED;
		return bound;
	}

	bound.time = start_time(&start);
	bound.reason = start.hsreason;
	if (bound.time < UndoGetHistory()->earliest)
	{
		bound.time = UndoGetHistory()->earliest;
		bound.reason = HISTORY_EXPIRED;
	}
	return bound;
}

/* Partitioned tables further down have nothing to add to the top one's start. */
static HistoryBound
bound_with_children(Oid relid)
{
	HistoryBound bound = bound_of(relid);

	foreach_oid(child, find_all_inheritors(relid, NoLock, NULL))
	{
		HistoryBound other;

		if (get_rel_relkind(child) == RELKIND_PARTITIONED_TABLE)
			continue;
		other = bound_of(child);
		if (other.time >= bound.time)
			bound = other;
		if (other.time == DT_NOEND)
			break;
	}
	return bound;
}

/* Infinity if no time can be read. */
TimestampTz
GetEarliestTime(Oid relid, bool with_children)
{
	return with_children ? bound_with_children(relid).time : bound_of(relid).time;
}

/* From when on the index has all its table's rows; -infinity if it always had. */
TimestampTz
GetIndexEarliestTime(Oid indexid)
{
	FormData_pg_history_start start;

	return GetHistoryStart(indexid, &start) ? start_time(&start) : DT_NOBEGIN;
}

/* For autovacuum: may history still keep the dead rows that a VACUUM had to leave? */
bool
HistoryHoldsRowsLeftAt(Oid relid, TimestampTz vacuumed)
{
	return vacuumed > GetCurrentTimestamp() - UndoHistorySeconds() * USECS_PER_SEC &&
		GetHistoryStart(relid, NULL) && vacuumed > UndoGetHistory()->earliest;
}

/*
 * A table can gain or lose a child while we have it locked.  Return the xid of its start,
 * or 0, and see to it that our caches know of the children that it has had since then.
 */
int64
LearnHistoryStart(Oid relid)
{
	FormData_pg_history_start start;
	TransactionId xid;
	TimestampTz nearest;

	if (!GetHistoryStart(relid, &start))
		return 0;

	/* A commit shows a moment before its invalidations are sent. */
	xid = (TransactionId) start.hsxid;
	if (RecoveryInProgress())
		(void) UndoSettleTime(start_time(&start), &nearest);
	else if (U64FromFullTransactionId(ReadNextFullTransactionId()) - start.hsxid < MaxTransactionId / 2 &&
			 !TransactionIdIsCurrentTransactionId(xid))
		XactLockTableWait(xid, NULL, NULL, XLTW_None);
	AcceptInvalidationMessages();
	return start.hsxid;
}

static char *
time_text(TimestampTz time)
{
	return pstrdup(timestamptz_to_str(time));
}

static int
errdetail_bound(const HistoryBound *bound)
{
	const char *name = get_rel_name(bound->relid);
	const char *time = time_text(bound->time);

	if (bound->reason == HISTORY_NOT_KEPT)
		return errdetail("Table \"%s\" does not keep history, so no time can be read.", name);
	if (bound->reason == HISTORY_FILE_SWAPPED)
		return errdetail("Table \"%s\" has been given another file, so no time can be read.", name);
	if (bound->time == DT_NOEND)
		return errdetail("The history of table \"%s\" starts only when the current transaction commits.", name);

	switch (bound->reason)
	{
		case HISTORY_START_ENABLED:
			return errdetail("The earliest time that can be read is %s, when table \"%s\" began to keep history.",
							 time, name);
		case HISTORY_START_REWRITTEN:
			return errdetail("The earliest time that can be read is %s, when table \"%s\" was truncated or rewritten.",
							 time, name);
		case HISTORY_START_CHILDREN:
			return errdetail("The earliest time that can be read is %s, when table \"%s\" gained or lost a partition or child.",
							 time, name);
	}
	return errdetail("The earliest time that can be read is %s.  Older history has been discarded.", time);
}

static int
errhint_bound(const HistoryBound *bound)
{
	switch (bound->reason)
	{
		case HISTORY_NOT_KEPT:
			if (get_rel_relkind(bound->relid) == RELKIND_PARTITIONED_TABLE)
				return errhint("Use ALTER TABLE ... SET (%s = on) for each partition.", HISTORY_OPTION);
			if (GetTableAmExtension(get_rel_relam(bound->relid))->wants_history == NULL)
				return errhint_history_method();
			return errhint("Use ALTER TABLE ... SET (%s = on).", HISTORY_OPTION);
		case HISTORY_FILE_SWAPPED:
			return errhint("Use ALTER TABLE ... SET (%s = on) to start its history anew.", HISTORY_OPTION);
		case HISTORY_START_CHILDREN:
			return errhint("Each partition has its own history, which may go further back.");
		case HISTORY_EXPIRED:
			return errhint("To keep history longer, raise \"%s\" (now %d s), and \"%s\" if that is set.",
						   "history_retention", UndoHistorySeconds(), "undo_max_size");
	}
	return errhint("From its start on, history is kept for \"%s\" while \"%s\" is on.",
				   "history_retention", HISTORY_OPTION);
}

static int
errmsg_unreadable(Oid relid, TimestampTz time)
{
	return errmsg("cannot read table \"%s\" as of %s", get_rel_name(relid), time_text(time));
}

static void
require_settled(Oid relid, TimestampTz time)
{
	TimestampTz nearest;
	UndoTimeVerdict verdict = UndoSettleTime(time, &nearest);

	if (verdict == UNDO_TIME_FUTURE)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg_unreadable(relid, time),
				 errdetail("That is in the future.  Times from %s until now can be read.",
						   time_text(GetEarliestTime(relid, true)))));
	if (verdict == UNDO_TIME_NOT_REPLAYED)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg_unreadable(relid, time),
				 nearest == 0 ?
				 errdetail("This standby has not yet heard from its primary which times are complete.") :
				 errdetail("This standby has not replayed that far.  Times from %s until %s can be read.",
						   time_text(GetEarliestTime(relid, true)), time_text(nearest)),
				 errhint("Try again later, or on the primary server.")));
	if (verdict == UNDO_TIME_AMBIGUOUS)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg_unreadable(relid, time),
				 errdetail("The system's clock was set back.  The next time that can be read is %s.",
						   time_text(nearest))));
}

/*
 * Raise an error unless a locked table can be read as of this time, on behalf of the
 * one that the query names.  This may wait for commits that are under way.
 */
void
RequireHistory(Oid relid, Oid named_relid, TimestampTz time)
{
	HistoryBound bound;

	UndoPinHistory(Max(time, UndoGetHistory()->earliest));
	bound = bound_of(relid);
	if (bound.time <= time && relid != named_relid)
		bound = bound_of(named_relid);

	if (bound.time > time || bound.time == DT_NOEND)
	{
		HistoryBound whole = bound_with_children(named_relid);

		/* Children that are not read are no reason, but say what can be. */
		if (whole.time > bound.time && whole.time != DT_NOEND)
			bound = whole;
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg_unreadable(named_relid, time),
				 errdetail_bound(&bound),
				 errhint_bound(&bound)));
	}
	require_settled(named_relid, time);
}

/* The planner avoids an index that is too young, unless the time has gone back since. */
void
RequireIndexHistory(Relation index, TimestampTz time)
{
	TimestampTz earliest = GetIndexEarliestTime(RelationGetRelid(index));

	if (earliest > time)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg_unreadable(index->rd_index->indrelid, time),
				 errdetail("The cached plan uses index \"%s\", which can be read only from %s on.",
						   RelationGetRelationName(index), time_text(earliest)),
				 errhint("Use DISCARD PLANS, and try again.")));
}

/* Once the time is settled, check a result of LearnHistoryStart(). */
void
RequireSameHistoryStart(Oid relid, int64 learned)
{
	FormData_pg_history_start start;

	if (!GetHistoryStart(relid, &start) || start.hsxid != learned)
		ReportChangingChildren(relid);
}

void
ReportChangingChildren(Oid relid)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot read the past of table \"%s\" while it gains or loses a partition or child",
					get_rel_name(relid)),
			 errhint("Try again when that has been completed.")));
}

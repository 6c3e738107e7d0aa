/*-------------------------------------------------------------------------
 *
 * undostatfuncs.c
 *	  The SQL functions behind pg_stat_undo and its sibling views.
 *
 * What pg_stat_activity would hide from a user is null here too.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/utils/adt/undostatfuncs.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/undo_internal.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"

#define MAX_COLUMNS 12

/* A result row that is filled from left to right. */
typedef struct ResultRow
{
	int			ncolumns;
	Datum		values[MAX_COLUMNS];
	bool		isnull[MAX_COLUMNS];
} ResultRow;

static void
put(ResultRow *row, Datum value, bool known)
{
	Assert(row->ncolumns < MAX_COLUMNS);
	row->values[row->ncolumns] = value;
	row->isnull[row->ncolumns++] = !known;
}

static void
emit(FunctionCallInfo fcinfo, ResultRow *row)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	Assert(row->ncolumns == result->setDesc->natts);
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->isnull);
}

static bool
may_see_all(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

/* -1 if the file has gone. */
static int64
file_size(UndoSegment segment)
{
	struct stat st;

	return stat(UndoSegmentPath(segment).str, &st) == 0 ? st.st_size : -1;
}

static void
put_holder(ResultRow *row, bool any_undo)
{
	static const char *const kinds[] = {
		[UNDO_HOLDER_NONE] = "",
		[UNDO_HOLDER_PROCESS] = "process",
		[UNDO_HOLDER_PREPARED] = "prepared transaction",
		[UNDO_HOLDER_SLOT] = "replication slot",
		[UNDO_HOLDER_ROLLBACK] = "rollback",
		[UNDO_HOLDER_DAMAGE] = "damaged file",
		[UNDO_HOLDER_RETENTION] = "retention",
	};
	UndoHolder	holder = {UNDO_HOLDER_NONE};
	bool		held;

	if (any_undo)
		UndoFindHolder(&holder);
	held = holder.kind != UNDO_HOLDER_NONE;

	put(row, CStringGetTextDatum(kinds[holder.kind]), held);
	put(row, TransactionIdGetDatum(holder.xid), held);
	put(row, Int32GetDatum(holder.pid), holder.kind == UNDO_HOLDER_PROCESS);
	put(row, CStringGetTextDatum(holder.name),
		holder.name[0] != '\0' || holder.kind == UNDO_HOLDER_PREPARED);
	put(row, TimestampTzGetDatum(UndoHorizonSince()),
		held && (may_see_all() || (OidIsValid(holder.role) &&
								   has_privs_of_role(GetUserId(), holder.role))));
}

Datum
pg_stat_get_undo(PG_FUNCTION_ARGS)
{
	int			count;
	const UndoSegment *segments = UndoListSegments(&count);
	ResultRow	row = {0};
	int64		bytes = 0;
	uint64		written;
	uint64		discarded;

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < count; i++)
	{
		int64		size = file_size(segments[i]);

		bytes += Max(size, 0);
	}
	UndoPoolTotals(&written, &discarded);

	put(&row, Int64GetDatum(count), true);
	put(&row, Int64GetDatum(bytes), true);
	put(&row, Int64GetDatum(written), true);
	put(&row, Int64GetDatum(discarded), true);
	put(&row, FullTransactionIdGetDatum(UndoGetMeta(NULL).horizon), true);
	put_holder(&row, count > 0 || UndoGetDamagedSegment() != 0);
	emit(fcinfo, &row);
	return (Datum) 0;
}

Datum
pg_stat_get_undo_logs(PG_FUNCTION_ARGS)
{
	int			count;
	const UndoSegment *segments = UndoListSegments(&count);
	const UndoPoolSnapshot *pool = UndoPoolInspect(InvalidFullTransactionId);

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < count; i++)
	{
		const UndoOpenSegment *open = UndoPoolFindOpen(pool, UndoSegmentNumber(segments[i]));
		int			pid = open != NULL ? open->pid : 0;
		int64		size = file_size(segments[i]);
		ResultRow	row = {0};

		if (size < 0)
			continue;
		put(&row, Int64GetDatum(UndoSegmentNumber(segments[i])), true);
		put(&row, CStringGetTextDatum(UndoSegmentPath(segments[i]).str), true);
		put(&row, CStringGetTextDatum(UndoSegmentKind(segments[i]) == UNDO_PERMANENT ?
									  "permanent" : "unlogged"), true);
		put(&row, Int64GetDatum(size), true);
		put(&row, CStringGetTextDatum(pid != 0 ? "active" : open != NULL ? "idle" : "closed"),
			true);
		put(&row, Int32GetDatum(pid), pid != 0);
		emit(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
pg_stat_get_progress_rollback(PG_FUNCTION_ARGS)
{
	UndoRollbackProgress *rollbacks = palloc_array(UndoRollbackProgress,
												   UNDO_MAX_REPORTED_ROLLBACKS);
	int			count = UndoQueueGetProgress(rollbacks);
	bool		allowed = may_see_all();

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < count; i++)
	{
		const UndoRollbackProgress *rollback = &rollbacks[i];
		ResultRow	row = {0};

		put(&row, FullTransactionIdGetDatum(rollback->xid), true);
		put(&row, ObjectIdGetDatum(rollback->database), true);
		put(&row, TimestampTzGetDatum(rollback->since), allowed);
		put(&row, Int64GetDatum(rollback->bytes_done), allowed);
		put(&row, Int64GetDatum(rollback->bytes_total - rollback->bytes_done), allowed);
		put(&row, Int32GetDatum(rollback->failures), allowed);
		put(&row, CStringGetTextDatum(rollback->error), allowed && rollback->failures > 0);
		put(&row, TimestampTzGetDatum(rollback->retry_at), allowed && rollback->retry_at != 0);
		emit(fcinfo, &row);
	}
	return (Datum) 0;
}

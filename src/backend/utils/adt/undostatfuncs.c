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

#include "access/undo.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/proc.h"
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

/* A file of some backend's temporary undo. */
typedef struct UndoTempFile
{
	char	   *path;
	uint64		number;
	int			pid;
	int64		size;
} UndoTempFile;

static List *
list_temp_segments(void)
{
	DIR		   *dir = AllocateDir(UNDO_DIRECTORY);
	const struct dirent *entry;
	List	   *segments = NIL;

	while ((entry = ReadDir(dir, UNDO_DIRECTORY)) != NULL)
	{
		UndoTempFile segment = {psprintf("%s/%s", UNDO_DIRECTORY, entry->d_name)};
		ProcNumber	owner;
		struct stat st;

		if (sscanf(entry->d_name, "t%d_%" SCNx64, &owner, &segment.number) != 2 ||
			owner < 0 || owner >= MaxBackends || stat(segment.path, &st) != 0)
			continue;
		segment.pid = GetPGProcByNumber(owner)->pid;
		segment.size = st.st_size;
		segments = lappend(segments, memcpy(palloc_object(UndoTempFile), &segment, sizeof(segment)));
	}
	FreeDir(dir);
	return segments;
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
	put(row, TimestampTzGetDatum(UndoGetObstacles().since),
		held && (may_see_all() || (OidIsValid(holder.role) &&
								   has_privs_of_role(GetUserId(), holder.role))));
}

Datum
pg_stat_get_undo(PG_FUNCTION_ARGS)
{
	int			count;
	const UndoSegment *segments = UndoListSegments(&count);
	List	   *temp_files = list_temp_segments();
	List	   *owners = NIL;
	int			ntemp = 0;
	UndoObstacles obstacles = UndoGetObstacles();
	UndoMetaData meta;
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
	/* As for undo_max_size, the one file that a backend keeps is not counted. */
	foreach_ptr(UndoTempFile, file, temp_files)
	{
		if (list_member_int(owners, file->pid))
		{
			ntemp++;
			bytes += file->size;
		}
		else
			owners = lappend_int(owners, file->pid);
	}
	UndoPoolTotals(&written, &discarded);
	UndoGetMeta(&meta);

	put(&row, Int64GetDatum(count + ntemp), true);
	put(&row, Int64GetDatum(bytes), true);
	put(&row, Int64GetDatum(written), true);
	put(&row, Int64GetDatum(discarded), true);
	put(&row, FullTransactionIdGetDatum(UndoHorizonOf(&meta.horizons, obstacles.database)), true);
	put_holder(&row, count > 0 || obstacles.damaged != 0);
	emit(fcinfo, &row);
	return (Datum) 0;
}

Datum
pg_stat_get_undo_logs(PG_FUNCTION_ARGS)
{
	int			count;
	const UndoSegment *segments = UndoListSegments(&count);
	const UndoPoolSnapshot *pool = UndoPoolInspect(NULL);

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

	foreach_ptr(UndoTempFile, file, list_temp_segments())
	{
		ResultRow	row = {0};

		put(&row, Int64GetDatum(file->number), true);
		put(&row, CStringGetTextDatum(file->path), true);
		put(&row, CStringGetTextDatum("temporary"), true);
		put(&row, Int64GetDatum(file->size), true);
		put(&row, CStringGetTextDatum("active"), true);
		put(&row, Int32GetDatum(file->pid), file->pid != 0);
		emit(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
pg_stat_get_progress_rollback(PG_FUNCTION_ARGS)
{
	UndoRollbackProgress *rollbacks = palloc_array(UndoRollbackProgress,
												   UNDO_MAX_REPORTED_ROLLBACKS);
	int			count = UndoGetRollbacks(rollbacks);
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

/*-------------------------------------------------------------------------
 *
 * undo.c
 *	  What an upgrade has to do about undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/bin/pg_upgrade/undo.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include <sys/stat.h>

#include "common/file_utils.h"
#include "common/undo_path.h"
#include "pg_upgrade.h"

/* Stock PostgreSQL has none. */
static bool
cluster_has_undo(ClusterInfo *cluster)
{
	char		path[MAXPGPATH];
	struct stat st;

	snprintf(path, sizeof(path), "%s/%s", cluster->pgdata, UNDO_DIRECTORY);
	if (stat(path, &st) == 0)
		return true;
	if (errno != ENOENT)
		pg_fatal("could not stat file \"%s\": %m", path);
	return false;
}

/* With --swap, the final sync leaves out all of "base". */
void
sync_undo(ClusterInfo *cluster)
{
	char		path[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/%s", cluster->pgdata, UNDO_DIRECTORY);
	sync_dir_recurse(path, DATA_DIR_SYNC_METHOD_FSYNC);
	if (fsync_parent_path(path) != 0)
		pg_fatal("could not synchronize parent directory of \"%s\": %m", path);
}

/* Pages must hold no aborted changes when they pass to another server. */
void
check_for_pending_rollbacks(ClusterInfo *cluster)
{
	PGconn	   *conn;
	PGresult   *res;

	if (!cluster_has_undo(cluster))
		return;

	prep_status("Checking for pending rollbacks");
	conn = connectToServer(cluster, "template1");
	res = executeQueryOrDie(conn, "SELECT pg_catalog.binary_upgrade_rollback_is_pending()");
	if (strcmp(PQgetvalue(res, 0, 0), "f") != 0)
	{
		pg_log(PG_REPORT, "fatal");
		pg_fatal("The source cluster has rollbacks pending.\n"
				 "Start it, wait until pg_stat_progress_rollback has stayed empty for a few\n"
				 "seconds, and shut it down again.");
	}
	PQclear(res);
	PQfinish(conn);
	check_ok();
}

/* Catalog version 202506299 kept zeroes for zheap tables, and the dump restores them. */
void
set_missing_frozenxids(void)
{
	if (!cluster_has_undo(&old_cluster))
		return;

	for (int dbnum = 0; dbnum < old_cluster.dbarr.ndbs; dbnum++)
	{
		PGconn	   *conn = connectToServer(&new_cluster, old_cluster.dbarr.dbs[dbnum].db_name);

		PQclear(executeQueryOrDie(conn, "SET default_transaction_read_only = off"));
		PQclear(executeQueryOrDie(conn,
								  "UPDATE pg_catalog.pg_class c "
								  "SET relfrozenxid = d.datfrozenxid, relminmxid = d.datminmxid "
								  "FROM pg_catalog.pg_database d, pg_catalog.pg_am a "
								  "WHERE d.datname = pg_catalog.current_database() "
								  "AND a.oid = c.relam AND c.relkind <> 'p' AND c.relfrozenxid = '0' "
								  "AND a.amhandler = 'pg_catalog.zheap_tableam_handler'::pg_catalog.regproc"));
		PQfinish(conn);
	}
}

/*-------------------------------------------------------------------------
 *
 * usual_plans.c
 *	  Keep the usual plans on a server that has a tiny work_mem.
 *
 * The core regression tests print plans, and rows in the order that a plan
 * gives them, so they fail with a tiny work_mem even if nothing is compressed.
 * When this library is preloaded, planning and EXPLAIN see the default work_mem
 * in place of the configuration file's, and everything else spills.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_temp_compression/usual_plans.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/planner.h"
#include "tcop/utility.h"
#include "utils/guc_tables.h"

PG_MODULE_MAGIC;

static void
use_default_work_mem(GucAction action)
{
	if (find_option("work_mem", false, false, ERROR)->source == PGC_S_FILE)
		set_config_option("work_mem", "4MB", PGC_USERSET, PGC_S_SESSION,
						  action, true, 0, false);
}

/*
 * Two tests need it for execution too.  One inspects the memory of a sort,
 * and the other prints rows in the order of a single-batch hash join.
 */
static bool
test_must_not_spill(void)
{
	return strcmp(application_name, "pg_regress/sysviews") == 0 ||
		strcmp(application_name, "pg_regress/partition_info") == 0;
}

static PlannedStmt *
plan_as_usual(Query *parse, const char *query_string, int cursorOptions,
			  ParamListInfo boundParams)
{
	int			guc_level;
	PlannedStmt *plan;

	if (test_must_not_spill())
		use_default_work_mem(GUC_ACTION_SET);

	guc_level = NewGUCNestLevel();
	use_default_work_mem(GUC_ACTION_SAVE);
	plan = standard_planner(parse, query_string, cursorOptions, boundParams);
	AtEOXact_GUC(true, guc_level);

	return plan;
}

static void
explain_as_usual(PlannedStmt *pstmt, const char *queryString, bool readOnlyTree,
				 ProcessUtilityContext context, ParamListInfo params,
				 QueryEnvironment *queryEnv, DestReceiver *dest,
				 QueryCompletion *qc)
{
	bool		is_explain = IsA(pstmt->utilityStmt, ExplainStmt);
	int			guc_level = is_explain ? NewGUCNestLevel() : 0;

	if (is_explain)
		use_default_work_mem(GUC_ACTION_SAVE);
	standard_ProcessUtility(pstmt, queryString, readOnlyTree, context, params,
							queryEnv, dest, qc);
	if (is_explain)
		AtEOXact_GUC(true, guc_level);
}

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;

	planner_hook = plan_as_usual;
	ProcessUtility_hook = explain_as_usual;
}

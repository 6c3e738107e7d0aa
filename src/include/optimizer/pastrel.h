/*-------------------------------------------------------------------------
 *
 * pastrel.h
 *	  What the planner does for a table that is read FOR SYSTEM_TIME AS OF.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/optimizer/pastrel.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PASTREL_H
#define PASTREL_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "nodes/systemtime.h"

extern void prepare_past_entry(RangeTblEntry *rte);
extern void adjust_past_rel(PlannerInfo *root, RelOptInfo *rel);
extern void show_past_rel_to_hook(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte);
extern bool past_is_checked_at_start(const RangeTblEntry *rte);
extern bool past_forbids_pruning(const RangeTblEntry *rte);
extern Node *scan_system_time(const Plan *plan, const List *rtable);
extern bool inlining_varies_system_time(Query *body, List *args);

#endif							/* PASTREL_H */

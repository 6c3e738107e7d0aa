/*-------------------------------------------------------------------------
 *
 * rowversion.h
 *	  What the planner does for tables whose TIDs name rows, not versions.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/optimizer/rowversion.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ROWVERSION_H
#define ROWVERSION_H

#include "nodes/pathnodes.h"
#include "utils/relcache.h"

extern bool statement_seeks_given_tids(PlannerInfo *root);
extern bool index_is_too_new(Relation table, Relation index);

#endif							/* ROWVERSION_H */

/*-------------------------------------------------------------------------
 *
 * parse_system_time.h
 *	  Parse analysis of FOR SYSTEM_TIME AS OF.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/parser/parse_system_time.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PARSE_SYSTEM_TIME_H
#define PARSE_SYSTEM_TIME_H

#include "parser/parse_node.h"

extern void transformSystemTime(ParseState *pstate, RangeTableSample *clause, RangeTblEntry *rte);

#endif							/* PARSE_SYSTEM_TIME_H */

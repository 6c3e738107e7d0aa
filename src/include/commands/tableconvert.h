/*-------------------------------------------------------------------------
 *
 * tableconvert.h
 *	  ALTER TABLE ... SET ACCESS METHOD ... CONCURRENTLY
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/commands/tableconvert.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TABLECONVERT_H
#define TABLECONVERT_H

#include "nodes/parsenodes.h"

extern bool IsConcurrentConversion(const AlterTableStmt *stmt);
extern void ConvertTableConcurrently(AlterTableStmt *stmt, bool isTopLevel);

#endif							/* TABLECONVERT_H */

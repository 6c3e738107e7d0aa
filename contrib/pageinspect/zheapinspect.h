/*-------------------------------------------------------------------------
 *
 * zheapinspect.h
 *	  What the functions that inspect zheap and undo share.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * contrib/pageinspect/zheapinspect.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAPINSPECT_H
#define ZHEAPINSPECT_H

#include "access/zheap/mvcc.h"
#include "funcapi.h"

/* A row of a function's result.  Start with all zeroes. */
typedef struct InspectRow
{
	int			ncolumns;
	Datum		values[12];
	bool		nulls[12];
} InspectRow;

typedef struct InspectFlag
{
	uint32		bit;
	const char *name;			/* NULL ends a list of these */
} InspectFlag;

extern void inspect_begin(FunctionCallInfo fcinfo);
extern void inspect_require_superuser(void);
extern void inspect_add(InspectRow *row, Datum value);
extern void inspect_add_if(InspectRow *row, bool present, Datum value);
extern void inspect_add_bytes(InspectRow *row, const void *bytes, int size);
extern void inspect_add_link(InspectRow *row, ZHeapLink link);
extern void inspect_add_flags(InspectRow *row, uint32 bits, const InspectFlag *flags);
extern void inspect_add_kind(InspectRow *row, ZHeapEntryKind kind);
extern void inspect_emit(FunctionCallInfo fcinfo, InspectRow *row);

#endif							/* ZHEAPINSPECT_H */

/*-------------------------------------------------------------------------
 *
 * zheapinspect.c
 *	  Builds the results of the functions that inspect zheap and undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/pageinspect/zheapinspect.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap_xlog.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/xid8.h"
#include "zheapinspect.h"

void
inspect_require_superuser(void)
{
	if (!superuser())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be superuser to use raw page functions")));
}

/* Start a set-returning function. */
void
inspect_begin(FunctionCallInfo fcinfo)
{
	inspect_require_superuser();
	InitMaterializedSRF(fcinfo, 0);
}

void
inspect_add_if(InspectRow *row, bool present, Datum value)
{
	Assert(row->ncolumns < lengthof(row->values));
	row->nulls[row->ncolumns] = !present;
	row->values[row->ncolumns++] = value;
}

void
inspect_add(InspectRow *row, Datum value)
{
	inspect_add_if(row, true, value);
}

/* A bytea has the layout of text.  NULL bytes give a null. */
void
inspect_add_bytes(InspectRow *row, const void *bytes, int size)
{
	inspect_add_if(row, bytes != NULL,
				   PointerGetDatum(bytes ? cstring_to_text_with_len(bytes, size) : NULL));
}

/* Two columns, which are null if the link is empty. */
void
inspect_add_link(InspectRow *row, ZHeapLink link)
{
	inspect_add_if(row, FullTransactionIdIsValid(link.xid), FullTransactionIdGetDatum(link.xid));
	inspect_add_if(row, link.address != InvalidUndoAddress, Int64GetDatum((int64) link.address));
}

void
inspect_add_flags(InspectRow *row, uint32 bits, const InspectFlag *flags)
{
	Datum		names[32];
	int			count = 0;

	for (; flags->name != NULL; flags++)
	{
		if (bits & flags->bit)
			names[count++] = CStringGetTextDatum(flags->name);
	}
	inspect_add(row, PointerGetDatum(construct_array_builtin(names, count, TEXTOID)));
}

void
inspect_add_kind(InspectRow *row, ZHeapEntryKind kind)
{
	inspect_add(row, CStringGetTextDatum(zheap_entry_kind_name(kind)));
}

/* Columns that were not added are null. */
void
inspect_emit(FunctionCallInfo fcinfo, InspectRow *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result->setDesc->natts < row->ncolumns || result->setDesc->natts > lengthof(row->values))
		elog(ERROR, "incorrect number of output arguments");
	while (row->ncolumns < result->setDesc->natts)
		inspect_add_if(row, false, (Datum) 0);
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

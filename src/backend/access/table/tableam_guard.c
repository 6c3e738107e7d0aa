/*-------------------------------------------------------------------------
 *
 * tableam_guard.c
 *	  Keeps code that takes every table for heap from damaging other kinds.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/table/tableam_guard.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam_ext.h"
#include "commands/defrem.h"
#include "utils/fmgroids.h"

void
ReportNotHeapPages(Relation rel)
{
	ereport(ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("cannot access table \"%s\" as a heap table",
					RelationGetRelationName(rel)),
			 errdetail("Its access method is \"%s\", but a function that supports only heap was called on it.",
					   get_am_name(rel->rd_rel->relam)),
			 errhint("Use ALTER TABLE ... SET ACCESS METHOD heap.")));
}

static bool
can_share_files(Oid am1, Oid am2)
{
	const TableAmExtension *first;
	const TableAmExtension *second;

	if (am1 == am2)
		return true;
	first = GetTableAmExtension(am1);
	second = GetTableAmExtension(am2);
	return first == second || !((first->flags | second->flags) & TABLE_AM_OWN_PAGE_FORMAT);
}

static bool
keeps_file_and_method(Relation pg_class, ItemPointer old_tid, Form_pg_class after)
{
	HeapTupleData old_tuple = {.t_self = *old_tid};
	Form_pg_class before;
	Buffer		buffer;
	bool		result;

	/* Without a row, the update is about to fail. */
	if (!heap_fetch(pg_class, SnapshotAny, &old_tuple, &buffer, false))
		return true;
	before = (Form_pg_class) GETSTRUCT(&old_tuple);
	result = before->relfilenode == after->relfilenode && before->relam == after->relam;
	ReleaseBuffer(buffer);
	return result;
}

/*
 * Before a row of pg_class is updated: refuse to give a table the file of one
 * whose pages it could not read.  Tools that rebuild a table online swap its
 * files with a copy's, and may not know that the methods must match.
 */
void
CheckRelationFileChange(Relation pg_class, ItemPointer old_tid, HeapTuple new_tuple)
{
	Form_pg_class after = (Form_pg_class) GETSTRUCT(new_tuple);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple	tuple;

	if (!RELKIND_HAS_TABLE_AM(after->relkind) || !RelFileNumberIsValid(after->relfilenode) ||
		keeps_file_and_method(pg_class, old_tid, after))
		return;

	ScanKeyInit(&keys[0], Anum_pg_class_reltablespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(after->reltablespace));
	ScanKeyInit(&keys[1], Anum_pg_class_relfilenode, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(after->relfilenode));
	scan = systable_beginscan(pg_class, ClassTblspcRelfilenodeIndexId, true, NULL, 2, keys);

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class owner = (Form_pg_class) GETSTRUCT(tuple);

		/* Temporary files have names of their own. */
		if (!RELKIND_HAS_TABLE_AM(owner->relkind) ||
			(owner->relpersistence == RELPERSISTENCE_TEMP &&
			 owner->relnamespace != after->relnamespace) ||
			(after->relpersistence == RELPERSISTENCE_TEMP &&
			 owner->relpersistence != RELPERSISTENCE_TEMP) ||
			can_share_files(owner->relam, after->relam))
			continue;

		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot give table \"%s\" the file of another access method",
						NameStr(after->relname)),
				 errdetail("The file of \"%s\" has pages of \"%s\", which \"%s\" cannot read.",
						   NameStr(owner->relname), get_am_name(owner->relam),
						   get_am_name(after->relam)),
				 errhint("If a tool is making a copy of the table, set \"%s\" for it to the table's method.",
						 "default_table_access_method")));
	}
	systable_endscan(scan);
}

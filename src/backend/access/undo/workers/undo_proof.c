/*-------------------------------------------------------------------------
 *
 * undo_proof.c
 *	  Finds out from the catalogs whether a page that is not there has been dropped.
 *
 * A file can also be missing because its tablespace is not mounted yet, and a page can
 * be empty because it has been zeroed.  When they come back, so do their aborted changes.
 * So a rollback goes on waiting for them unless no relation owns the file (invariant J).
 *
 * We are in no database, or in another.  So its pg_class is read as CREATE DATABASE reads
 * a template's, and that only once a page has failed to show.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/workers/undo_proof.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/undo/workers.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/syscache.h"

/* The database's default tablespace; invalid if it is dropped, or half so. */
static Oid
tablespace_of(Oid database)
{
	HeapTuple	tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	Form_pg_database form;
	Oid			tablespace;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	form = (Form_pg_database) GETSTRUCT(tuple);
	tablespace = database_is_invalid_form(form) ? InvalidOid : form->dattablespace;
	ReleaseSysCache(tuple);
	return tablespace;
}

/*
 * An interrupted DROP DATABASE counts.  It leaves files whose dirty buffers it has
 * thrown away, so what we did to their pages could not be replayed.  The caller must
 * have locked the database, as for all that follows.
 */
bool
UndoDatabaseIsGone(Oid database)
{
	return !OidIsValid(tablespace_of(database));
}

static void
set_status_flags(uint8 flags)
{
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags = flags;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = flags;
	LWLockRelease(ProcArrayLock);
}

/* Our snapshot must count in that database, or a row could be pruned unseen. */
static void
scan_catalog(Oid database, DatabaseFileCallback callback, void *arg)
{
	Oid			tablespace = tablespace_of(database);
	uint8		flags = MyProc->statusFlags;

	Assert(OidIsValid(tablespace));
	set_status_flags(flags | PROC_AFFECTS_ALL_HORIZONS);
	PG_TRY();
	{
		ForEachFileOfDatabase(tablespace, database, callback, arg);
	}
	PG_FINALLY();
	{
		set_status_flags(flags);
	}
	PG_END_TRY();
}

static void
note_method(RelFileLocator locator, Oid tableam, void *all_heap)
{
	if (OidIsValid(tableam) && tableam != HEAP_TABLE_AM_OID)
		*(bool *) all_heap = false;
}

/* If so, no undo can matter to a copy of it.  Nobody may be connected to it but us. */
bool
UndoDatabaseIsAllHeap(Oid database)
{
	bool		all_heap = true;

	scan_catalog(database, note_method, &all_heap);
	return all_heap;
}

static void
add_file(RelFileLocator locator, Oid tableam, void *arg)
{
	UndoFileList *files = arg;

	if (!OidIsValid(tableam))
		return;

	/* The array doubles whenever the count is a power of two. */
	if ((files->count & (files->count - 1)) == 0)
		files->locators = repalloc_array(files->locators, RelFileLocator,
										 Max(2 * files->count, 1));
	files->locators[files->count++] = locator;
}

static int
compare_locators(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(RelFileLocator));
}

/* Returns false rather than wait for a rewrite of pg_class. */
static bool
load_files(UndoFileList *files, Oid database)
{
	LOCKTAG		tag;

	SET_LOCKTAG_RELATION(tag, database, RelationRelationId);
	if (LockAcquire(&tag, AccessShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;

	if (files->locators == NULL)
		files->locators = MemoryContextAlloc(files->context, sizeof(RelFileLocator));
	files->database = InvalidOid;
	files->count = 0;
	scan_catalog(database, add_file, files);
	qsort(files->locators, files->count, sizeof(RelFileLocator), compare_locators);
	files->database = database;

	LockRelease(&tag, AccessShareLock, false);
	return true;
}

/*
 * Is it certain that no table owns this file?  "files" keeps the last answer from the
 * catalog, and so must be younger than the end of the transaction in question.
 */
bool
UndoFileIsDropped(UndoFileList *files, RelFileLocator locator)
{
	if (files->database != locator.dbOid && !load_files(files, locator.dbOid))
		ereport(ERROR,
				(errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				 errmsg("could not find out whether file \"%s\" has been dropped",
						relpathperm(locator, MAIN_FORKNUM).str),
				 errdetail("The database's catalog is locked.")));

	return bsearch(&locator, files->locators, files->count, sizeof(RelFileLocator),
				   compare_locators) == NULL;
}

/* Fail a rollback whose page did not show, to be tried again later. */
void
UndoReportNoProof(const UndoRecordHeader *record, UndoVisitResult result)
{
	RelPathStr	path = relpathperm(record->locator, MAIN_FORKNUM);

	Assert(result >= UNDO_VISIT_NO_PAGE);
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 result == UNDO_VISIT_NO_FILE ?
			 errmsg("cannot roll back changes in file \"%s\", which is missing", path.str) :
			 result == UNDO_VISIT_NO_BLOCK ?
			 errmsg("cannot roll back changes in block %u of file \"%s\", which is too short",
					record->block, path.str) :
			 errmsg("cannot roll back changes in block %u of file \"%s\", which is empty or of another kind",
					record->block, path.str),
			 errhint("Put the file back, drop or rewrite its table, or see \"%s\".",
					 "ignore_damaged_undo")));
}

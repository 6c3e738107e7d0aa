/*-------------------------------------------------------------------------
 *
 * pg_history_start.h
 *	  definition of the system catalog that says where history starts
 *
 * NOTES
 *	  The Catalog.pm module reads this file and derives schema information.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/catalog/pg_history_start.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PG_HISTORY_START_H
#define PG_HISTORY_START_H

#include "catalog/genbki.h"
#include "catalog/pg_class.h"
#include "catalog/pg_history_start_d.h" /* IWYU pragma: export */
#include "common/relpath.h"
#include "utils/relcache.h"

/*
 * A row for each table that keeps history, for its TOAST table and the partitioned
 * tables above it, and for each of its indexes that lacks older versions.
 */
CATALOG(pg_history_start,9650,HistoryStartRelationId)
{
	/* the relation */
	Oid			hsrelid BKI_LOOKUP(pg_class);

	/* the file of a plain table, else 0 */
	Oid			hsfilenode;

	/* the relation's past is known from this 64-bit xid's commit on */
	int64		hsxid;

	/* see HISTORY_START_* */
	char		hsreason;
} FormData_pg_history_start;

typedef FormData_pg_history_start * Form_pg_history_start;

DECLARE_UNIQUE_INDEX_PKEY(pg_history_start_relid_index, 9651, HistoryStartRelidIndexId, pg_history_start, btree(hsrelid oid_ops));

#ifdef EXPOSE_TO_CLIENT_CODE

#define HISTORY_START_ENABLED	'e' /* keep_history was turned on */
#define HISTORY_START_REWRITTEN 'r' /* or truncated */
#define HISTORY_START_CHILDREN	'c' /* one was added or removed */
#define HISTORY_START_INDEXED	'i' /* the index was built */

#endif							/* EXPOSE_TO_CLIENT_CODE */

extern bool GetHistoryStart(Oid relid, FormData_pg_history_start * start);
extern bool RelationMustKeepHistory(Relation rel);
extern bool RelationHasPast(Relation rel);
extern void UpdateHistoryStart(Oid relid);
extern void MoveHistoryStart(Relation rel, RelFileNumber new_number);
extern void NoteTableEmptied(Relation rel);
extern void NoteIndexBuilt(Relation table, Relation index);
extern void NoteIndexFileChange(Form_pg_class after);
extern void NoteChildChanged(Oid parent, Oid child);
extern void RemoveHistoryStart(Oid relid);

#endif							/* PG_HISTORY_START_H */

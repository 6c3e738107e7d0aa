/*-------------------------------------------------------------------------
 *
 * pg_converted_table.h
 *	  definition of the system catalog of tables that were converted concurrently
 *
 * NOTES
 *	  The Catalog.pm module reads this file and derives schema information.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/catalog/pg_converted_table.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PG_CONVERTED_TABLE_H
#define PG_CONVERTED_TABLE_H

#include "catalog/genbki.h"
#include "catalog/pg_converted_table_d.h"	/* IWYU pragma: export */
#include "utils/relcache.h"
#include "utils/snapshot.h"

CATALOG(pg_converted_table,9660,ConvertedTableRelationId)
{
	/* the table */
	Oid			ctrelid BKI_LOOKUP(pg_class);

	/* a snapshot that does not see this 64-bit xid finds none of its rows */
	int64		ctxid;
} FormData_pg_converted_table;

typedef FormData_pg_converted_table * Form_pg_converted_table;

DECLARE_UNIQUE_INDEX_PKEY(pg_converted_table_relid_index, 9661, ConvertedTableRelidIndexId, pg_converted_table, btree(ctrelid oid_ops));

extern void NoteTableConverted(Oid relid);
extern void ForgetTableConverted(Oid relid);
extern void CheckSnapshotSeesConversion(Relation rel, Snapshot snapshot);

#endif							/* PG_CONVERTED_TABLE_H */

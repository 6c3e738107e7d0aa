/*-------------------------------------------------------------------------
 *
 * convert_patch.c
 *	  Takes the new copy of a table from one snapshot's rows to a later one's.
 *
 * A block of the old table is read under both snapshots.  What only the first sees is deleted from
 * the copy, by its key, and what only the second sees is inserted.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/commands/tableconvert/convert_patch.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam_ext.h"
#include "access/xact.h"
#include "commands/tableconvert_internal.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

/* The old table under one snapshot. */
typedef struct BlockReader
{
	TableScanDesc scan;
	TupleTableSlot *row;
	OffsetNumber offset;		/* of that row, or PAST_LAST_ROW */
} BlockReader;

#define PAST_LAST_ROW	PG_UINT16_MAX

struct TwinPatcher
{
	TableTwin  *twin;
	BlockReader from;
	BlockReader to;
	EState	   *estate;
	ResultRelInfo *target;
	Relation	key_index;
	IndexScanDesc key_scan;		/* does not see this round's changes */
	ScanKeyData keys[INDEX_MAX_KEYS];
	TupleTableSlot *found;
	int64		ndeleted;
};

static void
begin_reader(BlockReader *reader, Relation rel, Snapshot snapshot)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, 0, FirstOffsetNumber);
	reader->scan = table_beginscan_tidrange(rel, snapshot, &tid, &tid);
	reader->row = table_slot_create(rel, NULL);
}

static void
end_reader(BlockReader *reader)
{
	ExecDropSingleTupleTableSlot(reader->row);
	table_endscan(reader->scan);
}

static void
read_next(BlockReader *reader)
{
	reader->offset = table_scan_getnextslot_tidrange(reader->scan, ForwardScanDirection, reader->row) ?
		ItemPointerGetOffsetNumber(&reader->row->tts_tid) : PAST_LAST_ROW;
}

static void
go_to_block(BlockReader *reader, BlockNumber block)
{
	ItemPointerData first,
				last;

	ItemPointerSet(&first, block, FirstOffsetNumber);
	ItemPointerSet(&last, block, PAST_LAST_ROW);
	table_rescan_tidrange(reader->scan, &first, &last);
}

static void
begin_key_scan(TwinPatcher *patcher, Snapshot snapshot)
{
	Relation	index = index_open(patcher->twin->new_key, NoLock);
	int			nkeys = IndexRelationGetNumberOfKeyAttributes(index);

	for (int i = 0; i < nkeys; i++)
	{
		Oid			type = index->rd_opcintype[i];
		Oid			equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);

		ScanKeyInit(&patcher->keys[i], i + 1, BTEqualStrategyNumber, get_opcode(equals), (Datum) 0);
		patcher->keys[i].sk_collation = index->rd_indcollation[i];
	}
	patcher->key_index = index;
	patcher->key_scan = index_beginscan(patcher->twin->new_rel, index, snapshot, NULL, nkeys, 0);
	patcher->found = table_slot_create(patcher->twin->new_rel, NULL);
}

/* The twin has the rows that "from" sees.  "to" must see all that we have done to it. */
TwinPatcher *
TwinPatchBegin(TableTwin *twin, Snapshot from, Snapshot to)
{
	TwinPatcher *patcher = palloc0_object(TwinPatcher);

	patcher->twin = twin;
	begin_reader(&patcher->from, twin->old_rel, from);
	begin_reader(&patcher->to, twin->old_rel, to);
	begin_key_scan(patcher, to);

	patcher->estate = CreateExecutorState();
	patcher->target = makeNode(ResultRelInfo);
	InitResultRelInfo(patcher->target, twin->new_rel, 0, NULL, 0);
	ExecOpenIndices(patcher->target, false);
	return patcher;
}

/* Only a damaged index, or a key that is not unique after all, leads here. */
pg_noreturn static void
report_lost_row(const TwinPatcher *patcher)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("key of table \"%s\" does not lead to exactly one row",
					RelationGetRelationName(patcher->twin->old_rel)),
			 errhint("Check the table's unique indexes, or rebuild them.")));
}

static void
delete_row(TwinPatcher *patcher, TupleTableSlot *row)
{
	Form_pg_index form = patcher->key_index->rd_index;
	ItemPointerData tid;
	bool		isnull;

	for (int i = 0; i < form->indnkeyatts; i++)
	{
		patcher->keys[i].sk_argument = slot_getattr(row, form->indkey.values[i], &isnull);
		if (isnull)
			report_lost_row(patcher);
	}
	index_rescan(patcher->key_scan, patcher->keys, form->indnkeyatts, NULL, 0);
	if (!index_getnext_slot(patcher->key_scan, ForwardScanDirection, patcher->found))
		report_lost_row(patcher);
	tid = patcher->found->tts_tid;
	if (index_getnext_slot(patcher->key_scan, ForwardScanDirection, patcher->found))
		report_lost_row(patcher);

	simple_table_tuple_delete(patcher->twin->new_rel, &tid, patcher->key_scan->xs_snapshot);
	patcher->ndeleted++;
}

static void
insert_row(TwinPatcher *patcher, TupleTableSlot *row)
{
	MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(patcher->estate));
	TupleTableSlot *slot = TwinFormRow(patcher->twin, row);

	table_tuple_insert(patcher->twin->new_rel, slot, GetCurrentCommandId(true), TABLE_INSERT_NO_LOGICAL, NULL);
	ExecInsertIndexTuples(patcher->target, slot, patcher->estate, false, false, NULL, NIL, false);
	MemoryContextSwitchTo(outer);
	ResetPerTupleExprContext(patcher->estate);
}

/* For two rows at one TID.  Values that are out of line are compared by their pointers. */
static bool
rows_are_same(Relation rel, TupleTableSlot *a, TupleTableSlot *b)
{
	if (!RelationUpdatesInPlace(rel))
		return true;

	slot_getallattrs(a);
	slot_getallattrs(b);
	for (int i = 0; i < a->tts_nvalid; i++)
	{
		const CompactAttribute *column = TupleDescCompactAttr(a->tts_tupleDescriptor, i);

		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !datumIsEqual(a->tts_values[i], b->tts_values[i], column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

/* Do this once for each block that may differ, in any order. */
void
TwinPatchBlock(TwinPatcher *patcher, BlockNumber block)
{
	BlockReader *from = &patcher->from;
	BlockReader *to = &patcher->to;

	go_to_block(from, block);
	go_to_block(to, block);
	read_next(from);
	read_next(to);

	while (from->offset != PAST_LAST_ROW || to->offset != PAST_LAST_ROW)
	{
		bool		was_there = from->offset <= to->offset;
		bool		is_there = to->offset <= from->offset;

		if (!was_there || !is_there || !rows_are_same(patcher->twin->old_rel, from->row, to->row))
		{
			if (was_there)
				delete_row(patcher, from->row);
			if (is_there)
				insert_row(patcher, to->row);
		}
		if (was_there)
			read_next(from);
		if (is_there)
			read_next(to);
	}
}

/* Returns the number of rows deleted. */
int64
TwinPatchEnd(TwinPatcher *patcher)
{
	ExecCloseIndices(patcher->target);
	FreeExecutorState(patcher->estate);
	ExecDropSingleTupleTableSlot(patcher->found);
	index_endscan(patcher->key_scan);
	index_close(patcher->key_index, NoLock);
	end_reader(&patcher->from);
	end_reader(&patcher->to);
	return patcher->ndeleted;
}

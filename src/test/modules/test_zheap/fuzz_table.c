/*-------------------------------------------------------------------------
 *
 * fuzz_table.c
 *	  Runs a statement on a table whose pages and undo are damaged in place.
 *
 * Afterwards the pages of the table, its indexes and its undo are put back as
 * they were, without WAL.  So this is for a throw-away server, on which nobody
 * else reads or appends to that undo.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/fuzz_table.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/undo.h"
#include "access/zheap.h"
#include "access/zheap/mvcc.h"
#include "commands/vacuum.h"
#include "executor/spi.h"
#include "fuzz.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/portal.h"

PG_FUNCTION_INFO_V1(fuzz_table);

typedef struct SavedPage
{
	Oid			relation;		/* of a table or index page */
	BlockNumber block;
	UndoAddress address;		/* of an undo page */
	PGAlignedBlock sound;
	PGAlignedBlock damaged;
} SavedPage;

typedef struct TableTrial
{
	Oid			table;
	BlockNumber nblocks;
	const char *statement;		/* NULL for the work of background processes */
	Snapshot	snapshot;		/* NULL for a new one */
	List	   *pages;			/* of the table and its indexes */
	List	   *undo_pages;
	FuzzParts	parts;
} TableTrial;

static SavedPage *
save_page(Buffer buffer)
{
	SavedPage  *saved = palloc_object(SavedPage);

	saved->block = BufferGetBlockNumber(buffer);
	memcpy(saved->sound.data, BufferGetPage(buffer), BLCKSZ);
	saved->damaged = saved->sound;
	return saved;
}

static Page
save_undo_page(TableTrial *trial, UndoAddress address)
{
	Buffer		buffer;
	SavedPage  *saved;

	foreach_ptr(SavedPage, known, trial->undo_pages)
	{
		if (known->address == UndoAddressPage(address))
			return known->damaged.data;
	}

	buffer = UndoReadPage(address, RBM_NORMAL);
	saved = save_page(buffer);
	ReleaseBuffer(buffer);
	saved->address = UndoAddressPage(address);
	trial->undo_pages = lappend(trial->undo_pages, saved);
	find_undo_page_parts(&trial->parts, saved->damaged.data);
	return saved->damaged.data;
}

static void
save_chain(TableTrial *trial, ZHeapLink link)
{
	while (!UndoIsFrozen(link.xid, link.address))
	{
		ZHeapRecord *record = (ZHeapRecord *)
			(save_undo_page(trial, link.address) + UndoAddressOffset(link.address));

		if (record->undo.size > UNDO_PAGE_CAPACITY)
			save_undo_page(trial, link.address + BLCKSZ);
		find_record_parts(&trial->parts, record, Min(record->undo.size, UNDO_PAGE_CAPACITY));
		link = record->previous;
	}
}

static void
save_relation(TableTrial *trial, Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);

	for (BlockNumber block = 0; block < nblocks; block++)
	{
		Buffer		buffer = ReadBuffer(rel, block);
		SavedPage  *saved = save_page(buffer);
		Page		page = saved->damaged.data;

		ReleaseBuffer(buffer);
		saved->relation = RelationGetRelid(rel);
		trial->pages = lappend(trial->pages, saved);
		if (saved->relation != trial->table || PageIsNew(page))
			continue;

		find_table_page_parts(&trial->parts, page);
		for (int slot = ZHeapPageGetLastSlot(page); slot >= ZHEAP_SHARED_SLOT; slot--)
			save_chain(trial, *ZHeapPageGetLink(page, slot));
	}
}

static void
save_table(TableTrial *trial)
{
	Relation	rel = table_open(trial->table, AccessShareLock);

	UndoGetFrozenBefore();
	trial->nblocks = RelationGetNumberOfBlocks(rel);
	save_relation(trial, rel);
	foreach_oid(oid, RelationGetIndexList(rel))
	{
		Relation	index = index_open(oid, AccessShareLock);

		save_relation(trial, index);
		index_close(index, NoLock);
	}
	table_close(rel, NoLock);
}

static void
overwrite(Buffer buffer, const PageData *page)
{
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	memcpy(BufferGetPage(buffer), page, BLCKSZ);
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
}

static void
overwrite_block(Oid oid, BlockNumber block, const PageData *page)
{
	Relation	rel = RelationIdGetRelation(oid);

	overwrite(ReadBuffer(rel, block), page);
	RelationClose(rel);
}

/* Damage that the buffer manager would refuse never gets as far as zheap. */
static const PageData *
contents_of(SavedPage *saved, bool damaged)
{
	if (!damaged || memcmp(saved->damaged.data, saved->sound.data, BLCKSZ) == 0)
		return saved->sound.data;
	PageSetChecksumInplace(saved->damaged.data, saved->block);
	return PageIsVerified(saved->damaged.data, saved->block, 0, NULL) ?
		saved->damaged.data : saved->sound.data;
}

static void
install_pages(const TableTrial *trial, bool damaged)
{
	foreach_ptr(SavedPage, saved, trial->pages)
		overwrite_block(saved->relation, saved->block, contents_of(saved, damaged));
	foreach_ptr(SavedPage, saved, trial->undo_pages)
		overwrite(UndoReadPage(saved->address, RBM_NORMAL), contents_of(saved, damaged));
}

static void
clear_added_blocks(const TableTrial *trial)
{
	static const PGAlignedBlock zeroes;
	Relation	rel = table_open(trial->table, NoLock);

	for (BlockNumber block = trial->nblocks; block < RelationGetNumberOfBlocks(rel); block++)
		overwrite(ReadBuffer(rel, block), zeroes.data);
	table_close(rel, NoLock);
}

static void
scan_undo(const TableTrial *trial)
{
	foreach_ptr(SavedPage, saved, trial->undo_pages)
	{
		UndoScan	scan;

		UndoBeginScan(&scan, saved->address, saved->address + BLCKSZ);
		while (UndoScanNext(&scan) != NULL)
			CHECK_FOR_INTERRUPTS();
	}
}

/* What no statement in a function can ask for. */
static void
try_maintenance(void *arg)
{
	const TableTrial *trial = arg;
	Relation	rel = table_open(trial->table, ShareUpdateExclusiveLock);
	VacuumParams params = {
		.options = VACOPT_VACUUM | VACOPT_DISABLE_PAGE_SKIPPING,
		.index_cleanup = VACOPTVALUE_ENABLED,
		.truncate = VACOPTVALUE_DISABLED,
		.nworkers = -1
	};

	switch (random_below(3))
	{
		case 0:
			scan_undo(trial);
			break;
		case 1:
			for (BlockNumber block = 0; block < trial->nblocks; block++)
				zheap_visit_page(rel, block, random_below(UNDO_TASK_CLEAN + 1));
			break;
		default:
			table_relation_vacuum(rel, &params, NULL);
			break;
	}
	table_close(rel, NoLock);
}

static void
try_statement(void *arg)
{
	const TableTrial *trial = arg;
	SPIPlanPtr	plan;

	SPI_connect();
	plan = SPI_prepare(trial->statement, 0, NULL);
	require(plan != NULL &&
			SPI_execute_snapshot(plan, NULL, NULL, trial->snapshot, InvalidSnapshot,
								 false, true, 0) >= 0,
			"could not run the statement");
	SPI_finish();
}

static Snapshot
snapshot_of_cursor(const char *name)
{
	Portal		portal = GetPortalByName(name);

	require(portal != NULL && portal->queryDesc != NULL, "there is no such cursor");
	return portal->queryDesc->snapshot;
}

/*
 * The arguments are a table, a statement, a cursor whose snapshot to use, and a
 * seed.  Without a seed nothing is damaged.
 */
Datum
fuzz_table(PG_FUNCTION_ARGS)
{
	TableTrial	trial = {.table = PG_GETARG_OID(0)};
	int64		seed = PG_ARGISNULL(3) ? 0 : PG_GETARG_INT64(3);
	Datum		outcome;

	if (!PG_ARGISNULL(1))
		trial.statement = text_to_cstring(PG_GETARG_TEXT_PP(1));
	if (!PG_ARGISNULL(2))
		trial.snapshot = snapshot_of_cursor(text_to_cstring(PG_GETARG_TEXT_PP(2)));

	save_table(&trial);
	fuzz_seed(seed);
	if (!PG_ARGISNULL(3))
		damage_parts(&trial.parts);

	install_pages(&trial, true);
	outcome = run_trial(trial.statement ? try_statement : try_maintenance, &trial, seed);
	install_pages(&trial, false);
	clear_added_blocks(&trial);
	return outcome;
}

/*-------------------------------------------------------------------------
 *
 * verify_zheap_undo.c
 *	  Checks the transaction slots of a zheap page, and their chains of undo.
 *
 * Each chain is read record by record, up to its first frozen link.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  contrib/amcheck/verify_zheap_undo.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "verify_zheap.h"

/* A summary, while we are among the records that it covers. */
typedef struct OpenSummary
{
	UndoAddress address;
	ZHeapSummary summary;		/* its count is of the records still to come */
} OpenSummary;

typedef struct ChainCheck
{
	ZHeapCheck *check;
	int			slot;
	ZHeapCursor cursor;
	uint32		depth;			/* that the next record must have; 0 if any */
	TransactionId top_xid;		/* and its transaction in that case */
	List	   *summaries;		/* innermost last */
} ChainCheck;

static bool
fault(const ChainCheck *chain, const char *problem)
{
	zheap_verify_report(chain->check, "slot %d, undo address %" PRId64 ": %s",
						chain->slot, (int64) chain->cursor.link.address, problem);
	return false;
}

static bool
verify_link(const ChainCheck *chain)
{
	ZHeapLink	link = chain->cursor.link;

	if (link.address == InvalidUndoAddress && !FullTransactionIdIsValid(link.xid))
		return true;

	/* Rows that were stored frozen leave their xid in the shared chain. */
	if (link.address == InvalidUndoAddress && chain->slot != ZHEAP_SHARED_SLOT)
		return fault(chain, "link has a transaction ID, but no address");
	if (!FullTransactionIdIsNormal(link.xid))
		return fault(chain, "link has no valid transaction ID");
	if (!FullTransactionIdPrecedes(link.xid, ReadNextFullTransactionId()))
		return fault(chain, psprintf("transaction ID " UINT64_FORMAT " is in the future",
									 U64FromFullTransactionId(link.xid)));
	if (link.address != InvalidUndoAddress &&
		UndoAddressKind(link.address) != (RelationIsPermanent(chain->check->rel) ? UNDO_PERMANENT :
										  UndoKindOfRelation(chain->check->rel)))
		return fault(chain, "undo is not of the table's persistence");
	return true;
}

static bool
verify_header(ChainCheck *chain, const UndoRecordHeader *undo)
{
	const ZHeapRecord *record = (const ZHeapRecord *) undo;
	const ZHeapCursor *cursor = &chain->cursor;
	bool		shared = chain->slot == ZHEAP_SHARED_SLOT;
	int32		age;

	if (!zheap_record_is_sound(undo))
		return fault(chain, "record is not a well-formed zheap record");
	if (undo->block != cursor->block)
		return fault(chain, psprintf("record belongs to block %u", undo->block));
	if (shared != ((undo->flags & ZHEAP_RECORD_SHARED) != 0))
		return fault(chain, "record belongs to another kind of chain");
	if (!zheap_record_matches_link(record, cursor->link.xid))
		return fault(chain, psprintf("record has transaction ID " UINT64_FORMAT ", but its link has " UINT64_FORMAT,
									 U64FromFullTransactionId(undo->xid),
									 U64FromFullTransactionId(cursor->link.xid)));
	if (!TransactionIdIsNormal(undo->top_xid) ||
		TransactionIdFollows(undo->top_xid, XidFromFullTransactionId(undo->xid)))
		return fault(chain, psprintf("record has impossible top-level transaction ID %u",
									 undo->top_xid));

	/* This is also what ends a chain that loops. */
	age = (int32) (cursor->base - record->sequence);
	if (age <= cursor->age)
		return fault(chain, "record is not older than what leads to it");
	chain->cursor.age = age;

	if (chain->depth > 0 && (record->depth != chain->depth || undo->top_xid != chain->top_xid))
		return fault(chain, "record does not continue the transaction of the one that leads to it");
	return true;
}

static bool
summaries_name(const ChainCheck *chain, const ZHeapEntry *entry)
{
	foreach_ptr(OpenSummary, open, chain->summaries)
	{
		const ZHeapSummary *summary = &open->summary;

		if (!zheap_summary_has(summary,
							   entry->kind == ZHEAP_ENTRY_LOCK ? summary->locked : summary->changed,
							   entry->offset))
			return fault(chain, psprintf("row %u is missing from the summary at %" PRId64,
										 entry->offset, (int64) open->address));
	}
	return true;
}

static bool
may_be_rolled_back(const ChainCheck *chain, const UndoRecordHeader *undo)
{
	UndoXidStatus status;

	if (undo->flags & (UNDO_RECORD_PASSIVE | UNDO_RECORD_REVERTED))
		return false;
	status = UndoGetXidStatus(undo->xid, chain->cursor.link.address);
	return status != UNDO_XID_FROZEN && status != UNDO_XID_COMMITTED;
}

static bool
verify_entries(const ChainCheck *chain, const ZHeapRecord *record)
{
	const char *next = record->entries;
	const char *end = next + record->entries_size;
	int			last_slot = ZHeapPageGetLastSlot(BufferGetPage(chain->check->buffer));
	bool		unfinished = may_be_rolled_back(chain, &record->undo);

	while (next < end)
	{
		ZHeapEntry	entry;

		next = zheap_decode_entry(next, end, &entry);
		if (next == NULL || (entry.kind == ZHEAP_ENTRY_RUN && next != end))
			return fault(chain, "record has a malformed entry");
		if (entry.previous_slot > last_slot)
			return fault(chain, psprintf("entry for row %u names slot %u, which does not exist",
										 entry.offset, entry.previous_slot));
		if (!summaries_name(chain, &entry))
			return false;
		if (unfinished && entry.kind != ZHEAP_ENTRY_LOCK)
			zheap_set_add(chain->check->unfinished, entry.offset);
	}
	return true;
}

/* Close the summaries that end with this record, and open its own. */
static bool
track_summaries(ChainCheck *chain, const ZHeapRecord *record)
{
	ZHeapSummary summaries[ZHEAP_MAX_SUMMARIES];
	OpenSummary *open;

	foreach_ptr(OpenSummary, covering, chain->summaries)
		covering->summary.count--;

	while (chain->summaries != NIL)
	{
		open = llast(chain->summaries);
		if (open->summary.count > 0)
			break;
		if (memcmp(&open->summary.skip, &record->previous, sizeof(ZHeapLink)) != 0)
			return fault(chain, psprintf("the summary at %" PRId64 " does not link past this record",
										 (int64) open->address));
		chain->summaries = list_delete_last(chain->summaries);
	}

	for (int i = zheap_get_summaries(record, summaries) - 1; i >= 0 && summaries[i].count > 0; i--)
	{
		ZHeapSummary summary = summaries[i];

		/* The record's bytes go when the next one is read. */
		open = palloc_object(OpenSummary);
		open->address = chain->cursor.link.address;
		open->summary = summary;
		open->summary.changed = memcpy(palloc(2 * summary.size), summary.changed, 2 * summary.size);
		open->summary.locked = open->summary.changed + summary.size;
		chain->summaries = lappend(chain->summaries, open);
	}
	return true;
}

static bool
verify_chain(ZHeapCheck *check, int slot, UndoReader *reader)
{
	ChainCheck	chain = {.check = check,.slot = slot};
	ZHeapLink  *link = &chain.cursor.link;

	zheap_cursor_start(&chain.cursor, check->buffer, slot);
	while (verify_link(&chain))
	{
		const UndoRecordHeader *undo;
		const ZHeapRecord *record;

		if (UndoIsFrozen(link->xid, link->address) ||
			(undo = UndoReadRecord(reader, link->xid, link->address)) == NULL)
			return true;

		record = (const ZHeapRecord *) undo;
		if (!verify_header(&chain, undo) || !verify_entries(&chain, record) ||
			!track_summaries(&chain, record))
			break;

		chain.depth = slot == ZHEAP_SHARED_SLOT ? 0 : record->depth - 1;
		chain.top_xid = undo->top_xid;
		*link = record->previous;
	}
	return false;
}

/* Returns whether the chains can be used to rebuild rows. */
bool
zheap_verify_chains(ZHeapCheck *check)
{
	int			last_slot = ZHeapPageGetLastSlot(BufferGetPage(check->buffer));
	UndoReader	reader = {0};
	bool		sound = true;

	memset(check->unfinished, 0, sizeof(check->unfinished));
	for (int slot = ZHEAP_SHARED_SLOT; slot <= last_slot; slot++)
		sound &= verify_chain(check, slot, &reader);
	UndoReaderRelease(&reader);
	return sound;
}

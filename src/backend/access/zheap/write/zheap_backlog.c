/*-------------------------------------------------------------------------
 *
 * zheap_backlog.c
 *	  The tables that wait for the cleaner, with notes of their dead rows.
 *
 * All of this may be lost.  But the last note that there is for a dead line pointer must be of
 * the row that died there last, or the cleaner would miss index entries.  So every death adds
 * a note, and if there is no room for one, the table loses them all.
 *
 * ZHeapBacklogLock may be taken with pages locked, and nothing is taken under it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_backlog.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo.h"
#include "access/xact.h"
#include "access/zheap/backlog.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#define MAX_TABLES	1024

typedef struct BacklogEntry
{
	ZHeapChore	chore;			/* its locator is the hash key */
	bool		claimed;
	bool		touched;		/* since it was last claimed */
	bool		notes_lost;		/* and none are taken until the next round */
	ZHeapNotebook notes;
} BacklogEntry;

static HTAB *backlog;
static bool *overflowed;

Size
zheap_backlog_shmem_size(void)
{
	return hash_estimate_size(MAX_TABLES, sizeof(BacklogEntry)) + sizeof(bool) +
		zheap_notes_shmem_size();
}

void
zheap_backlog_shmem_init(void)
{
	HASHCTL		ctl = {.keysize = sizeof(RelFileLocator),.entrysize = sizeof(BacklogEntry)};
	bool		found;

	backlog = ShmemInitHash("ZHeap Backlog", MAX_TABLES, MAX_TABLES, &ctl,
							HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
	overflowed = ShmemInitStruct("ZHeap Backlog Overflow", sizeof(bool), &found);
	if (!found)
		*overflowed = false;
	zheap_notes_shmem_init();
}

static BacklogEntry *
find_entry(const RelFileLocator *locator)
{
	return hash_search(backlog, locator, HASH_FIND, NULL);
}

static void
remove_entry(BacklogEntry *entry)
{
	zheap_notebook_clear(&entry->notes);
	hash_search(backlog, &entry->chore.locator, HASH_REMOVE, NULL);
}

/* NULL if there is no room.  A new entry is due in "delay" ms. */
static BacklogEntry *
touch_entry(RelFileLocator locator, TransactionId creator, int delay)
{
	bool		found;
	BacklogEntry *entry = hash_search(backlog, &locator, HASH_ENTER_NULL, &found);

	if (entry == NULL)
	{
		*overflowed = true;
		return NULL;
	}
	if (!found)
	{
		memset(entry, 0, sizeof(BacklogEntry));
		entry->chore.locator = locator;
		entry->chore.due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay);
	}
	if (TransactionIdIsValid(creator))
		entry->chore.creator = creator;
	entry->touched = true;
	return entry;
}

/* Ask for a round.  "creator" is needed if others may not know the file yet. */
void
zheap_backlog_add(RelFileLocator locator, TransactionId creator, int delay)
{
	const BacklogEntry *entry;
	bool		known;

	LWLockAcquire(ZHeapBacklogLock, LW_SHARED);
	entry = find_entry(&locator);
	known = entry != NULL && entry->touched &&
		(!TransactionIdIsValid(creator) || entry->chore.creator == creator);
	LWLockRelease(ZHeapBacklogLock);
	if (known)
		return;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	touch_entry(locator, creator, delay);
	LWLockRelease(ZHeapBacklogLock);
}

static TransactionId
creator_of(Relation rel)
{
	return rel->rd_createSubid != InvalidSubTransactionId ||
		rel->rd_firstRelfilelocatorSubid != InvalidSubTransactionId ?
		GetTopTransactionIdIfAny() : InvalidTransactionId;
}

/*
 * A page has got its first row, or has ceased to be all-visible; call this afterwards.  The
 * table then stays in the backlog until all its pages are, so further changes need no call.
 */
void
zheap_call_cleaner(Relation rel)
{
	if (!RelationUsesLocalBuffers(rel))
		zheap_backlog_add(rel->rd_locator, creator_of(rel), undo_discard_delay);
}

static void
add_note(BacklogEntry *entry, const ZHeapNote *note, const char *row)
{
	if (entry->notes_lost ||
		(zheap_notebook_append(&entry->notes, note, sizeof(ZHeapNote)) &&
		 zheap_notebook_append(&entry->notes, row, note->length)))
		return;
	zheap_notebook_clear(&entry->notes);
	entry->notes_lost = true;
}

/*
 * These rows of a sound page are about to be removed, before it is unlocked.  If that fails, the
 * notes are of live rows, and harmless.
 */
void
zheap_note_deaths(Relation rel, BlockNumber block, const PageData *page,
				  const OffsetNumber *offsets, int count, bool aborted)
{
	ZHeapNote	note = {0};
	BacklogEntry *entry;

	if (count == 0 || RelationUsesLocalBuffers(rel))
		return;
	if (aborted)
		note.xid = FullTransactionIdNewer(UndoGetHorizon(), FirstNormalFullTransactionId);

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = touch_entry(rel->rd_locator, creator_of(rel), 0);
	for (int i = 0; entry != NULL && i < count; i++)
	{
		ItemIdData	item = ((const PageHeaderData *) page)->pd_linp[offsets[i] - 1];
		int			length;
		const char *row = zheap_item_get_row(page, item, &length);

		ItemPointerSet(&note.tid, block, offsets[i]);
		note.length = row != NULL ? length : 1;
		add_note(entry, &note, row != NULL ? row : "");
		entry->chore.deaths++;
	}
	LWLockRelease(ZHeapBacklogLock);
}

static BacklogEntry *
find_first(ZHeapChoreFilter filter)
{
	BacklogEntry *first = NULL;
	BacklogEntry *entry;
	HASH_SEQ_STATUS scan;

	if (hash_get_num_entries(backlog) == 0)
		return NULL;

	hash_seq_init(&scan, backlog);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (!entry->claimed && (first == NULL || entry->chore.due < first->chore.due) &&
			filter(&entry->chore))
			first = entry;
	}
	return first;
}

/* Of the chores that nobody is at and that pass the filter, the one that is due first. */
bool
zheap_backlog_first(ZHeapChoreFilter filter, ZHeapChore *chore)
{
	const BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_SHARED);
	entry = find_first(filter);
	if (entry != NULL)
		*chore = entry->chore;
	LWLockRelease(ZHeapBacklogLock);
	return entry != NULL;
}

static bool
is_in_my_database(const ZHeapChore *chore)
{
	return chore->locator.dbOid == MyDatabaseId;
}

/* Take on a chore of our database that is due; or else say when one will be. */
bool
zheap_backlog_claim(ZHeapChore *chore, TimestampTz *next_due)
{
	TimestampTz now = GetCurrentTimestamp();
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_first(is_in_my_database);
	*next_due = entry != NULL ? entry->chore.due : TIMESTAMP_INFINITY;
	if (*next_due <= now)
	{
		*chore = entry->chore;
		entry->chore.deaths = 0;
		entry->chore.creator = InvalidTransactionId;
		entry->claimed = true;
		entry->touched = false;
	}
	LWLockRelease(ZHeapBacklogLock);
	return *next_due <= now;
}

/* End a claim.  A chore that is done still stays if its table has changed meanwhile. */
void
zheap_backlog_release(const ZHeapChore *chore, bool done)
{
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&chore->locator);
	Assert(entry->claimed);
	entry->claimed = false;
	entry->chore.due = chore->due;
	entry->chore.deaths += chore->deaths;
	entry->chore.memo = chore->memo;
	if (!TransactionIdIsValid(entry->chore.creator))
		entry->chore.creator = chore->creator;
	if (done && !entry->touched)
		remove_entry(entry);
	LWLockRelease(ZHeapBacklogLock);
}

/* Before looking for a claimed table's dead line pointers: move its notes to "notes". */
void
zheap_backlog_take_notes(const ZHeapChore *chore, StringInfo notes)
{
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&chore->locator);
	zheap_notebook_read(&entry->notes, notes);
	zheap_notebook_clear(&entry->notes);
	entry->notes_lost = false;
	LWLockRelease(ZHeapBacklogLock);
}

/* And afterwards: add those that have come since.  They stay for the next round too. */
void
zheap_backlog_update_notes(const ZHeapChore *chore, StringInfo notes)
{
	const BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_SHARED);
	entry = find_entry(&chore->locator);
	if (entry->notes_lost)
		resetStringInfo(notes);
	zheap_notebook_read(&entry->notes, notes);
	LWLockRelease(ZHeapBacklogLock);
}

/* The caller's lock on the table must have kept these line pointers dead. */
void
zheap_backlog_note_unindexed(const ZHeapChore *chore, const ZHeapNote *notes, int count)
{
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&chore->locator);
	for (int i = 0; i < count; i++)
		add_note(entry, &notes[i], NULL);
	LWLockRelease(ZHeapBacklogLock);
}

/* Put off a database's chores; with TIMESTAMP_INFINITY, forget them. */
void
zheap_backlog_put_off(Oid database, TimestampTz due)
{
	BacklogEntry *entry;
	HASH_SEQ_STATUS scan;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	hash_seq_init(&scan, backlog);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->chore.locator.dbOid != database || entry->claimed)
			continue;
		entry->chore.due = due;
		if (due == TIMESTAMP_INFINITY)
			remove_entry(entry);
	}
	LWLockRelease(ZHeapBacklogLock);
}

/* Has a table been turned away since the last call? */
bool
zheap_backlog_take_overflow(void)
{
	bool		result;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	result = *overflowed;
	*overflowed = false;
	LWLockRelease(ZHeapBacklogLock);
	return result;
}

int
zheap_backlog_length(void)
{
	int			length;

	LWLockAcquire(ZHeapBacklogLock, LW_SHARED);
	length = hash_get_num_entries(backlog);
	LWLockRelease(ZHeapBacklogLock);
	return length;
}

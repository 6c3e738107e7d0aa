/*-------------------------------------------------------------------------
 *
 * zheap_backlog.c
 *	  The tables that wait for the cleaner, with notes of their dead rows.
 *
 * All of this may be lost.  But the last note that there is for a dead line pointer must be of
 * the row that died there last, or the cleaner would miss index entries.  So every death adds
 * a note, and if there is no room for one, the table loses them all.  The same goes for old
 * keys: if the note of a row's first rekeying is there, so is that of each later one.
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

/* With more old keys than this a pass is the cheaper, and updates should not queue for our lock. */
#define MAX_OLD_KEYS_SIZE	(2 * 1024 * 1024)

typedef struct BacklogEntry
{
	ZHeapChore	chore;			/* its locator is the hash key */
	bool		claimed;
	bool		touched;		/* since it was last claimed */
	bool		notes_lost;		/* and none are taken until the next round */
	bool		old_keys_lost;	/* likewise */
	ZHeapNotebook notes;
	ZHeapNotebook old_keys;
	ZHeapNotebook leaves;		/* that a cleaner has left to its successor */
} BacklogEntry;

typedef struct BacklogState
{
	bool		overflowed;
	pg_atomic_uint64 resumptions;	/* times that an old_keys_lost has ended */
} BacklogState;

static HTAB *backlog;
static BacklogState *state;

Size
zheap_backlog_shmem_size(void)
{
	return hash_estimate_size(MAX_TABLES, sizeof(BacklogEntry)) + sizeof(BacklogState) +
		zheap_notes_shmem_size();
}

void
zheap_backlog_shmem_init(void)
{
	HASHCTL		ctl = {.keysize = sizeof(RelFileLocator),.entrysize = sizeof(BacklogEntry)};
	bool		found;

	backlog = ShmemInitHash("ZHeap Backlog", MAX_TABLES, MAX_TABLES, &ctl,
							HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
	state = ShmemInitStruct("ZHeap Backlog State", sizeof(BacklogState), &found);
	if (!found)
	{
		state->overflowed = false;
		pg_atomic_init_u64(&state->resumptions, 0);
	}
	zheap_notes_shmem_init();
}

static BacklogEntry *
find_entry(const RelFileLocator *locator)
{
	return hash_search(backlog, locator, HASH_FIND, NULL);
}

static void
resume_old_keys(BacklogEntry *entry)
{
	if (entry->old_keys_lost)
		pg_atomic_fetch_add_u64(&state->resumptions, 1);
	entry->old_keys_lost = false;
}

static void
remove_entry(BacklogEntry *entry)
{
	resume_old_keys(entry);
	zheap_notebook_clear(&entry->notes);
	zheap_notebook_clear(&entry->old_keys);
	zheap_notebook_clear(&entry->leaves);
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
		state->overflowed = true;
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

static void
lose_old_keys(BacklogEntry *entry)
{
	zheap_notebook_clear(&entry->old_keys);
	entry->old_keys_lost = true;
}

static void
add_to_old_keys(BacklogEntry *entry, const void *data, int size)
{
	if (!entry->old_keys_lost &&
		(entry->old_keys.size + size > MAX_OLD_KEYS_SIZE ||
		 !zheap_notebook_append(&entry->old_keys, data, size)))
		lose_old_keys(entry);
}

static void
add_old_version(BacklogEntry *entry, BlockNumber block, const PageData *page, OffsetNumber offset)
{
	ItemIdData	item = ((const PageHeaderData *) page)->pd_linp[offset - 1];
	ZHeapNote	note = {0};
	int			length;
	const char *row = zheap_item_get_row(page, item, &length);

	if (row == NULL)
	{
		lose_old_keys(entry);
		return;
	}
	ItemPointerSet(&note.tid, block, offset);
	note.length = length;
	add_to_old_keys(entry, &note, sizeof(note));
	add_to_old_keys(entry, row, length);
}

/*
 * These entries, which fit the page, are about to be applied to it or reverted, before it is
 * unlocked.  Note the versions whose keys they replace.
 */
void
zheap_note_old_keys(Relation rel, BlockNumber block, const PageData *page,
					const char *entries, int entries_size)
{
	/* A table that we have found to take no notes, which spares us the lock. */
	static RelFileLocator lost;
	static uint64 lost_at;

	const char *end = entries + entries_size;
	BacklogEntry *entry;
	ZHeapEntry	change;

	if (RelationUsesLocalBuffers(rel) ||
		(RelFileLocatorEquals(rel->rd_locator, lost) && pg_atomic_read_u64(&state->resumptions) == lost_at))
		return;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = touch_entry(rel->rd_locator, creator_of(rel), undo_discard_delay);
	while (entry != NULL && entries < end && (entries = zheap_decode_entry(entries, end, &change)) != NULL)
	{
		if (change.rekeys)
			add_old_version(entry, block, page, change.offset);
	}
	if (entry != NULL && entry->old_keys_lost)
	{
		lost = rel->rd_locator;
		lost_at = pg_atomic_read_u64(&state->resumptions);
	}
	LWLockRelease(ZHeapBacklogLock);
}

/* An index may have stale entries that the table's notes do not account for. */
void
zheap_forget_old_keys(RelFileLocator locator)
{
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&locator);
	if (entry != NULL && entry->old_keys.size > 0)
		lose_old_keys(entry);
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

/* Before looking for a claimed table's rekeyed rows.  Returns the size of the notes so far. */
int
zheap_backlog_resume_old_keys(const ZHeapChore *chore)
{
	BacklogEntry *entry;
	int			size;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&chore->locator);
	resume_old_keys(entry);
	size = entry->old_keys.size;
	LWLockRelease(ZHeapBacklogLock);
	return size;
}

void
zheap_backlog_read_old_keys(const ZHeapChore *chore, StringInfo notes)
{
	LWLockAcquire(ZHeapBacklogLock, LW_SHARED);
	zheap_notebook_read(&find_entry(&chore->locator)->old_keys, notes);
	LWLockRelease(ZHeapBacklogLock);
}

/* Put "kept" in the place of the notes that were read, ahead of those that have come since. */
void
zheap_backlog_replace_old_keys(const ZHeapChore *chore, int size_read, StringInfo kept)
{
	BacklogEntry *entry;
	StringInfoData all;

	initStringInfo(&all);
	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&chore->locator);
	if (!entry->old_keys_lost)
	{
		zheap_notebook_read(&entry->old_keys, &all);
		zheap_notebook_clear(&entry->old_keys);
		add_to_old_keys(entry, kept->data, kept->len);
		add_to_old_keys(entry, all.data + size_read, all.len - size_read);
	}
	LWLockRelease(ZHeapBacklogLock);
	pfree(all.data);
}

/* Leave word of deleted index pages for whoever comes to the table next, if there is room. */
void
zheap_backlog_hand_over_leaves(RelFileLocator locator, const void *data, int size)
{
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = touch_entry(locator, InvalidTransactionId, undo_discard_delay);
	if (entry != NULL && !zheap_notebook_append(&entry->leaves, data, size))
		zheap_notebook_clear(&entry->leaves);
	LWLockRelease(ZHeapBacklogLock);
}

void
zheap_backlog_take_leaves(const ZHeapChore *chore, StringInfo leaves)
{
	BacklogEntry *entry;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	entry = find_entry(&chore->locator);
	zheap_notebook_read(&entry->leaves, leaves);
	zheap_notebook_clear(&entry->leaves);
	LWLockRelease(ZHeapBacklogLock);
}

/* The caller holds the lock.  Returns whether there were any. */
static bool
put_off_chores(Oid database, TimestampTz due)
{
	BacklogEntry *entry;
	HASH_SEQ_STATUS scan;
	bool		any = false;

	hash_seq_init(&scan, backlog);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->chore.locator.dbOid != database || entry->claimed)
			continue;
		any = true;
		entry->chore.due = due;
		if (due == TIMESTAMP_INFINITY)
			remove_entry(entry);
	}
	return any;
}

/* Its files go.  If they came back under these names, our notes would pass for complete. */
void
zheap_backlog_forget_database(Oid database)
{
	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);

	/* The tables may only have moved, so a survey is to look. */
	state->overflowed |= put_off_chores(database, TIMESTAMP_INFINITY);
	LWLockRelease(ZHeapBacklogLock);
}

/* Put off a database's chores; with TIMESTAMP_INFINITY, forget them. */
void
zheap_backlog_put_off(Oid database, TimestampTz due)
{
	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	(void) put_off_chores(database, due);
	LWLockRelease(ZHeapBacklogLock);
}

/* Has a table been turned away since the last call? */
bool
zheap_backlog_take_overflow(void)
{
	bool		result;

	LWLockAcquire(ZHeapBacklogLock, LW_EXCLUSIVE);
	result = state->overflowed;
	state->overflowed = false;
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

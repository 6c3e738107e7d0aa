/*-------------------------------------------------------------------------
 *
 * zheap_old_keys.c
 *	  Removes the stale entries of rekeyed rows by their keys, which come from the backlog's notes.
 *
 * A row's notes are complete if they start with a version that is not rekeyed.  Once the row is
 * quiet or dead, the entries of those versions are sought.  If all are found, a note without a
 * row takes their place.  No cleanup lock has waited for index-only scans, so the row is settled
 * only when the snapshots from before that note have ended.  Any other row waits for a pass.
 *
 * Small indexes are left out: they get a pass in each round that finds a rekeyed row.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_old_keys.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "access/zheap/cleaner.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* A row that is never quiet must not fill the notebook. */
#define MAX_VERSIONS	16

typedef enum Fate
{
	FATE_FORGOTTEN,				/* a pass is to see to it, if anything is */
	FATE_PUT_OFF,
	FATE_SOUGHT,
	FATE_GONE,					/* its stale entries are */
} Fate;

typedef struct OldKeys
{
	ItemPointerData tid;		/* the hash key */
	Fate		fate;
	FullTransactionId gone_before;	/* if it has no versions */
	List	   *versions;		/* ZHeapNotes, each followed by its row */
	int			position;		/* of its last note */
	const char *row;			/* the version whose entries are not sought */
	int			length;
	int			unfound;
} OldKeys;

typedef struct Search
{
	HTAB	   *old_keys;
	ZHeapEntryJudge *judge;
} Search;

static const char *
row_of(const ZHeapNote *version)
{
	return (const char *) (version + 1);
}

static void
read_note(ZHeapRound *round, const ZHeapNote *note, const char *row, int position)
{
	bool		first = note->length == 0 || !ZHeapRowIsRekeyed(row);
	OldKeys    *keys = hash_search(round->old_keys, &note->tid, first ? HASH_ENTER : HASH_FIND, NULL);

	if (keys == NULL)
		return;
	if (first)
	{
		memset(keys, 0, sizeof(OldKeys));
		keys->tid = note->tid;
		keys->gone_before = note->xid;
	}
	keys->position = position;

	if (note->length > 0)
		keys->versions = lappend(keys->versions, memcpy(palloc(sizeof(ZHeapNote) + note->length),
														row - sizeof(ZHeapNote),
														sizeof(ZHeapNote) + note->length));
	if (list_length(keys->versions) > MAX_VERSIONS ||
		(note->length > 0 && !zheap_row_is_sound(RelationGetDescr(round->rel), row, note->length)))
		hash_search(round->old_keys, &note->tid, HASH_REMOVE, NULL);
}

/* Is the row still quiet, now that its notes have been read?  Then all of those are stale. */
static bool
read_only_version(ZHeapRound *round, OldKeys *keys)
{
	Buffer		buffer;
	ZHeapKeyHistory history;
	const ZHeapPastVersion *version;

	vacuum_delay_point(false);
	buffer = ReadBuffer(round->rel, ItemPointerGetBlockNumber(&keys->tid));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	zheap_check_page(buffer);
	zheap_read_key_history(buffer, ItemPointerGetOffsetNumber(&keys->tid), &round->removable, NULL, &history);
	UnlockReleaseBuffer(buffer);
	if (history.nsteps > 0 || history.versions == NIL)
		return false;

	version = linitial(history.versions);
	keys->row = version->row;
	keys->length = version->length;
	return true;
}

static Fate
choose_fate(ZHeapRound *round, OldKeys *keys, int size_before_scan, bool swept)
{
	if (TidStoreIsMember(round->dead, &keys->tid))
	{
		keys->row = zheap_dead_row(round, &keys->tid, &keys->length);
		return swept || keys->row == NULL ? FATE_FORGOTTEN : FATE_SOUGHT;
	}
	if (!TidStoreIsMember(round->sweep->rekeyed, &keys->tid))
		return keys->position >= size_before_scan ? FATE_PUT_OFF : FATE_FORGOTTEN;
	if (keys->versions == NIL)
		return FATE_GONE;
	if (!TidStoreIsMember(round->sweep->quiet, &keys->tid))
		return FATE_PUT_OFF;
	if (swept)
		return FATE_FORGOTTEN;
	return read_only_version(round, keys) ? FATE_SOUGHT : FATE_PUT_OFF;
}

static bool
is_among(Relation index, IndexTuple entry, const IndexTuple *entries, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (btkeys_are_equal(index, entry, entries[i]))
			return true;
	}
	return false;
}

/* Returns the number of the row's stale entries; -1 if a key may have gone with its TOAST value. */
static int
form_entries(Relation index, const Bitmapset *columns, const OldKeys *keys, TupleTableSlot *kept,
			 TupleTableSlot *old, IndexTuple *entries)
{
	int			count = 0;

	zheap_slot_point_at(kept, keys->row, keys->length);
	if (zheap_has_external_value(kept, columns))
		return -1;

	foreach_ptr(ZHeapNote, version, keys->versions)
	{
		IndexTuple	entry;

		zheap_slot_point_at(old, row_of(version), version->length);
		if (zheap_has_external_value(old, columns))
			return -1;
		entry = IndexEntryFor(index, old, &keys->tid);
		if (entry != NULL && !IndexEntryIsOf(index, entry, kept) && !is_among(index, entry, entries, count))
			entries[count++] = entry;
	}
	return count;
}

/* A BTEntryCallback.  The row may have come back to the key meanwhile (invariant 10). */
static bool
judge_found(IndexTuple entry, ItemPointer tid, void *arg)
{
	const Search *search = arg;

	if (!zheap_entry_is_stale(entry, tid, search->judge))
		return false;
	((OldKeys *) hash_search(search->old_keys, tid, HASH_FIND, NULL))->unfound--;
	return true;
}

/* A ZHeapIndexStep. */
static void
remove_from_index(ZHeapRound *round, Relation index)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "zheap old keys",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	IndexTuple *entries = palloc_array(IndexTuple, hash_get_num_entries(round->old_keys) * MAX_VERSIONS);
	Search		search = {round->old_keys, zheap_judge_begin(round->rel, index, &round->removable)};
	Bitmapset  *columns = IndexColumnsUsed(index);
	TupleTableSlot *kept = table_slot_create(round->rel, NULL);
	TupleTableSlot *old = table_slot_create(round->rel, NULL);
	HASH_SEQ_STATUS scan;
	OldKeys    *keys;
	int			count = 0;

	hash_seq_init(&scan, round->old_keys);
	while ((keys = hash_seq_search(&scan)) != NULL)
	{
		int			added;

		if (keys->fate != FATE_SOUGHT)
			continue;
		CHECK_FOR_INTERRUPTS();
		added = form_entries(index, columns, keys, kept, old, entries + count);
		keys->unfound += added < 0 ? 1 : added;
		count += Max(added, 0);
	}
	ExecDropSingleTupleTableSlot(kept);
	ExecDropSingleTupleTableSlot(old);

	zheap_tally(ZHEAP_TALLY_ENTRIES_BY_KEY,
				btremove_entries(index, round->rel, entries, count, judge_found, &search));
	zheap_judge_end(search.judge);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
}

/* An index that has outgrown its passes may have entries whose notes we have dropped. */
static void
watch_small_indexes(ZHeapRound *round)
{
	ZHeapMemo  *memo = &round->chore->memo;
	int			count = 0;

	for (int i = 0; i < round->nindexes; i++)
		count += round->passes[i] && IndexMayRepeatTids(round->indexes[i]);
	if (count < memo->small_indexes)
		zheap_forget_old_keys(round->chore->locator);
	memo->small_indexes = count;
}

/* Returns false if an index has failed. */
static bool
remove_from_indexes(ZHeapRound *round)
{
	bool		all = true;

	for (int i = 0; i < round->nindexes; i++)
	{
		if (!round->passes[i] && IndexMayRepeatTids(round->indexes[i]))
			all &= zheap_try_index(round, round->indexes[i], remove_from_index);
	}
	return all;
}

static void
write_notes(const OldKeys *keys, StringInfo notes)
{
	ZHeapNote	note = {keys->tid, 0, keys->gone_before};

	if (FullTransactionIdIsValid(keys->gone_before))
		appendBinaryStringInfo(notes, &note, sizeof(note));
	foreach_ptr(ZHeapNote, version, keys->versions)
		appendBinaryStringInfo(notes, version, sizeof(ZHeapNote) + version->length);
}

/* Draw the conclusions from the search, and return the notes that later rounds need. */
static StringInfo
conclude(ZHeapRound *round, bool searched)
{
	FullTransactionId next_xid = ReadNextFullTransactionId();
	StringInfo	notes = makeStringInfo();
	HASH_SEQ_STATUS scan;
	OldKeys    *keys;

	hash_seq_init(&scan, round->old_keys);
	while ((keys = hash_seq_search(&scan)) != NULL)
	{
		if (keys->fate == FATE_SOUGHT)
		{
			keys->fate = searched && keys->unfound == 0 ? FATE_GONE : FATE_FORGOTTEN;
			keys->versions = NIL;
			keys->gone_before = next_xid;
			zheap_await_next_xid();
		}
		if (keys->fate == FATE_FORGOTTEN || TidStoreIsMember(round->dead, &keys->tid))
			continue;
		write_notes(keys, notes);
		round->ncovered += TidStoreIsMember(round->sweep->rekeyed, &keys->tid);
		round->nquiet_covered += TidStoreIsMember(round->sweep->quiet, &keys->tid);
	}
	return notes;
}

/*
 * Call this after the scan of the whole table and the round's passes.  With "swept", those have
 * seen to all stale entries, and only notes are dropped.
 */
void
zheap_remove_old_keys(ZHeapRound *round, int size_before_scan, bool swept)
{
	HASHCTL		ctl = {
		.keysize = sizeof(ItemPointerData),
		.entrysize = sizeof(OldKeys),
		.hcxt = CurrentMemoryContext
	};
	StringInfo	notes = makeStringInfo();
	bool		any_sought = false;
	HASH_SEQ_STATUS scan;
	OldKeys    *keys;
	ZHeapNote	note;

	if (!swept && round->sweep->nrows + round->nrekeyed > 0)
		watch_small_indexes(round);
	zheap_backlog_read_old_keys(round->chore, notes);
	if (notes->len == 0)
		return;

	round->old_keys = hash_create("zheap old keys", 256, &ctl, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	for (int position = 0; position < notes->len; position += sizeof(note) + note.length)
	{
		memcpy(&note, notes->data + position, sizeof(note));
		read_note(round, &note, notes->data + position + sizeof(note), position);
	}

	hash_seq_init(&scan, round->old_keys);
	while ((keys = hash_seq_search(&scan)) != NULL)
	{
		keys->fate = choose_fate(round, keys, size_before_scan, swept);
		any_sought |= keys->fate == FATE_SOUGHT;
	}
	zheap_backlog_replace_old_keys(round->chore, notes->len,
								   conclude(round, any_sought && remove_from_indexes(round)));
}

static const OldKeys *
find_gone(const ZHeapRound *round, const ItemPointerData *tid)
{
	const OldKeys *keys = round->old_keys != NULL ? hash_search(round->old_keys, tid, HASH_FIND, NULL) : NULL;

	return keys != NULL && keys->fate == FATE_GONE ? keys : NULL;
}

/* From the indexes that get no pass in this round. */
bool
zheap_old_keys_are_gone(const ZHeapRound *round, const ItemPointerData *tid)
{
	return find_gone(round, tid) != NULL;
}

/* And has each scan that may have copied one of those entries ended? */
bool
zheap_old_keys_are_long_gone(const ZHeapRound *round, const ItemPointerData *tid)
{
	const OldKeys *keys = find_gone(round, tid);

	return keys != NULL && FullTransactionIdPrecedes(keys->gone_before, round->removable.cutoff);
}

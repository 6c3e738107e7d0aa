/*-------------------------------------------------------------------------
 *
 * backlog.h
 *	  What the cleaner has yet to do, as those who change tables tell it.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/backlog.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_BACKLOG_H
#define ZHEAP_BACKLOG_H

#include "access/zheap/format.h"
#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "utils/rel.h"

/*
 * What is known of a dead line pointer.  With a length, the row follows; if it was
 * aborted, "xid" is undo's horizon at its death.  Without, its index entries were gone
 * before "xid" was assigned.
 *
 * Notes of old keys have the same form.  The row is then a version that a rekeying or its
 * rollback has replaced.  Without one, the stale entries up to then were gone before "xid".
 */
typedef struct ZHeapNote
{
	ItemPointerData tid;
	uint16		length;
	FullTransactionId xid;
} ZHeapNote;

/* How long a file has had space to give back. */
typedef struct ZHeapWait
{
	TimestampTz since;			/* or since the last attempt that failed */
	int			refusals;		/* how many have */
} ZHeapWait;

/* What one round leaves for the next.  It starts as all zeroes. */
typedef struct ZHeapMemo
{
	FullTransactionId cutoff;	/* a round with this one would find no more */
	TimestampTz look_at;		/* before this time, if set */
	TimestampTz dead_since;		/* dead line pointers have waited for a pass */
	TimestampTz stale_since;	/* rekeyed rows have */
	int64		unsettled;		/* rows that the last pass could not settle */
	int			futile;			/* rounds in a row that got little done */
	int			failures;		/* in a row */
	int			index_failures; /* that were reported */
	TimestampTz retry_at;		/* before which no other is */
	bool		pass_failed;	/* nor a pass made over large indexes */
	int			small_indexes;	/* in which old keys are left to a pass */
	ZHeapWait	tail_wait;		/* for the table's empty last pages */
	ZHeapWait	shrink_wait;	/* for its indexes' free pages */
	bool		shrinking;		/* the last round has begun on those */
} ZHeapMemo;

/* A table that needs a round. */
typedef struct ZHeapChore
{
	RelFileLocator locator;
	TimestampTz due;
	TransactionId creator;		/* of the file, if that may still be running */
	int64		deaths;			/* since the last round */
	ZHeapMemo	memo;
} ZHeapChore;

typedef bool (*ZHeapChoreFilter) (const ZHeapChore *chore);

/* zheap_notes.c: the caller holds ZHeapBacklogLock */

/* A string of bytes in shared memory.  Start with all zeroes. */
typedef struct ZHeapNotebook
{
	int			first;			/* chunks, if it has any bytes */
	int			last;
	int			size;
} ZHeapNotebook;

extern Size zheap_notes_shmem_size(void);
extern void zheap_notes_shmem_init(void);
extern bool zheap_notebook_append(ZHeapNotebook *book, const void *data, int size);
extern void zheap_notebook_read(const ZHeapNotebook *book, StringInfo target);
extern void zheap_notebook_clear(ZHeapNotebook *book);

/* zheap_backlog.c */
extern Size zheap_backlog_shmem_size(void);
extern void zheap_backlog_shmem_init(void);

extern void zheap_backlog_add(RelFileLocator locator, TransactionId creator, int delay);
extern void zheap_call_cleaner(Relation rel);
extern void zheap_note_deaths(Relation rel, BlockNumber block, const PageData *page,
							  const OffsetNumber *offsets, int count, bool aborted);
extern void zheap_note_old_keys(Relation rel, BlockNumber block, const PageData *page,
								const char *entries, int entries_size);
extern void zheap_forget_old_keys(RelFileLocator locator);

extern bool zheap_backlog_first(ZHeapChoreFilter filter, ZHeapChore *chore);
extern bool zheap_backlog_claim(ZHeapChore *chore, TimestampTz *next_due);
extern void zheap_backlog_release(const ZHeapChore *chore, bool done);
extern void zheap_backlog_take_notes(const ZHeapChore *chore, StringInfo notes);
extern void zheap_backlog_update_notes(const ZHeapChore *chore, StringInfo notes);
extern void zheap_backlog_note_unindexed(const ZHeapChore *chore, const ZHeapNote *notes, int count);
extern int	zheap_backlog_resume_old_keys(const ZHeapChore *chore);
extern void zheap_backlog_read_old_keys(const ZHeapChore *chore, StringInfo notes);
extern void zheap_backlog_replace_old_keys(const ZHeapChore *chore, int size_read, StringInfo kept);
extern void zheap_backlog_hand_over_leaves(RelFileLocator locator, const void *data, int size);
extern void zheap_backlog_take_leaves(const ZHeapChore *chore, StringInfo leaves);
extern void zheap_backlog_forget_database(Oid database);
extern void zheap_backlog_put_off(Oid database, TimestampTz due);
extern bool zheap_backlog_take_overflow(void);
extern int	zheap_backlog_length(void);

#endif							/* ZHEAP_BACKLOG_H */

/*-------------------------------------------------------------------------
 *
 * chain.h
 *	  The lower half of zheap's mvcc folder: following chains of undo records.
 *
 * All of this needs a checked page whose content lock is held throughout.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/chain.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_CHAIN_H
#define ZHEAP_CHAIN_H

#include "access/undo.h"
#include "access/xact.h"
#include "access/zheap/format.h"
#include "utils/pastsnapshot.h"
#include "utils/snapmgr.h"

/* Is this our transaction, or a subtransaction of it that has not aborted? */
static inline bool
zheap_xid_is_mine(FullTransactionId xid)
{
	FullTransactionId top = GetTopFullTransactionIdIfAny();

	return FullTransactionIdIsValid(top) && FullTransactionIdFollowsOrEquals(xid, top) &&
		TransactionIdIsCurrentTransactionId(XidFromFullTransactionId(xid));
}

/* zheap_chain.c */

/* A position in a chain.  It guards against damage that would loop. */
typedef struct ZHeapCursor
{
	ZHeapLink	link;			/* to the next record */
	BlockNumber block;
	uint32		base;			/* a sequence that no record is ahead of */
	int64		age;			/* how far the last one read was behind it */
	uint32		window;			/* shared chain: records left that matter */
} ZHeapCursor;

extern void zheap_cursor_start(ZHeapCursor *cursor, Buffer buffer, int slot);
extern const ZHeapRecord *zheap_cursor_peek(const ZHeapCursor *cursor,
											UndoReader *reader);
extern const ZHeapRecord *zheap_cursor_read(ZHeapCursor *cursor, UndoReader *reader);
extern const ZHeapRecord *zheap_cursor_next_shared(ZHeapCursor *cursor,
												   UndoReader *reader,
												   UndoAddress *address);
extern int	zheap_roster_offset(const ZHeapRecord *record);
extern bool zheap_record_is_sound(const UndoRecordHeader *undo);
extern bool zheap_record_matches_link(const ZHeapRecord *record, FullTransactionId xid);
pg_noreturn extern void zheap_report_bad_record(UndoAddress address);

/* Goes through a record's entries. */
typedef struct ZHeapEntries
{
	const char *next;
	const char *end;
	UndoAddress address;
} ZHeapEntries;

static inline ZHeapEntries
zheap_entries_of(const ZHeapRecord *record, UndoAddress address)
{
	ZHeapEntries entries = {record->entries, record->entries + record->entries_size, address};

	return entries;
}

static inline bool
zheap_next_entry(ZHeapEntries *entries, ZHeapEntry *entry)
{
	if (entries->next >= entries->end)
		return false;
	entries->next = zheap_decode_entry(entries->next, entries->end, entry);
	if (unlikely(entries->next == NULL))
		zheap_report_bad_record(entries->address);
	return true;
}

/* zheap_summary.c */

/* What some records behind one do, its own entries aside.  It lasts as long as that one. */
typedef struct ZHeapSummary
{
	ZHeapLink	skip;			/* leads past the records summarized */
	uint32		count;			/* of those */
	uint32		depth;			/* of the record that it leads to; 0 if
								 * another transaction's */
	int			size;			/* of each bitmap */
	const bits8 *changed;
	const bits8 *locked;
} ZHeapSummary;

#define ZHEAP_MAX_SUMMARIES 2

/* Of all that one record has. */
#define ZHEAP_MAX_SUMMARY_SIZE \
	(ZHEAP_MAX_SUMMARIES * (SizeOfZHeapSummaryHeader + 2 * ZHEAP_OFFSET_SET_SIZE))

typedef bool (*ZHeapSummaryFilter) (const ZHeapSummary *summary, const void *arg);

extern int	zheap_get_summaries(const ZHeapRecord *record, ZHeapSummary *summaries);
extern ZHeapSummary zheap_longest_skip(const ZHeapRecord *record, ZHeapSummaryFilter concerns,
									   const void *arg);
extern int	zheap_summarize(Buffer buffer, int slot, char *target);

static inline bool
zheap_summary_has(const ZHeapSummary *summary, const bits8 *set, OffsetNumber offset)
{
	return offset / BITS_PER_BYTE < summary->size && zheap_set_has(set, offset);
}

/* zheap_roster.c */

/* Records of one xid in the shared chain, which may be unfinished. */
typedef struct ZHeapTenant
{
	FullTransactionId xid;
	TransactionId top_xid;
	UndoAddress address;		/* of the record that tells of them */
	uint32		distance;		/* to the oldest of them; the head's is 1 */
	bool		from_roster;
	bool		is_family;		/* "xid" is a top level, whose parts may have
								 * aborted */
	bool		changes;		/* rows; or else "locks" has the entries */
	ZHeapEntries locks;			/* lasts until the next tenant is read */
} ZHeapTenant;

/* Goes through the tenants, newest first.  One xid may come many times. */
typedef struct ZHeapTenants
{
	ZHeapCursor cursor;
	UndoReader	reader;
	uint32		nrecords;		/* read so far */
	UndoAddress address;		/* of the last one */
	const char *roster;			/* what is left of its roster, if it has one */
	const char *roster_end;
} ZHeapTenants;

extern void zheap_tenants_begin(ZHeapTenants *tenants, Buffer buffer);
extern bool zheap_tenants_next(ZHeapTenants *tenants, ZHeapTenant *tenant);
extern void zheap_tenants_end(ZHeapTenants *tenants);

/* zheap_walk.c */

/* Which changes a reader sees.  Everyone sees the frozen ones. */
typedef struct ZHeapVision
{
	/* Committed changes are judged by the first of these that is set. */
	Snapshot	snapshot;		/* MVCC */
	TimestampTz as_of;			/* seen if committed by then */
	GlobalVisState *removable;	/* seen if everyone sees them */
	FullTransactionId cutoff;	/* seen if older */
	bool		spares_history; /* history is not seen, unless frozen */

	CommandId	cid;			/* ours are seen if made before this command */
	bool		exact_status;	/* or else all that the snapshot has in
								 * progress may be reported as running */
	bool		undelete;		/* report a deletion that we read, even if
								 * seen */
} ZHeapVision;

/* The table's history must reach back that far; see access/tablehistory.h. */
static inline ZHeapVision
zheap_past_vision(TimestampTz time)
{
	ZHeapVision vision = {.as_of = time,.cid = FirstCommandId};

	Assert(time != 0);
	return vision;
}

static inline ZHeapVision
zheap_snapshot_vision(Snapshot snapshot)
{
	ZHeapVision vision = {.snapshot = snapshot,.cid = snapshot->curcid};

	if (unlikely(IsPastSnapshot(snapshot)))
		return zheap_past_vision(PastSnapshotGetTime(snapshot));
	return vision;
}

/* All that has committed, and what we did before this command. */
static inline ZHeapVision
zheap_latest_vision(CommandId cid)
{
	ZHeapVision vision = {.cutoff = {PG_UINT64_MAX},.cid = cid};

	return vision;
}

/* A change of a row that the reader does not see. */
typedef struct ZHeapStep
{
	ZHeapEntry	entry;			/* its data lasts until the next step */
	ZHeapLink	link;			/* the change's xid, and its record */
	TransactionId top_xid;
	CommandId	cid;
	UndoXidStatus status;
	union
	{
		ItemPointerData new_tid;	/* ZHEAP_ENTRY_MOVE */
		uint32		token;		/* ZHEAP_ENTRY_SPECULATIVE */
	}			u;
} ZHeapStep;

/* How far a walk has got in one chain. */
typedef struct ZHeapWalkChain
{
	ZHeapCursor cursor;
	UndoXidStatus status;		/* of the link's xid, if status_known */
	TransactionId top_xid;		/* of the link's record, if that is known */
	bool		status_known;
	bool		judged;			/* the link has been found unseen */
	bool		ended;			/* all the rest is seen */
	int64		next_age;		/* of the link's record; -1 if not looked at */
	int			nrows;			/* that wait for this chain */
} ZHeapWalkChain;

typedef struct ZHeapWalk
{
	/* a result: the highest xid that was relied on as seen */
	FullTransactionId newest_seen;

	Buffer		buffer;
	const ZHeapVision *vision;
	OffsetNumber first;
	OffsetNumber last;
	ZHeapLink  *origins;
	uint64		started;		/* a bit for each chain that is set up */
	uint64		active;			/* and for each that rows wait for */
	TransactionId running_top;
	UndoReader	reader;

	/* the record that we are in, if any */
	const ZHeapRecord *record;
	int			slot;
	UndoXidStatus status;
	bool		seen;
	ZHeapEntries entries;
	OffsetNumber run_next;		/* within a run, the next offset to try */

	ZHeapWalkChain chains[ZHEAP_LAST_SLOT + 1];
	uint8		waits_for[ZHEAP_MAX_OFFSET + 1];	/* by offset, a slot */
} ZHeapWalk;

extern bool zheap_link_is_seen(const ZHeapVision *vision, int slot, ZHeapLink link);
extern void zheap_walk_begin(ZHeapWalk *walk, Buffer buffer,
							 const ZHeapVision *vision, OffsetNumber first,
							 OffsetNumber last, ZHeapLink *origins);
extern void zheap_walk_add(ZHeapWalk *walk, OffsetNumber offset, int slot);
extern void zheap_walk_resume(ZHeapWalk *walk, OffsetNumber offset, int slot, ZHeapLink link);
extern void zheap_walk_drop(ZHeapWalk *walk, OffsetNumber offset);
extern bool zheap_walk_next(ZHeapWalk *walk, ZHeapStep *step);
extern bool zheap_walk_lead(ZHeapWalk *walk, ZHeapStep *step);
extern void zheap_walk_end(ZHeapWalk *walk);

/* Does the reader see the whole chain, so that no walk is needed? */
static inline bool
zheap_chain_is_seen(const ZHeapVision *vision, const PageData *page, int slot)
{
	const ZHeapLink *link = ZHeapPageGetLink(page, slot);

	return slot == ZHEAP_NO_SLOT || UndoIsFrozen(link->xid, link->address) ||
		zheap_link_is_seen(vision, slot, *link);
}

#endif							/* ZHEAP_CHAIN_H */

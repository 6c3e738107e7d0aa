/*-------------------------------------------------------------------------
 *
 * undo_segment.c
 *	  The files of undo, and their pages in the buffer pools.
 *
 * A segment is created at its full size, so that a full disk is met there and
 * never by an append.  Redo makes the file when it first needs it, and a file
 * without records is discarded like any other.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_segment.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "access/xlogutils.h"
#include "catalog/pg_class.h"
#include "common/int.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "storage/lwlock.h"
#include "storage/md.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"
#include "utils/rel.h"

int			undo_max_size = -1; /* MB, which is also segments */

/* Where pages were last found, to spare the buffer mapping table. */
#define RECENT_PAGES 512

typedef struct RecentUndoPage
{
	UndoAddress page;
	Buffer		buffer;
} RecentUndoPage;

static RecentUndoPage recent_pages[RECENT_PAGES];

static RecentUndoPage *
recent_page_of(UndoAddress address)
{
	/* Spread the first pages of segments that are open at the same time. */
	return &recent_pages[(UndoAddressBlock(address) +
						  UndoAddressSegment(address) * 37) % RECENT_PAGES];
}

/* Buffers are handed out in order, so pages that were filled in a row are often neighbors. */
static Buffer
guess_buffer(UndoAddress address)
{
	const RecentUndoPage *before = recent_page_of(address - BLCKSZ);

	return before->page == UndoAddressPage(address - BLCKSZ) && before->buffer > 0 &&
		before->buffer < NBuffers ? before->buffer + 1 : InvalidBuffer;
}

SMgrRelation
UndoOpenSegmentFile(UndoSegment segment)
{
	return smgropen(UndoSegmentLocator(segment),
					UndoOwnerOfKind(UndoSegmentKind(segment)));
}

/* Leaves no file behind if it fails. */
void
UndoCreateSegment(UndoSegment segment)
{
	SMgrRelation smgr = UndoOpenSegmentFile(segment);

	/* This takes long enough that no page may be locked meanwhile. */
	Assert(NoPageIsLockedByMe());

	smgrcreate(smgr, MAIN_FORKNUM, true);
	PG_TRY();
	{
#ifdef USE_INJECTION_POINTS
		if (IS_INJECTION_POINT_ATTACHED("undo-disk-full"))
		{
			errno = ENOSPC;
			ereport(ERROR,
					(errcode_for_file_access(),
					 errmsg("could not extend file \"%s\": %m",
							UndoSegmentPath(segment).str)));
		}
#endif
		smgrzeroextend(smgr, MAIN_FORKNUM, 0, UNDO_SEGMENT_BLOCKS, false);
	}
	PG_CATCH();
	{
		smgrclose(smgr);
		mdunlink(smgr->smgr_rlocator, MAIN_FORKNUM, true);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

bool
UndoSegmentExists(UndoSegment segment)
{
	return smgrexists(UndoOpenSegmentFile(segment), MAIN_FORKNUM);
}

/* Zero if there is no such file.  Redo leaves files shorter than full size. */
BlockNumber
UndoSegmentBlocks(UndoSegment segment)
{
	if (!UndoSegmentExists(segment))
		return 0;
	return Min(smgrnblocks(UndoOpenSegmentFile(segment), MAIN_FORKNUM),
			   UNDO_SEGMENT_BLOCKS);
}

/* Held shared while a page is pinned by address, so that its file cannot go. */
void
UndoLockSegments(bool exclusive)
{
	LWLockAcquire(UndoDiscardLock, exclusive ? LW_EXCLUSIVE : LW_SHARED);
}

void
UndoUnlockSegments(void)
{
	LWLockRelease(UndoDiscardLock);
}

/*
 * Forget a segment's buffers without writing them, and unlink its file.
 *
 * Its number is never used again, so the file need not linger until the next
 * checkpoint, and other processes need no invalidation.
 */
void
UndoRemoveSegment(UndoSegment segment)
{
	SMgrRelation smgr = UndoOpenSegmentFile(segment);
	bool		shared = UndoSegmentKind(segment) != UNDO_TEMP;

	Assert(UndoSegmentNumber(segment) >= UNDO_FIRST_NUMBER);

	if (shared)
	{
		UndoLockSegments(true);
		DropSmallRelationBuffers(smgr->smgr_rlocator.locator,
								 UNDO_SEGMENT_BLOCKS);
	}
	else
		DropRelationsAllBuffers(&smgr, 1);

	smgrclose(smgr);
	mdunlink(smgr->smgr_rlocator, MAIN_FORKNUM, true);
	if (shared)
		UndoUnlockSegments();
}

static int
compare_segments(const void *a, const void *b)
{
	return pg_cmp_u64(UndoSegmentNumber(*(const UndoSegment *) a),
					  UndoSegmentNumber(*(const UndoSegment *) b));
}

/* Put them oldest first, and drop duplicates.  Returns how many are left. */
int
UndoSortSegments(UndoSegment *segments, int count)
{
	qsort(segments, count, sizeof(UndoSegment), compare_segments);
	return qunique(segments, count, sizeof(UndoSegment), compare_segments);
}

/* The permanent and unlogged segments on disk, oldest first. */
UndoSegment *
UndoListSegments(int *count)
{
	int			capacity = 64;
	UndoSegment *segments = palloc_array(UndoSegment, capacity);
	DIR		   *dir = AllocateDir(UNDO_DIRECTORY);
	struct dirent *entry;

	*count = 0;
	while ((entry = ReadDir(dir, UNDO_DIRECTORY)) != NULL)
	{
		UndoKind	kind;
		uint64		number;

		if (!ParseUndoSegmentName(entry->d_name, &kind, &number) ||
			number < UNDO_FIRST_NUMBER)
			continue;
		if (*count == capacity)
		{
			capacity *= 2;
			segments = repalloc_array(segments, UndoSegment, capacity);
		}
		segments[(*count)++] = MakeUndoSegment(kind, number);
	}
	FreeDir(dir);

	*count = UndoSortSegments(segments, *count);
	return segments;
}

/* Pin a page if it is still where we last saw it, or where we guess. */
Buffer
UndoPinRecentPage(UndoAddress address)
{
	RecentUndoPage *recent = recent_page_of(address);
	Buffer		buffer = recent->page == UndoAddressPage(address) ? recent->buffer : guess_buffer(address);

	if (BufferIsValid(buffer) &&
		ReadRecentBuffer(UndoSegmentLocator(UndoAddressSegment(address)),
						 MAIN_FORKNUM, UndoAddressBlock(address),
						 buffer))
	{
		recent->page = UndoAddressPage(address);
		recent->buffer = buffer;
		pgstat_count_io_op(BufferIsLocal(buffer) ?
						   IOOBJECT_TEMP_RELATION : IOOBJECT_UNDO,
						   IOCONTEXT_NORMAL, IOOP_HIT, 1, 0);
		return buffer;
	}
	return InvalidBuffer;
}

static Buffer
read_temp_page(UndoAddress address, ReadBufferMode mode)
{
	static Relation stand_in = NULL;
	UndoSegment segment = UndoAddressSegment(address);

	if (stand_in == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

		stand_in = UndoMakeStandIn(UndoSegmentLocator(segment), UNDO_TEMP);
		MemoryContextSwitchTo(context);
	}
	stand_in->rd_locator = UndoSegmentLocator(segment);
	stand_in->rd_smgr = UndoOpenSegmentFile(segment);
	return ReadBufferExtended(stand_in, MAIN_FORKNUM,
							  UndoAddressBlock(address), mode, NULL);
}

static void
take_missing_file_for_corruption(void *arg)
{
	if (geterrcode() == ERRCODE_UNDEFINED_FILE)
		errcode(ERRCODE_DATA_CORRUPTED);
}

/* The caller must know that the segment cannot be discarded meanwhile. */
Buffer
UndoReadPage(UndoAddress address, ReadBufferMode mode)
{
	RecentUndoPage *recent = recent_page_of(address);
	UndoKind	kind = UndoAddressKind(address);
	Buffer		buffer;
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = take_missing_file_for_corruption
	};

	error_context_stack = &callback;
	if (kind == UNDO_TEMP)
		buffer = read_temp_page(address, mode);
	else
		buffer = ReadBufferWithoutRelcache(UndoSegmentLocator(UndoAddressSegment(address)),
										   MAIN_FORKNUM,
										   UndoAddressBlock(address),
										   mode, NULL, kind == UNDO_PERMANENT);
	error_context_stack = callback.previous;

	recent->page = UndoAddressPage(address);
	recent->buffer = buffer;
	return buffer;
}

/*
 * A Relation good enough for the buffer manager and the maps, made without
 * the catalogs.  It lasts until the end of the transaction at most; free it
 * with FreeFakeRelcacheEntry().
 */
Relation
UndoMakeStandIn(RelFileLocator locator, UndoKind kind)
{
	Relation	rel = CreateFakeRelcacheEntry(locator);

	if (kind == UNDO_UNLOGGED)
		rel->rd_rel->relpersistence = RELPERSISTENCE_UNLOGGED;
	else if (kind == UNDO_TEMP)
	{
		rel->rd_rel->relpersistence = RELPERSISTENCE_TEMP;
		rel->rd_backend = MyProcNumber;
		rel->rd_islocaltemp = true;
		rel->rd_smgr = smgropen(locator, MyProcNumber);
	}
	return rel;
}

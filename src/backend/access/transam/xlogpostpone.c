/*-------------------------------------------------------------------------
 *
 * xlogpostpone.c
 *	  Postpones the redo of logged bytes, so as to visit their pages once and in order.
 *
 * Bytes have redo read a page that an image would have replaced, and WAL's order is the worst for
 * that.  But they do not depend on the page, and until recovery is consistent nobody reads it.  So
 * we keep them, up to maintenance_work_mem.  To a second crash, they are like a dirty buffer.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/transam/xlogpostpone.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlogbytes.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_control.h"
#include "common/int.h"
#include "miscadmin.h"
#include "postmaster/startup.h"
#include "storage/buf_internals.h"
#include "storage/freespace.h"
#include "storage/smgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* A run of pages may pass over so many that are not needed. */
#define MAX_GAP		8

typedef struct PostponedBytes
{
	struct PostponedBytes *next;
	int			size;
	char		data[FLEXIBLE_ARRAY_MEMBER];
} PostponedBytes;

typedef struct PostponedPage
{
	BufferTag	tag;			/* hash key */
	PostponedBytes *first;
	PostponedBytes *last;
	XLogRecPtr	lsn;			/* of the last */
	XLogFreeSpaceFunction free_space;
} PostponedPage;

/* All NULL while nothing is postponed */
static MemoryContext context;
static HTAB *pages;
static HTAB *relations;

static void
start_postponing(void)
{
	HASHCTL		control = {.keysize = sizeof(BufferTag),.entrysize = sizeof(PostponedPage)};

	control.hcxt = context = AllocSetContextCreate(TopMemoryContext, "postponed redo",
												   ALLOCSET_DEFAULT_SIZES);
	pages = hash_create("postponed pages", 1024, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	control.keysize = control.entrysize = sizeof(RelFileLocator);
	relations = hash_create("postponed relations", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* With wal_consistency_checking, each record's page is looked at. */
static bool
is_checked(XLogReaderState *record)
{
	return (XLogRecGetInfo(record) & XLR_CHECK_CONSISTENCY) != 0;
}

/*
 * Try this before XLogRedoBytes().  Returns false if the bytes must be replayed now.  If
 * "free_space" is not NULL, the free space map is to be told about the resulting page.
 */
bool
XLogPostponeBytes(XLogReaderState *record, uint8 block_id, XLogFreeSpaceFunction free_space)
{
	const DecodedBkpBlock *block = XLogRecGetBlock(record, block_id);
	SMgrRelation smgr;
	BufferTag	tag;
	PostponedPage *page;
	PostponedBytes *bytes;
	bool		found;

	if (reachedConsistency || is_checked(record))
		return false;

	/* Later records must find the file extended. */
	smgr = smgropen(block->rlocator, INVALID_PROC_NUMBER);
	if (!smgrexists(smgr, block->forknum) || block->blkno >= smgrnblocks(smgr, block->forknum))
		return false;

	if (context == NULL)
		start_postponing();
	bytes = MemoryContextAlloc(context, offsetof(PostponedBytes, data) + block->data_len);
	bytes->next = NULL;
	bytes->size = block->data_len;
	memcpy(bytes->data, block->data, block->data_len);

	InitBufferTag(&tag, &block->rlocator, block->forknum, block->blkno);
	page = hash_search(pages, &tag, HASH_ENTER, &found);
	if (found)
		page->last->next = bytes;
	else
	{
		page->first = bytes;
		page->free_space = NULL;
		hash_search(relations, &block->rlocator, HASH_ENTER, NULL);
	}
	page->last = bytes;
	page->lsn = record->EndRecPtr;
	if (free_space != NULL)
		page->free_space = free_space;
	return true;
}

/* Is the relation one whose pages we read in our own time, rather than the prefetcher? */
bool
XLogIsPostponing(const RelFileLocator *locator)
{
	return relations != NULL && hash_search(relations, locator, HASH_FIND, NULL) != NULL;
}

static int
compare_pages(const ListCell *a, const ListCell *b)
{
	const BufferTag *left = lfirst(a);
	const BufferTag *right = lfirst(b);
	int			order = memcmp(left, right, offsetof(BufferTag, blockNum));

	return order != 0 ? order : pg_cmp_u32(left->blockNum, right->blockNum);
}

/* Where the pages end that can be read in sequence with the one at "start". */
static int
end_of_run(const List *sorted, int start)
{
	int			end;

	for (end = start + 1; end < list_length(sorted); end++)
	{
		const BufferTag *last = list_nth(sorted, end - 1);
		const BufferTag *next = list_nth(sorted, end);

		if (memcmp(last, next, offsetof(BufferTag, blockNum)) != 0 ||
			next->blockNum - last->blockNum > MAX_GAP + 1)
			break;
	}
	return end;
}

/* As for a read stream, the kernel does better by itself with the rest of a long run. */
static int
prefetch_run(const List *sorted, int start)
{
	int			end = end_of_run(sorted, start);
	const BufferTag *first = list_nth(sorted, start);
	const BufferTag *last = list_nth(sorted, end - 1);

	smgrprefetch(smgropen(BufTagGetRelFileLocator(first), INVALID_PROC_NUMBER), first->forkNum,
				 first->blockNum, Min(last->blockNum - first->blockNum + 1, XLOG_READ_AHEAD_BLOCKS));
	return end;
}

static void
replay_page(const PostponedPage *page)
{
	Buffer		buffer = XLogLockUnverified(&page->tag, NULL);
	Page		contents = BufferGetPage(buffer);
	bool		measured;
	Size		free_space = 0;

	for (const PostponedBytes *bytes = page->first; bytes != page->last; bytes = bytes->next)
		XLogApplyBytes(contents, bytes->data, bytes->size);
	XLogApplyLastBytes(buffer, &page->tag, page->last->data, page->last->size, page->lsn);

	measured = page->free_space != NULL && !PageIsBroken(contents);
	if (measured)
		free_space = page->free_space(contents);
	UnlockReleaseBuffer(buffer);
	if (measured)
		XLogRecordPageWithFreeSpace(BufTagGetRelFileLocator(&page->tag), page->tag.blockNum, free_space);
}

/* Replay all that has been postponed.  No page may be locked. */
void
XLogReplayPostponed(void)
{
	MemoryContext outer;
	HASH_SEQ_STATUS status;
	PostponedPage *page;
	List	   *sorted = NIL;
	int			requested = 0;
	int			requests = 0;

	if (context == NULL)
		return;

	outer = MemoryContextSwitchTo(context);
	hash_seq_init(&status, pages);
	while ((page = hash_seq_search(&status)) != NULL)
		sorted = lappend(sorted, page);
	list_sort(sorted, compare_pages);
	MemoryContextSwitchTo(outer);
	elog(DEBUG2, "replaying the postponed bytes of %d pages", list_length(sorted));

	for (int done = 0; done < list_length(sorted); requests--)
	{
		if (requested <= done)
		{
			requested = done;
			requests = 0;
		}
		for (; XLogMayReadAhead() && requests < maintenance_io_concurrency &&
			 requested < list_length(sorted); requests++)
			requested = prefetch_run(sorted, requested);
		for (int end = end_of_run(sorted, done); done < end; done++)
		{
			ProcessStartupProcInterrupts();
			replay_page(list_nth(sorted, done));
		}
	}

	MemoryContextDelete(context);
	context = NULL;
	pages = relations = NULL;
}

/* A restartpoint counts on finding every earlier change in the buffer pool. */
static bool
is_checkpoint(XLogReaderState *record)
{
	uint8		info = XLogRecGetInfo(record) & ~XLR_INFO_MASK;

	return XLogRecGetRmid(record) == RM_XLOG_ID &&
		(info == XLOG_CHECKPOINT_ONLINE || info == XLOG_CHECKPOINT_SHUTDOWN);
}

/* Call this before the redo of any record. */
void
XLogSettlePostponed(XLogReaderState *record)
{
	if (context == NULL)
		return;

	/* Files are dropped, truncated and copied without naming their blocks. */
	if ((XLogRecGetInfo(record) & XLR_SPECIAL_REL_UPDATE) || is_checkpoint(record) || is_checked(record) ||
		MemoryContextMemAllocated(context, true) > maintenance_work_mem * (Size) 1024)
	{
		XLogReplayPostponed();
		return;
	}

	/* All else that can follow bytes replaces the whole page. */
	for (int id = 0; id <= XLogRecMaxBlockId(record); id++)
	{
		const DecodedBkpBlock *block = XLogRecGetBlock(record, id);
		BufferTag	tag;

		if (!block->in_use || !(block->apply_image || (block->flags & BKPBLOCK_WILL_INIT)))
			continue;
		InitBufferTag(&tag, &block->rlocator, block->forknum, block->blkno);
		hash_search(pages, &tag, HASH_REMOVE, NULL);
	}
}

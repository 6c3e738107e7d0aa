/*-------------------------------------------------------------------------
 *
 * xlogreadahead.c
 *	  Reads ahead in the parts of a relation that redo visits densely.
 *
 * Once recovery is consistent, bytes cannot be postponed (xlogpostpone.c), and
 * redo reads their pages in the order of WAL.  The prefetcher overlaps those
 * reads, but each still costs the kernel and the device a request.  So once redo
 * has read a fair share of an "area" of a relation, we have the kernel fetch the
 * rest of it, in a few large requests, and the prefetcher has nothing to do there.
 *
 * That is a bet that redo will come for more, and before the kernel has evicted
 * it.  To limit the stake, reads are counted in rounds.  A round is so short that
 * all the areas it can fetch fit in a part of effective_cache_size.  Reads that
 * are spread over much more than that therefore never make an area dense.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/transam/xlogreadahead.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlogbytes.h"
#include "access/xlogprefetcher.h"
#include "optimizer/optimizer.h"
#include "storage/buf_internals.h"
#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/hsearch.h"

#define AREA_BLOCKS			(4 * 1024 * 1024 / BLCKSZ)

/* An area is dense when redo has read one in so many of its blocks. */
#define BLOCKS_PER_READ		16
#define DENSE_READS			(AREA_BLOCKS / BLOCKS_PER_READ)

/* After so many more visits we no longer count on the kernel's having it. */
#define TRUSTED_VISITS		(2 * AREA_BLOCKS)

/* A round may fetch one such part of effective_cache_size. */
#define CACHE_PARTS			4

typedef struct Area
{
	BufferTag	start;			/* hash key */
	int			reads;			/* up to DENSE_READS */
	int			visits;			/* since it was fetched */
} Area;

/* Of the current round */
static HTAB *areas = NULL;
static int	reads_left = 0;

bool
XLogMayReadAhead(void)
{
	return recovery_prefetch != RECOVERY_PREFETCH_OFF && maintenance_io_concurrency > 0 &&
		!(io_direct_flags & IO_DIRECT_DATA);
}

static void
start_round(void)
{
	HASHCTL		control = {.keysize = sizeof(BufferTag),.entrysize = sizeof(Area)};

	hash_destroy(areas);
	areas = hash_create("areas read by redo", 256, &control, HASH_ELEM | HASH_BLOBS);
	reads_left = effective_cache_size / CACHE_PARTS / BLOCKS_PER_READ;
}

static void
fetch_area(SMgrRelation smgr, ForkNumber fork, BlockNumber start)
{
	int			count = Min(smgrnblocks(smgr, fork) - start, AREA_BLOCKS);

	elog(DEBUG2, "reading ahead %d blocks from block %u of relation \"%s\"",
		 count, start, relpath(smgr->smgr_rlocator, fork).str);

	/* Linux drops the part of an advice that exceeds the device's limit. */
	smgrprefetch(smgr, fork, start, count);
	for (int done = XLOG_READ_AHEAD_BLOCKS; done < count; done += XLOG_READ_AHEAD_BLOCKS)
		smgrprefetch(smgr, fork, start + done, Min(count - done, XLOG_READ_AHEAD_BLOCKS));
}

/* Redo has just had to read this block, as it was not in the buffer pool. */
void
XLogReadAheadIfDense(const RelFileLocator *locator, ForkNumber fork, BlockNumber block)
{
	BufferTag	start;
	Area	   *area;
	bool		found;

	if (!XLogMayReadAhead())
		return;

	if (reads_left <= 0)
		start_round();

	InitBufferTag(&start, locator, fork, block - block % AREA_BLOCKS);
	area = hash_search(areas, &start, HASH_ENTER, &found);
	if (!found)
		area->reads = area->visits = 0;
	if (area->reads == DENSE_READS)
		return;

	reads_left--;
	if (++area->reads == DENSE_READS)
		fetch_area(smgropen(*locator, INVALID_PROC_NUMBER), fork, start.blockNum);
}

/* Has this block been fetched with its area?  Each call counts as a visit. */
bool
XLogWasReadAhead(const RelFileLocator *locator, ForkNumber fork, BlockNumber block)
{
	BufferTag	start;
	Area	   *area;

	if (areas == NULL)
		return false;

	InitBufferTag(&start, locator, fork, block - block % AREA_BLOCKS);
	area = hash_search(areas, &start, HASH_FIND, NULL);
	if (area == NULL || area->reads < DENSE_READS)
		return false;

	if (++area->visits == TRUSTED_VISITS)
		area->reads = area->visits = 0;
	return true;
}

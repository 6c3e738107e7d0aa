/*-------------------------------------------------------------------------
 *
 * undo_ledger.c
 *	  Remembers which segments must exist.
 *
 * Rollbacks are found by reading undo, so a lost file would pass for one without
 * aborted changes.  A segment is entered here before its first record, and struck
 * off when the horizons have passed all that it holds.  Only after that may its file
 * be missing or damaged.
 *
 * The ledger is on disk before a file goes.  So recovery can tell which segments it
 * need not rebuild, and needs no more room than the running server had.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_ledger.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "utils/memutils.h"

/* The block ids of our WAL records. */
#define BLOCK_LEDGER		0
#define BLOCK_FIRST_PAGE	1

/* During redo: the permanent ledger as we found it.  Torn pages are zeroed. */
static PGIOAlignedBlock *found_pages;

static UndoLedgerData *
ledger_of(Buffer buffer)
{
	return (UndoLedgerData *) (BufferGetPage(buffer) + UNDO_PAGE_START);
}

static Buffer
lock_ledger_block(UndoKind kind, BlockNumber block, int mode)
{
	UndoAddress address = UndoSegmentStart(MakeUndoSegment(kind, UNDO_META_NUMBER)) +
		block * BLCKSZ;
	Buffer		buffer = UndoReadPage(address, RBM_NORMAL);

	LockBuffer(buffer, mode);
	UndoCheckPage(BufferGetPage(buffer), address);
	return buffer;
}

static uint64
range_of(uint64 number)
{
	return number / UNDO_LEDGER_NUMBERS;
}

static BlockNumber
ledger_block_for(UndoSegment segment)
{
	return 1 + range_of(UndoSegmentNumber(segment)) % (UNDO_META_BLOCKS - 1);
}

static Buffer
lock_ledger_for(UndoSegment segment, int mode)
{
	return lock_ledger_block(UndoSegmentKind(segment), ledger_block_for(segment), mode);
}

static bool
has_number(const UndoLedgerData *ledger, uint64 number)
{
	uint64		bit = number % UNDO_LEDGER_NUMBERS;

	return range_of(number) == range_of(ledger->first_number) &&
		(ledger->bits[bit / BITS_PER_BYTE] & 1 << bit % BITS_PER_BYTE) != 0;
}

/* Of a number that has been entered, or has failed to be: is it known to be out? */
static bool
has_struck_number(const UndoLedgerData *ledger, uint64 number)
{
	return range_of(number) == range_of(ledger->first_number) &&
		number >= Max(ledger->first_number, UNDO_FIRST_NUMBER) && !has_number(ledger, number);
}

static pg_crc32c
crc_of(const UndoLedgerData *ledger)
{
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, ledger->bits, sizeof(ledger->bits));
	FIN_CRC32C(crc);
	return crc;
}

static bool
is_blank(const UndoLedgerData *ledger)
{
	return pg_memory_is_all_zeros(ledger->bits, sizeof(ledger->bits));
}

/* While its page still serves an earlier range, a number cannot be entered. */
static void
set_number(UndoLedgerData *ledger, uint64 number, bool present)
{
	uint64		bit = number % UNDO_LEDGER_NUMBERS;

	if (range_of(number) != range_of(ledger->first_number))
	{
		if (!present || !is_blank(ledger))
			return;
		ledger->first_number = number;
	}

	if (present)
		ledger->bits[bit / BITS_PER_BYTE] |= 1 << bit % BITS_PER_BYTE;
	else
		ledger->bits[bit / BITS_PER_BYTE] &= ~(1 << bit % BITS_PER_BYTE);
	ledger->crc = crc_of(ledger);
}

/* A page that serves no range yet, and so says of no segment that it is struck off. */
void
UndoFormatLedgerPage(Page page)
{
	UndoLedgerData *ledger = (UndoLedgerData *) (page + UNDO_PAGE_START);

	UndoInitPage(page);
	((PageHeader) page)->pd_lower += sizeof(UndoLedgerData);
	ledger->first_number = UINT64CONST(2) << UNDO_NUMBER_BITS;
	ledger->crc = crc_of(ledger);
}

/*
 * Enter a new segment, and give it the first page that a scan will expect.  Its file
 * must exist.
 */
void
UndoLedgerEnter(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_EXCLUSIVE);
	Buffer		first = UndoReadPage(UndoSegmentStart(segment), RBM_ZERO_AND_LOCK);

	Assert(UndoSegmentKind(segment) != UNDO_TEMP);
	Assert(UndoSegmentNumber(segment) >= UNDO_FIRST_NUMBER);

	START_CRIT_SECTION();
	set_number(ledger_of(ledger), UndoSegmentNumber(segment), true);
	UndoInitPage(BufferGetPage(first));
	MarkBufferDirty(ledger);
	MarkBufferDirty(first);
	if (UndoSegmentKind(segment) == UNDO_PERMANENT)
	{
		XLogRecPtr	lsn;

		XLogBeginInsert();
		XLogRegisterBuffer(BLOCK_LEDGER, ledger, REGBUF_STANDARD);
		XLogRegisterBuffer(BLOCK_FIRST_PAGE, first, REGBUF_WILL_INIT | REGBUF_STANDARD);
		XLogRegisterData(&segment, sizeof(segment));
		lsn = XLogInsert(RM_UNDO_ID, XLOG_UNDO_ENTER);
		PageSetLSN(BufferGetPage(ledger), lsn);
		PageSetLSN(BufferGetPage(first), lsn);
	}
	END_CRIT_SECTION();
	UnlockReleaseBuffer(first);
	UnlockReleaseBuffer(ledger);
}

/* The file must stay until UndoLedgerSync(). */
void
UndoLedgerStrike(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_EXCLUSIVE);

	Assert(UndoSegmentKind(segment) != UNDO_TEMP);
	Assert(!RecoveryInProgress());

	START_CRIT_SECTION();
	set_number(ledger_of(ledger), UndoSegmentNumber(segment), false);
	MarkBufferDirty(ledger);
	if (UndoSegmentKind(segment) == UNDO_PERMANENT)
	{
		XLogBeginInsert();
		XLogRegisterBuffer(BLOCK_LEDGER, ledger, REGBUF_STANDARD);
		XLogRegisterData(&segment, sizeof(segment));
		PageSetLSN(BufferGetPage(ledger), XLogInsert(RM_UNDO_ID, XLOG_UNDO_STRIKE));
	}
	END_CRIT_SECTION();
	UnlockReleaseBuffer(ledger);
}

/* Bring the permanent ledger to disk, and with it the WAL of its changes. */
void
UndoLedgerSync(void)
{
	for (BlockNumber block = 1; block < UNDO_META_BLOCKS; block++)
	{
		Buffer		buffer = lock_ledger_block(UNDO_PERMANENT, block, BUFFER_LOCK_EXCLUSIVE);

		if (BufferIsDirty(buffer))
			FlushOneBuffer(buffer);
		UnlockReleaseBuffer(buffer);
	}
	smgrimmedsync(UndoOpenSegmentFile(UNDO_META_SEGMENT), MAIN_FORKNUM);
}

/* Returns the segment.  A standby must never see its file before its entry. */
UndoSegment
UndoRedoLedger(XLogReaderState *record, bool enter)
{
	UndoSegment segment;
	Buffer		buffer;

	memcpy(&segment, XLogRecGetData(record), sizeof(segment));
	if (XLogReadBufferForRedo(record, BLOCK_LEDGER, &buffer) == BLK_NEEDS_REDO)
	{
		set_number(ledger_of(buffer), UndoSegmentNumber(segment), enter);
		PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
		MarkBufferDirty(buffer);
	}
	if (BufferIsValid(buffer))
		UnlockReleaseBuffer(buffer);

	if (enter && !UndoRedoIsNeedless(record, segment))
	{
		buffer = XLogInitBufferForRedo(record, BLOCK_FIRST_PAGE);
		UndoInitPage(BufferGetPage(buffer));
		PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
		MarkBufferDirty(buffer);
		UnlockReleaseBuffer(buffer);
	}
	return segment;
}

/* Must the segment exist?  This locks a page of the ledger. */
bool
UndoLedgerHas(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_SHARE);
	bool		found = has_number(ledger_of(ledger), UndoSegmentNumber(segment));

	UnlockReleaseBuffer(ledger);
	return found;
}

/*
 * Has a segment that once had a record been struck off?  Unlike the above, this
 * says no of one that could not be entered (invariant I).
 */
bool
UndoLedgerHasStruck(UndoSegment segment)
{
	Buffer		ledger = lock_ledger_for(segment, BUFFER_LOCK_SHARE);
	bool		struck = has_struck_number(ledger_of(ledger), UndoSegmentNumber(segment));

	UnlockReleaseBuffer(ledger);
	return struck;
}

/* Add the segments that one page of a ledger has to a palloc'd array. */
static UndoSegment *
append_entered(UndoSegment *segments, int *count, UndoKind kind, BlockNumber block)
{
	Buffer		buffer = lock_ledger_block(kind, block, BUFFER_LOCK_SHARE);
	const UndoLedgerData *ledger = ledger_of(buffer);
	uint64		start = range_of(ledger->first_number) * UNDO_LEDGER_NUMBERS;

	if (!is_blank(ledger))
	{
		segments = repalloc_array(segments, UndoSegment, *count + UNDO_LEDGER_NUMBERS);
		for (uint64 i = 0; i < UNDO_LEDGER_NUMBERS; i++)
		{
			if (has_number(ledger, start + i))
				segments[(*count)++] = MakeUndoSegment(kind, start + i);
		}
	}
	UnlockReleaseBuffer(buffer);
	return segments;
}

/* The segments that are on disk or should be, oldest first. */
UndoSegment *
UndoListExpectedSegments(int *count)
{
	UndoSegment *segments = UndoListSegments(count);

	for (int kind = 0; kind < UNDO_TEMP; kind++)
	{
		for (BlockNumber block = 1; block < UNDO_META_BLOCKS; block++)
			segments = append_entered(segments, count, kind, block);
	}
	*count = UndoSortSegments(segments, *count);
	return segments;
}

static bool
was_found_struck(UndoSegment segment)
{
	const PageData *page = found_pages[ledger_block_for(segment)].data;

	return !PageIsNew(page) &&
		has_struck_number((const UndoLedgerData *) (page + UNDO_PAGE_START),
						  UndoSegmentNumber(segment));
}

/*
 * Before redo, which may put back an older image of the ledger: keep a copy.  Files
 * that it lacks go.  Each was struck off, or else entered since the checkpoint, in
 * which case redo makes all of it again.
 */
void
UndoLedgerStartRedo(void)
{
	SMgrRelation smgr = UndoOpenSegmentFile(UNDO_META_SEGMENT);
	int			count;
	UndoSegment *segments = UndoListSegments(&count);

	found_pages = MemoryContextAllocAligned(TopMemoryContext, UNDO_META_BLOCKS * BLCKSZ,
											PG_IO_ALIGN_SIZE, 0);
	for (BlockNumber block = 1; block < UNDO_META_BLOCKS; block++)
	{
		Page		page = found_pages[block].data;
		const UndoLedgerData *ledger = (UndoLedgerData *) (page + UNDO_PAGE_START);

		/* The CRC shares a sector with the LSN.  There may be no checksums. */
		smgrread(smgr, MAIN_FORKNUM, block, page);
		if (!UndoPageIsSound(page) || ledger->crc != crc_of(ledger))
			memset(page, 0, BLCKSZ);
	}

	for (int i = 0; i < count; i++)
	{
		if (was_found_struck(segments[i]))
			UndoRemoveSegment(segments[i]);
	}
	pfree(segments);
}

void
UndoLedgerEndRedo(void)
{
	if (found_pages != NULL)
		pfree(found_pages);
	found_pages = NULL;
}

/*
 * Will this segment be struck off before recovery is consistent?
 * That is so if the ledger on disk is newer than the record, and lacks the segment.
 */
bool
UndoRedoIsNeedless(XLogReaderState *record, UndoSegment segment)
{
	return record->EndRecPtr <= PageGetLSN(found_pages[ledger_block_for(segment)].data) &&
		was_found_struck(segment);
}

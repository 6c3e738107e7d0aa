/*-------------------------------------------------------------------------
 *
 * zheap_tail.c
 *	  Has a table's last pages truncated once they have stayed empty for a while.
 *
 * A table that empties and fills by turns keeps them, as each truncation takes an exclusive
 * lock, on standbys too.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_tail.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/cleaner.h"
#include "commands/vacuum.h"

#define MIN_BLOCKS			8
#define ROUNDS_TO_WAIT		5

/* Each attempt reads the whole tail.  On a table that is always in use, the wait doubles. */
#define MAX_REFUSALS		6

static bool
make_empty(const ZHeapRound *round, BlockNumber block)
{
	Buffer		buffer = ReadBufferExtended(round->rel, MAIN_FORKNUM, block, RBM_NORMAL,
											round->strategy);
	Page		page = BufferGetPage(buffer);
	bool		empty;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	zheap_check_page(buffer);
	if (PageGetMaxOffsetNumber(page) > 0 && !round->rel->rd_rel->relhasindex &&
		!zheap_page_has_rows(page))
		zheap_prune_page(round->rel, buffer, &round->removable, true);
	empty = PageGetMaxOffsetNumber(page) == 0;
	UnlockReleaseBuffer(buffer);
	return empty;
}

/* Where the empty pages start; with "in_full", even if fewer are worth truncating. */
static BlockNumber
find_tail(const ZHeapRound *round, bool in_full, bool *worth_it)
{
	BlockNumber end = round->nblocks;

	*worth_it = false;
	while (end > 0 && (in_full || !*worth_it) && make_empty(round, end - 1))
	{
		vacuum_delay_point(false);
		end--;
		*worth_it = round->nblocks - end >= MIN_BLOCKS && zheap_worth_truncating(round->nblocks, end);
	}
	return end;
}

bool
zheap_may_truncate(Relation rel)
{
	const StdRdOptions *options = (StdRdOptions *) rel->rd_options;

	return options != NULL && options->vacuum_truncate_set ? options->vacuum_truncate : vacuum_truncate;
}

static TimestampTz
end_of_wait(const ZHeapWait *wait)
{
	return zheap_rounds_after(wait->since, ROUNDS_TO_WAIT << wait->refusals);
}

bool
zheap_wait_is_over(const ZHeapWait *wait)
{
	return wait->since != 0 && end_of_wait(wait) <= GetCurrentTimestamp();
}

/* "pending" if there is still space to give back, "refused" if we have just tried in vain. */
void
zheap_note_wait(ZHeapRound *round, ZHeapWait *wait, bool pending, bool refused)
{
	if (!pending)
	{
		*wait = (ZHeapWait)
		{
			0
		};
		return;
	}
	if (refused)
		wait->refusals = Min(wait->refusals + 1, MAX_REFUSALS);
	if (refused || wait->since == 0)
		wait->since = GetCurrentTimestamp();
	zheap_look_again_at(round, end_of_wait(wait));
}

/* Returns false if there are empty pages to come back for. */
bool
zheap_clean_tail(ZHeapRound *round)
{
	ZHeapWait  *wait = &round->chore->memo.tail_wait;
	bool		ripe = zheap_wait_is_over(wait);
	bool		pending = false;
	BlockNumber end = zheap_may_truncate(round->rel) ? find_tail(round, ripe, &pending) : round->nblocks;
	BlockNumber left = round->nblocks;

	if (pending && ripe)
	{
		left = zheap_truncate_empty_tail(round->rel, round->nblocks, end, ZHEAP_LOCK_PATIENCE_MS,
										 DEBUG2, round->strategy);
		zheap_tally(ZHEAP_TALLY_PAGES_TRUNCATED, round->nblocks - left);
		pending = left > end;
	}
	zheap_note_wait(round, wait, pending, ripe && left == round->nblocks);
	return !pending;
}

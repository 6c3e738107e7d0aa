/*-------------------------------------------------------------------------
 *
 * zheap_shield.c
 *	  Keeps an error in one index from ending the round for the rest of its table.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/cleaner/zheap_shield.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/zheap/cleaner.h"
#include "utils/injection_point.h"
#include "utils/resowner.h"
#include "utils/timeout.h"

/* Rounds go on at their usual pace, so it is the reports that get rarer. */
static void
report_failure(ZHeapMemo *memo, ErrorData *error)
{
	ErrorContextCallback *callbacks = error_context_stack;
	TimestampTz now = GetCurrentTimestamp();

	zheap_tally(ZHEAP_TALLY_ERRORS, 1);
	error->elevel = DEBUG1;
	if (memo->retry_at <= now)
	{
		error->elevel = WARNING;
		memo->index_failures = Min(memo->index_failures + 1, ZHEAP_MAX_BACKOFF);
		memo->retry_at = zheap_rounds_after(now, 1 << memo->index_failures);
	}

	/* The error has its context already. */
	error_context_stack = NULL;
	ThrowErrorData(error);
	error_context_stack = callbacks;
	FreeErrorData(error);
}

/* Returns false if the step has failed, perhaps halfway.  Being canceled still ends the round. */
bool
zheap_try_index(ZHeapRound *round, Relation index, ZHeapIndexStep step)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData  *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		step(round, index);
		INJECTION_POINT("zheap-cleaner-after-index", NULL);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		if (geterrcode() == ERRCODE_QUERY_CANCELED || geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		disable_timeout(STATEMENT_TIMEOUT, false);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return true;
	report_failure(&round->chore->memo, error);
	return false;
}

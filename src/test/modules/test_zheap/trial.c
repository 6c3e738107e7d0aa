/*-------------------------------------------------------------------------
 *
 * trial.c
 *	  Runs one round of a fuzzer, and says how it ended.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/trial.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "fuzz.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timeout.h"

PG_MODULE_MAGIC;

/* A round takes milliseconds, so one that takes this long is in a loop. */
#define LOOP_TIMEOUT_MS 30000

typedef struct ExactCopy
{
	MemoryContextCallback callback;
	void	   *bytes;
} ExactCopy;

static void
free_exact_copy(void *arg)
{
	free(((ExactCopy *) arg)->bytes);
}

/*
 * AddressSanitizer does not see the ends of palloc's chunks.  The copy lasts as
 * long as the current memory context.
 */
char *
exact_copy(const void *source, Size size)
{
	ExactCopy  *copy = palloc_object(ExactCopy);

	copy->bytes = malloc(Max(size, 1));
	if (copy->bytes == NULL)
		elog(ERROR, "out of memory");
	copy->callback.func = free_exact_copy;
	copy->callback.arg = copy;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &copy->callback);
	return size > 0 ? memcpy(copy->bytes, source, size) : copy->bytes;
}

void
require(bool condition, const char *what)
{
	if (!condition)
		elog(ERROR, "%s", what);
}

/* For decoders that report damage by their result. */
void
refuse(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("refused"));
}

/*
 * Call "trial" in a subtransaction that is rolled back.  Returns, as text, "ok"
 * or the error's SQLSTATE and message.
 */
Datum
run_trial(void (*trial) (void *arg), void *arg, int64 seed)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	char	   *volatile outcome = "ok";

	/* The postmaster logs this after a crash. */
	pgstat_report_activity(STATE_RUNNING, psprintf("fuzzing with seed " INT64_FORMAT, seed));

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		enable_timeout_after(STATEMENT_TIMEOUT, LOOP_TIMEOUT_MS);
		trial(arg);
	}
	PG_CATCH();
	{
		ErrorData  *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		outcome = psprintf("%s %s", unpack_sql_state(error->sqlerrcode), error->message);
	}
	PG_END_TRY();

	disable_timeout(STATEMENT_TIMEOUT, false);
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return CStringGetTextDatum(outcome);
}

/*-------------------------------------------------------------------------
 *
 * cancel_at_close.c
 *	  A cancel that arrives while a temporary file is being deleted.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_temp_compression/cancel_at_close.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

static emit_log_hook_type previous_hook;
static int	files_to_spare;

/* ereport() looks for interrupts before it returns. */
static void
cancel_on_message(ErrorData *edata)
{
	if (previous_hook)
		previous_hook(edata);

	if (strstr(edata->message_id, "temporary file: path") && files_to_spare-- == 0)
	{
		emit_log_hook = previous_hook;
		QueryCancelPending = InterruptPending = true;
	}
}

/*
 * Cancel the statement that is running when log_temp_files reports a file,
 * after sparing the given number of them.
 */
PG_FUNCTION_INFO_V1(cancel_at_close);
Datum
cancel_at_close(PG_FUNCTION_ARGS)
{
	if (emit_log_hook != cancel_on_message)
		previous_hook = emit_log_hook;
	emit_log_hook = cancel_on_message;
	files_to_spare = PG_GETARG_INT32(0);

	PG_RETURN_VOID();
}

/*-------------------------------------------------------------------------
 *
 * zheap_options.c
 *	  zheap's own storage parameters.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_options.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/zheap/write.h"

/* The define_options of our TableAmExtension. */
void
zheap_define_options(local_relopts *options)
{
	init_local_reloptions(options, sizeof(ZHeapOptions));
	add_local_int_reloption(options, "transaction_slots",
							"Number of transaction slots that a new page starts with.",
							ZHEAP_DEFAULT_SLOTS, 1, Min(ZHEAP_MAX_SLOTS, BLCKSZ / 128),
							offsetof(ZHeapOptions, transaction_slots));
	add_local_bool_reloption(options, "exact_xmin",
							 "Stores each row's xmin with the row.",
							 false, offsetof(ZHeapOptions, exact_xmin));
	add_local_bool_reloption(options, HISTORY_OPTION,
							 "Lets the table be read as it was at an earlier time.",
							 false, offsetof(ZHeapOptions, keep_history));
}

bool
zheap_wants_history(Relation rel)
{
	const ZHeapOptions *options = RelationGetTableAmOptions(rel);

	return options != NULL && options->keep_history;
}

/*-------------------------------------------------------------------------
 *
 * methods.c
 *	  Methods that have heap's callbacks, and an extension.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_am_extension/methods.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/tableam_ext.h"
#include "fmgr.h"

static void
define_volume(local_relopts *options)
{
	init_local_reloptions(options, 2 * sizeof(int32));
	add_local_int_reloption(options, "volume", "Has no effect.", 5, 0, 11, sizeof(int32));
}

/* Has a storage parameter of its own. */
PG_FUNCTION_INFO_V1(tunable_handler);
Datum
tunable_handler(PG_FUNCTION_ARGS)
{
	static const TableAmExtension extension = {.define_options = define_volume};
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	RegisterTableAmExtension(&routine, &extension);
	PG_RETURN_POINTER(&routine);
}

/* Says that its pages are not heap's, and so is refused by its own callbacks. */
PG_FUNCTION_INFO_V1(alien_handler);
Datum
alien_handler(PG_FUNCTION_ARGS)
{
	static const TableAmExtension extension = {.flags = TABLE_AM_OWN_PAGE_FORMAT};
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	RegisterTableAmExtension(&routine, &extension);
	PG_RETURN_POINTER(&routine);
}

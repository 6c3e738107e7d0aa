/*-------------------------------------------------------------------------
 *
 * instrument_temp.h
 *	  Which plan node wrote how much to compressed temporary files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/include/executor/instrument_temp.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef INSTRUMENT_TEMP_H
#define INSTRUMENT_TEMP_H

#include "executor/instrument.h"
#include "storage/temp_compression.h"

/*
 * The layout of Instrumentation is compiled into extensions, so InstrAlloc()
 * puts this behind it instead.  Unlike buffer usage, it leaves out what the
 * node's children did.
 */
typedef struct TempInstrumentation
{
	TempCompressionUsage total; /* includes the parallel workers' */
	TempCompressionUsage *workers;	/* goes with PlanState.worker_instrument */
} TempInstrumentation;

/* "instr" must be a plan node's. */
static inline TempInstrumentation *
InstrGetTemp(Instrumentation *instr)
{
	return (TempInstrumentation *) (instr + 1);
}

static inline void
TempCompressionUsageAdd(TempCompressionUsage *dst,
						const TempCompressionUsage *add)
{
	dst->logical_bytes += add->logical_bytes;
	dst->stored_bytes += add->stored_bytes;
	dst->methods |= add->methods;
}

/*
 * On entry to a node, set aside the usage that belongs to its callers.
 */
static inline TempCompressionUsage
InstrStartTemp(void)
{
	TempCompressionUsage outer = pgTempCompressionUsage;

	memset(&pgTempCompressionUsage, 0, sizeof(pgTempCompressionUsage));
	return outer;
}

/*
 * On exit, the node claims whatever its children have not.
 */
static inline void
InstrStopTemp(Instrumentation *instr, TempCompressionUsage outer)
{
	if (pgTempCompressionUsage.methods != 0)
		TempCompressionUsageAdd(&InstrGetTemp(instr)->total,
								&pgTempCompressionUsage);
	pgTempCompressionUsage = outer;
}

/*
 * Take over what the node did in parallel workers.  The copy is made in
 * "context".
 */
static inline void
InstrRetrieveTemp(Instrumentation *instr, const TempCompressionUsage *workers,
				  int nworkers, MemoryContext context)
{
	TempInstrumentation *temp = InstrGetTemp(instr);

	temp->workers = MemoryContextAlloc(context, nworkers * sizeof(*workers));
	for (int n = 0; n < nworkers; n++)
	{
		temp->workers[n] = workers[n];
		TempCompressionUsageAdd(&temp->total, &workers[n]);
	}
}

#endif							/* INSTRUMENT_TEMP_H */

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
	for (int method = 0; method < NUM_TEMP_COMPRESSION_METHODS; method++)
		dst->uses[method] += add->uses[method];
}

/*
 * On entry to a node, note the usage that belongs to its callers.  It stays
 * where it is, so that an error in the node, which they may catch, loses none.
 */
static inline TempCompressionUsage
InstrStartTemp(void)
{
	return pgTempCompressionUsage;
}

/*
 * On exit, the node claims whatever has been added that its children have not.
 */
static inline void
InstrStopTemp(Instrumentation *instr, TempCompressionUsage outer)
{
	TempCompressionUsage own = pgTempCompressionUsage;

	own.logical_bytes -= outer.logical_bytes;
	own.stored_bytes -= outer.stored_bytes;
	if (own.logical_bytes == 0 && own.stored_bytes == 0)
		return;

	for (int method = 0; method < NUM_TEMP_COMPRESSION_METHODS; method++)
		own.uses[method] -= outer.uses[method];
	TempCompressionUsageAdd(&InstrGetTemp(instr)->total, &own);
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

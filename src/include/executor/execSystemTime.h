/*-------------------------------------------------------------------------
 *
 * execSystemTime.h
 *	  Execution of FOR SYSTEM_TIME AS OF.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/executor/execSystemTime.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECSYSTEMTIME_H
#define EXECSYSTEMTIME_H

#include "executor/executor.h"
#include "nodes/systemtime.h"

extern void ExecCheckSystemTimes(EState *estate);
extern Snapshot ExecScanSnapshot(ScanState *node, Relation index);
extern bool ExecFetchMarkedRow(EPQState *epqstate, ExecRowMark *erm, ItemPointer tid,
							   TupleTableSlot *slot);

static inline bool
ExecScanReadsPast(const ScanState *node)
{
	Index		rti = ((Scan *) node->ps.plan)->scanrelid;

	return rti != 0 && RTEReadsPast(exec_rt_fetch(rti, node->ps.state));
}

#endif							/* EXECSYSTEMTIME_H */

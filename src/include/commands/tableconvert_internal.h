/*-------------------------------------------------------------------------
 *
 * tableconvert_internal.h
 *	  What the files of commands/tableconvert share.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/commands/tableconvert_internal.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TABLECONVERT_INTERNAL_H
#define TABLECONVERT_INTERNAL_H

#include "datatype/timestamp.h"
#include "nodes/execnodes.h"
#include "storage/lockdefs.h"

/* Progress parameters.  CLUSTER's and CREATE INDEX's code set 1, and 9 and up. */
#define PROGRESS_CONVERT_PHASE			0
#define PROGRESS_CONVERT_BLOCKS_TOTAL	2
#define PROGRESS_CONVERT_BLOCKS_COPIED	3
#define PROGRESS_CONVERT_INDEXES_BUILT	4
#define PROGRESS_CONVERT_ROUNDS			5
#define PROGRESS_CONVERT_BLOCKS_REDONE	6
#define PROGRESS_CONVERT_TABLES_TOTAL	7
#define PROGRESS_CONVERT_TABLES_DONE	8

/* As pg_stat_progress_convert_table numbers them. */
typedef enum ConvertPhase
{
	CONVERT_PHASE_WAIT_FOR_WRITERS = 1,
	CONVERT_PHASE_COPY,
	CONVERT_PHASE_BUILD_INDEXES,
	CONVERT_PHASE_CATCH_UP,
	CONVERT_PHASE_WAIT_FOR_LOCK,
	CONVERT_PHASE_SWITCH,
} ConvertPhase;

/* ---- convert_check.c */

extern Oid	CheckTableConvertible(Relation rel);

/* ---- convert_gate.c */

/* Keeps others out of a table, but never for long. */
typedef struct ConvertGate
{
	List	   *relids;			/* the table, then what is locked with it */
	LOCKMODE	held;
	TimestampTz until;			/* when to open, if held; else to brake again */
	int			rest_ms;		/* the writers' turn; 0 if they are not braked */
	int			refusals;		/* in a row */
	TimestampTz retry_at;		/* after the last of those */
	TransactionId xid;			/* the subtransaction that took the lock */
} ConvertGate;

extern bool ConvertGateTryClose(ConvertGate *gate);
extern bool ConvertGateAllowsSwitch(ConvertGate *gate);
extern void ConvertGatePace(ConvertGate *gate);
extern void ConvertGateBrake(ConvertGate *gate);
extern void ConvertGateNap(void);

/* ---- convert_twin.c */

/* The new copy of a table, which only our transaction can see. */
typedef struct TableTwin
{
	Relation	old_rel;
	Relation	new_rel;
	List	   *old_indexes;
	List	   *new_indexes;	/* in the same order */
	Oid			new_key;
	TupleTableSlot *slot;		/* for rows on their way in */
} TableTwin;

extern TableTwin *TwinCreate(Relation rel, Oid amoid, Oid key);
extern TupleTableSlot *TwinFormRow(TableTwin *twin, TupleTableSlot *row);
extern void TwinBuildIndex(TableTwin *twin, Oid indexid);
extern void TwinSwitch(TableTwin *twin);

/* ---- convert_patch.c */

typedef struct TwinPatcher TwinPatcher;

extern TwinPatcher *TwinPatchBegin(TableTwin *twin, Snapshot from, Snapshot to);
extern void TwinPatchBlock(TwinPatcher *patcher, BlockNumber block);
extern int64 TwinPatchEnd(TwinPatcher *patcher);

/* ---- convert_run.c */

extern void ConvertOneTable(Relation rel, Oid amoid);

#endif							/* TABLECONVERT_INTERNAL_H */

/*-------------------------------------------------------------------------
 *
 * undo_system.h
 *	  What the rest of the server calls in undo: start-up, transaction ends,
 *	  settings, and the commands that move or remove files.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo_system.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_SYSTEM_H
#define UNDO_SYSTEM_H

/* settings */
extern PGDLLIMPORT int max_undo_workers;
extern PGDLLIMPORT int undo_discard_delay;
extern PGDLLIMPORT int undo_max_size;
extern PGDLLIMPORT int undo_retention;
extern PGDLLIMPORT bool ignore_damaged_undo;

#define MAX_UNDO_WORKERS	32

/* undo_startup.c */
extern Size UndoShmemSize(void);
extern void UndoShmemInit(void);
extern void StartupUndo(void);
extern void FinishUndoRecovery(void);

/* undo_xact.c */
extern void PreCommit_Undo(void);
extern void AtEOXact_Undo(bool isCommit);
extern void AtSubAbort_Undo(void);

/* undo_horizon.c */
extern TransactionId UndoLimitFrozenXid(TransactionId frozenXid);

/* undo_visit.c */
extern void UndoExcludeWorkers(void);
extern void UndoAdmitWorkers(void);

/* undo_rollback.c */
extern void UndoFinishRollbacks(Oid dboid);

/* undo_worker.c */
extern void UndoRegisterDiscardWorker(void);
pg_noreturn extern void UndoDiscardWorkerMain(Datum arg);
pg_noreturn extern void UndoApplyWorkerMain(Datum arg);

#endif							/* UNDO_SYSTEM_H */

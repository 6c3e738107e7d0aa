/*-------------------------------------------------------------------------
 *
 * undo.h
 *	  Undo, for its owners and the rest of the server.
 *
 * An owner, which is a table access method, needs only these of the layers' functions:
 *
 *	to write	UndoMakeRoom, then those that storage/undo_append.c lists
 *	to read		UndoIsFrozen, UndoGetXidStatus, UndoReadRecord
 *	to revert	UndoRegisterOwner, UndoLockRecord, UndoMarkReverted
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/undo.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_H
#define UNDO_H

#include "access/undo/workers.h"

/*
 * Call this before locking a page that may get a record, with no other locked.  It
 * can assign our xid, create a file, wait, and fail.
 */
static inline void
UndoMakeRoom(Relation rel)
{
	UndoKind	kind = UndoKindOfRelation(rel);

	if (kind == UNDO_TEMP && UndoTemp.revert_needed)
		UndoSettleAborted();
	UndoReserve(kind);
}

/* undo_startup.c */
extern Size UndoShmemSize(void);
extern void UndoShmemInit(void);
extern void StartupUndo(void);
extern void FinishUndoRecovery(void);

#endif							/* UNDO_H */

/*-------------------------------------------------------------------------
 *
 * ri_recent.h
 *	  The parents that foreign key checks have just locked.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/utils/ri_recent.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef RI_RECENT_H
#define RI_RECENT_H

#include "executor/tuptable.h"

extern bool RI_ParentWasJustLocked(Oid constraint, TupleTableSlot *child, int nkeys, const int16 *columns);
extern void RI_NoteParentLocked(Oid constraint, TupleTableSlot *child, int nkeys, const int16 *columns);

#endif							/* RI_RECENT_H */

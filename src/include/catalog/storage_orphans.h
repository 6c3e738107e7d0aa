/*-------------------------------------------------------------------------
 *
 * storage_orphans.h
 *	  Removing the files that a crashed transaction has made.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/catalog/storage_orphans.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef STORAGE_ORPHANS_H
#define STORAGE_ORPHANS_H

#include "access/xlogreader.h"

extern void GuardNewRelationFiles(void);
extern void RemoveOrphanedRelationFiles(void);
extern void smgr_redo_guard(XLogReaderState *record);

#endif							/* STORAGE_ORPHANS_H */

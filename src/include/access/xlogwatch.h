/*-------------------------------------------------------------------------
 *
 * xlogwatch.h
 *	  Learning from WAL which blocks of a table have changed.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/xlogwatch.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef XLOGWATCH_H
#define XLOGWATCH_H

#include "nodes/tidbitmap.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct XLogWatch XLogWatch;

extern XLogWatch *XLogWatchBegin(Relation rel);
extern bool XLogWatchRead(XLogWatch *watch, Snapshot snapshot, XLogRecPtr end);
extern TIDBitmap *XLogWatchTakeBlocks(XLogWatch *watch, Snapshot snapshot);
extern void XLogWatchEnd(XLogWatch *watch);

#endif							/* XLOGWATCH_H */

/*-------------------------------------------------------------------------
 *
 * lockyield.h
 *	  Lets a lock request that is not to wait get past background work that gives way.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/storage/lockyield.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOCKYIELD_H
#define LOCKYIELD_H

#include "storage/lock.h"

extern bool OnlyYieldingHoldersBlock(LOCK *lock, LOCKMODE lockmode);

#endif							/* LOCKYIELD_H */

/*-------------------------------------------------------------------------
 *
 * zheap_visibility.h
 *	  Checks the visibility map's claim about a zheap page.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * contrib/pg_visibility/zheap_visibility.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_VISIBILITY_H
#define ZHEAP_VISIBILITY_H

#include "access/zheap.h"

typedef TransactionId (*OldestXminFinder) (Relation rel);

extern List *zheap_find_not_all_visible(Relation rel, Buffer buffer,
										TransactionId *oldest_xmin,
										OldestXminFinder find_oldest_xmin);

#endif							/* ZHEAP_VISIBILITY_H */

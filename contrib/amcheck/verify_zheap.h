/*-------------------------------------------------------------------------
 *
 * verify_zheap.h
 *	  What the files behind verify_zheap() share.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * contrib/amcheck/verify_zheap.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef VERIFY_ZHEAP_H
#define VERIFY_ZHEAP_H

#include "access/zheap.h"
#include "access/zheap/mvcc.h"
#include "nodes/execnodes.h"

/* A compressed or out-of-line value, to be fetched once its page is let go. */
typedef struct ZHeapToastedValue
{
	OffsetNumber offset;
	int			attnum;
	struct varlena *stored;
} ZHeapToastedValue;

typedef struct ZHeapCheck
{
	Relation	rel;
	bool		check_toast;
	BufferAccessStrategy strategy;
	ReturnSetInfo *result;
	int64		nreports;

	/* where we are, for reports */
	BlockNumber block;
	OffsetNumber offset;		/* or invalid */
	int			attnum;			/* from 0 as in verify_heapam(); or -1 */

	/* of the current page */
	Buffer		buffer;
	bits8		unfinished[ZHEAP_OFFSET_SET_SIZE];	/* rows that a rollback
													 * would need */
	List	   *toasted;
} ZHeapCheck;

/* verify_zheap.c */
extern void zheap_verify_report(ZHeapCheck *check, const char *format,...) pg_attribute_printf(2, 3);

/* Each of these three relies on the one before, which says whether it may. */
extern bool zheap_verify_layout(ZHeapCheck *check);
extern bool zheap_verify_chains(ZHeapCheck *check);
extern void zheap_verify_rows(ZHeapCheck *check, bool with_undo);

/* verify_zheap_row.c */
extern void zheap_verify_toasted(ZHeapCheck *check, const ZHeapToastedValue *value);

#endif							/* VERIFY_ZHEAP_H */

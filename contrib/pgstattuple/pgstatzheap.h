/*-------------------------------------------------------------------------
 *
 * pgstatzheap.h
 *	  Counts the rows and the free space of zheap pages.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * contrib/pgstattuple/pgstatzheap.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGSTATZHEAP_H
#define PGSTATZHEAP_H

#include "access/zheap.h"

typedef struct ZHeapCounts
{
	uint64		table_len;
	uint64		live_count;
	uint64		live_len;
	uint64		dead_count;
	uint64		dead_len;
	uint64		free_space;
} ZHeapCounts;

extern ZHeapCounts zheap_count_table(Relation rel);
extern ZHeapCounts zheap_count_page_as_vacuum(Buffer buffer);

/* Both pgstattuple() and pgstattuple_approx() name their fields so. */
#define ADD_ZHEAP_COUNTS(stat, expression) \
	do { \
		ZHeapCounts counts_ = (expression); \
		(stat)->table_len += counts_.table_len; \
		(stat)->tuple_count += counts_.live_count; \
		(stat)->tuple_len += counts_.live_len; \
		(stat)->dead_tuple_count += counts_.dead_count; \
		(stat)->dead_tuple_len += counts_.dead_len; \
		(stat)->free_space += counts_.free_space; \
	} while (0)

#endif							/* PGSTATZHEAP_H */

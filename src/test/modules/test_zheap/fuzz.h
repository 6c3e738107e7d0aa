/*-------------------------------------------------------------------------
 *
 * fuzz.h
 *	  What the fuzzers of zheap and undo share.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/test/modules/test_zheap/fuzz.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "access/zheap/ondisk.h"
#include "nodes/pg_list.h"

/* damage.c */

/* Each kind of part is as likely to be hit as another, whatever its size. */
typedef enum PartKind
{
	PART_PAGE_HEADER,
	PART_PAGE_TRAILER,
	PART_LINE_POINTER,
	PART_ROW_HEADER,
	PART_ROW,
	PART_SLOT,
	PART_RECORD_HEADER,
	PART_RECORD_LINK,
	PART_RECORD_COUNTERS,
	PART_ENTRY_HEADER,
	PART_ENTRY_DATA,
	PART_SUMMARY,
} PartKind;

#define NUM_PART_KINDS (PART_SUMMARY + 1)

typedef struct FuzzParts
{
	List	   *of_kind[NUM_PART_KINDS];
} FuzzParts;

extern void fuzz_seed(int64 seed);
extern int	random_below(int limit);
extern void damage_front(char *bytes, int size);
extern void find_table_page_parts(FuzzParts *parts, Page page);
extern void find_undo_page_parts(FuzzParts *parts, Page page);
extern void find_record_parts(FuzzParts *parts, ZHeapRecord *record, int available);
extern void damage_parts(const FuzzParts *parts);

/* trial.c */
extern char *exact_copy(const void *source, Size size);
extern void require(bool condition, const char *what);
extern Datum run_trial(void (*trial) (void *arg), void *arg, int64 seed);
extern void refuse(void);

#endif							/* FUZZ_H */

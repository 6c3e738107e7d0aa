/*-------------------------------------------------------------------------
 *
 * slot.h
 *	  The kind of TupleTableSlot that holds a zheap row.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/zheap/slot.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef ZHEAP_SLOT_H
#define ZHEAP_SLOT_H

#include "access/zheap/mvcc.h"
#include "executor/tuptable.h"
#include "utils/rel.h"

/*
 * Holds a row, or else values just as a virtual slot does.
 *
 * A scan lends it a row from the scan's own memory.  Before that memory is
 * used again, the scan calls the loan in, and the slot makes a copy.
 */
typedef struct ZHeapTupleTableSlot
{
	VirtualTupleTableSlot virtual_slot;

	const char *row;			/* NULL if there are only values */
	int			length;
	int			position;		/* of the first value not yet deformed */
	bool		has_version;
	ZHeapVersion version;

	TupleTableSlot **loan;		/* the lender's pointer to us */
	char	   *copy;			/* our own space for a row */
	int			copy_size;
	char	   *aligned;		/* values that needed aligning */
	int			aligned_size;
	int			aligned_used;
} ZHeapTupleTableSlot;

/* zheap_deform.c */
extern void zheap_slot_deform(TupleTableSlot *slot, int natts);
extern char *zheap_slot_ensure_space(TupleTableSlot *slot, char **space, int *size,
									 int needed);

/* zheap_slot.c */
extern PGDLLIMPORT const TupleTableSlotOps TTSOpsZHeap;
extern CommandId zheap_slot_get_cmax(TupleTableSlot *slot);
extern void zheap_slot_note_locked(TupleTableSlot *slot);
extern void zheap_slot_find_xmin(TupleTableSlot *slot);
pg_noreturn extern void zheap_slot_wrong_kind(void);
extern void zheap_slot_borrow_from(TupleTableSlot *slot, TupleTableSlot **loan);
extern void zheap_slot_call_in(TupleTableSlot **loan);
extern void zheap_slot_store(TupleTableSlot *slot, Relation rel,
							 const ItemPointerData *tid, const ZHeapReading *reading);
extern void zheap_slot_note_stored(TupleTableSlot *slot, Relation rel,
								   const ItemPointerData *tid, ZHeapLink link,
								   CommandId cid);

static inline ZHeapTupleTableSlot *
zheap_slot_of(TupleTableSlot *slot)
{
	if (unlikely(slot->tts_ops != &TTSOpsZHeap))
		zheap_slot_wrong_kind();
	return (ZHeapTupleTableSlot *) slot;
}

/* The caller keeps the row in place, and sets the TID and any version. */
static inline ZHeapTupleTableSlot *
zheap_slot_point_at(TupleTableSlot *slot, const char *row, int length)
{
	ZHeapTupleTableSlot *zslot = zheap_slot_of(slot);

	if (unlikely(TTS_SHOULDFREE(slot)))
		TTSOpsVirtual.clear(slot);
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = 0;
	zslot->row = row;
	zslot->length = length;
	zslot->has_version = false;
	return zslot;
}

static inline void
zheap_slot_lend(TupleTableSlot *slot, TupleTableSlot **loan, const ZHeapView *view,
				const ZHeapViewRow *row)
{
	ZHeapTupleTableSlot *zslot;

	if (unlikely(*loan != slot))
		zheap_slot_borrow_from(slot, loan);
	zslot = zheap_slot_point_at(slot, row->row, row->length);
	ItemPointerSet(&slot->tts_tid, view->block, row->offset);

	zslot->has_version = true;
	if (unlikely(row->walked))
		zslot->version = view->versions[row->offset];
	else
		zheap_version_start(&zslot->version, view->page, ZHeapRowGetSlot(row->row));
}

#endif							/* ZHEAP_SLOT_H */

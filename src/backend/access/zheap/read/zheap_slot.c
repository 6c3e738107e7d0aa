/*-------------------------------------------------------------------------
 *
 * zheap_slot.c
 *	  The kind of slot that holds a zheap row.
 *
 * Bytes on a zheap page change under a pin, so a slot never points into a
 * buffer.  It has a copy of its own, or borrows a scan's.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/read/zheap_slot.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/zheap/read.h"
#include "utils/memutils.h"

void
zheap_slot_wrong_kind(void)
{
	elog(ERROR, "trying to store a zheap row into wrong type of slot");
}

static void
end_loan(ZHeapTupleTableSlot *zslot)
{
	if (zslot->loan != NULL)
		*zslot->loan = NULL;
	zslot->loan = NULL;
}

static void
tts_zheap_init(TupleTableSlot *slot)
{
}

static void
tts_zheap_clear(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;

	end_loan(zslot);
	zslot->row = NULL;
	zslot->has_version = false;
	TTSOpsVirtual.clear(slot);
}

static void
tts_zheap_release(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;

	if (zslot->copy != NULL)
		pfree(zslot->copy);
	if (zslot->aligned != NULL)
		pfree(zslot->aligned);
	zslot->copy = zslot->aligned = NULL;
	zslot->copy_size = zslot->aligned_size = 0;
}

static ZHeapVersion
own_version(ZHeapLink link, CommandId cid)
{
	ZHeapVersion version = {.origin = link,.resolved = true,.is_new = true,.cmin = cid};

	return version;
}

/*
 * A row that is yet to be stored has no version, but a policy's WITH CHECK may ask
 * for one.  Show what it is going to be.
 */
static ZHeapVersion *
version_of(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = zheap_slot_of(slot);

	if (!zslot->has_version)
	{
		ZHeapLink	link = {GetCurrentFullTransactionIdIfAny()};

		if (!IsInParallelMode() && !RecoveryInProgress())
			link.xid = GetCurrentFullTransactionId();
		zslot->version = own_version(link, GetCurrentCommandId(false));
	}
	return &zslot->version;
}

/* The bytes that a new version was made from may have another row's stamp. */
static TransactionId
xmin_of(TupleTableSlot *slot, ZHeapVersion *version)
{
	const ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;

	return zheap_version_xmin(version, &slot->tts_tid, version->is_new ? NULL : zslot->row,
							  zslot->length);
}

/* As in heap, cmin and cmax are one field. */
static CommandId
command_of(const ZHeapVersion *version)
{
	if (TransactionIdIsValid(version->xmax) && version->cmax != InvalidCommandId)
		return version->cmax;
	return version->resolved ? version->cmin : FirstCommandId;
}

static Datum
tts_zheap_getsysattr(TupleTableSlot *slot, int attnum, bool *isnull)
{
	ZHeapVersion *version = version_of(slot);

	*isnull = false;
	if (attnum == MaxTransactionIdAttributeNumber)
		return TransactionIdGetDatum(version->xmax);

	if (attnum == MinTransactionIdAttributeNumber)
		return TransactionIdGetDatum(xmin_of(slot, version));
	zheap_version_resolve(version, &slot->tts_tid);
	if (attnum == MinCommandIdAttributeNumber || attnum == MaxCommandIdAttributeNumber)
		return CommandIdGetDatum(command_of(version));
	elog(ERROR, "invalid attnum: %d", attnum);
}

static bool
tts_zheap_is_current_xact_tuple(TupleTableSlot *slot)
{
	return zheap_version_is_mine(version_of(slot), &slot->tts_tid);
}

/* Values that have been deformed keep their alignment, and move along. */
static void
own_row(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;
	const char *row = zslot->row;
	char	   *copy;

	if (row >= zslot->copy && row < zslot->copy + zslot->copy_size)
		return;

	copy = zheap_slot_ensure_space(slot, &zslot->copy, &zslot->copy_size,
								   zslot->length + MAXIMUM_ALIGNOF);
	copy += (uintptr_t) row % MAXIMUM_ALIGNOF;
	zslot->row = memcpy(copy, row, zslot->length);

	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		const char *value = DatumGetPointer(slot->tts_values[i]);

		if (!TupleDescCompactAttr(slot->tts_tupleDescriptor, i)->attbyval &&
			value >= row && value < row + zslot->length)
			slot->tts_values[i] = PointerGetDatum(copy + (value - row));
	}
}

static void
tts_zheap_materialize(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;

	end_loan(zslot);
	if (zslot->row != NULL)
		own_row(slot);
	else
		TTSOpsVirtual.materialize(slot);
}

static void
tts_zheap_copyslot(TupleTableSlot *dstslot, TupleTableSlot *srcslot)
{
	ZHeapTupleTableSlot *target = (ZHeapTupleTableSlot *) dstslot;
	const ZHeapTupleTableSlot *source = (ZHeapTupleTableSlot *) srcslot;

	tts_zheap_clear(dstslot);

	/* A short row would take its missing values from the wrong descriptor. */
	if (srcslot->tts_ops == &TTSOpsZHeap && source->row != NULL &&
		zheap_row_layout(source->row, source->length).natts == srcslot->tts_tupleDescriptor->natts)
	{
		zheap_slot_point_at(dstslot, source->row, source->length);
		own_row(dstslot);
	}
	else
		TTSOpsVirtual.copyslot(dstslot, srcslot);

	if (srcslot->tts_ops == &TTSOpsZHeap)
	{
		dstslot->tts_tid = srcslot->tts_tid;
		dstslot->tts_tableOid = srcslot->tts_tableOid;
		target->has_version = source->has_version;
		target->version = source->version;
	}
}

static void
set_system_columns(HeapTuple tuple, const ItemPointerData *tid, const ZHeapVersion *version,
				   TransactionId xmin)
{
	tuple->t_data->t_ctid = *tid;
	HeapTupleHeaderSetXmin(tuple->t_data, xmin);
	HeapTupleHeaderSetXmax(tuple->t_data, version->xmax);
	HeapTupleHeaderSetCmin(tuple->t_data, command_of(version));
}

/* The tuple has the true xmin only after zheap_slot_find_xmin(). */
static HeapTuple
tts_zheap_copy_heap_tuple(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;
	HeapTuple	tuple;

	slot_getallattrs(slot);
	tuple = TTSOpsVirtual.copy_heap_tuple(slot);
	tuple->t_self = slot->tts_tid;
	tuple->t_tableOid = slot->tts_tableOid;
	if (zslot->has_version)
		set_system_columns(tuple, &slot->tts_tid, &zslot->version,
						   zslot->version.resolved ? xmin_of(slot, &zslot->version) : FrozenTransactionId);
	return tuple;
}

static MinimalTuple
tts_zheap_copy_minimal_tuple(TupleTableSlot *slot, Size extra)
{
	slot_getallattrs(slot);
	return TTSOpsVirtual.copy_minimal_tuple(slot, extra);
}

const TupleTableSlotOps TTSOpsZHeap = {
	.base_slot_size = sizeof(ZHeapTupleTableSlot),
	.init = tts_zheap_init,
	.release = tts_zheap_release,
	.clear = tts_zheap_clear,
	.getsomeattrs = zheap_slot_deform,
	.getsysattr = tts_zheap_getsysattr,
	.is_current_xact_tuple = tts_zheap_is_current_xact_tuple,
	.materialize = tts_zheap_materialize,
	.copyslot = tts_zheap_copyslot,
	.copy_heap_tuple = tts_zheap_copy_heap_tuple,
	.copy_minimal_tuple = tts_zheap_copy_minimal_tuple
};

/* Make the slot that has borrowed from a lender independent of it. */
void
zheap_slot_call_in(TupleTableSlot **loan)
{
	if (*loan != NULL)
		tts_zheap_materialize(*loan);
}

/* Make this the one slot that "loan" points to. */
void
zheap_slot_borrow_from(TupleTableSlot *slot, TupleTableSlot **loan)
{
	ZHeapTupleTableSlot *zslot = zheap_slot_of(slot);

	zheap_slot_call_in(loan);
	end_loan(zslot);
	zslot->loan = loan;
	*loan = slot;
}

/* Store a copy of a row that has been read. */
void
zheap_slot_store(TupleTableSlot *slot, Relation rel, const ItemPointerData *tid,
				 const ZHeapReading *reading)
{
	ItemPointerData tid_copy = *tid;
	ZHeapTupleTableSlot *zslot = zheap_slot_point_at(slot, reading->row, reading->length);

	end_loan(zslot);
	own_row(slot);
	slot->tts_tid = tid_copy;
	slot->tts_tableOid = RelationGetRelid(rel);
	zslot->has_version = true;
	zslot->version = reading->version;
}

/* Tell a slot of any kind that its contents have become a row's version. */
void
zheap_slot_note_stored(TupleTableSlot *slot, Relation rel, const ItemPointerData *tid,
					   ZHeapLink link, CommandId cid)
{
	ZHeapVersion version = own_version(link, cid);

	slot->tts_tid = *tid;
	slot->tts_tableOid = RelationGetRelid(rel);

	if (slot->tts_ops == &TTSOpsZHeap)
	{
		((ZHeapTupleTableSlot *) slot)->has_version = true;
		((ZHeapTupleTableSlot *) slot)->version = version;
	}
	else if ((TTS_IS_HEAPTUPLE(slot) || TTS_IS_BUFFERTUPLE(slot)) && TTS_SHOULDFREE(slot))
	{
		HeapTuple	tuple = ExecFetchSlotHeapTuple(slot, false, NULL);

		tuple->t_self = *tid;
		set_system_columns(tuple, tid, &version, XidFromFullTransactionId(link.xid));
	}
}

/* As in heap, our lock shows in xmax.  Programs tell upserts apart by that. */
void
zheap_slot_note_locked(TupleTableSlot *slot)
{
	ZHeapVersion *version = &((ZHeapTupleTableSlot *) slot)->version;

	if (slot->tts_ops != &TTSOpsZHeap || TransactionIdIsValid(version->xmax))
		return;
	version->xmax = GetCurrentTransactionIdIfAny();
	if (!TransactionIdIsValid(version->xmax))
		version->xmax = GetTopTransactionId();
	version->cmax = InvalidCommandId;
}

/* The command that replaced the slot's version; invalid unless in zheap. */
CommandId
zheap_slot_get_cmax(TupleTableSlot *slot)
{
	const ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;

	return slot->tts_ops == &TTSOpsZHeap && zslot->has_version &&
		TransactionIdIsValid(zslot->version.xmax) ? zslot->version.cmax : InvalidCommandId;
}

/* Have heap tuples made from a slot of any kind show xmin and cmin. */
void
zheap_slot_find_xmin(TupleTableSlot *slot)
{
	ZHeapTupleTableSlot *zslot = (ZHeapTupleTableSlot *) slot;

	if (slot->tts_ops == &TTSOpsZHeap && zslot->has_version)
		zheap_version_resolve(&zslot->version, &slot->tts_tid);
}

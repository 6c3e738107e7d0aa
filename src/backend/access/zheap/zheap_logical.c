/*-------------------------------------------------------------------------
 *
 * zheap_logical.c
 *	  Logical decoding of zheap: writes what it needs, and decodes that.
 *
 * A change gets a WAL record of its own for the purpose, with heap tuples in
 * it.  Decoding therefore needs neither undo nor a tuple descriptor, and
 * ignores every physical record, rollbacks included.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_logical.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "access/zheap_write.h"
#include "replication/decode.h"
#include "replication/logical.h"
#include "replication/snapbuild.h"
#include "utils/rel.h"

/* The old key; NULL if the new tuple tells it well enough. */
static HeapTuple
extract_key(Relation rel, HeapTuple tuple, bool changed)
{
	TupleDesc	desc = RelationGetDescr(rel);
	const ZHeapRoles *roles = zheap_get_roles(rel);
	Datum		values[MaxHeapAttributeNumber];
	bool		isnull[MaxHeapAttributeNumber];
	bool		needed = false;

	heap_deform_tuple(tuple, desc, values, isnull);
	for (int i = 0; i < desc->natts; i++)
	{
		if (i >= roles->ncolumns || !(roles->columns[i] & ZHEAP_ROLE_IDENTITY))
			isnull[i] = true;
		else if (changed ||
				 (!isnull[i] && TupleDescCompactAttr(desc, i)->attlen == -1 &&
				  VARATT_IS_EXTERNAL(DatumGetPointer(values[i]))))
			needed = true;
	}
	return needed ? heap_form_tuple(desc, values, isnull) : NULL;
}

/* What the table's replica identity wants of an old tuple, without TOAST. */
static HeapTuple
extract_identity(Relation rel, HeapTuple tuple, bool changed)
{
	HeapTuple	identity;

	if (tuple == NULL || rel->rd_rel->relreplident == REPLICA_IDENTITY_NOTHING)
		return NULL;

	identity = rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL ?
		heap_copytuple(tuple) : extract_key(rel, tuple, changed);
	if (identity != NULL && HeapTupleHasExternal(identity))
	{
		HeapTuple	flat = toast_flatten_tuple(identity, RelationGetDescr(rel));

		heap_freetuple(identity);
		identity = flat;
	}
	return identity;
}

/* Everything before t_infomask2 concerns visibility, and is left out. */
#define TUPLE_SKIP offsetof(HeapTupleHeaderData, t_infomask2)

static uint32
register_tuple(HeapTuple tuple)
{
	if (tuple == NULL)
		return 0;
	XLogRegisterData((char *) tuple->t_data + TUPLE_SKIP, tuple->t_len - TUPLE_SKIP);
	return tuple->t_len - TUPLE_SKIP;
}

/* No page may be locked. */
void
zheap_log_logical(Relation rel, ZHeapLogicalAction action, HeapTuple old_tuple,
				  bool identity_changed, const char *new_row, int new_length)
{
	HeapTuple	identity = extract_identity(rel, old_tuple, identity_changed);
	HeapTuple	new_tuple = new_row ? zheap_row_to_heap(rel, NULL, new_row, new_length) : NULL;
	xl_zheap_logical xlrec = {.locator = rel->rd_locator,.action = action};

	(void) GetCurrentTransactionId();

	XLogBeginInsert();
	XLogRegisterData(&xlrec, SizeOfZHeapLogical);
	xlrec.old_size = register_tuple(identity);
	xlrec.new_size = register_tuple(new_tuple);
	XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
	XLogInsert(RM_ZHEAP_ID, XLOG_ZHEAP_LOGICAL);

	if (identity != NULL)
		heap_freetuple(identity);
	if (new_tuple != NULL)
		heap_freetuple(new_tuple);
}

static HeapTuple
decode_tuple(ReorderBuffer *reorder, const char *data, uint32 size)
{
	HeapTuple	tuple;

	if (size == 0)
		return NULL;

	tuple = ReorderBufferAllocTupleBuf(reorder, TUPLE_SKIP + size - SizeofHeapTupleHeader);
	tuple->t_len = TUPLE_SKIP + size;
	tuple->t_tableOid = InvalidOid;
	ItemPointerSetInvalid(&tuple->t_self);
	memset(tuple->t_data, 0, TUPLE_SKIP);
	memcpy((char *) tuple->t_data + TUPLE_SKIP, data, size);
	return tuple;
}

static void
queue_change(LogicalDecodingContext *ctx, XLogRecordBuffer *buf)
{
	static const ReorderBufferChangeType actions[] = {
		[ZHEAP_LOGICAL_INSERT] = REORDER_BUFFER_CHANGE_INSERT,
		[ZHEAP_LOGICAL_UPDATE] = REORDER_BUFFER_CHANGE_UPDATE,
		[ZHEAP_LOGICAL_DELETE] = REORDER_BUFFER_CHANGE_DELETE,
		[ZHEAP_LOGICAL_SPECULATE] = REORDER_BUFFER_CHANGE_INTERNAL_SPEC_INSERT,
		[ZHEAP_LOGICAL_CONFIRM] = REORDER_BUFFER_CHANGE_INTERNAL_SPEC_CONFIRM,
		[ZHEAP_LOGICAL_WITHDRAW] = REORDER_BUFFER_CHANGE_INTERNAL_SPEC_ABORT,
	};
	const char *data = XLogRecGetData(buf->record);
	RepOriginId origin = XLogRecGetOrigin(buf->record);
	xl_zheap_logical xlrec;
	ReorderBufferChange *change;

	memcpy(&xlrec, data, SizeOfZHeapLogical);
	data += SizeOfZHeapLogical;
	if (xlrec.locator.dbOid != ctx->slot->data.database ||
		(ctx->callbacks.filter_by_origin_cb != NULL &&
		 filter_by_origin_cb_wrapper(ctx, origin)))
		return;

	change = ReorderBufferAllocChange(ctx->reorder);
	change->action = actions[xlrec.action];
	change->origin_id = origin;
	change->data.tp.rlocator = xlrec.locator;
	change->data.tp.oldtuple = decode_tuple(ctx->reorder, data, xlrec.old_size);
	change->data.tp.newtuple = decode_tuple(ctx->reorder, data + xlrec.old_size,
											xlrec.new_size);
	change->data.tp.clear_toast_afterwards = true;
	ReorderBufferQueueChange(ctx->reorder, XLogRecGetXid(buf->record), buf->origptr,
							 change, false);
}

void
zheap_decode(LogicalDecodingContext *ctx, XLogRecordBuffer *buf)
{
	TransactionId xid = XLogRecGetXid(buf->record);

	ReorderBufferProcessXid(ctx->reorder, xid, buf->origptr);

	if ((XLogRecGetInfo(buf->record) & ~XLR_INFO_MASK) == XLOG_ZHEAP_LOGICAL &&
		SnapBuildCurrentState(ctx->snapshot_builder) >= SNAPBUILD_FULL_SNAPSHOT &&
		SnapBuildProcessChange(ctx->snapshot_builder, xid, buf->origptr) &&
		!ctx->fast_forward)
		queue_change(ctx, buf);
}

/*-------------------------------------------------------------------------
 *
 * zheap_decode.c
 *	  Logical decoding of zheap's changes.
 *
 * Only the records that write/zheap_logical.c makes are read.  So decoding needs
 * neither undo nor a tuple descriptor, and ignores rollbacks.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_decode.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/zheap_xlog.h"
#include "replication/decode.h"
#include "replication/logical.h"
#include "replication/reorderbuffer.h"
#include "replication/snapbuild.h"

static HeapTuple
decode_tuple(ReorderBuffer *reorder, const char *data, uint32 size)
{
	HeapTuple	tuple;

	if (size == 0)
		return NULL;

	tuple = ReorderBufferAllocTupleBuf(reorder, ZHEAP_LOGICAL_SKIP + size - SizeofHeapTupleHeader);
	tuple->t_len = ZHEAP_LOGICAL_SKIP + size;
	tuple->t_tableOid = InvalidOid;
	ItemPointerSetInvalid(&tuple->t_self);
	memset(tuple->t_data, 0, ZHEAP_LOGICAL_SKIP);
	memcpy((char *) tuple->t_data + ZHEAP_LOGICAL_SKIP, data, size);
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
		[ZHEAP_LOGICAL_CHUNK] = REORDER_BUFFER_CHANGE_INSERT,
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
							 change, xlrec.action == ZHEAP_LOGICAL_CHUNK);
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

/*-------------------------------------------------------------------------
 *
 * zheap_logical.c
 *	  Writes the WAL that logical decoding needs.
 *
 * A change gets a record of its own for the purpose, with heap tuples in it, as a
 * delta means nothing without the old row.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_logical.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "access/zheap/write.h"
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

static uint32
register_tuple(HeapTuple tuple)
{
	if (tuple == NULL)
		return 0;
	XLogRegisterData((char *) tuple->t_data + ZHEAP_LOGICAL_SKIP, tuple->t_len - ZHEAP_LOGICAL_SKIP);
	return tuple->t_len - ZHEAP_LOGICAL_SKIP;
}

static void
log_action(Relation rel, ZHeapLogicalAction action, HeapTuple old_tuple,
		   bool identity_changed, const char *new_row, int new_length)
{
	HeapTuple	identity = extract_identity(rel, old_tuple, identity_changed);
	HeapTuple	new_tuple = new_row ? zheap_row_to_heap(rel, NULL, new_row, new_length) : NULL;
	xl_zheap_logical xlrec = {.locator = rel->rd_locator,.action = action};

	Assert(NoPageIsLockedByMe());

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

/* No page may be locked.  Of a TOAST table, decoding wants only the new chunks. */
void
zheap_log_logical(Relation rel, ZHeapLogicalAction action, HeapTuple old_tuple,
				  bool identity_changed, const char *new_row, int new_length)
{
	if (rel->rd_rel->relkind != RELKIND_TOASTVALUE)
		log_action(rel, action, old_tuple, identity_changed, new_row, new_length);
	else if (action == ZHEAP_LOGICAL_INSERT)
		log_action(rel, ZHEAP_LOGICAL_CHUNK, NULL, false, new_row, new_length);
}

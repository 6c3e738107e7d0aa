/*-------------------------------------------------------------------------
 *
 * zheap_handler.c
 *	  The zheap table access method: its tables of callbacks.
 *
 * The README maps the folders that implement them.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_handler.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/zheap.h"
#include "access/zheap/maintenance.h"
#include "catalog/pg_am.h"
#include "storage/shmem.h"
#include "utils/fmgrprotos.h"

static const TupleTableSlotOps *
zheap_slot_callbacks(Relation rel)
{
	return &TTSOpsZHeap;
}

static void
zheap_set_new_filelocator(Relation rel, const RelFileLocator *locator, char persistence,
						  TransactionId *freeze_xid, MultiXactId *min_multi)
{
	GetHeapamTableAmRoutine()->relation_set_new_filelocator(rel, locator, persistence,
															freeze_xid, min_multi);
}

static bool
zheap_needs_toast_table(Relation rel)
{
	return GetHeapamTableAmRoutine()->relation_needs_toast_table(rel);
}

static Oid
zheap_toast_am(Relation rel)
{
	return ZHEAP_TABLE_AM_OID;
}

const TableAmRoutine zheap_methods = {
	.type = T_TableAmRoutine,

	.slot_callbacks = zheap_slot_callbacks,

	.scan_begin = zheap_scan_begin,
	.scan_end = zheap_scan_end,
	.scan_rescan = zheap_scan_rescan,
	.scan_getnextslot = zheap_scan_getnextslot,
	.scan_set_tidrange = zheap_scan_set_tidrange,
	.scan_getnextslot_tidrange = zheap_scan_getnextslot_tidrange,
	.scan_bitmap_next_tuple = zheap_scan_bitmap_next_tuple,
	.scan_sample_next_block = zheap_scan_sample_next_block,
	.scan_sample_next_tuple = zheap_scan_sample_next_tuple,
	.scan_analyze_next_block = zheap_scan_analyze_next_block,
	.scan_analyze_next_tuple = zheap_scan_analyze_next_tuple,

	.parallelscan_estimate = table_block_parallelscan_estimate,
	.parallelscan_initialize = table_block_parallelscan_initialize,
	.parallelscan_reinitialize = table_block_parallelscan_reinitialize,

	.index_fetch_begin = zheap_index_fetch_begin,
	.index_fetch_reset = zheap_index_fetch_reset,
	.index_fetch_end = zheap_index_fetch_end,
	.index_fetch_tuple = zheap_index_fetch_tuple,
	.index_delete_tuples = zheap_index_delete_tuples,
	.index_build_range_scan = zheap_index_build_range_scan,
	.index_validate_scan = zheap_index_validate_scan,

	.tuple_fetch_row_version = zheap_fetch_row_version,
	.tuple_tid_valid = zheap_tuple_tid_valid,
	.tuple_get_latest_tid = zheap_get_latest_tid,
	.tuple_satisfies_snapshot = zheap_tuple_satisfies_snapshot,

	.tuple_insert = zheap_tuple_insert,
	.tuple_insert_speculative = zheap_tuple_insert_speculative,
	.tuple_complete_speculative = zheap_tuple_complete_speculative,
	.multi_insert = zheap_multi_insert,
	.tuple_delete = zheap_tuple_delete,
	.tuple_update = zheap_tuple_update,
	.tuple_lock = zheap_tuple_lock,

	.relation_set_new_filelocator = zheap_set_new_filelocator,
	.relation_nontransactional_truncate = zheap_nontransactional_truncate,
	.relation_copy_data = zheap_copy_data,
	.relation_copy_for_cluster = zheap_copy_for_cluster,
	.relation_vacuum = zheap_vacuum,
	.relation_size = table_block_relation_size,
	.relation_needs_toast_table = zheap_needs_toast_table,
	.relation_toast_am = zheap_toast_am,
	.relation_fetch_toast_slice = zheap_fetch_toast_slice,
	.relation_estimate_size = zheap_estimate_size,
};

static const TableAmExtension zheap_extension = {
	.flags = TABLE_AM_UPDATES_IN_PLACE | TABLE_AM_OWN_PAGE_FORMAT | TABLE_AM_NEEDS_NO_FREEZING |
	TABLE_AM_LOGS_ROW_BLOCKS,

	.fetch_scanned = zheap_refetch_row,
	.fetch_as_of = zheap_fetch_as_of,
	.fetch_replaced = zheap_fetch_replaced,
	.tuple_update = zheap_tuple_update_extended,
	.tuple_delete = zheap_tuple_delete_extended,
	.index_fetch_entry = zheap_index_fetch_entry,

	.slot_complete = zheap_slot_find_xmin,
	.slot_note_locked = zheap_slot_note_locked,
	.slot_get_cmax = zheap_slot_get_cmax,

	.begin_insert_batch = zheap_begin_insert_batch,
	.begin_change_batch = zheap_begin_change_batch,

	.wants_history = zheap_wants_history,
	.has_replaced_rows = zheap_has_replaced_rows,
	.scan_changes = zheap_scan_changes,

	.define_options = zheap_define_options,
	.forget_database = zheap_backlog_forget_database,
};

Datum
zheap_tableam_handler(PG_FUNCTION_ARGS)
{
	RegisterTableAmExtension(&zheap_methods, &zheap_extension);
	PG_RETURN_POINTER(&zheap_methods);
}

/* For tools that read pages themselves. */
void
zheap_check_readable(Relation rel)
{
	if (!RelationIsZHeap(rel))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("\"%s\" is not a zheap table", RelationGetRelationName(rel))));
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot access temporary tables of other sessions")));
}

Size
ZHeapShmemSize(void)
{
	return zheap_queue_shmem_size() + zheap_settled_shmem_size() + zheap_hold_shmem_size() +
		zheap_backlog_shmem_size() + zheap_launcher_shmem_size() + zheap_tally_shmem_size();
}

void
ZHeapShmemInit(void)
{
	zheap_queue_shmem_init();
	zheap_settled_shmem_init();
	zheap_hold_shmem_init();
	zheap_backlog_shmem_init();
	zheap_launcher_shmem_init();
	zheap_tally_shmem_init();
}

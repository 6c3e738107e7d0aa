/*-------------------------------------------------------------------------
 *
 * zheap_roles.c
 *	  Knows what a change to each of a table's columns entails.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_roles.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/indexkey.h"
#include "access/nbtretail.h"
#include "access/sysattr.h"
#include "access/zheap/write.h"
#include "storage/sinval.h"
#include "utils/memutils.h"

static void
add_role(ZHeapRoles *roles, Bitmapset *columns, uint64 role)
{
	int			member = -1;

	while ((member = bms_next_member(columns, member)) >= 0)
	{
		int			attnum = member + FirstLowInvalidHeapAttributeNumber;

		if (attnum > 0)
		{
			roles->columns[attnum - 1] |= role;
			roles->ncolumns = Max(roles->ncolumns, attnum);
		}
		else if (attnum != TableOidAttributeNumber)
			roles->always |= role;
	}
	bms_free(columns);
}

/*
 * Could a rollback drop the table's file and keep the index's, as after SET TABLESPACE?  A row's
 * flag would then go, and its stale entry stay (invariant 10).
 */
static bool
may_outlive_table_file(Relation rel, Relation index)
{
	SubTransactionId table_since = rel->rd_newRelfilelocatorSubid;

	if (rel->rd_firstRelfilelocatorSubid == InvalidSubTransactionId)
		return false;
	return table_since == InvalidSubTransactionId ||
		Max(index->rd_createSubid, index->rd_newRelfilelocatorSubid) < table_since;
}

static uint64
role_in_index(ZHeapRoles *roles, Relation rel, Relation index)
{
	uint64		bit;

	if (index->rd_indam->amsummarizing)
		return ZHEAP_ROLE_SUMMARIZED;
	if (roles->nindexes == ZHEAP_MAX_ROLE_INDEXES)
		return ZHEAP_ROLE_INDEXED;

	bit = ZHEAP_ROLE_INDEX(roles->nindexes);
	roles->indexes[roles->nindexes++] = RelationGetRelid(index);
	if (IndexReasonForNewTid(index) != NULL || may_outlive_table_file(rel, index))
		return bit | ZHEAP_ROLE_INDEXED;

	roles->rekeyable |= bit;
	return bit | ZHEAP_ROLE_REKEYS | (btequal_is_identical(index) ? 0 : ZHEAP_ROLE_AMBIGUOUS);
}

static void
add_index_roles(ZHeapRoles *roles, Relation rel)
{
	List	   *indexes = RelationGetIndexList(rel);

	foreach_oid(oid, indexes)
	{
		Relation	index = index_open(oid, AccessShareLock);

		add_role(roles, IndexColumnsUsed(index), role_in_index(roles, rel, index));
		index_close(index, AccessShareLock);
	}
	list_free(indexes);
}

/*
 * The result lasts until invalidations are next processed.  This may read the
 * catalogs, so no page may be locked.
 */
const ZHeapRoles *
zheap_get_roles(Relation rel)
{
	Size		size = offsetof(ZHeapRoles, columns) +
		RelationGetNumberOfAttributes(rel) * sizeof(uint64);
	ZHeapRoles *roles;
	uint64		invalidations;

	Assert(NoPageIsLockedByMe());

	if (likely(rel->rd_amcache != NULL))
		return rel->rd_amcache;

	/* A concurrent index build may announce itself while we read. */
	roles = palloc(size);
	do
	{
		invalidations = SharedInvalidMessageCounter;
		memset(roles, 0, size);
		add_index_roles(roles, rel);
		add_role(roles, RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_KEY), ZHEAP_ROLE_KEY);
		add_role(roles, RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_IDENTITY_KEY),
				 ZHEAP_ROLE_IDENTITY);
	} while (invalidations != SharedInvalidMessageCounter);

	rel->rd_amcache = memcpy(MemoryContextAlloc(CacheMemoryContext, size), roles, size);
	pfree(roles);
	return rel->rd_amcache;
}

/* The OIDs of the indexes that these roles name. */
List *
zheap_indexes_in(const ZHeapRoles *roles, uint64 changed)
{
	List	   *indexes = NIL;

	for (int i = 0; i < roles->nindexes && changed >= ZHEAP_ROLE_INDEX(i); i++)
	{
		if (changed & ZHEAP_ROLE_INDEX(i))
			indexes = lappend_oid(indexes, roles->indexes[i]);
	}
	return indexes;
}

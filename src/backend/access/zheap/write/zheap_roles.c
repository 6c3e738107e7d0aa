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

#include "access/sysattr.h"
#include "access/zheap/write.h"
#include "storage/sinval.h"
#include "utils/memutils.h"

static void
add_role(ZHeapRoles *roles, Relation rel, IndexAttrBitmapKind kind, uint8 role)
{
	Bitmapset  *columns = RelationGetIndexAttrBitmap(rel, kind);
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
 * The result lasts until invalidations are next processed.  This may read the
 * catalogs, so no page may be locked.
 */
const ZHeapRoles *
zheap_get_roles(Relation rel)
{
	Size		size = offsetof(ZHeapRoles, columns) + RelationGetNumberOfAttributes(rel);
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
		add_role(roles, rel, INDEX_ATTR_BITMAP_HOT_BLOCKING, ZHEAP_ROLE_INDEXED);
		add_role(roles, rel, INDEX_ATTR_BITMAP_SUMMARIZED, ZHEAP_ROLE_SUMMARIZED);
		add_role(roles, rel, INDEX_ATTR_BITMAP_KEY, ZHEAP_ROLE_KEY);
		add_role(roles, rel, INDEX_ATTR_BITMAP_IDENTITY_KEY, ZHEAP_ROLE_IDENTITY);
	} while (invalidations != SharedInvalidMessageCounter);

	rel->rd_amcache = memcpy(MemoryContextAlloc(CacheMemoryContext, size), roles, size);
	pfree(roles);
	return rel->rd_amcache;
}

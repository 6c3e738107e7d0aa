/*-------------------------------------------------------------------------
 *
 * pastsnapshot.h
 *	  A snapshot that sees the transactions which had committed by a time.
 *
 * To indexes it is an MVCC snapshot.  Only a table that keeps history can be read with
 * it; see access/tablehistory.h.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/utils/pastsnapshot.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PASTSNAPSHOT_H
#define PASTSNAPSHOT_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

typedef struct PastSnapshotData
{
	SnapshotData base;
	TimestampTz time;
} PastSnapshotData;

static inline bool
IsPastSnapshot(const SnapshotData *snapshot)
{
	return snapshot->snapshot_type == SNAPSHOT_MVCC && snapshot->readsPast;
}

static inline TimestampTz
PastSnapshotGetTime(const SnapshotData *snapshot)
{
	Assert(IsPastSnapshot(snapshot));
	return ((const PastSnapshotData *) snapshot)->time;
}

/* "xmin" only serves to register it, and is that of a snapshot in use. */
static inline Snapshot
MakePastSnapshot(MemoryContext context, TransactionId xmin, TimestampTz time, bool copied)
{
	PastSnapshotData *past = (PastSnapshotData *) MemoryContextAllocZero(context, sizeof(PastSnapshotData));

	past->base.snapshot_type = SNAPSHOT_MVCC;
	past->base.xmin = past->base.xmax = xmin;
	past->base.copied = copied;
	past->base.readsPast = true;
	past->time = time;
	return &past->base;
}

#endif							/* PASTSNAPSHOT_H */

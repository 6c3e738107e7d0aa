/*-------------------------------------------------------------------------
 *
 * undo_horizons.c
 *	  Arithmetic on UndoHorizons, which give an xid for each database.
 *
 * A transaction's undo matters only to snapshots in its own database.  So each has a
 * horizon of its own, but only those that lag are listed.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/undo/storage/undo_horizons.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/undo/storage.h"


void
UndoHorizonsInit(UndoHorizons *horizons, FullTransactionId xid)
{
	horizons->others = xid;
	horizons->nlaggards = 0;
}

/* For InvalidOid, the oldest of all. */
FullTransactionId
UndoHorizonOf(const UndoHorizons *horizons, Oid database)
{
	FullTransactionId xid = horizons->others;

	for (int i = 0; i < horizons->nlaggards; i++)
	{
		const UndoLaggard *laggard = &horizons->laggards[i];

		if ((laggard->database == database || !OidIsValid(database)) &&
			FullTransactionIdPrecedes(laggard->xid, xid))
			xid = laggard->xid;
	}
	return xid;
}

static void
lower_others(UndoHorizons *horizons, FullTransactionId xid)
{
	int			kept = 0;

	for (int i = 0; i < horizons->nlaggards; i++)
	{
		if (FullTransactionIdPrecedes(horizons->laggards[i].xid, xid))
			horizons->laggards[kept++] = horizons->laggards[i];
	}
	horizons->others = xid;
	horizons->nlaggards = kept;
}

static FullTransactionId
newest_laggard(const UndoHorizons *horizons)
{
	FullTransactionId xid = InvalidFullTransactionId;

	for (int i = 0; i < horizons->nlaggards; i++)
		xid = FullTransactionIdNewer(xid, horizons->laggards[i].xid);
	return xid;
}

/*
 * Let a database's horizon, or for InvalidOid everyone's, be no newer than this.  When
 * the list is full, the database that lags least holds back all the others.
 */
void
UndoLowerHorizon(UndoHorizons *horizons, Oid database, FullTransactionId xid)
{
	if (FullTransactionIdFollowsOrEquals(xid, horizons->others))
		return;
	if (!OidIsValid(database))
	{
		lower_others(horizons, xid);
		return;
	}

	for (int i = 0; i < horizons->nlaggards; i++)
	{
		UndoLaggard *laggard = &horizons->laggards[i];

		if (laggard->database != database)
			continue;
		if (FullTransactionIdPrecedes(xid, laggard->xid))
			laggard->xid = xid;
		return;
	}

	if (horizons->nlaggards == UNDO_MAX_LAGGARDS)
		lower_others(horizons, FullTransactionIdNewer(newest_laggard(horizons), xid));
	if (FullTransactionIdPrecedes(xid, horizons->others))
		horizons->laggards[horizons->nlaggards++] = (UndoLaggard)
	{
		xid, database
	};
}

/* Give each database the older of its two xids, or one that is older still. */
void
UndoLowerHorizons(UndoHorizons *horizons, const UndoHorizons *limits)
{
	UndoLowerHorizon(horizons, InvalidOid, limits->others);
	for (int i = 0; i < limits->nlaggards; i++)
		UndoLowerHorizon(horizons, limits->laggards[i].database, limits->laggards[i].xid);
}

/*
 * Give each database the newer of its two xids.  Only those can lag that do so in the
 * set with the newer "others", so the list has room, and the result is exact.
 */
void
UndoRaiseHorizons(UndoHorizons *horizons, const UndoHorizons *floors)
{
	UndoHorizons before = *horizons;
	const UndoHorizons *newer = FullTransactionIdFollows(floors->others, before.others) ?
		floors : &before;

	UndoHorizonsInit(horizons, newer->others);
	for (int i = 0; i < newer->nlaggards; i++)
	{
		Oid			database = newer->laggards[i].database;

		UndoLowerHorizon(horizons, database,
						 FullTransactionIdNewer(UndoHorizonOf(&before, database),
												UndoHorizonOf(floors, database)));
	}
}

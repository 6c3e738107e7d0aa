/*-------------------------------------------------------------------------
 *
 * undo_path.h
 *	  How undo segments are named, in memory and on disk.
 *
 * Each segment has a RelFileLocator of its own, so that the buffer manager,
 * md.c and the checkpointer treat it as a small relation.  A reserved
 * database OID marks such a locator; the other two fields hold the number of
 * the segment and its kind.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/common/undo_path.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef UNDO_PATH_H
#define UNDO_PATH_H

#include "common/relpath.h"

#define UNDO_DIRECTORY		"base/undo"

/* No database has this OID, and no tablespace one in this range. */
#define UNDO_DB_OID			9
#define UNDO_FIRST_SPC_OID	2048

/* The undo of a table is as durable as the table. */
typedef enum UndoKind
{
	UNDO_PERMANENT,
	UNDO_UNLOGGED,
	UNDO_TEMP,
	UNDO_HISTORY,				/* only to writers: it is permanent, in
								 * segments apart */
} UndoKind;

#define UNDO_NUM_KINDS		(UNDO_HISTORY + 1)

static inline Oid
UndoSegmentSpcOid(UndoKind kind, uint64 number)
{
	return UNDO_FIRST_SPC_OID + (Oid) (number >> 32) * 4 + kind;
}

/* Names have no dot, which tools would take for a relation's segment. */
static inline RelPathStr
GetUndoSegmentPath(Oid spcOid, RelFileNumber relNumber, int procNumber)
{
	UndoKind	kind = (UndoKind) ((spcOid - UNDO_FIRST_SPC_OID) % 4);
	Oid			high = (spcOid - UNDO_FIRST_SPC_OID) / 4;
	RelPathStr	path = {0};

	if (kind == UNDO_TEMP)
		sprintf(path.str, UNDO_DIRECTORY "/t%d_%04X%08X",
				procNumber, high, relNumber);
	else
		sprintf(path.str, UNDO_DIRECTORY "/%s%04X%08X",
				kind == UNDO_UNLOGGED ? "u" : "", high, relNumber);
	return path;
}

/* Is this the file name of a permanent or an unlogged segment? */
static inline bool
ParseUndoSegmentName(const char *name, UndoKind *kind, uint64 *number)
{
	*kind = name[0] == 'u' ? UNDO_UNLOGGED : UNDO_PERMANENT;
	if (*kind == UNDO_UNLOGGED)
		name++;
	if (strlen(name) != 12 || strspn(name, "0123456789ABCDEF") != 12)
		return false;
	*number = strtou64(name, NULL, 16);
	return *number < (UINT64CONST(1) << 41) && (uint32) *number != 0;
}

/* Is this the file name of a temporary segment? */
static inline bool
IsTempUndoSegmentName(const char *name)
{
	size_t		digits = name[0] == 't' ? strspn(name + 1, "0123456789") : 0;
	UndoKind	kind;
	uint64		number;

	return digits > 0 && name[1 + digits] == '_' &&
		ParseUndoSegmentName(name + digits + 2, &kind, &number) && kind == UNDO_PERMANENT;
}

#endif							/* UNDO_PATH_H */

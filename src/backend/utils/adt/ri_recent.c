/*-------------------------------------------------------------------------
 *
 * ri_recent.c
 *	  Spares a run of children with one parent all checks but the first.
 *
 * Others cannot take away a parent that we have locked.  We could, but only in another command.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/utils/adt/ri_recent.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/proc.h"
#include "utils/datum.h"
#include "utils/ri_recent.h"

typedef struct KeyImage
{
	Oid			constraint;
	int			size;
	char		bytes[120];
} KeyImage;

/* A table's foreign keys take turns, so each has its own. */
static KeyImage recent[8];

/* They hold for as long as all this stays the same. */
static LocalTransactionId recent_transaction;
static SubTransactionId recent_subtransaction;
static CommandId recent_command;

/* Returns false if the key is too long, or not all there.  It has no nulls. */
static bool
make_image(KeyImage *image, Oid constraint, TupleTableSlot *child, int nkeys, const int16 *columns)
{
	image->constraint = constraint;
	image->size = 0;
	for (int i = 0; i < nkeys; i++)
	{
		const CompactAttribute *column = TupleDescCompactAttr(child->tts_tupleDescriptor, columns[i] - 1);
		bool		isnull;
		Datum		value = slot_getattr(child, columns[i], &isnull);
		Size		size = column->attbyval ? sizeof(Datum) : datumGetSize(value, false, column->attlen);

		if (size > sizeof(image->bytes) - image->size ||
			(column->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value))))
			return false;
		memcpy(image->bytes + image->size, column->attbyval ? (Pointer) &value : DatumGetPointer(value), size);
		image->size += size;
	}
	return true;
}

/* If not, the caller checks the key, and then calls RI_NoteParentLocked(). */
bool
RI_ParentWasJustLocked(Oid constraint, TupleTableSlot *child, int nkeys, const int16 *columns)
{
	const KeyImage *last = &recent[constraint % lengthof(recent)];
	KeyImage	image;

	CommandCounterIncrement();
	if (recent_command != GetCurrentCommandId(false) || recent_transaction != MyProc->vxid.lxid ||
		recent_subtransaction != GetCurrentSubTransactionId())
	{
		for (int i = 0; i < lengthof(recent); i++)
			recent[i].constraint = InvalidOid;
		return false;
	}
	return last->constraint == constraint && make_image(&image, constraint, child, nkeys, columns) &&
		image.size == last->size && memcmp(image.bytes, last->bytes, image.size) == 0;
}

/* The check was a command, but one that has changed no parent. */
void
RI_NoteParentLocked(Oid constraint, TupleTableSlot *child, int nkeys, const int16 *columns)
{
	KeyImage   *last = &recent[constraint % lengthof(recent)];

	if (!make_image(last, constraint, child, nkeys, columns))
		last->constraint = InvalidOid;
	CommandCounterIncrement();
	recent_command = GetCurrentCommandId(false);
	recent_transaction = MyProc->vxid.lxid;
	recent_subtransaction = GetCurrentSubTransactionId();
}

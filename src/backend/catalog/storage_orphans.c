/*-------------------------------------------------------------------------
 *
 * storage_orphans.c
 *	  Removes the files that a crashed transaction has made, if it has asked for that.
 *
 * An abort removes them, but a crash leaves no record of what they were.  So a "guard" lists them:
 * a file in pg_newfiles, named after the transaction.  It is logged, for a standby that is promoted.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/catalog/storage_orphans.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "access/clog.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogbytes.h"
#include "access/xloginsert.h"
#include "catalog/storage.h"
#include "catalog/storage_orphans.h"
#include "catalog/storage_xlog.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "storage/md.h"
#include "utils/memutils.h"

#define GUARD_DIR	"pg_newfiles"

/* Our transaction's, until it ends. */
static FullTransactionId guarded_xid;

static void
guard_path(FullTransactionId xid, char *path)
{
	snprintf(path, MAXPGPATH, GUARD_DIR "/%016" PRIX64, U64FromFullTransactionId(xid));
}

static Size
guard_size(const xl_smgr_guard *guard)
{
	return offsetof(xl_smgr_guard, locators) + guard->count * sizeof(RelFileLocator);
}

static pg_crc32c
guard_crc(const xl_smgr_guard *guard)
{
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, guard, guard_size(guard));
	FIN_CRC32C(crc);
	return crc;
}

/* The record comes first, so that no file outlives a crash without it. */
static void
log_guard(uint8 info, const xl_smgr_guard *guard)
{
	XLogBeginInsert();
	XLogRegisterData(guard, guard_size(guard));
	XLogFlush(XLogInsert(RM_SMGR_ID, info));
}

static void
write_guard(const xl_smgr_guard *guard)
{
	pg_crc32c	crc = guard_crc(guard);
	char		path[MAXPGPATH];
	FILE	   *file;

	if (MakePGDirectory(GUARD_DIR) < 0 && errno != EEXIST)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not create directory \"%s\": %m", GUARD_DIR)));

	guard_path(guard->xid, path);
	file = AllocateFile(path, PG_BINARY_W);
	if (file == NULL || fwrite(guard, guard_size(guard), 1, file) != 1 ||
		fwrite(&crc, sizeof(crc), 1, file) != 1 || FreeFile(file) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path)));
	fsync_fname(path, false);
	fsync_fname(GUARD_DIR, true);
	fsync_fname(".", true);
}

/* Returns NULL if the file is not whole. */
static xl_smgr_guard *
read_guard(const char *path)
{
	FILE	   *file = AllocateFile(path, PG_BINARY_R);
	struct stat status;
	xl_smgr_guard *guard;
	pg_crc32c	crc;
	Size		size;

	if (file == NULL || fstat(fileno(file), &status) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path)));
	guard = palloc0(sizeof(xl_smgr_guard) + Min(status.st_size, MaxAllocSize / 2));
	size = fread(guard, 1, Min(status.st_size, MaxAllocSize / 2), file);
	FreeFile(file);

	if (size != guard_size(guard) + sizeof(crc))
		return NULL;
	memcpy(&crc, (char *) guard + guard_size(guard), sizeof(crc));
	return EQ_CRC32C(crc, guard_crc(guard)) ? guard : NULL;
}

/* A file that stays does no harm, as its transaction has ended. */
static void
remove_file(const char *path)
{
	if (unlink(path) != 0 && errno != ENOENT)
		ereport(WARNING, (errcode_for_file_access(), errmsg("could not remove file \"%s\": %m", path)));
}

/* The record names the relations to drop, if any. */
static void
apply_unguard(xl_smgr_guard *guard)
{
	char		path[MAXPGPATH];

	if (guard->count > 0)
	{
		DropRelationFiles(guard->locators, guard->count, true);

		/* Their numbers may be used again, so this must not happen twice. */
		TransactionIdAbortTree(XidFromFullTransactionId(guard->xid), 0, NULL);
	}
	guard_path(guard->xid, path);
	remove_file(path);
}

static void
unguard_at_end(XactEvent event, void *arg)
{
	xl_smgr_guard guard = {guarded_xid};

	if (!FullTransactionIdIsValid(guarded_xid) || (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT))
		return;
	guarded_xid = InvalidFullTransactionId;
	log_guard(XLOG_SMGR_UNGUARD, &guard);
	apply_unguard(&guard);
}

/*
 * Have the files that our transaction has made so far removed if it crashes.  It must not be in a
 * subtransaction, and may not be prepared.
 */
void
GuardNewRelationFiles(void)
{
	static bool registered = false;
	RelFileLocator *locators;
	int			count = smgrGetPendingDeletes(false, &locators);
	xl_smgr_guard *guard = palloc0(sizeof(xl_smgr_guard) + count * sizeof(RelFileLocator));

	Assert(count > 0 && !IsSubTransaction() && !FullTransactionIdIsValid(guarded_xid));
	if (!registered)
		RegisterXactCallback(unguard_at_end, NULL);
	registered = true;

	guard->xid = guarded_xid = GetTopFullTransactionId();
	guard->count = count;
	memcpy(guard->locators, locators, count * sizeof(RelFileLocator));
	log_guard(XLOG_SMGR_GUARD, guard);
	write_guard(guard);
}

/* Has recovery found neither a commit nor an abort, which sees to the files itself? */
static bool
has_crashed(FullTransactionId xid)
{
	FullTransactionId next = ReadNextFullTransactionId();
	XLogRecPtr	lsn;

	return FullTransactionIdPrecedes(xid, next) &&
		U64FromFullTransactionId(next) - U64FromFullTransactionId(xid) < MaxTransactionId / 2 &&
		!TransactionIdPrecedes(XidFromFullTransactionId(xid), TransamVariables->oldestClogXid) &&
		TransactionIdGetStatus(XidFromFullTransactionId(xid), &lsn) == TRANSACTION_STATUS_IN_PROGRESS;
}

/* At the end of recovery, when WAL may be written but no transaction has started. */
void
RemoveOrphanedRelationFiles(void)
{
	DIR		   *dir = AllocateDir(GUARD_DIR);
	struct dirent *entry;

	if (dir == NULL && errno == ENOENT)
		return;

	while ((entry = ReadDir(dir, GUARD_DIR)) != NULL)
	{
		char	   *path = psprintf(GUARD_DIR "/%s", entry->d_name);
		xl_smgr_guard *guard;

		if (strspn(entry->d_name, "0123456789ABCDEF") != 16 || entry->d_name[16] != '\0')
			continue;

		guard = read_guard(path);
		if (guard == NULL)
		{
			ereport(LOG, (errmsg("removing damaged file \"%s\"", path)));
			remove_file(path);
			continue;
		}
		if (!has_crashed(guard->xid))
			guard->count = 0;
		log_guard(XLOG_SMGR_UNGUARD, guard);
		apply_unguard(guard);
	}
	FreeDir(dir);
}

void
smgr_redo_guard(XLogReaderState *record)
{
	xl_smgr_guard *guard = (xl_smgr_guard *) XLogRecGetData(record);

	/* What we do cannot be taken back, so recovery must not end before it. */
	XLogFlush(record->EndRecPtr);
	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_SMGR_GUARD)
		write_guard(guard);
	else
	{
		/* Postponed redo would bring the files back. */
		XLogReplayPostponed();
		apply_unguard(guard);
	}
}

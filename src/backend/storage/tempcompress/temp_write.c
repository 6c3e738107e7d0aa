/*-------------------------------------------------------------------------
 *
 * temp_write.c
 *	  Gathering the writes to a compressed segment.
 *
 * Appending a few hundred bytes, or a block that straddles the kernel's pages,
 * costs far more for each byte than appending an aligned block.  So a growing
 * file borrows a buffer, which holds back what lies beyond its last aligned
 * write.  The buffers come from a small pool, because a hash join may have
 * too many files to give each its own.  A file that gets none writes directly.
 *
 * A buffer refers to the File alone, never to the TempFile, whose memory can
 * go away without notice on error.  fd.c tells us when the File is closed.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/storage/tempcompress/temp_write.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/temp_compression.h"
#include "temp_write.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

/* The pool is also limited to half of work_mem. */
#define MAX_POOL_BLOCKS 256
#define MAX_BUFFERS		MAX_POOL_BLOCKS

/* The first half of the pool goes out in larger buffers, which are faster. */
#define LARGE_BUFFER_BLOCKS 4

typedef struct WriteBuffer
{
	File		vfd;			/* 0 if the buffer is free */
	TempExtent	pending;		/* never crosses a multiple of "size" */
	uint32		size;
	uint64		last_used;
	char	   *data;
} WriteBuffer;

static WriteBuffer buffers[MAX_BUFFERS];
static int	blocks_in_use;
static MemoryContext buffer_context;

/* Advances with each write that lengthens a file. */
static uint64 append_clock;

/*
 * Write what the buffer holds, followed by "size" bytes of "data".  On error,
 * the buffer stays as it is.
 */
static void
drain(WriteBuffer *buffer, const char *data, uint32 size)
{
	struct iovec iov[2];
	int			iovcnt = 0;

	if (buffer->pending.size > 0)
	{
		iov[iovcnt].iov_base = buffer->data;
		iov[iovcnt++].iov_len = buffer->pending.size;
	}
	if (size > 0)
	{
		iov[iovcnt].iov_base = unconstify(char *, data);
		iov[iovcnt++].iov_len = size;
	}
	TempFileWrite(buffer->vfd, iov, iovcnt, buffer->pending.offset);

	buffer->pending.offset += buffer->pending.size + size;
	buffer->pending.size = 0;
}

static WriteBuffer *
buffer_of(const TempFile *file)
{
	WriteBuffer *buffer = &buffers[file->write_buffer];

	return buffer->vfd == file->vfd ? buffer : NULL;
}

static WriteBuffer *
add_buffer(int nblocks)
{
	WriteBuffer *buffer = buffers;

	if (buffer_context == NULL)
		buffer_context = AllocSetContextCreate(TopMemoryContext,
											   "Temporary file write buffers",
											   ALLOCSET_SMALL_SIZES);
	while (buffer->vfd != 0)
		buffer++;
	buffer->size = nblocks * BLCKSZ;
	buffer->data = MemoryContextAlloc(buffer_context, buffer->size);
	blocks_in_use += nblocks;

	return buffer;
}

/*
 * Look at the next buffer in turn, and take it if its file has been idle for
 * much longer than ours, as a hash join's inner batches are while it probes.
 */
static WriteBuffer *
steal_buffer(const TempFile *file)
{
	static int	hand = 0;
	WriteBuffer *buffer;

	do
	{
		hand = (hand + 1) % MAX_BUFFERS;
		buffer = &buffers[hand];
	} while (buffer->vfd == 0);

	if (append_clock - buffer->last_used <= 2 * (append_clock - file->last_append))
		return NULL;

	drain(buffer, NULL, 0);
	return buffer;
}

static WriteBuffer *
borrow_buffer(TempFile *file)
{
	int			limit = Min(MAX_POOL_BLOCKS, work_mem / 2 / (BLCKSZ / 1024));
	WriteBuffer *buffer;

	if (blocks_in_use + LARGE_BUFFER_BLOCKS <= limit / 2)
		buffer = add_buffer(LARGE_BUFFER_BLOCKS);
	else if (blocks_in_use < Max(limit, 1))
		buffer = add_buffer(1);
	else
		buffer = steal_buffer(file);

	Assert(blocks_in_use <= MAX_POOL_BLOCKS);

	if (buffer)
	{
		/* Invariant 4: it holds nothing of the file that had it before. */
		Assert(buffer->pending.size == 0);
		buffer->vfd = file->vfd;
		buffer->pending = MakeTempExtent(file->size, 0);
		file->write_buffer = buffer - buffers;
	}

	return buffer;
}

static void
append_through(WriteBuffer *buffer, const char *data, TempExtent extent)
{
	uint32		boundary = TYPEALIGN_DOWN(buffer->size, extent.offset + extent.size);
	uint32		head = boundary > extent.offset ? boundary - extent.offset : 0;

	if (buffer->pending.size == 0)
		buffer->pending.offset = extent.offset;
	Assert(buffer->pending.offset + buffer->pending.size == extent.offset);

	if (head > 0)
		drain(buffer, data, head);
	memcpy(buffer->data + buffer->pending.size, data + head, extent.size - head);
	buffer->pending.size += extent.size - head;
	buffer->last_used = append_clock;
	Assert(buffer->pending.size < buffer->size);
}

/*
 * Write an extent, at once or later.  It must start within the file or at its
 * end, as a file has no holes.
 *
 * After an error the same call can be made again.  Later errors lose nothing
 * either: they are raised by whichever call needs the data on disk, even one
 * for another file that wants the buffer, and the buffer keeps it (invariant
 * 4).
 */
void
TempWriteExtent(TempFile *file, const void *data, TempExtent extent)
{
	uint32		end = extent.offset + extent.size;
	WriteBuffer *buffer = NULL;

	Assert(extent.offset <= file->size);

	if (extent.size == 0)
		return;
	TempFileWillChange(file);

	if (extent.offset == file->size)
	{
		append_clock++;
		buffer = buffer_of(file);
		if (buffer == NULL)
			buffer = borrow_buffer(file);
		file->last_append = append_clock;
	}

	if (buffer)
		append_through(buffer, data, extent);
	else
	{
		struct iovec iov = {unconstify(void *, data), extent.size};

		TempWriteFlush(file, end);
		TempFileWrite(file->vfd, &iov, 1, extent.offset);
	}

	if (end > file->size)
	{
		pgTempCompressionUsage.stored_bytes += end - file->size;
		pgTempCompressionUsage.uses[file->method]++;
		file->size = end;
	}
}

/*
 * See that all which was written below "end" is really in the file.  This must
 * precede any read, and any write that passes the buffer by.
 */
void
TempWriteFlush(TempFile *file, uint32 end)
{
	WriteBuffer *buffer = buffer_of(file);

	if (buffer && buffer->pending.size > 0 && buffer->pending.offset < end)
		drain(buffer, NULL, 0);
}

/*
 * Make the file end at "size", with nothing held back.  It cannot grow.  This
 * also removes whatever a failed write has left, which would hide a trailer.
 */
void
TempWriteEndAt(TempFile *file, uint32 size)
{
	Assert(size <= file->size);

	TempWriteFlush(file, PG_UINT32_MAX);
	TempFileWillChange(file);

	if (FileSize(file->vfd) != size &&
		FileTruncate(file->vfd, size, WAIT_EVENT_BUFFILE_TRUNCATE) < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not truncate file \"%s\": %m",
					   FilePathName(file->vfd)));
	file->size = size;
}

/*
 * Give back the buffer of a File that is being closed, before its number is
 * used again.  This runs during an abort, and so writes nothing and cannot
 * fail.  A file that is to be read again has been published, which leaves
 * nothing to write.
 */
void
TempWriteAbandon(File vfd)
{
	for (int i = 0; i < MAX_BUFFERS; i++)
	{
		if (buffers[i].vfd == vfd)
		{
			buffers[i].vfd = 0;
			buffers[i].pending.size = 0;
			pfree(buffers[i].data);
			blocks_in_use -= buffers[i].size / BLCKSZ;
			return;
		}
	}
}

#ifdef USE_ASSERT_CHECKING
/*
 * For checking invariant 5, when no segment is open.
 */
bool
TempWritePoolIsEmpty(void)
{
	return blocks_in_use == 0;
}
#endif

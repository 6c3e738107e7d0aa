/*-------------------------------------------------------------------------
 *
 * temp_write.c
 *	  Writing the physical file of a compressed segment.
 *
 * Appending a few hundred bytes, or a block that straddles the kernel's pages,
 * costs far more for each byte than appending an aligned block.  So a growing
 * file borrows a buffer, which holds back what lies beyond its last aligned
 * write.  The buffers come from a small pool, because a hash join may have
 * too many files to give each its own.  A file that gets none writes directly.
 *
 * A buffer refers to the File alone, never to the TempSegment, whose memory can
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

#include "common/file_utils.h"
#include "miscadmin.h"
#include "storage/temp_segment_internal.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

/* The pool is also limited to half of work_mem. */
#define MAX_POOL_BLOCKS 256
#define MAX_BUFFERS		MAX_POOL_BLOCKS

/* The first half of the pool goes out in larger buffers, which are faster. */
#define LARGE_BUFFER_BLOCKS 4

typedef struct WriteBuffer
{
	File		file;			/* 0 if the buffer is free */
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

static void
write_fully(File file, struct iovec *iov, int iovcnt, off_t offset)
{
	instr_time	start = TempIOStartTiming();

	while (iovcnt > 0)
	{
		ssize_t		written = FileWriteV(file, iov, iovcnt, offset,
										 WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m",
						   FilePathName(file)));
		offset += written;
		iovcnt = compute_remaining_iovec(iov, iov, iovcnt, written);
	}
	TempIOStopTiming(start, &pgBufferUsage.temp_blk_write_time);
}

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
	write_fully(buffer->file, iov, iovcnt, buffer->pending.offset);

	buffer->pending.offset += buffer->pending.size + size;
	buffer->pending.size = 0;
}

static WriteBuffer *
buffer_of(const TempSegment *segment)
{
	WriteBuffer *buffer = &buffers[segment->write_buffer];

	return buffer->file == segment->file ? buffer : NULL;
}

static WriteBuffer *
add_buffer(int nblocks)
{
	WriteBuffer *buffer = buffers;

	if (buffer_context == NULL)
		buffer_context = AllocSetContextCreate(TopMemoryContext,
											   "Temporary file write buffers",
											   ALLOCSET_SMALL_SIZES);
	while (buffer->file != 0)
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
steal_buffer(const TempSegment *segment)
{
	static int	hand = 0;
	WriteBuffer *buffer;

	do
	{
		hand = (hand + 1) % MAX_BUFFERS;
		buffer = &buffers[hand];
	} while (buffer->file == 0);

	if (append_clock - buffer->last_used <= 2 * (append_clock - segment->last_append))
		return NULL;

	drain(buffer, NULL, 0);
	return buffer;
}

static WriteBuffer *
borrow_buffer(TempSegment *segment)
{
	int			limit = Min(MAX_POOL_BLOCKS, work_mem / 2 / (BLCKSZ / 1024));
	WriteBuffer *buffer;

	if (blocks_in_use + LARGE_BUFFER_BLOCKS <= limit / 2)
		buffer = add_buffer(LARGE_BUFFER_BLOCKS);
	else if (blocks_in_use < Max(limit, 1))
		buffer = add_buffer(1);
	else
		buffer = steal_buffer(segment);

	if (buffer)
	{
		buffer->file = segment->file;
		buffer->pending = MakeTempExtent(segment->file_size, 0);
		segment->write_buffer = buffer - buffers;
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
}

/*
 * Write an extent, at once or later.  Later errors lose nothing: they are
 * raised by whichever call needs the data on disk, which can be made again.
 */
void
TempWriteExtent(TempSegment *segment, const void *data, TempExtent extent)
{
	uint32		end = extent.offset + extent.size;
	WriteBuffer *buffer = NULL;

	if (extent.size == 0)
		return;
	TempReadForget(segment);

	if (extent.offset == segment->file_size)
	{
		append_clock++;
		buffer = buffer_of(segment);
		if (buffer == NULL)
			buffer = borrow_buffer(segment);
		segment->last_append = append_clock;
	}

	if (buffer)
		append_through(buffer, data, extent);
	else
	{
		struct iovec iov = {unconstify(void *, data), extent.size};

		TempWriteSettle(segment, end);
		write_fully(segment->file, &iov, 1, extent.offset);
	}

	if (end > segment->file_size)
	{
		pgTempCompressionUsage.stored_bytes += end - segment->file_size;
		pgTempCompressionUsage.uses[segment->compressor.method]++;
		segment->file_size = end;
	}
}

/*
 * See that all which was written below "end" is really in the file.
 */
void
TempWriteSettle(TempSegment *segment, uint32 end)
{
	WriteBuffer *buffer = buffer_of(segment);

	if (buffer && buffer->pending.size > 0 && buffer->pending.offset < end)
		drain(buffer, NULL, 0);
}

/*
 * Make the file end at "file_size", with nothing held back.  This also removes
 * whatever a failed write has left.
 */
void
TempWriteEndAt(TempSegment *segment, uint32 file_size)
{
	Assert(file_size <= segment->file_size);

	TempWriteSettle(segment, PG_UINT32_MAX);
	TempReadForget(segment);

	if (FileSize(segment->file) != file_size &&
		FileTruncate(segment->file, file_size, WAIT_EVENT_BUFFILE_TRUNCATE) < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not truncate file \"%s\": %m",
					   FilePathName(segment->file)));
	segment->file_size = file_size;
}

/*
 * Give back the buffer of a File that is being closed, writing nothing.
 */
void
TempWriteAbandon(File file)
{
	for (int i = 0; i < MAX_BUFFERS; i++)
	{
		if (buffers[i].file == file)
		{
			buffers[i].file = 0;
			pfree(buffers[i].data);
			blocks_in_use -= buffers[i].size / BLCKSZ;
			return;
		}
	}
}

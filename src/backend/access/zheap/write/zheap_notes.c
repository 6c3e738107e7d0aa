/*-------------------------------------------------------------------------
 *
 * zheap_notes.c
 *	  A pool of shared memory, from which each table in the backlog gets room for its notes.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/write/zheap_notes.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/zheap/backlog.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#define CHUNK_SIZE	1024

/* A thirty-second of shared_buffers, from 256 kB to 32 MB. */
#define NUM_CHUNKS	Max(256, Min(NBuffers / 32 * (BLCKSZ / CHUNK_SIZE), 32768))

typedef struct NoteChunk
{
	int			next;
	char		data[CHUNK_SIZE];
} NoteChunk;

typedef struct NotePool
{
	int			first_free;
	int			nfree;
	NoteChunk	chunks[FLEXIBLE_ARRAY_MEMBER];
} NotePool;

static NotePool *pool;

Size
zheap_notes_shmem_size(void)
{
	return offsetof(NotePool, chunks) + NUM_CHUNKS * sizeof(NoteChunk);
}

void
zheap_notes_shmem_init(void)
{
	bool		found;

	pool = ShmemInitStruct("ZHeap Notes", zheap_notes_shmem_size(), &found);
	if (found)
		return;

	pool->first_free = 0;
	pool->nfree = NUM_CHUNKS;
	for (int i = 0; i < pool->nfree; i++)
		pool->chunks[i].next = i + 1;
}

static int
chunks_for(int size)
{
	return (size + CHUNK_SIZE - 1) / CHUNK_SIZE;
}

/* Returns false, having added only a part, rather than take more than is left to others. */
bool
zheap_notebook_append(ZHeapNotebook *book, const void *data, int size)
{
	Assert(LWLockHeldByMeInMode(ZHeapBacklogLock, LW_EXCLUSIVE));

	for (int done = 0, part; done < size; done += part)
	{
		int			position = book->size % CHUNK_SIZE;

		if (position == 0)
		{
			if (chunks_for(book->size) >= pool->nfree)
				return false;
			if (book->size == 0)
				book->first = pool->first_free;
			else
				pool->chunks[book->last].next = pool->first_free;
			book->last = pool->first_free;
			pool->first_free = pool->chunks[book->last].next;
			pool->nfree--;
		}
		part = Min(size - done, CHUNK_SIZE - position);
		memcpy(pool->chunks[book->last].data + position, (const char *) data + done, part);
		book->size += part;
	}
	return true;
}

/* Append the bytes to "target". */
void
zheap_notebook_read(const ZHeapNotebook *book, StringInfo target)
{
	int			chunk = book->first;

	Assert(LWLockHeldByMe(ZHeapBacklogLock));

	enlargeStringInfo(target, book->size);
	for (int left = book->size; left > 0; left -= CHUNK_SIZE)
	{
		appendBinaryStringInfoNT(target, pool->chunks[chunk].data, Min(left, CHUNK_SIZE));
		chunk = pool->chunks[chunk].next;
	}
}

void
zheap_notebook_clear(ZHeapNotebook *book)
{
	Assert(LWLockHeldByMeInMode(ZHeapBacklogLock, LW_EXCLUSIVE));

	if (book->size == 0)
		return;
	pool->chunks[book->last].next = pool->first_free;
	pool->first_free = book->first;
	pool->nfree += chunks_for(book->size);
	book->size = 0;
}

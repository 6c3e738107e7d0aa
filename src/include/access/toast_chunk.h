/*-------------------------------------------------------------------------
 *
 * toast_chunk.h
 *	  Storing and deleting the chunks of a TOAST table, whatever its pages hold.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/access/toast_chunk.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef TOAST_CHUNK_H
#define TOAST_CHUNK_H

#include "access/htup.h"
#include "access/skey.h"
#include "utils/relcache.h"

extern void toast_insert_chunk(Relation toastrel, HeapTuple chunk, CommandId cid, int options);
extern void toast_delete_chunks(Relation toastrel, Relation index, ScanKey key,
								bool is_speculative);
extern bool toast_chunks_may_vanish(void);

#endif							/* TOAST_CHUNK_H */

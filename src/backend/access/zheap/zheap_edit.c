/*-------------------------------------------------------------------------
 *
 * zheap_edit.c
 *	  Makes a change of a page: its undo record, the change itself, and its WAL.
 *
 * Inserts, updates, deletes and locks of any number of rows all come through
 * here, and become one undo record and one WAL record.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * IDENTIFICATION
 *	  src/backend/access/zheap/zheap_edit.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "access/zheap_write.h"
#include "miscadmin.h"
#include "utils/rel.h"

/* An entry's word, slot byte and size. */
#define ENTRY_HEADER_SIZE	5

/* A record of several entries stays within an undo page. */
#define MAX_BATCH_SIZE \
	((int) (UNDO_PAGE_CAPACITY - SizeOfZHeapRecord - ZHEAP_MAX_SUMMARY_SIZE))

StaticAssertDecl(SizeOfZHeapRecord + ENTRY_HEADER_SIZE + ZHEAP_MAX_ROW_SIZE +
				 ZHEAP_DELTA_OVERHEAD + ZHEAP_MAX_SUMMARY_SIZE <= UNDO_MAX_RECORD_SIZE,
				 "the undo of any one update must fit a record");

/* The record in the making, and the new bytes that only the page and WAL get. */
static union
{
	UndoRecordHeader align;
	char		data[UNDO_MAX_RECORD_SIZE];
}			record_space;
static ZHeapRecord *const record = (ZHeapRecord *) record_space.data;
static char new_bytes[BLCKSZ + ZHEAP_MAX_OFFSET * sizeof(uint16)];

void
zheap_edit_open(ZHeapEdit *edit, Relation rel)
{
	edit->rel = rel;
	edit->buffer = InvalidBuffer;
	edit->block = InvalidBlockNumber;
	edit->locked = false;
}

void
zheap_edit_pin(ZHeapEdit *edit, BlockNumber block, BufferAccessStrategy strategy)
{
	Assert(!edit->locked);
	if (block == edit->block)
		return;
	zheap_edit_close(edit);
	edit->buffer = ReadBufferExtended(edit->rel, MAIN_FORKNUM, block, RBM_NORMAL,
									  strategy);
	edit->page = BufferGetPage(edit->buffer);
	edit->block = block;
}

void
zheap_edit_lock(ZHeapEdit *edit, BlockNumber block)
{
	zheap_edit_pin(edit, block, NULL);
	UndoAwaitRoom(edit->rel);
	LockBuffer(edit->buffer, BUFFER_LOCK_EXCLUSIVE);
	edit->locked = true;
	zheap_check_page(edit->buffer);
}

void
zheap_edit_unlock(ZHeapEdit *edit)
{
	if (edit->locked)
		LockBuffer(edit->buffer, BUFFER_LOCK_UNLOCK);
	edit->locked = false;
}

void
zheap_edit_close(ZHeapEdit *edit)
{
	zheap_edit_unlock(edit);
	if (BufferIsValid(edit->buffer))
		ReleaseBuffer(edit->buffer);
	zheap_edit_open(edit, edit->rel);
}

/* Begin a change that leaves no undo, whose rows get this slot. */
void
zheap_edit_begin_bare(ZHeapEdit *edit, int slot)
{
	Assert(edit->locked);
	edit->slot = slot;
	edit->has_undo = edit->link_only = edit->extends_run = false;
	edit->in_run = edit->clears_map = false;
	edit->allocated = slot > ZHeapPageGetLastSlot(edit->page) ? sizeof(ZHeapLink) : 0;
	edit->room = zheap_page_free_bytes(edit->page) - edit->allocated;
	edit->last_offset = PageGetMaxOffsetNumber(edit->page);
	edit->next_unused = ZHeapPageGetMeta(edit->page)->flags & ZHEAP_PAGE_HAS_UNUSED ?
		FirstOffsetNumber : InvalidOffsetNumber;
	edit->rows_size = 0;
	record->entries_size = 0;
	record->undo.flags = 0;
}

static void
begin_record(ZHeapEdit *edit, ZHeapPlace place, FullTransactionId xid,
			 TransactionId top_xid, CommandId cid)
{
	zheap_edit_begin_bare(edit, place.slot);
	edit->has_undo = true;
	edit->extends_run = place.after_own_run;

	record->undo.xid = xid;
	record->undo.top_xid = top_xid;
	record->undo.flags = place.slot == ZHEAP_SHARED_SLOT ? ZHEAP_RECORD_SHARED : 0;
	record->undo.owner = RM_ZHEAP_ID;
	record->undo.locator = edit->rel->rd_locator;
	record->undo.block = edit->block;
	record->cid = cid;
	record->depth = place.depth;
}

/*
 * Begin a change by the current command that needs "reserve" bytes.  Aborted
 * changes of other rows may be reverted.
 */
void
zheap_edit_begin(ZHeapEdit *edit, CommandId cid, int reserve)
{
	FullTransactionId xid = GetCurrentFullTransactionId();

	begin_record(edit, zheap_choose_place(edit->rel, edit->buffer, cid, reserve),
				 xid, GetTopTransactionId(), cid);
}

/*
 * Begin a record on behalf of another xid: a lock that follows a moved row, or
 * the history of a row that is on the page already.
 */
void
zheap_edit_begin_passive(ZHeapEdit *edit, FullTransactionId xid,
						 TransactionId top_xid, CommandId cid, bool history)
{
	ZHeapPlace	place = {
		.slot = ZHEAP_SHARED_SLOT,
		.depth = history ? 1 : zheap_shared_depth(edit->buffer)
	};

	begin_record(edit, place, xid, top_xid, cid);
	record->undo.flags |= UNDO_RECORD_PASSIVE;
	edit->link_only = history;
}

/* May an entry with this much data join the record?  The first always may. */
bool
zheap_edit_can_take(const ZHeapEdit *edit, int entry_size)
{
	return record->entries_size == 0 ||
		record->entries_size + ENTRY_HEADER_SIZE + entry_size <= MAX_BATCH_SIZE;
}

/* Write an entry up to its data, and return where that goes. */
static inline char *
start_entry(const ZHeapEntry *entry, ZHeapEntryKind kind)
{
	char	   *out = record->entries + record->entries_size;

	zheap_store16(out, entry->offset | kind << 11 | entry->mode << 14);
	out += sizeof(uint16);
	if (kind >= ZHEAP_ENTRY_PATCH)
		*out++ = (char) (entry->previous_slot | (entry->unlocks ? ZHEAP_ENTRY_UNLOCKS : 0));
	return out;
}

static inline void
add_new_bytes(ZHeapEdit *edit, const char *bytes, int size)
{
	char	   *out = new_bytes + edit->rows_size;

	Assert(edit->rows_size + sizeof(uint16) + size <= sizeof(new_bytes));
	zheap_store16(out, size);
	memcpy(out + sizeof(uint16), bytes, size);
	edit->rows_size += sizeof(uint16) + size;
}

/* Add an entry of a kind that needs no new bytes here. */
void
zheap_edit_add(ZHeapEdit *edit, const ZHeapEntry *entry)
{
	char	   *out = start_entry(entry, entry->kind);

	Assert(!edit->in_run);
	if (entry->size > 0)
		memcpy(out, entry->data, entry->size);
	record->entries_size = out + entry->size - record->entries;

	if (ZHeapEntryIsRemoval(entry->kind))
		record->undo.flags |= UNDO_RECORD_CLEANUP;
	edit->clears_map |= entry->kind != ZHEAP_ENTRY_LOCK;
}

/* The offset that the next row would get; past the end if none is unused. */
OffsetNumber
zheap_edit_next_offset(ZHeapEdit *edit)
{
	if (edit->next_unused != InvalidOffsetNumber)
	{
		OffsetNumber last = PageGetMaxOffsetNumber(edit->page);

		for (; edit->next_unused <= last; edit->next_unused++)
		{
			if (!ItemIdIsUsed(PageGetItemId(edit->page, edit->next_unused)))
				return edit->next_unused;
		}
		edit->next_unused = InvalidOffsetNumber;
	}
	return edit->last_offset + 1;
}

/* The length of the longest row that zheap_edit_insert() would take now. */
int
zheap_edit_room_for_row(ZHeapEdit *edit)
{
	OffsetNumber offset = zheap_edit_next_offset(edit);

	if (offset <= edit->last_offset)
		return edit->room;
	return offset > ZHEAP_MAX_OFFSET ? 0 : edit->room - (int) sizeof(ItemIdData);
}

/* No other kind of entry may follow, as this may start a run. */
OffsetNumber
zheap_edit_insert(ZHeapEdit *edit, const char *row, int length, const uint32 *token)
{
	ZHeapEntry	entry = {.kind = ZHEAP_ENTRY_INSERT,.offset = zheap_edit_next_offset(edit)};
	int			size = length;

	if (entry.offset <= edit->last_offset)
		edit->next_unused++;
	else
	{
		edit->last_offset++;
		size += sizeof(ItemIdData);
		if (edit->slot != ZHEAP_SHARED_SLOT)
			entry.kind = ZHEAP_ENTRY_RUN;
	}

	if (token != NULL)
	{
		entry.kind = ZHEAP_ENTRY_SPECULATIVE;
		entry.data = (const char *) token;
		entry.size = sizeof(uint32);
	}

	if (!edit->in_run)
	{
		edit->extends_run &= record->entries_size == 0;
		zheap_edit_add(edit, &entry);
		edit->in_run = entry.kind == ZHEAP_ENTRY_RUN;
	}

	add_new_bytes(edit, row, length);
	edit->room -= size;
	edit->allocated += size;
	Assert(edit->room >= 0);
	return entry.offset;
}

/*
 * Add an update in place; of "entry", the kind and data are not used.  The page
 * must have room for the row's growth.  new_row's state is overwritten.
 */
void
zheap_edit_update(ZHeapEdit *edit, const ZHeapEntry *entry, const char *old_row,
				  int old_length, char *new_row, int new_length)
{
	char	   *size_at = record->entries + record->entries_size + ENTRY_HEADER_SIZE - 2;
	char	   *data = size_at + 1;
	ZHeapDelta	delta;
	int			allocated;

	/* Most deltas are short enough for a size of one byte. */
	zheap_make_delta(old_row, old_length, new_row, new_length, data, &delta);
	if (delta.size >= 0x80)
		memmove(data + 1, data, delta.size);
	start_entry(entry, delta.kind);
	record->entries_size = zheap_store_varint(size_at, delta.size) + delta.size -
		record->entries;

	if (delta.kind == ZHEAP_ENTRY_PATCH || edit->link_only)
		return;

	add_new_bytes(edit, delta.middle, delta.middle_size);
	allocated = PageGetItemId(edit->page, entry->offset)->lp_len;
	if (new_length < allocated)
		record->undo.flags |= UNDO_RECORD_CLEANUP;
	else if (new_length > allocated)
	{
		edit->room -= new_length - allocated;
		edit->allocated += new_length;
		Assert(edit->room >= 0);
	}
}

/* Complete the undo record, and return the slot's new link. */
static ZHeapLink
prepare_undo(ZHeapEdit *edit, UndoAppend *append)
{
	static const ZHeapLink empty = {{0}};
	ZHeapLink	link = {record->undo.xid};
	int			size = SizeOfZHeapRecord + record->entries_size;

	record->previous = edit->slot > ZHeapPageGetLastSlot(edit->page) ? empty :
		*ZHeapPageGetLink(edit->page, edit->slot);
	record->sequence = zheap_next_sequence(edit->page);
	if (edit->in_run)
		record->undo.flags |= ZHEAP_RECORD_RUN;
	if (RelationIsPermanent(edit->rel) && !RelationNeedsWAL(edit->rel))
		record->undo.flags |= UNDO_RECORD_SKIPS_WAL;

	if (edit->slot == ZHEAP_SHARED_SLOT)
		link.xid = FullTransactionIdNewer(link.xid, record->previous.xid);
	else if (record->depth % ZHEAP_SUMMARY_INTERVAL == 0)
		size += zheap_summarize(edit->buffer, edit->slot, record->depth,
								record_space.data + size);
	record->undo.size = size;

	/*
	 * Workers must not get at a rewrite's history before the rewrite has
	 * ended.
	 */
	UndoPrepareAppend(append, UndoKindOfRelation(edit->rel), &record->undo,
					  edit->link_only ?
					  FullTransactionIdNewer(link.xid, GetTopFullTransactionId()) : link.xid);
	link.address = append->address;
	return link;
}

static XLogRecPtr
log_change(const ZHeapEdit *edit, UndoAppend *append, Buffer map, int init_last_slot)
{
	xl_zheap_change xlrec = {
		.flags = (append ? XLZ_CHANGE_HAS_UNDO : 0) |
		(edit->link_only ? XLZ_CHANGE_LINK_ONLY : 0),
		.slot = edit->slot,
		.init_last_slot = init_last_slot
	};
	XLogRecPtr	lsn;

	XLogBeginInsert();
	XLogRegisterData(&xlrec, sizeof(xlrec));
	XLogRegisterBuffer(ZHEAP_BLOCK_TABLE, edit->buffer,
					   init_last_slot ? REGBUF_WILL_INIT | REGBUF_STANDARD : REGBUF_STANDARD);
	if (edit->rows_size > 0)
		XLogRegisterBufData(ZHEAP_BLOCK_TABLE, new_bytes, edit->rows_size);
	if (append != NULL)
		UndoRegisterAppend(append, ZHEAP_BLOCK_UNDO, true);
	else
		XLogRegisterData(record->entries, record->entries_size);
	if (BufferIsValid(map))
		XLogRegisterBuffer(ZHEAP_BLOCK_MAP, map, 0);
	lsn = XLogInsert(RM_ZHEAP_ID, XLOG_ZHEAP_CHANGE);

	PageSetLSN(edit->page, lsn);
	if (BufferIsValid(map))
		PageSetLSN(BufferGetPage(map), lsn);
	return lsn;
}

/* If the change ends the page's being all-visible, the pinned map page. */
static Buffer
pin_map(const ZHeapEdit *edit)
{
	Buffer		map = InvalidBuffer;

	if (edit->clears_map && PageIsAllVisible(edit->page))
		visibilitymap_pin(edit->rel, edit->block, &map);
	return map;
}

void
zheap_edit_commit(ZHeapEdit *edit)
{
	const PageHeaderData *header = (PageHeader) edit->page;
	int			last_slot = ZHeapPageGetLastSlot(edit->page);
	bool		initializes = ZHeapPageGetMeta(edit->page)->sequence == 0;
	Buffer		map = pin_map(edit);
	UndoAppend	append_space;
	UndoAppend *append = NULL;
	XLogRecPtr	lsn = InvalidXLogRecPtr;
	ZHeapChange change = {
		.slot = edit->slot,
		.xid = GetCurrentTransactionIdIfAny(),
		.entries = record->entries,
		.entries_size = edit->link_only ? 0 : record->entries_size,
		.rows = new_bytes,
		.rows_size = edit->rows_size
	};

	if (edit->slot > last_slot || edit->allocated > header->pd_upper - header->pd_lower)
		zheap_check_page_items(edit->buffer);

	memset(&edit->link, 0, sizeof(ZHeapLink));
	if (edit->in_run && edit->extends_run)
		edit->link = *ZHeapPageGetLink(edit->page, edit->slot);
	else if (edit->has_undo)
	{
		append = &append_space;
		change.link = prepare_undo(edit, append);
		edit->link.xid = record->undo.xid;
		edit->link.address = append->address;
	}
	if (BufferIsValid(map))
		LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	if (append != NULL)
		UndoPerformAppend(append);
	zheap_apply_change(edit->page, &change);
	if (BufferIsValid(map))
	{
		PageClearAllVisible(edit->page);
		visibilitymap_clear_locked(edit->rel, edit->block, map, VISIBILITYMAP_VALID_BITS);
		MarkBufferDirty(map);
	}
	MarkBufferDirty(edit->buffer);

	if (RelationNeedsWAL(edit->rel))
		lsn = log_change(edit, append, map, initializes ? last_slot : 0);
	else if (append != NULL && RelationIsPermanent(edit->rel))
		lsn = UndoLogAppend(append);
	if (append != NULL)
		UndoFinishAppend(append, lsn);
	END_CRIT_SECTION();

	if (append != NULL)
		zheap_remember_record(record, append->address);
	if (BufferIsValid(map))
		UnlockReleaseBuffer(map);
}

/* Confirm or withdraw a row that we have inserted.  Its undo stays as it is. */
void
zheap_edit_settle(ZHeapEdit *edit, OffsetNumber offset, bool withdrawn)
{
	xl_zheap_settle xlrec = {offset, withdrawn};
	int			length;

	if (zheap_get_row(edit->buffer, offset, &length) == NULL)
		zheap_report_bad_row(edit->buffer, offset);

	START_CRIT_SECTION();
	zheap_apply_settle(edit->page, offset, withdrawn, GetCurrentTransactionIdIfAny());
	MarkBufferDirty(edit->buffer);
	if (RelationNeedsWAL(edit->rel))
	{
		XLogBeginInsert();
		XLogRegisterData(&xlrec, SizeOfZHeapSettle);
		XLogRegisterBuffer(ZHEAP_BLOCK_TABLE, edit->buffer, REGBUF_STANDARD);
		PageSetLSN(edit->page, XLogInsert(RM_ZHEAP_ID, XLOG_ZHEAP_SETTLE));
	}
	END_CRIT_SECTION();
}

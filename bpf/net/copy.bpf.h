/* SPDX-License-Identifier: MIT */
/* Copies the buffers of a system call into records, a step at a time. */
#pragma once

#include "bpf/net/advice.bpf.h"
#include "bpf/net/call.bpf.h"

#define PAGE_SIZE_MIN 4096

/* The part of a call's buffers that is still to be copied. */
struct cursor {
	struct user_iovec segment;
	struct user_iovec ahead; /* read along with the one before, if @has_ahead */
	__u64 next_iovec;
	__u64 next_message; /* of a batch */
	__u32 left;
	__u32 message_left;
	__u32 skip;	     /* on user space's advice */
	bool is_mid_segment; /* its beginning has been copied */
	bool has_ahead;
};

struct workspace {
	struct cursor cursor;
	struct stream_record record;
	char data[2 * PIECE_BYTES]; /* the verifier adds the bounds of offset and size */
};

static __always_inline bool read_message(struct cursor *cursor)
{
	struct user_mmsghdr message;

	if (bpf_probe_read_user(&message, sizeof(message), (void *)cursor->next_message))
		return false;
	cursor->next_message += sizeof(message);
	cursor->next_iovec = message.front.iov;
	cursor->message_left = message.len;
	cursor->has_ahead = false;
	return true;
}

/* Iovecs are read two at a time where that cannot fault: a read costs the same at any size. */
static __always_inline bool has_room_for_two(__u64 iovec)
{
	return iovec % PAGE_SIZE_MIN <= PAGE_SIZE_MIN - 2 * sizeof(struct user_iovec);
}

static __always_inline bool read_iovec(struct cursor *cursor)
{
	__u64 size = 2 * sizeof(struct user_iovec);

	if (cursor->has_ahead) {
		cursor->segment = cursor->ahead;
		cursor->has_ahead = false;
		return true;
	}
	cursor->has_ahead = has_room_for_two(cursor->next_iovec);
	return !bpf_probe_read_user(&cursor->segment, cursor->has_ahead ? size : size / 2,
				    (void *)cursor->next_iovec);
}

/* Moves on to the next iovec if this one is used up. Returns false if there is none. */
__verified_once int refill(struct cursor *cursor)
{
	if (!cursor || (!cursor->message_left && !read_message(cursor)))
		return false;
	if (cursor->segment.len || !cursor->message_left)
		return true;
	if (!cursor->next_iovec || !read_iovec(cursor))
		return false;
	cursor->next_iovec += sizeof(cursor->segment);
	cursor->is_mid_segment = false;
	if (cursor->segment.len > cursor->message_left)
		cursor->segment.len = cursor->message_left;
	return true;
}

static __always_inline void flush(struct stream_record *record)
{
	__u64 copied = record->copied;

	if (record->direction == DIR_OUT)
		record->written = record->offsets[DIR_OUT] + copied + record->skipped;
	if (copied <= PIECE_BYTES)
		record_send(record, sizeof(*record) + copied);
	record->offsets[record->direction & 1] += record->copied + record->skipped;
	record->copied = record->skipped = 0;
	if (record->direction == DIR_OUT)
		record->since = 0;
}

static __always_inline __u64 bytes_to_skip(const struct cursor *cursor)
{
	if (cursor->skip)
		return cursor->skip < cursor->segment.len ? cursor->skip : cursor->segment.len;
	return cursor->is_mid_segment ? middle_to_skip(cursor->segment.len) : 0;
}

/* Returns how many bytes it took from the segment. */
static __always_inline __u64 copy_some(struct workspace *work)
{
	struct stream_record *record = &work->record;
	struct user_iovec segment = work->cursor.segment;
	__u64 at, len;

	if (record->skipped || record->copied >= PIECE_BYTES)
		flush(record);
	at = READ_ONCE(record->copied) & (PIECE_BYTES - 1);
	len = segment.len < PIECE_BYTES - at ? segment.len : PIECE_BYTES - at;
	barrier_var(len);
	if (len > PIECE_BYTES || bpf_probe_read_user(work->data + at, len, (void *)segment.base))
		record->skipped += len;
	else
		record->copied += len;
	return len;
}

/* Returns whether it was the last step. */
__verified_once int copy_next(struct workspace *work)
{
	struct cursor *cursor;
	__u64 len;

	if (!work)
		return true;
	cursor = &work->cursor;
	if (!cursor->segment.len && !refill(cursor))
		return true;
	len = bytes_to_skip(cursor);
	work->record.skipped += len;
	if (cursor->skip)
		cursor->skip -= len;
	else if (!len)
		len = copy_some(work);
	cursor->segment.base += len;
	cursor->segment.len -= len;
	cursor->left -= len;
	cursor->message_left -= len;
	cursor->is_mid_segment = true;
	return cursor->left == 0;
}

static long copy_step(__u32 step, struct workspace **work)
{
	return copy_next(*work) ? 1 : 0;
}

/* Copies @len bytes without a loop, if they lie in a plain buffer or in the first two iovecs. */
static __always_inline bool copy_at_once(char *to, enum buffer_kind kind, __u64 buffer, __u64 len)
{
	struct user_iovec iov[2];
	__u64 first, rest;

	if (kind == BUFFER_PLAIN)
		return !bpf_probe_read_user(to, len, (void *)buffer);
	if (kind != BUFFER_IOVEC || !has_room_for_two(buffer) ||
	    bpf_probe_read_user(iov, sizeof(iov), (void *)buffer))
		return false;
	first = iov[0].len;
	if (first >= len)
		return !bpf_probe_read_user(to, len, (void *)iov[0].base);
	rest = len - first;
	barrier_var(first);
	barrier_var(rest);
	return first <= PIECE_BYTES && rest <= PIECE_BYTES && rest <= iov[1].len &&
	       !bpf_probe_read_user(to, first, (void *)iov[0].base) &&
	       !bpf_probe_read_user(to + first, rest, (void *)iov[1].base);
}

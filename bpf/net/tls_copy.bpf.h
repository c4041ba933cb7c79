/* SPDX-License-Identifier: MIT */
/* Sends the clear text of one TLS call, in pieces, less what user space does not need. */
#pragma once

#include "bpf/net/advice.bpf.h"
#include "bpf/net/tls_framing.bpf.h"
#include "bpf/net/tls_session.bpf.h"

#define LARGE_CALL (64 << 10) /* from this size on, the framing of the bytes is followed */
#define PAYLOAD_MIN 256	      /* a smaller one is cheaper to copy than to skip */
#define COPY_STEPS_MAX (1 << 18)

/* In scratch memory, where the verifier does not follow the values from step to step. */
struct copy {
	__u64 from, left;
	__u64 skip;	 /* on user space's advice */
	__u64 next_unit; /* the address of a frame or chunk, if there is @framing */
	enum framing framing;
	__u32 writes;
	struct tls_record record;
	char data[PIECE_BYTES];
};

_Static_assert(sizeof(struct copy) <= TLS_SCRATCH_ROOM, "the scratch memory is too small");

static __always_inline struct copy *copy_in(__u32 slot)
{
	struct scratch *scratch = scratch_in(slot);

	return scratch ? (void *)scratch->data : NULL;
}

/* Sends a record of the next @len bytes, and of @skip more that are not copied. */
__verified_once int send_piece(__u32 slot, __u64 len, __u64 skip)
{
	struct copy *copy = copy_in(slot);
	struct stream_record *record;
	__u64 total = len + skip;

	if (!copy)
		return 0;
	record = &copy->record.stream;
	if (!is_at_most(&len, PIECE_BYTES) || user_read(copy->data, len, copy->from))
		len = 0;
	copy->from += total;
	copy->left -= total;
	copy->record.ends_call = !copy->left;
	record->copied = len;
	record->skipped = total - len;
	if (record->direction == DIR_OUT && copy->writes)
		record->written = copy->writes - !!copy->left;
	if (is_at_most(&len, PIECE_BYTES))
		record_send(record, sizeof(copy->record) + len);
	record->offsets[record->direction & 1] += total;
	record->since = 0;
	copy->record.call_len = 0;
	copy->record.lacked_room = false;
	return 0;
}

/* Steps over one frame or chunk. If it has a large payload, sends all up to the end of that. */
static __always_inline void pass_unit(__u32 slot, struct copy *copy)
{
	__u64 before = copy->next_unit - copy->from;
	struct unit unit = {};

	if (!read_unit(copy->framing, copy->next_unit, &unit) ||
	    before + unit.needed + unit.payload > copy->left) {
		copy->framing = FRAMING_NONE;
		return;
	}
	copy->next_unit += (__u64)unit.needed + unit.payload;
	if (unit.payload < PAYLOAD_MIN)
		return;
	if (before + unit.needed > PIECE_BYTES) {
		send_piece(slot, before, 0);
		before = 0;
	}
	send_piece(slot, before + unit.needed, unit.payload);
}

/* Returns whether it was the last step. */
__verified_once int copy_next(__u32 slot, __u32 step)
{
	struct copy *copy = copy_in(slot);
	__u64 skip;

	if (!copy)
		return true;
	skip = step == COPY_STEPS_MAX - 1 ? copy->left : copy->skip;
	copy->skip = 0;
	if (!skip && copy->framing && copy->next_unit - copy->from < PIECE_BYTES) {
		pass_unit(slot, copy);
		return !copy->left;
	}
	if (!skip && !copy->record.call_len) {
		skip = middle_to_skip(copy->left);
		copy->record.lacked_room = skip;
	}
	if (skip) {
		copy->framing = FRAMING_NONE;
		send_piece(slot, 0, skip < copy->left ? skip : copy->left);
	} else {
		send_piece(slot, copy->left < PIECE_BYTES ? copy->left : PIECE_BYTES, 0);
	}
	return !copy->left;
}

static long copy_step(__u32 step, const __u32 *slot)
{
	return copy_next(*slot, step) ? 1 : 0;
}

__verified_once int send_data(const struct session *session, const struct call *call, __u64 len)
{
	struct scratch *scratch = session && call ? scratch_get() : NULL;
	struct copy *copy;
	__u8 direction;
	__u32 slot;

	if (!scratch)
		return 0;
	slot = scratch->slot;
	direction = call->direction & 1;
	copy = (void *)scratch->data;
	copy->from = call->buffer;
	copy->left = len;
	copy->writes = session->writes;
	copy->skip = call->style == TLS_SENDFILE ?
			     len :
			     advised_skip(session->id, direction,
					  direction ? session->offsets[1] : session->offsets[0]);
	copy->framing = len < LARGE_CALL || copy->skip ?
				FRAMING_NONE :
				find_framing(call->buffer, copy->data, &copy->next_unit);
	begin_record(&copy->record, session, STREAM_DATA, direction);
	describe_call(&copy->record, call);
	copy->record.call_len = len;
	copy->record.fills_buffer = len == call->size;
	if (direction == DIR_OUT)
		copy->record.stream.since = session->write_began ?: call->entered;
	if (len <= PIECE_BYTES && !copy->skip)
		send_piece(slot, len, 0);
	else
		bpf_loop(COPY_STEPS_MAX, copy_step, &slot, 0);
	scratch_put(scratch);
	return 0;
}

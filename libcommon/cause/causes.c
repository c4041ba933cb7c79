// SPDX-License-Identifier: MIT
/* Each reason's time is exact, and is split among its functions by the weights of their clues. */
#include "cause/causes.h"

#include "bpf/include/cell.h"
#include "cause/walk.h"

#define BAND_SHIFT (CELL_BITS - 4) /* 16 bands to each power of two */
#define TAIL 0.1
#define NEARBY_CLUES_MIN 2
#define NEARBY_MAJORITY 0.75
#define CPU_SAMPLES_MIN 3 /* fewer say nothing of which function took the time */

/* The clues of one reason that have the same function of the program's own, or none. */
struct function_sum {
	const struct frame *function;
	bool is_nearby;
	u64 clues;
	bands_t weights;
	const struct kept_stack *stack; /* at the line that has most of the weight, if one has */
	u64 lead;			/* of that line over the others */
};

struct reason_sum {
	u64 ns[ATTRIBUTION_COUNT];
	u64 operations, calls;
	u64 last_operation; /* that was counted, by its number */
	bands_t time;
	bands_t unplaced; /* the weights of functions for which there was no room */
	VEC(struct function_sum) functions;
	bool keeps_stacks;
};

static size_t sum_count; /* of both kinds, in all keys */

static void bands_add(bands_t *bands, struct band band)
{
	size_t at = bands->len;

	while (at && bands->items[at - 1].index > band.index)
		at--;
	if (at && bands->items[at - 1].index == band.index) {
		bands->items[at - 1].amount += band.amount;
	} else if (!vec_push(bands, band)) {
		memmove(bands->items + at + 1, bands->items + at,
			(bands->len - 1 - at) * sizeof(band));
		bands->items[at] = band;
	}
}

static void bands_merge(bands_t *into, const bands_t *from)
{
	vec_for_each(band, from)
		bands_add(into, *band);
}

/* The bands from some latency up: all of those above @index, and a @fraction of that one. */
struct range {
	u32 index;
	double fraction;
};

static const struct range all = { 0, 1 };

static double bands_sum(const bands_t *bands, struct range range)
{
	double sum = 0;

	vec_for_each(band, bands) {
		if (band->index >= range.index)
			sum += (double)band->amount *
			       (band->index > range.index ? 1 : range.fraction);
	}
	return sum;
}

static struct range tail_of(const bands_t *operations)
{
	double left = TAIL * bands_sum(operations, all);

	for (size_t i = operations->len; i-- > 0;) {
		const struct band *band = &operations->items[i];

		if (left <= (double)band->amount)
			return (struct range){ band->index, left / (double)band->amount };
		left -= (double)band->amount;
	}
	return all;
}

static const struct reason *reason_of(const struct reason_sum *sum)
{
	return map_key(sum, NULL);
}

static struct reason_sum *find_reason(struct causes *causes, struct reason reason, size_t limit)
{
	struct reason_sum *sum = map_find(&causes->reasons, &reason, sizeof(reason));

	if (sum || (reason.label && (causes->reasons.len >= limit || sum_count >= CAUSES_MAX)))
		return sum;
	sum = map_add(&causes->reasons, &reason, sizeof(reason), sizeof(*sum));
	if (sum) {
		sum->keeps_stacks = causes->keeps_stacks;
		intern_hold(reason.label);
		sum_count++;
	}
	return sum;
}

/* When there is no room, a call keeps only its protocol and peer, and failing that, nothing. */
static struct reason_sum *sum_for(struct causes *causes, struct reason reason)
{
	struct reason_sum *sum = find_reason(causes, reason, REASONS_MAX);
	struct value values[LABEL_VALUES_MAX];

	if (!sum && reason.part == PART_CALL && label_values(reason.label, values) > 2) {
		reason.label = label_new(values, 2);
		sum = find_reason(causes, reason, (size_t)2 * REASONS_MAX);
		intern_release(reason.label);
	}
	return sum ?: find_reason(causes, (struct reason){ .part = reason.part }, 0);
}

static const struct frame *line_of(const struct kept_stack *stack)
{
	return stack->own ?: stack->depth ? stack->frames[0] : NULL;
}

/* Finds or adds the sum for @stack, whose line gets @votes. Returns NULL if there is no room. */
static struct function_sum *vote_for(struct reason_sum *reason, const struct kept_stack *stack,
				     bool is_nearby, u64 votes)
{
	const struct frame *function = stack->own ? stack->own->merged : NULL;
	size_t limit = reason->keeps_stacks ? REASON_STACKS_MAX : REASON_FUNCTIONS_MAX;

	vec_for_each(sum, &reason->functions) {
		if (sum->function != function || sum->is_nearby != is_nearby ||
		    (reason->keeps_stacks && sum->stack != stack))
			continue;
		if (line_of(sum->stack) == line_of(stack)) {
			sum->lead += votes;
		} else if (sum->lead >= votes) {
			sum->lead -= votes;
		} else {
			intern_release(sum->stack);
			sum->stack = intern_hold(stack);
			sum->lead = votes - sum->lead;
		}
		return sum;
	}
	if (reason->functions.len >= limit || sum_count >= CAUSES_MAX ||
	    vec_push(&reason->functions,
		     (struct function_sum){ function, is_nearby, .stack = stack, votes }))
		return NULL;
	intern_hold(stack);
	sum_count++;
	return &reason->functions.items[reason->functions.len - 1];
}

/* Weight that has no room under its function still counts against the others. */
static bands_t *weights_for(struct reason_sum *reason, const struct kept_stack *stack,
			    bool is_nearby, u64 votes, u64 clues)
{
	struct function_sum *sum = vote_for(reason, stack, is_nearby, votes);

	if (sum)
		sum->clues += clues;
	return sum ? &sum->weights : is_nearby ? NULL : &reason->unplaced;
}

void causes_add(struct causes *causes, const struct explanation *explanation)
{
	u32 band = cell_of(explanation->latency) >> BAND_SHIFT;

	bands_add(&causes->operations, (struct band){ band, 1 });
	bands_add(&causes->latency, (struct band){ band, explanation->latency });
	vec_for_each(portion, &explanation->portions) {
		struct reason_sum *sum = sum_for(causes, portion->reason);

		if (!sum)
			continue;
		for (enum attribution each = 0; each < ATTRIBUTION_COUNT; each++)
			sum->ns[each] += portion->ns[each];
		sum->operations += sum->last_operation != causes->count + 1;
		sum->last_operation = causes->count + 1;
		sum->calls += portion->calls;
		bands_add(&sum->time, (struct band){ band, attributed_total(portion->ns) });
		vec_for_each(clue, &explanation->clues) {
			bands_t *weights = &explanation->portions.items[clue->portion] == portion ?
						   weights_for(sum, clue->stack, clue->is_nearby,
							       clue->weight, clue->repeats + 1) :
						   NULL;

			if (weights)
				bands_add(weights, (struct band){ band, clue->weight });
		}
	}
	causes->count++;
}

static bool is_same_place(const struct whereabouts *a, const struct whereabouts *b)
{
	return !memcmp(&a->reason, &b->reason, sizeof(a->reason)) &&
	       (a->stack ? a->stack->own : NULL) == (b->stack ? b->stack->own : NULL);
}

void causes_add_stuck(struct causes *causes, const struct stuck *stuck)
{
	vec_for_each(known, &causes->stuck) {
		if (is_same_place(&known->where, &stuck->where)) {
			known->count += stuck->count;
			known->oldest = max(known->oldest, stuck->oldest);
			known->where.attribution =
				max(known->where.attribution, stuck->where.attribution);
			return;
		}
	}
	if (causes->stuck.len < STUCK_PLACES_MAX && !vec_push(&causes->stuck, *stuck)) {
		intern_hold(stuck->where.reason.label);
		intern_hold(stuck->where.stack);
	}
}

static void merge_reason(struct reason_sum *into, const struct reason_sum *from)
{
	for (enum attribution each = 0; each < ATTRIBUTION_COUNT; each++)
		into->ns[each] += from->ns[each];
	into->operations += from->operations;
	into->calls += from->calls;
	bands_merge(&into->time, &from->time);
	bands_merge(&into->unplaced, &from->unplaced);
	vec_for_each(function, &from->functions) {
		bands_t *weights = weights_for(into, function->stack, function->is_nearby,
					       function->lead, function->clues);

		if (weights)
			bands_merge(weights, &function->weights);
	}
}

void causes_merge(struct causes *into, struct causes *from)
{
	bands_merge(&into->operations, &from->operations);
	bands_merge(&into->latency, &from->latency);
	map_for_each(struct reason_sum, part, &from->reasons) {
		struct reason_sum *sum = sum_for(into, *reason_of(part));

		if (sum)
			merge_reason(sum, part);
	}
	vec_for_each(stuck, &from->stuck)
		causes_add_stuck(into, stuck);
	into->count += from->count;
	causes_free(from);
}

void causes_free(struct causes *causes)
{
	map_for_each(struct reason_sum, sum, &causes->reasons) {
		vec_for_each(function, &sum->functions) {
			intern_release(function->stack);
			vec_free(&function->weights);
		}
		sum_count -= 1 + sum->functions.len;
		intern_release(reason_of(sum)->label);
		vec_free(&sum->functions);
		vec_free(&sum->time);
		vec_free(&sum->unplaced);
	}
	vec_for_each(stuck, &causes->stuck) {
		intern_release(stuck->where.reason.label);
		intern_release(stuck->where.stack);
	}
	map_free(&causes->reasons);
	vec_free(&causes->operations);
	vec_free(&causes->latency);
	vec_free(&causes->stuck);
	causes->count = 0;
}

/* One reason, as it is being split into causes. */
struct split {
	ranking_t *ranking;
	const struct reason_sum *sum;
	struct cause whole;
	struct range tail;
	double weight, tail_weight; /* of the clues that count */
};

static void add_cause(const struct split *split, const struct kept_stack *stack, double fraction,
		      double tail_fraction)
{
	struct cause cause = split->whole;

	cause.stack = stack;
	cause.total_ns = (u64)((double)cause.total_ns * fraction + 0.5);
	cause.share *= fraction;
	cause.tail_share *= tail_fraction;
	cause.calls *= fraction;
	if (cause.total_ns)
		(void)vec_push(split->ranking, cause);
}

static void add_weighted(const struct split *split, const struct kept_stack *stack,
			 const bands_t *weights)
{
	double fraction = bands_sum(weights, all) / split->weight;

	add_cause(split, stack, fraction,
		  split->tail_weight ? bands_sum(weights, split->tail) / split->tail_weight :
				       fraction);
}

/* The function of the program's own that has the most clues of that kind, or NULL. */
static const struct function_sum *likeliest(const struct reason_sum *sum, bool is_nearby)
{
	const struct function_sum *best = NULL;

	vec_for_each(each, &sum->functions) {
		if (each->function && each->is_nearby == is_nearby &&
		    (!best || bands_sum(&each->weights, all) > bands_sum(&best->weights, all)))
			best = each;
	}
	return best;
}

/* Nearby clues name one line for all of the time, so they must clearly agree on it. */
static const struct function_sum *agreed_nearby(const struct reason_sum *sum)
{
	const struct function_sum *best = likeliest(sum, true);
	double weight = 0;

	if (!best || best->clues < NEARBY_CLUES_MIN)
		return NULL;
	vec_for_each(each, &sum->functions)
		weight += each->is_nearby ? bands_sum(&each->weights, all) : 0;
	return (bands_sum(&best->weights, all) + (double)best->lead) / 2 >=
			       NEARBY_MAJORITY * weight ?
		       best :
		       NULL;
}

/* A library may write a call later than the program made it, so only the program's frames count. */
static bool counts(const struct reason_sum *sum, const struct function_sum *function)
{
	return !function->is_nearby &&
	       (function->function || reason_of(sum)->part != PART_CALL || !likeliest(sum, false));
}

static void split_reason(struct split *split)
{
	const struct reason_sum *sum = split->sum;
	const struct function_sum *nearby = likeliest(sum, false) ? NULL : agreed_nearby(sum);
	double least = reason_of(sum)->part == PART_CPU ? CPU_SAMPLES_MIN * SNAPSHOT_PERIOD : 1;

	split->weight = bands_sum(&sum->unplaced, all);
	split->tail_weight = bands_sum(&sum->unplaced, split->tail);
	vec_for_each(function, &sum->functions) {
		if (!counts(sum, function))
			continue;
		split->weight += bands_sum(&function->weights, all);
		split->tail_weight += bands_sum(&function->weights, split->tail);
	}
	if (nearby || split->weight < least) {
		add_cause(split, nearby ? nearby->stack : NULL, 1, 1);
		return;
	}
	add_weighted(split, NULL, &sum->unplaced);
	vec_for_each(function, &sum->functions) {
		if (counts(sum, function))
			add_weighted(split, function->stack, &function->weights);
	}
}

static int compare_totals(const void *a, const void *b)
{
	return compare_numbers(((const struct cause *)b)->total_ns,
			       ((const struct cause *)a)->total_ns);
}

ranking_t causes_rank(const struct causes *causes)
{
	struct range tail = tail_of(&causes->operations);
	double latency = bands_sum(&causes->latency, all);
	double tail_latency = bands_sum(&causes->latency, tail);
	ranking_t ranking = {};

	map_for_each(struct reason_sum, sum, &causes->reasons) {
		u64 total = attributed_total(sum->ns);
		const struct cause whole = {
			*reason_of(sum),
			.total_ns = total,
			.share = (double)total / latency,
			.tail_share = tail_latency ? bands_sum(&sum->time, tail) / tail_latency : 0,
			.operations = sum->operations,
			.calls = (double)sum->calls / (double)sum->operations,
			.attribution = attribution_of(sum->ns),
		};

		split_reason(&(struct split){ &ranking, sum, whole, tail });
	}
	vec_sort(&ranking, compare_totals);
	return ranking;
}

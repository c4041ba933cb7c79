/* SPDX-License-Identifier: MIT-0 */
/*
 * Macros that pass a probe's arguments. Each is a register or a constant, the two forms that every
 * tracer can read. The macros number them backwards: the last argument is 1.
 */
#ifndef PROBEKIT_INTERNAL_ARGUMENTS_H
#define PROBEKIT_INTERNAL_ARGUMENTS_H

#include <stddef.h>
#include <stdint.h>

#if !defined(PK_DISABLE) && defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && \
	(defined(__x86_64__) || defined(__AARCH64EL__))
#define PK_I_ACTIVE 1
#else
#define PK_I_ACTIVE 0
#endif

#ifdef __cplusplus
#define PK_I_CAST(type, value) static_cast<type>(value)
#define PK_I_NULL nullptr
#else
#define PK_I_CAST(type, value) ((type)(value))
#define PK_I_NULL NULL
#endif

/* clang-format off */

/* Counts the arguments after the probe's name. More than 12 give TOO_MANY, a compile error. */
#define PK_I_COUNT(...) \
	PK_I_PICK(__VA_ARGS__, TOO_MANY, TOO_MANY, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define PK_I_PICK(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, count, ...) count

#define PK_I_EACH_0(f, ...)
#define PK_I_EACH_1(f, x, ...) f(1, x) PK_I_EACH_0(f, __VA_ARGS__)
#define PK_I_EACH_2(f, x, ...) f(2, x) PK_I_EACH_1(f, __VA_ARGS__)
#define PK_I_EACH_3(f, x, ...) f(3, x) PK_I_EACH_2(f, __VA_ARGS__)
#define PK_I_EACH_4(f, x, ...) f(4, x) PK_I_EACH_3(f, __VA_ARGS__)
#define PK_I_EACH_5(f, x, ...) f(5, x) PK_I_EACH_4(f, __VA_ARGS__)
#define PK_I_EACH_6(f, x, ...) f(6, x) PK_I_EACH_5(f, __VA_ARGS__)
#define PK_I_EACH_7(f, x, ...) f(7, x) PK_I_EACH_6(f, __VA_ARGS__)
#define PK_I_EACH_8(f, x, ...) f(8, x) PK_I_EACH_7(f, __VA_ARGS__)
#define PK_I_EACH_9(f, x, ...) f(9, x) PK_I_EACH_8(f, __VA_ARGS__)
#define PK_I_EACH_10(f, x, ...) f(10, x) PK_I_EACH_9(f, __VA_ARGS__)
#define PK_I_EACH_11(f, x, ...) f(11, x) PK_I_EACH_10(f, __VA_ARGS__)
#define PK_I_EACH_12(f, x, ...) f(12, x) PK_I_EACH_11(f, __VA_ARGS__)

#define PK_I_IGNORE(number, x) (void)(x),

#if PK_I_ACTIVE

/* An argument's "shape" encodes its type: the size in bytes (4 or 8), plus these flags. */
#define PK_I_SIGNED 1
#define PK_I_FLOAT 2

#define PK_I_OPERAND(number, x) [s##number] "n"(PK_I_SHAPE(x)), [v##number] "nr"(PK_I_BITS(x)),

/* The assembler spells out "-4@%rsi" from the shape and the value. */
#define PK_I_NOTE(number, space)				\
	".if %c[s" number "] & 1\n.ascii \"-\"\n.endif\n"	\
	".byte 48 + (%c[s" number "] & 12)\n"			\
	".if %c[s" number "] & 2\n.ascii \"f\"\n.endif\n"	\
	".ascii \"@%[v" number "]" space "\"\n"

#define PK_I_NOTE_0 ""
#define PK_I_NOTE_1 PK_I_NOTE("1", "")
#define PK_I_NOTE_2 PK_I_NOTE("2", " ") PK_I_NOTE_1
#define PK_I_NOTE_3 PK_I_NOTE("3", " ") PK_I_NOTE_2
#define PK_I_NOTE_4 PK_I_NOTE("4", " ") PK_I_NOTE_3
#define PK_I_NOTE_5 PK_I_NOTE("5", " ") PK_I_NOTE_4
#define PK_I_NOTE_6 PK_I_NOTE("6", " ") PK_I_NOTE_5
#define PK_I_NOTE_7 PK_I_NOTE("7", " ") PK_I_NOTE_6
#define PK_I_NOTE_8 PK_I_NOTE("8", " ") PK_I_NOTE_7
#define PK_I_NOTE_9 PK_I_NOTE("9", " ") PK_I_NOTE_8
#define PK_I_NOTE_10 PK_I_NOTE("10", " ") PK_I_NOTE_9
#define PK_I_NOTE_11 PK_I_NOTE("11", " ") PK_I_NOTE_10
#define PK_I_NOTE_12 PK_I_NOTE("12", " ") PK_I_NOTE_11

/* clang-format on */

static inline uint64_t pk_i_double_bits(double value)
{
	uint64_t bits;

	__builtin_memcpy(&bits, &value, sizeof(bits));
	return bits;
}

#ifdef __cplusplus
extern "C++" {
#include <type_traits>

namespace pk_i
{
/* The type that a value is passed as: an enum's underlying type, and double for any float. */
template <typename T, bool = std::is_enum<T>::value> struct plain {
	using type = typename std::conditional<std::is_floating_point<T>::value, double, T>::type;
};

template <typename T> struct plain<T, true> {
	using type = typename std::underlying_type<T>::type;
};

template <typename T, typename P = typename plain<typename std::decay<T>::type>::type>
struct shape {
	static constexpr int value =
		(sizeof(P) > 4 ? 8 : 4) + (std::is_floating_point<P>::value ? PK_I_FLOAT :
					   std::is_signed<P>::value	    ? PK_I_SIGNED :
									      0);
};

template <typename T> inline uint64_t bits(T *pointer)
{
	return reinterpret_cast<uintptr_t>(pointer);
}

inline uint64_t bits(std::nullptr_t)
{
	return 0;
}

template <typename T> inline uint64_t bits(T value)
{
	return std::is_floating_point<T>::value ? pk_i_double_bits(static_cast<double>(value)) :
						  static_cast<uint64_t>(value);
}
} // namespace pk_i
}

#define PK_I_SHAPE(x) pk_i::shape<decltype(x)>::value
#define PK_I_BITS(x) pk_i::bits(x)

#else

/* The conditional widens bit-fields and small integers, and turns an array into a pointer. */
/* clang-format off */
#define PK_I_SHAPE(x)								\
	_Generic(0 ? 0 : (x), int: 4 + PK_I_SIGNED, unsigned int: 4,		\
		 long: 8 + PK_I_SIGNED, long long: 8 + PK_I_SIGNED,		\
		 float: 8 + PK_I_FLOAT, double: 8 + PK_I_FLOAT, long double: 8 + PK_I_FLOAT, \
		 default: 8)
#define PK_I_REAL(x) _Generic(0 ? 0 : (x), float: (x), double: (x), long double: (x), default: 0)
#define PK_I_BITS(x)								\
	__builtin_choose_expr((PK_I_SHAPE(x)) & PK_I_FLOAT,			\
			      pk_i_double_bits((double)PK_I_REAL(x)), (uint64_t)(0 ? 0 : (x)))
/* clang-format on */

#endif
#endif
#endif

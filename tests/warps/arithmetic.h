/* PTX's types, and those of its operations that C has no operator for. */

#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef _Bool pred;
typedef uint8_t u8, b8;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline))

INLINE f32 as_f32(u32 bits) { return (union { u32 bits; f32 value; }){bits}.value; }
INLINE f64 as_f64(u64 bits) { return (union { u64 bits; f64 value; }){bits}.value; }
INLINE u32 bits_of_f32(f32 value) { return (union { f32 value; u32 bits; }){value}.bits; }
INLINE u64 bits_of_f64(f64 value) { return (union { f64 value; u64 bits; }){value}.bits; }

/* A NaN loses to any number, and -0 is below +0. */
static inline f64 least(f64 a, f64 b) {
    if (a == b) return signbit(a) ? a : b;
    return a < b || isnan(b) ? a : b;
}

static inline f64 greatest(f64 a, f64 b) {
    if (a == b) return signbit(a) ? b : a;
    return a > b || isnan(b) ? a : b;
}

static inline s128 clamped(s128 value, s128 lowest, s128 highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

INLINE u64 joined(u32 low, u32 high) { return (u64)high << 32 | low; }

/* -1 where no bit is set. */
INLINE int highest_bit(u64 word) { return word ? 63 - __builtin_clzll(word) : -1; }

INLINE int distance_from_top(int place, int bits) { return place < 0 ? -1 : bits - 1 - place; }

static inline u64 reversed_bits(u64 word) {
    word = (word & 0x5555555555555555) << 1 | (word >> 1 & 0x5555555555555555);
    word = (word & 0x3333333333333333) << 2 | (word >> 2 & 0x3333333333333333);
    word = (word & 0x0F0F0F0F0F0F0F0F) << 4 | (word >> 4 & 0x0F0F0F0F0F0F0F0F);
    return __builtin_bswap64(word);
}

INLINE u64 low_bits(u32 count) { return count < 64 ? (1ULL << count) - 1 : ~0ULL; }

INLINE u64 unsigned_field(u64 word, u32 start, u32 length) {
    return start < 64 ? word >> start & low_bits(length) : 0;
}

INLINE s64 signed_field(s64 word, u32 start, u32 length) {
    if (length == 0) return 0;
    u32 unused = length < 64 ? 64 - length : 0;
    return (s64)((u64)(word >> (start < 64 ? start : 63)) << unused) >> unused;
}

INLINE u64 with_field(u64 field, u64 word, u32 start, u32 length) {
    if (start >= 64) return word;
    u64 covered = low_bits(length) << start;
    return (word & ~covered) | (field << start & covered);
}

/* Each nibble names a byte. Its top bit asks for that byte's sign instead, eight times over. */
static inline u32 pick_bytes(u64 bytes, u32 nibbles) {
    u32 picked = 0;
    for (int place = 0; place < 4; place++, nibbles >>= 4) {
        s8 byte = bytes >> 8 * (nibbles & 7);
        picked |= (u32)(u8)(nibbles & 8 ? byte >> 7 : byte) << 8 * place;
    }
    return picked;
}

static inline u32 look_up_bits(u32 a, u32 b, u32 c, u8 truth_table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        if (truth_table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

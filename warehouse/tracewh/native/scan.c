/* Scan a JSON array of Chrome trace events into numbers. ingestors/chrome/scanning.py says what they mean, and has
 * the reader that is the reference. Whatever is invalid or unusual makes the scan fail, and goes to that reader. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { PH, CAT, NAME, PID, TID, TS, DUR, ARGS_END, FIRST_KEY };
enum { EVENTS, OTHERS, FLOWS, TOKENS };
enum { ABSENT = -1, MOST_DEPTH = 24, MOST_DIGITS = 18, KEY_SLOTS = 128 };
#define ONES UINT64_C(0x0101010101010101)
#define MOST_MICROSECONDS 4000000000000000

typedef struct {
    const uint8_t *start;
    int64_t length;
} Text;

typedef struct {
    const uint8_t *first, *at, *end;
    Text keys[KEY_SLOTS];
    int8_t key_columns[KEY_SLOTS];
    int32_t *token_bounds, *slots, tokens, slot_count;
    uint8_t *args;
    int64_t args_length;
} Scanner;

#define IS(text, word) ((text).length == sizeof(word) - 1 && !memcmp((text).start, word, sizeof(word) - 1))

static inline bool is_space(uint8_t c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t'); }
static inline bool is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }
static inline uint8_t peek(Scanner *s) { return s->at < s->end ? *s->at : 0; }

static inline uint8_t next(Scanner *s) {
    const uint8_t *at = s->at;
    while (at < s->end && is_space(*at)) at++;
    s->at = at;
    return peek(s);
}

/* Eight bytes, the first of them lowest. */
static inline uint64_t word_at(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, 8);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* The top bit of each byte that is below the bound. Only the lowest of them is sure. */
static inline uint64_t below(uint64_t word, uint8_t bound) { return (word - ONES * bound) & ~word & ONES * 128; }
static inline int first_of(uint64_t marks) { return __builtin_ctzll(marks) >> 3; }

static inline bool take(Scanner *s, uint8_t c) { return next(s) == c ? s->at++, true : false; }

static bool skip_escape(Scanner *s) {
    uint8_t c = peek(s);
    if (c != 'u') return c && strchr("\"\\/bfnrt", c) ? s->at++, true : false;
    if (s->end - s->at < 5 || ((s->at[1] | 32) == 'd' && s->at[2] > '7')) return false; /* half of a pair */
    for (int i = 1; i <= 4; i++)
        if (!is_digit(s->at[i]) && (uint8_t)((s->at[i] | 32) - 'a') > 5) return false;
    s->at += 5;
    return true;
}

/* Up to a quote, a backslash or a control character, or nearly to the end. */
static inline void skip_plain(Scanner *s) {
    const uint8_t *at = s->at;
    for (; s->end - at >= 8; at += 8) {
        uint64_t word = word_at(at), marks = below(word ^ ONES * '"', 1) | below(word ^ ONES * '\\', 1) | below(word, 32);
        if (marks) {
            at += first_of(marks);
            break;
        }
    }
    s->at = at;
}

static inline bool skip_string(Scanner *s, bool may_escape) {
    for (s->at++; skip_plain(s), s->at < s->end;) {
        uint8_t c = *s->at++;
        if (c == '"') return true;
        if (c < 32 || (c == '\\' && !(may_escape && skip_escape(s)))) return false;
    }
    return false;
}

static inline bool skip_digits(Scanner *s) {
    const uint8_t *from = s->at, *at = from;
    while (at < s->end && is_digit(*at)) at++;
    s->at = at;
    return at > from;
}

static inline bool skip_number(Scanner *s) {
    if (peek(s) == '-') s->at++;
    if (peek(s) == '0') s->at++;
    else if (!skip_digits(s)) return false;
    if (peek(s) == '.' && (s->at++, !skip_digits(s))) return false;
    if ((peek(s) | 32) != 'e') return true;
    s->at++;
    if (peek(s) == '+' || peek(s) == '-') s->at++;
    return skip_digits(s);
}

static bool skip_word(Scanner *s, const char *word) {
    int64_t length = (int64_t)strlen(word);
    return s->end - s->at >= length && !memcmp(s->at, word, (size_t)length) ? s->at += length, true : false;
}

static inline bool read_key(Scanner *s, Text *key, bool may_escape) {
    if (next(s) != '"') return false;
    key->start = s->at + 1;
    if (!skip_string(s, may_escape)) return false;
    key->length = s->at - 1 - key->start;
    return take(s, ':');
}

static bool skip_value(Scanner *s, int depth) {
    uint8_t c = next(s);
    if (c == '"') return skip_string(s, true);
    if (c == 't' || c == 'f' || c == 'n') return skip_word(s, c == 't' ? "true" : c == 'f' ? "false" : "null");
    if (c != '[' && c != '{') return skip_number(s);
    s->at++;
    if (take(s, c + 2)) return true; /* each closing bracket is two on from its opening one */
    Text key;
    do {
        if (depth >= MOST_DEPTH || (c == '{' && !read_key(s, &key, true)) || !skip_value(s, depth + 1)) return false;
    } while (take(s, ','));
    return take(s, c + 2);
}

static inline bool read_value(Scanner *s, Text *value) {
    uint8_t c = next(s);
    value->start = s->at;
    bool is_valid = c == '"' ? skip_string(s, true) : is_digit(c) ? skip_number(s) : skip_value(s, 0);
    value->length = s->at - value->start;
    return is_valid;
}

static int64_t plain_integer(const uint8_t *digits, int64_t length) {
    int64_t number = 0;
    if (length < 1 || length > MOST_DIGITS) return ABSENT;
    for (int64_t i = 0; i < length; i++) {
        if (!is_digit(digits[i])) return ABSENT;
        number = number * 10 + (digits[i] - '0');
    }
    return number;
}

static inline uint64_t hash_of(Text text) {
    uint64_t hash = (uint64_t)text.length, word = 0;
    for (int64_t i = 0; i + 8 < text.length; i += 8)
        hash = (hash ^ word_at(text.start + i) ^ hash >> 29) * 0x9E3779B97F4A7C15u;
    if (text.length >= 8) word = word_at(text.start + text.length - 8);
    else for (int64_t i = 0; i < text.length; i++) word = word << 8 | text.start[i];
    return ((hash ^ word ^ hash >> 29) * 0x9E3779B97F4A7C15u) >> 32;
}

static bool code_of(Scanner *s, Text value, int64_t *code) {
    *code = plain_integer(value.start, value.length);
    if (*code != ABSENT || !value.length || IS(value, "null")) return true;
    for (uint64_t slot = hash_of(value);; slot++) {
        int32_t *token = &s->slots[slot & (uint64_t)(s->slot_count - 1)];
        if (!*token) {
            if (2 * s->tokens >= s->slot_count) return false;
            s->token_bounds[2 * s->tokens] = (int32_t)(value.start - s->first);
            s->token_bounds[2 * s->tokens + 1] = (int32_t)(value.start - s->first + value.length);
            *token = ++s->tokens;
        }
        const int32_t *bounds = &s->token_bounds[2 * (*token - 1)];
        if (bounds[1] - bounds[0] == value.length && !memcmp(s->first + bounds[0], value.start, (size_t)value.length))
            return *code = -1 - *token, true;
    }
}

/* From microseconds, exactly, with half a nanosecond rounded up. */
static bool nanoseconds_of(Text value, int64_t *time) {
    if (!value.length) return *time = ABSENT, true;
    const uint8_t *point = memchr(value.start, '.', (size_t)value.length), *end = value.start + value.length;
    int64_t whole = plain_integer(value.start, (point ? point : end) - value.start), fraction = 0;
    if (whole == ABSENT || whole > MOST_MICROSECONDS || value.length > 30) return false;
    for (const uint8_t *digit = point ? point + 1 : end; digit < end; digit++)
        if (!is_digit(*digit)) return false;
    for (int i = 1; i <= 4; i++) fraction = fraction * 10 + (point && end - point > i ? point[i] - '0' : 0);
    return *time = whole * 1000 + (fraction + 5) / 10, true;
}

static Text *key_slot(Scanner *s, Text key) {
    for (uint64_t slot = hash_of(key);; slot++) {
        Text *known = &s->keys[slot % KEY_SLOTS];
        if (!known->start || (known->length == key.length && !memcmp(known->start, key.start, (size_t)key.length)))
            return known;
    }
}

static bool read_args(Scanner *s, Text *args, int64_t *row) {
    if (args->length) return false;
    if (next(s) != '{') return read_value(s, args);
    args->start = s->at++;
    if (!take(s, '}')) {
        do {
            Text key, value;
            if (!read_key(s, &key, false) || !read_value(s, &value)) return false;
            Text *known = key_slot(s, key);
            if (known->start && !code_of(s, value, &row[s->key_columns[known - s->keys]])) return false;
        } while (take(s, ','));
        if (!take(s, '}')) return false;
    }
    args->length = s->at - args->start;
    return true;
}

/* Without line breaks and tabs, and without the first six or four spaces of each line. */
static bool copy_args(Scanner *s, Text args) {
    uint8_t *out = s->args + s->args_length;
    for (const uint8_t *at = args.start, *end = at + args.length; args.length && at < end;) {
        if (end - at >= 8 && *at >= ' ') { /* the copy is never ahead of the text, so it has room for all eight */
            uint64_t marks = below(word_at(at), ' ');
            int plain = marks ? first_of(marks) : 8;
            memcpy(out, at, 8);
            out += plain, at += plain;
        } else if (*at >= ' ') {
            *out++ = *at++;
        } else if (*at++ == '\n') {
            int64_t spaces = 0;
            for (; at < end && is_space(*at); at++) {
                if (*at == '\n') return false;
                spaces += *at == ' ';
            }
            for (spaces -= spaces >= 6 ? 6 : spaces >= 4 ? 4 : 0; spaces; spaces--) *out++ = ' ';
        }
    }
    s->args_length = out - s->args;
    return true;
}

/* Text, a whole number or null. */
static bool is_plain_scalar(Text value) {
    bool has_sign = *value.start == '-';
    return *value.start == '"' || *value.start == 'n' ||
           plain_integer(value.start + has_sign, value.length - has_sign) != ABSENT;
}

static bool read_fields(Scanner *s, Text *fields, int64_t *row) {
    if (!take(s, '{')) return false;
    do {
        Text key, value;
        if (!read_key(s, &key, false) || IS(key, "attr")) return false;
        if (IS(key, "args")) {
            if (!read_args(s, &fields[ARGS_END], row)) return false;
            continue;
        }
        if (!read_value(s, &value)) return false;
        int field = IS(key, "ph") ? PH : IS(key, "cat") ? CAT : IS(key, "name") ? NAME : IS(key, "pid") ? PID
                  : IS(key, "tid") ? TID : IS(key, "ts") ? TS : IS(key, "dur") ? DUR : ABSENT;
        if (((field >= PH && field <= TID) || IS(key, "id")) && !is_plain_scalar(value)) return false;
        if (field == PH && (value.length != 3 || *value.start != '"')) return false;
        if (field != ABSENT) fields[field] = value;
    } while (take(s, ','));
    return take(s, '}') && fields[PH].length;
}

static bool read_event(Scanner *s, int64_t width, int64_t *rows, int32_t *others, int64_t *counts) {
    Text fields[FIRST_KEY] = {{0}};
    int64_t *row = rows + counts[EVENTS] * width;
    for (int64_t column = 0; column < width; column++) row[column] = ABSENT;
    const uint8_t *start = (next(s), s->at);
    if (!read_fields(s, fields, row)) return false;
    uint8_t phase = fields[PH].start[1];
    if (strchr("stf", phase)) return counts[FLOWS]++, true;
    if (strchr("BEbeSFMC", phase)) {
        others[2 * counts[OTHERS]] = (int32_t)(start - s->first);
        others[2 * counts[OTHERS]++ + 1] = (int32_t)(s->at - s->first);
        return true;
    }
    for (int field = PH; field <= TID; field++)
        if (!code_of(s, fields[field], &row[field])) return false;
    if (!nanoseconds_of(fields[TS], &row[TS]) || !nanoseconds_of(fields[DUR], &row[DUR])) return false;
    if (!copy_args(s, fields[ARGS_END])) return false;
    row[ARGS_END] = s->args_length;
    return counts[EVENTS]++, true;
}

/* `keys` are fewer than half of KEY_SLOTS, each ended by a zero. `rows` and `others` have room for `most_events`,
 * `args` for all the text, and `token_bounds` for `slot_count` numbers, which is a power of two. */
bool scan_events(const uint8_t *text, int64_t length, const char *keys, int64_t key_count, int64_t most_events,
                 int64_t slot_count, int64_t *rows, int32_t *others, int32_t *token_bounds, uint8_t *args,
                 int64_t *counts) {
    Scanner scanner = {.first = text, .at = text, .end = text + length, .token_bounds = token_bounds, .args = args};
    Scanner *s = &scanner;
    for (int8_t i = 0; i < key_count; i++, keys += strlen(keys) + 1) {
        Text key = {(const uint8_t *)keys, (int64_t)strlen(keys)}, *slot = key_slot(s, key);
        *slot = key;
        s->key_columns[slot - s->keys] = FIRST_KEY + i;
    }
    s->slot_count = (int32_t)slot_count;
    s->slots = calloc((size_t)slot_count, sizeof(int32_t));
    bool is_valid = s->slots && length <= INT32_MAX && take(s, '[');
    while (is_valid) {
        is_valid = counts[EVENTS] + counts[OTHERS] < most_events &&
                   read_event(s, FIRST_KEY + key_count, rows, others, counts);
        if (!take(s, ',')) break;
    }
    free(s->slots);
    counts[TOKENS] = s->tokens;
    return is_valid && take(s, ']') && (next(s), s->at == s->end);
}

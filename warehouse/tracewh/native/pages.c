/* Read rows of a SQLite table straight from its pages; sources/sqlite_pages.py says what the numbers mean. SQLite is
 * the reference: whatever is damaged or unusual makes this fail, and goes there. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { NOTHING, INTEGER, REAL, TEXT, BLOB };
enum { INTERIOR = 5, LEAF = 13, MOST_DEPTH = 20, FILE_HEADER = 100, MOST_VARINT = 9 };

typedef struct {
    const uint8_t *file;
    int64_t pages, page_bytes, usable_bytes, visits_left;
    int64_t low, high, last, rows, most_rows, columns, chosen_left;
    const int64_t *chosen, *places;
    int64_t *values;
    uint8_t *tags;
} Reader;

static inline uint64_t big_endian(const uint8_t *at, int64_t length) {
    uint64_t number = 0;
    while (length--) number = number << 8 | *at++;
    return number;
}

static inline bool varint(const uint8_t **at, const uint8_t *end, int64_t *number) {
    uint64_t bits = 0;
    for (int length = 1; *at < end; length++) {
        uint8_t byte = *(*at)++;
        bits = length == MOST_VARINT ? bits << 8 | byte : bits << 7 | (byte & 127);
        if (length == MOST_VARINT || byte < 128) return *number = (int64_t)bits, true;
    }
    return false;
}

static inline int64_t bytes_of(int64_t type) {
    return type >= 12 ? (type - 12) / 2 : type <= 4 ? type : type == 5 ? 6 : type <= 7 ? 8 : 0;
}

static inline void put(Reader *r, int64_t cell, int64_t type, const uint8_t *at) {
    int64_t length = bytes_of(type);
    r->tags[cell] = type >= 12 ? (type & 1 ? TEXT : BLOB) : type == 7 ? REAL : type ? INTEGER : NOTHING;
    if (type >= 12) r->values[cell] = (at - r->file) << 16 | length;
    else if (!length) r->values[cell] = type == 9;
    else r->values[cell] = (int64_t)(big_endian(at, length) << (64 - 8 * length)) >> (64 - 8 * length);
}

static bool read_record(Reader *r, const uint8_t *start, const uint8_t *end) {
    const uint8_t *types = start;
    int64_t header, type;
    if (!varint(&types, end, &header) || header < types - start || header > end - start) return false;
    const uint8_t *at = start + header;
    for (int64_t column = 0; column < r->columns; column++) {
        if (!varint(&types, start + header, &type) || type < 0 || type == 10 || type == 11) return false;
        if (bytes_of(type) > end - at) return false;
        if (r->places[column] >= 0) put(r, r->places[column] * r->most_rows + r->rows, type, at);
        at += bytes_of(type);
    }
    return types == start + header && at == end;
}

static bool read_row(Reader *r, const uint8_t *at, const uint8_t *end) {
    int64_t length, rowid;
    if (!varint(&at, end, &length) || !varint(&at, end, &rowid) || rowid <= r->last) return false;
    r->last = rowid;
    for (; r->chosen_left && r->low < rowid; r->chosen_left--) r->low = *r->chosen++;
    if (rowid < r->low || rowid > r->high) return true;
    /* A longer record goes on in other pages. */
    if (length < 0 || length > r->usable_bytes - 35 || length > end - at || r->rows == r->most_rows) return false;
    if (!read_record(r, at, at + length)) return false;
    if (r->places[r->columns] >= 0) {
        int64_t cell = r->places[r->columns] * r->most_rows + r->rows;
        r->values[cell] = rowid, r->tags[cell] = INTEGER;
    }
    return r->rows++, true;
}

static bool read_page(Reader *r, int64_t number, int depth) {
    if (number < 2 || number > r->pages || depth > MOST_DEPTH || !r->visits_left--) return false;
    const uint8_t *page = r->file + (number - 1) * r->page_bytes, *end = page + r->usable_bytes;
    int64_t header = *page == LEAF ? 8 : 12, cells = (int64_t)big_endian(page + 3, 2), highest;
    if ((*page != LEAF && *page != INTERIOR) || header + 2 * cells > r->usable_bytes) return false;
    for (int64_t cell = 0; cell < cells; cell++) {
        int64_t offset = (int64_t)big_endian(page + header + 2 * cell, 2);
        if (offset < header + 2 * cells || offset > r->usable_bytes - 4) return false;
        const uint8_t *key = page + offset + 4;
        if (*page == LEAF) {
            if (!read_row(r, page + offset, end)) return false;
            continue;
        }
        if (!varint(&key, end, &highest)) return false;
        if (highest >= r->low && !read_page(r, (int64_t)big_endian(page + offset, 4), depth + 1)) return false;
        if (highest >= r->high) return true;
    }
    return *page == LEAF || read_page(r, (int64_t)big_endian(page + 8, 4), depth + 1);
}

/* How many rows have a rowid from `low` to `high`, or -1. If there are `chosen` rowids, they rise from `low` to `high`,
 * and only they are read. `places` has the row of `values` and `tags` for each column and then for the rowid, or -1 if
 * it is not wanted. Those rows are `most_rows` long. */
int64_t read_table(const uint8_t *file, int64_t length, int64_t root, int64_t low, int64_t high, int64_t chosen_count,
                   const int64_t *chosen, int64_t columns, const int64_t *places, int64_t most_rows, int64_t *values,
                   uint8_t *tags) {
    if (length < FILE_HEADER || big_endian(file + 56, 4) != 1 /* UTF-8 */) return -1;
    int64_t stated = (int64_t)big_endian(file + 16, 2), page_bytes = stated == 1 ? 65536 : stated;
    if (page_bytes < 512) return -1;
    Reader reader = {file, length / page_bytes, page_bytes, page_bytes - file[20], length / page_bytes,
                     low, high, INT64_MIN, 0, most_rows, columns, chosen_count, chosen, places, values, tags};
    return read_page(&reader, root, 0) ? reader.rows : -1;
}

/* Copy the texts or blobs that these values stand for, end to end. */
void gather_bytes(const uint8_t *file, int64_t rows, const int64_t *values, uint8_t *out) {
    for (; rows--; out += *values++ & 65535) memcpy(out, file + (*values >> 16), (size_t)(*values & 65535));
}

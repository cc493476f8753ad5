/* Feed the reader of pages damaged copies of a SQLite file whose second page is the root of a table of four columns.
 * Usage: fuzz_pages SEED ROUNDS. It prints how many copies were taken as valid. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t read_table(const uint8_t *, int64_t, int64_t, int64_t, int64_t, int64_t, const int64_t *, int64_t,
                   const int64_t *, int64_t, int64_t *, uint8_t *);

static const int64_t PLACES[] = {1, -1, 0, 2, 3};
static const uint8_t TELLING[] = {0, 1, 2, 5, 7, 13, 127, 128, 255};

/* Whether each text and blob lies within the file. */
static int is_inside(const int64_t *values, const uint8_t *tags, int64_t rows, int64_t length) {
    for (int64_t row = 0; row < rows; row++)
        if (tags[row] >= 3 && (values[row] >> 16) + (values[row] & 65535) > length) return 0;
    return 1;
}

int main(int count, char **arguments) {
    static uint8_t seed[1 << 16];
    FILE *file = count == 3 ? fopen(arguments[1], "rb") : NULL;
    if (!file) return 2;
    size_t whole = fread(seed, 1, sizeof seed, file);
    int taken = 0;
    fclose(file);
    for (int round = atoi(arguments[2]); round; round--) {
        size_t length = rand() % 8 ? whole : 1 + (size_t)rand() % whole, most = 1 + (size_t)rand() % 400;
        uint8_t *copy = memcpy(malloc(length), seed, length), *tags = malloc(4 * most);
        int64_t *values = malloc(4 * most * sizeof *values), low = rand() % 100, high = low + rand() % 300;
        int64_t chosen[] = {low, (low + high) / 2, high};
        for (int edits = rand() % 6; edits; edits--) { /* half of them in a page's header */
            size_t at = (size_t)rand() % length;
            at = rand() % 2 ? at : (at / 512 * 512 + (size_t)rand() % 24) % length;
            copy[at] = rand() % 2 ? TELLING[(size_t)rand() % sizeof TELLING] : (uint8_t)rand();
        }
        int64_t rows = read_table(copy, (int64_t)length, 2, low, high, rand() % 2 * 3, chosen, 4, PLACES, (int64_t)most,
                                  values, tags);
        for (size_t place = 0; place < 4; place++)
            if (!is_inside(values + place * most, tags + place * most, rows, (int64_t)length)) return 1;
        taken += rows >= 0;
        free(copy), free(values), free(tags);
    }
    return printf("%d\n", taken) < 0;
}

/* derive/nesting.py says what this does, and has it in numpy too. */
#include <stdint.h>

void find_containers(int64_t ranges, const int64_t *thread, const int64_t *end, int64_t *parent) {
    for (int64_t range = 0; range < ranges; range++) {
        int64_t around = range && thread[range] == thread[range - 1] ? range - 1 : -1;
        while (around >= 0 && end[around] < end[range]) around = parent[around];
        parent[range] = around;
    }
}

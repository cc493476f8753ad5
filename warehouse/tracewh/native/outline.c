/* ingestors/rocprof/json_outline.py says what this does, and has it in numpy too. */
#include <stdint.h>

enum { DEPTH, IN_STRING, CUT, END };

void scan_outline(const uint8_t *text, int64_t length, int64_t *state) {
    static const int8_t marks[256] = {['"'] = 2, ['['] = 1, ['{'] = 1, [']'] = -1, ['}'] = -1};
    int64_t depth = state[DEPTH], in_string = state[IN_STRING], cut = 0, at = 0;
    for (state[END] = 0; at < length;) {
        int mark = marks[text[at++]];
        if (!mark) continue;
        if (mark == 2) in_string ^= 1;
        else if (!in_string && (depth += mark) <= 1 && mark < 0) {
            if (!depth) {
                state[END] = at;
                break;
            }
            cut = at;
        }
    }
    state[DEPTH] = depth, state[IN_STRING] = in_string, state[CUT] = cut;
}

/* compare/levels.py says what this does, and has it in numpy too. */
#include <stdint.h>

enum { PENALTY, CAP };

static inline double cost(double value, double level, double cap) {
    double distance = value > level ? value - level : level - value;
    return distance < cap ? distance : cap;
}

void fit_levels(int64_t length, const double *values, int64_t levels, const double *candidates, int64_t least_runs,
                const double *settings, double *best, double *at_level, int64_t *since, int64_t *last_start) {
    for (int64_t end = least_runs; end <= length; end++) {
        int64_t start = end - least_runs, chosen = 0;
        for (int64_t level = 0; level < levels; level++) {
            double staying = at_level[level] + cost(values[end - 1], candidates[level], settings[CAP]), changing = 0;
            for (int64_t run = start; run < end; run++) changing += cost(values[run], candidates[level], settings[CAP]);
            changing += best[start] + settings[PENALTY];
            if (changing < staying - 1e-9) since[level] = start;
            at_level[level] = changing < staying ? changing : staying;
            if (at_level[level] < at_level[chosen]) chosen = level;
        }
        best[end] = at_level[chosen], last_start[end] = since[chosen];
    }
}

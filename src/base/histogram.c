#include "base/histogram.h"

const int64_t histogram_bounds_us[HISTOGRAM_BOUNDS] = {
    100, 250, 500, 1000, 2500, 5000, 10000, 25000, 100000, 250000, 1000000, 10000000};

void histogram_add(struct histogram *histogram, int64_t time_us)
{
    int bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && time_us > histogram_bounds_us[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_us += time_us;
}

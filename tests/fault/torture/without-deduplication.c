/* Breaks the broker, for the checker to catch: a batch that is sent again is stored again. */
#include "log/producers.h"

__typeof__(producers_check) true_check __asm__("__real_producers_check");
__typeof__(producers_check) fake_check __asm__("__wrap_producers_check");

enum kafka_error fake_check(const struct producers *producers, const struct batch *batch,
                            const struct producer_batch **original)
{
    enum kafka_error code = true_check(producers, batch, original);
    *original = NULL;
    return code;
}

/* A broker that has lost the coordinator cannot tell by itself whether that is away, or has given
 * it up for dead and chosen other leaders. So it asks the other brokers in turn. Once one knows it
 * for dead it is in exile, until it has registered again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct broker;
struct request;

/* Zeroed is ready. */
struct exile {
    bool known;
    int32_t ticks; /* since the link was last up */
    int32_t turn;
};

void exile_tick(struct broker *broker);

/* For a request that asks who leads. In exile it closes the connection and returns true: every
 * client then asks another broker, which an error would not make it do. */
bool exile_turns_away(struct request *request);

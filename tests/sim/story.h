/* Short words for tests that tell a story about partition 0 of the topic "t". */
#pragma once

#include "sim/requests.h"

/* Three brokers and a coordinator, which moves no leader back by itself. */
void story_begin(uint64_t seed, struct broker_set replicas, const char *topic_settings);

/* As the coordinator has it. */
const struct cluster_partition *story_state(void);

struct log *story_log(int32_t broker);

/* Whether the broker leads, and knows all that the coordinator does. */
bool story_leads(int32_t broker);

void story_kill(int32_t broker);    /* returns once the coordinator knows */
void story_start(int32_t broker);   /* returns once it has registered */
void story_stop(struct node *node); /* returns once it has exited */

/* Keeps what the broker sends from the other brokers. */
void story_mute(int32_t broker);

/* One value of that many bytes. */
const char *story_large_value(size_t size);

/* Writes with acks=1. */
void story_write_alone(int32_t broker, const char *values);

/* Lifts all blocks, starts what is down, checks that each replica comes to hold just these values,
 * and ends the fleet. */
void story_end(const char *values);

#define PRODUCED(pending) ONLY_ANSWER(produce, caller_await(pending))
#define CHECK_SET(set, text) CHECK_TEXT(slice_text(fleet_format_set(&(set))), text)

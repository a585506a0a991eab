/* The traps of replication, each as the story that is told of it. */
#include "sim/requests.h"

SEEDED_TEST(acknowledged_records_outlive_their_leader, 3)
{
    fleet_begin(seed, (struct fleet_plan){.brokers = 3, .coordinators = 1 + seed % 2});
    ask_create((struct topic_plan){.name = "t", .assigned = BROKERS(1, 2, 3)});
    ask_write("a b");
    node_lose_power(fleet_broker(1));
    AWAIT(fleet_partition("t", 0)->leader == 2);
    ask_write("c");
    CHECK_TEXT(slice_text(ask_values(2)), "a b c");
    fleet_end();
}

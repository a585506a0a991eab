/* The broker as its own files see it. */
#pragma once

#include "broker/accounts.h"
#include "broker/broker.h"
#include "broker/exile.h"
#include "broker/identity.h"
#include "broker/meters.h"
#include "broker/quota.h"
#include "broker/throttle.h"
#include "cluster/cluster.h"
#include "log/store.h"
#include "net/channel.h"

/* Waits that need not be exact are counted in ticks, and so need no timer or look at the clock. */
#define BROKER_TICK_MS 250
#define BROKER_TICKS(time_ms) ((time_ms) / BROKER_TICK_MS)

/* The stages of stopping follow each other in this order. */
enum broker_stage {
    STAGE_JOINING,
    STAGE_SERVING,
    STAGE_DRAINING,     /* takes no more records, and finishes those that it has */
    STAGE_HANDING_OVER, /* waits for the coordinator to move its leaderships */
    STAGE_LINGERING,    /* lets clients hear of the new leaders */
    STAGE_CLOSING,      /* waits for requests that workers hold */
    STAGE_SAVING,
};

struct broker {
    struct loop *loop;
    struct broker_options options;
    struct config config; /* for the settings of one broker; the cluster has the others */
    struct settings cluster_settings; /* for its own coordinator */
    enum broker_stage stage;

    int lock;
    struct identity identity;
    struct uuid process_id;
    struct address address; /* as advertised */
    int64_t epoch;          /* of its registration */
    int64_t producer_ids_given;

    struct cluster cluster; /* as remembered, until it has registered */
    struct store *store;
    struct service *service; /* its own coordinator, or NULL */
    struct link *link;
    struct exile exile;
    struct listener *listener;
    struct channel_events client_events;

    struct list peers;
    struct quota quota;
    struct accounts accounts;
    struct list partitions;
    struct list copiers;
    struct list couriers;
    int32_t errands_open;
    struct throttle throttles[THROTTLE_SIDES];
    struct list hosts;
    struct list waiting_tickets;
    int32_t partitions_opening; /* whose new logs are not ready yet */
    struct list after_opening;  /* tasks that wait for those */
    bool remembered_nothing;    /* at the start */

    struct timer tick;
    bool was_busy; /* since the last tick */
    int idle_ticks;

    struct meters meters;
    struct hush client_faults;
    struct hush disk_faults;
    struct hush copy_faults;

    struct timer stop_timer;
    int64_t stage_until_ms;
    int parts_closing;
    loop_callback *stopped;
    void *stopped_owner;
};

void broker_fail(struct broker *broker, const struct error *error);

/* One that no broker has given out before. */
int64_t broker_take_producer_id(struct broker *broker);

/* The link has registered, and `broker->cluster` is the coordinator's. */
void broker_registered(struct broker *broker);

#include "broker/exile.h"

#include "base/notice.h"
#include "broker/courier.h"
#include "broker/link.h"
#include "cluster/messages.h"

#define INQUIRY_TICKS BROKER_TICKS(500)

struct inquiry {
    struct errand errand;
    struct inquire_request request;
    struct inquire_response response;
    struct arena arena;
    int32_t to;
};

void exile_serve(struct errand *errand)
{
    const struct inquire_request *request = errand->request;
    const struct cluster *cluster = &errand->broker->cluster;
    ((struct inquire_response *)errand->response)->given_up =
        cluster->version > request->known_version &&
        cluster_broker_state(cluster, request->broker_id) == BROKER_DEAD;
    errand_answer(errand);
}

static void on_answer(struct errand *errand, bool answered)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    struct broker *broker = errand->broker;
    if (answered && inquiry->response.given_up && !broker->exile.known &&
        broker->cluster.version == inquiry->request.known_version) {
        broker->exile.known = true;
        notice("broker %d says that the coordinator has given this broker up; clients are sent "
               "away until it can be reached again",
               inquiry->to);
    }
    arena_free(&inquiry->arena);
    memory_free(inquiry);
}

static void inquire(struct broker *broker, int32_t to)
{
    struct inquiry *inquiry = MEMORY_NEW(struct inquiry);
    *inquiry = (struct inquiry){.errand = {.api = &inquire_api,
                                           .request = &inquiry->request,
                                           .response = &inquiry->response,
                                           .arena = &inquiry->arena,
                                           .done = on_answer},
                                .request = {broker->identity.broker_id, broker->cluster.version},
                                .to = to};
    courier_send(broker, to, &inquiry->errand);
}

void exile_tick(struct broker *broker)
{
    struct exile *exile = &broker->exile;
    if (link_is_up(broker->link))
        *exile = (struct exile){0};
    else if (broker->stage == STAGE_SERVING && !exile->known && ++exile->ticks % INQUIRY_TICKS == 0)
        inquire(broker,
                broker->cluster.brokers.items[exile->turn++ % broker->cluster.brokers.count].id);
}

bool exile_turns_away(struct request *request)
{
    bool exiled = request->broker->exile.known && !link_is_up(request->broker->link);
    if (exiled)
        request_drop(request, true);
    return exiled;
}

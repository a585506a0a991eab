#include "cli/denial.h"

#include "cli/session.h"
#include "cluster/shippers.h"

#include <ctype.h>

#define LEAD "; to allow it, an administrator runs: "

/* So that the line can be pasted into a shell, whatever a name holds. */
static void put_word(struct buffer *line, const char *before, struct slice word)
{
    bool bare = word.size > 0;
    for (size_t i = 0; i < word.size; i++)
        bare = bare && (isalnum(word.data[i]) || strchr("._-@", word.data[i]));
    buffer_printf(line, "%s%s", before, bare ? "" : "'");
    for (size_t i = 0; i < word.size; i++)
        buffer_append(line,
                      word.data[i] == '\'' ? slice_text("'\\''") : slice_make(word.data + i, 1));
    buffer_printf(line, "%s", bare ? "" : "'");
}

static bool has_star(struct slice name)
{
    return name.size > 0 && memchr(name.data, '*', name.size);
}

void denial_advise(struct grant grant, struct error *error)
{
    enum kafka_error denial = call_denial(error);
    if (denial == KAFKA_NONE)
        return;
    /* A producer meets this one when it may write to no topic at all. Others that do not set out
     * to change the cluster have only looked at it. */
    if (denial == KAFKA_CLUSTER_AUTHORIZATION_FAILED && grant.job != GRANT_PRODUCE &&
        !(grant.job == GRANT_ADMIN && slice_is(grant.topic, "*")))
        grant = (struct grant){.job = GRANT_DESCRIBE, .topic = slice_text("*")};
    struct slice user = slice_text(session_user());
    /* mq-auth would take these for patterns, and allow more than was asked for. */
    if (slice_is(user, "*") || has_star(grant.group) || has_star(grant.shipper))
        return;
    struct buffer line = {0};
    bool dashed = (user.size > 0 && user.data[0] == '-') ||
                  (grant.topic.size > 0 && grant.topic.data[0] == '-');
    struct buffer options = {0};
    if (grant.group.data)
        put_word(&options, " --group ", grant.group);
    if (grant.shipper.data)
        put_word(&options, " --resume ", grant.shipper);
    buffer_printf(&line, "mq-auth allow%s%s", dashed ? buffer_text(&options) : "",
                  dashed ? " --" : "");
    put_word(&line, " ", user);
    buffer_printf(&line, " %s", grant_job_name(grant.job));
    put_word(&line, " ", grant.topic);
    buffer_printf(&line, "%s", dashed ? "" : buffer_text(&options));

    /* Half a command could allow more than the whole. */
    size_t used = strlen(error->message);
    const char *lead = strstr(error->message, LEAD) ? "; " : LEAD;
    const char *said = strstr(error->message, buffer_text(&line));
    bool repeats = said && (said[line.size] == '\0' || said[line.size] == ';');
    if (!repeats && used + strlen(lead) + line.size < sizeof error->message)
        stpcpy(stpcpy(error->message + used, lead), buffer_text(&line));
    buffer_free(&options);
    buffer_free(&line);
}

void denial_advise_each(enum grant_job job, struct operands topics, const char *group,
                        struct error *error)
{
    /* To manage "*" is also to manage the cluster and its users. */
    const char *all = job == GRANT_ADMIN ? "TOPIC" : "*";
    for (int32_t i = 0; i < MAX(topics.count, 1); i++)
        denial_advise((struct grant){.job = job,
                                     .topic = slice_text(topics.count > 0 ? topics.items[i] : all),
                                     .group = slice_text(group)},
                      error);
}

static void advise_on(enum grant_job job, const char *topic, struct error *error)
{
    denial_advise((struct grant){.job = job, .topic = slice_text(topic)}, error);
}

/* In what follows, a command that is not named gets the least. */
static bool is_among(const char *command, const char *names)
{
    for (struct slice rest = slice_text(names), name; slice_split(&rest, ' ', &name);)
        if (slice_is(name, command))
            return true;
    return false;
}

void denial_advise_topic_admin(const char *command, struct operands topics, struct error *error)
{
    enum grant_job job = is_among(command, "create")              ? GRANT_PRODUCE
                         : is_among(command, "alter delete trim") ? GRANT_ADMIN
                                                                  : GRANT_DESCRIBE;
    denial_advise_each(job, topics, NULL, error);
}

void denial_advise_positions(const char *command, struct operands operands, struct error *error)
{
    const char *first = operands.count > 0 ? operands.items[0] : NULL;
    bool has_topic = operands.count > 1 && is_among(command, "reset delete");
    if (first == NULL || is_among(command, "range"))
        advise_on(GRANT_DESCRIBE, first ? first : "*", error);
    else
        denial_advise((struct grant){.job = is_among(command, "reset import delete")
                                                ? GRANT_CONSUME
                                                : GRANT_DESCRIBE,
                                     .topic = slice_text(has_topic ? operands.items[1] : "TOPIC"),
                                     .group = slice_text(first)},
                      error);
}

void denial_advise_cluster_admin(const char *command, struct operands operands, struct error *error)
{
    bool of_source = is_among(command, "mirror") && strncmp(error->message, "source", 6) == 0;
    if (of_source || is_among(command, "verify"))
        denial_advise_each(GRANT_CONSUME, operands, NULL, error);
    if (of_source) {
        advise_on(GRANT_CONSUME, SHIPPERS_TOPIC, error);
        advise_on(GRANT_DESCRIBE, "*", error);
    } else if (is_among(command, "promote")) {
        denial_advise_each(GRANT_ADMIN, operands, NULL, error);
    } else if (!is_among(command, "verify")) {
        bool changes = is_among(command, "apply throttle cancel forget elect mirror "
                                         "allow deny revoke add passwd delete");
        advise_on(changes ? GRANT_ADMIN : GRANT_DESCRIBE, "*", error);
    }
}

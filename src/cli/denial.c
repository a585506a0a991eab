#include "cli/denial.h"

#include "cli/session.h"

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
    /* A producer meets this one when it may write to no topic at all. */
    if (denial == KAFKA_CLUSTER_AUTHORIZATION_FAILED && grant.job != GRANT_PRODUCE)
        grant = (struct grant){.job = GRANT_ADMIN, .topic = slice_text("*")};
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
    bool repeats =
        used >= line.size && strcmp(error->message + used - line.size, buffer_text(&line)) == 0;
    if (!repeats && used + strlen(lead) + line.size < sizeof error->message)
        stpcpy(stpcpy(error->message + used, lead), buffer_text(&line));
    buffer_free(&options);
    buffer_free(&line);
}

void denial_advise_each(enum grant_job job, struct operands topics, const char *group,
                        struct error *error)
{
    for (int32_t i = 0; i < MAX(topics.count, 1); i++)
        denial_advise((struct grant){.job = job,
                                     .topic = slice_text(topics.count > 0 ? topics.items[i] : "*"),
                                     .group = slice_text(group)},
                      error);
}

void denial_advise_topic_admin(const char *command, struct operands topics, struct error *error)
{
    bool looks = strcmp(command, "describe") == 0 || strcmp(command, "watch") == 0;
    bool as_producer = strcmp(command, "create") == 0 || strcmp(command, "config") == 0;
    enum grant_job job = as_producer ? GRANT_PRODUCE : GRANT_ADMIN;
    denial_advise_each(looks ? GRANT_CONSUME : job, topics, NULL, error);
}

void denial_advise_cluster_admin(const char *command, struct operands operands, struct error *error)
{
    (void)command, (void)operands;
    denial_advise_each(GRANT_ADMIN, (struct operands){0}, NULL, error);
}

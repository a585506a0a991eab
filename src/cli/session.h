/* The options by which every tool finds its cluster, and the settings file behind them. */
#pragma once

#include "cli/command.h"
#include "cli/settings.h"
#include "client/client.h"

extern struct option_group session_settings; /* which the file can set too */
extern struct option_group session_file_options;

/* For a command's `groups`. */
#define SESSION_OPTIONS &session_settings, &session_file_options

/* A client for client_destroy(). With `outlast` it waits for the end of any outage. */
struct client *session_open(bool outlast, struct error *error);

/* Afterwards, a client of another cluster on the same loop: the one at `brokers`, or the one that
 * the settings file's `profile` describes. Destroy it first. */
struct client *session_open_other(const struct client *first, const char *brokers,
                                  const char *profile, struct error *error);

/* Goes through the settings file, if there is one, as far as it can be read. */
void session_visit_file(settings_visitor *visit, void *owner);

/* Whom a cluster takes this tool for: the first cluster, unless another is spoken of. */
const char *session_user(void);
void session_speak_of(const struct client *client);

typedef bool session_action(struct client *client, struct operands operands, struct error *error);

/* Calls the action with a client. */
bool session_run(session_action *action, struct operands operands, struct error *error);

/* Defines run_ACTION, for a command's `run`. */
#define SESSION_COMMAND(action)                                                                    \
    static bool run_##action(struct operands operands, struct error *error)                        \
    {                                                                                              \
        return session_run(action, operands, error);                                               \
    }

/* Reads a group's name, which goes into a `const char *`. */
option_parser option_parse_group;

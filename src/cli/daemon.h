/* What the two daemons share: their common options, the settings file, signals,
 * and saying that they are ready. */
#pragma once

#include "base/file.h"
#include "base/loop.h"
#include "cli/complete.h"
#include "cli/exporter.h"
#include "cluster/config.h"
#include "net/security.h"
#include "net/tls.h"

struct daemon_settings {
    const char *directory;
    const char *listen;
    const char *metrics;
    bool metrics_names;
    const char *config;
    struct option_list sets;
    int32_t ready_fd;
    bool recover;
    bool insecure;
    struct tls_files tls;
};

extern struct daemon_settings daemon_settings;
extern struct option_group daemon_options;
extern struct option_group daemon_certificate_options; /* for one that serves clients */

struct daemon {
    struct loop *loop;
    struct settings settings; /* from the file and --set */
    struct path directory;
    struct address listen;
    struct security security;
    struct exporter exporter; /* set its `gather` */

    /* Must end with daemon_stopped(). */
    void (*stop)(struct daemon *daemon);

    struct arena arena;
    struct task stop_task;
    struct timer patience;
    struct uv_signal_s *signals;
    bool stopping;
    bool failed;
    struct error failure;
};

/* Reads the settings file into the options, `own` among them, and makes the loop. */
bool daemon_open(struct daemon *daemon, struct option_group *own, int32_t default_port,
                 struct error *error);

/* Sets `directory`: --dir, or else `subdirectory` of the user's data directory. */
bool daemon_choose_directory(struct daemon *daemon, const char *subdirectory, struct error *error);

/* Where it listens. Nobody can connect to "every address", so that becomes the machine's name. */
struct address daemon_address(const struct daemon *daemon);

/* Listens at --metrics, if that was given. Call it before anything is changed on disk. */
bool daemon_open_metrics(struct daemon *daemon, struct error *error);

/* Runs until it has stopped, by a signal or a failure, and frees it. */
bool daemon_run(struct daemon *daemon, struct error *error);

/* After a failure of daemon_open(), or in place of daemon_run(). */
void daemon_free(struct daemon *daemon);

/* For a program's `suggest`: the keys of --set. */
void daemon_suggest(struct completion *completion, struct slice placeholder);

/* These have the form of callbacks whose owner is the daemon. */
void daemon_ready(void *daemon, const struct address *address);
void daemon_failed(void *daemon, const struct error *error);
void daemon_stopped(void *daemon);

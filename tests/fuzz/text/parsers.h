/* The parts of text_fuzz.c that have files of their own. Each takes any bytes. */
#pragma once

#include "base/file.h"
#include "fuzz/fuzz.h"

void try_splitting(struct slice text);
void try_gzip(struct slice text);
void try_zstd(struct slice text);
void try_lz4(struct slice text);
void try_frames(struct slice text);

void try_command_line(struct slice text);

void try_etcd_answers(struct slice text);
void try_etcd_head(struct slice text);

/* An open file of the machine's own, for what does not read through the simulated disk. */
int make_file(struct slice text, struct path *path);

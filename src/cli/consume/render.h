/* From a record to what is printed for it: text by a format, or a line of JSON. */
#pragma once

#include "cli/consume/output.h"
#include "cli/datum.h"
#include "client/span.h"
#include "record/record.h"

/* Fill in the first block and zero the rest. Unless `json` is set, add the format. */
struct render {
    struct output *output;
    enum datum_type key_type;
    enum datum_type value_type;
    bool json;

    ARRAY(struct render_step {
        char token;         /* the letter after a %, or 0 */
        struct buffer text; /* what follows it */
    }) steps;
    struct buffer json_prefix; /* what the records of `json_span` begin with */
    struct span json_span;
    struct buffer scratch;
};

/* Adds kcat's tokens, %s %S %R %k %K %t %p %o %T %h and %%, and backslash escapes. */
bool render_add_format(struct render *render, const char *format, struct error *error);

/* Adds bytes that stand for themselves. */
void render_add_text(struct render *render, struct slice text);

/* The delimiter, if a record is printed as its bare value and that one byte; else -1. */
int render_bare_delimiter(const struct render *render);

/* It fails, having printed nothing, if the key or the value is not of its type. */
bool render_record(struct render *render, const struct span *span, const struct record *record,
                   struct error *error);

void render_free(struct render *render);

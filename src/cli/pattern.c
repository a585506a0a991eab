#include "cli/pattern.h"

#include "cli/block.h"

/* Each of these takes a compiled pattern at an opening mark, and returns what follows the closing
 * one. */

static const char *skip_bracket(const char *at)
{
    at += at[1] == '^' ? 2 : 1;
    for (at += *at == ']'; *at != ']'; at++)
        if (at[0] == '[' && strchr(":.=", at[1]))
            at = strstr(at + 2, (char[]){at[1], ']', '\0'}) + 1;
    return at + 1;
}

static const char *skip_group(const char *at)
{
    for (at++; *at != ')';)
        at = *at == '('   ? skip_group(at)
             : *at == '[' ? skip_bracket(at)
                          : at + (*at == '\\' ? 2 : 1);
    return at + 1;
}

static const char *skip_special(const char *at)
{
    return *at == '['    ? skip_bracket(at)
           : *at == '('  ? skip_group(at)
           : *at == '{'  ? strchr(at, '}') + 1
           : *at == '\\' ? at + 2
                         : at + 1;
}

/* Finds the longest run of plain characters in one branch, and returns the branch's end. */
static const char *study_branch(struct pattern *pattern, const char *at, struct buffer *longest)
{
    static const char marks[] = ".[]()*+?{}|^$\\";
    struct buffer run = {0};
    while (*at && *at != '|') {
        bool escaped = at[0] == '\\' && strchr(marks, at[1]);
        const char *next = at + (escaped ? 2 : 1);
        bool repeated = *next && strchr("*+?{", *next);
        bool plain = escaped || !strchr(marks, *at);
        if (plain && !repeated) {
            buffer_put_byte(&run, (uint8_t)next[-1]);
        } else {
            pattern->only_literals = false;
            run.size = 0;
        }
        if (run.size > longest->size) {
            longest->size = 0;
            buffer_append(longest, buffer_slice(&run));
        }
        at = plain ? next : skip_special(at);
    }
    buffer_free(&run);
    return at;
}

static void forget_literals(struct pattern *pattern)
{
    ARRAY_EACH (literal, pattern->literals)
        buffer_free(literal);
    ARRAY_FREE(pattern->literals);
    pattern->only_literals = false;
}

bool pattern_compile(struct pattern *pattern, const char *text, struct error *error)
{
    *pattern = (struct pattern){.only_literals = true};
    int status = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
    if (status != 0) {
        char why[128];
        regerror(status, &pattern->regex, why, sizeof why);
        return error_set(error, ERROR_USAGE, "'%s' is not a regular expression: %s", text, why);
    }
    for (const char *at = text;; at++) {
        struct buffer *literal = ARRAY_PUSH(pattern->literals);
        at = study_branch(pattern, at, literal);
        if (literal->size == 0)
            forget_literals(pattern);
        if (*at == '\0' || pattern->literals.count == 0)
            return true;
    }
}

void pattern_free(struct pattern *pattern)
{
    regfree(&pattern->regex);
    forget_literals(pattern);
}

/* memmem() spends longer on its tables than a log line takes to search. This
 * looks for the first and the last byte at 16 places at once. */
static bool contains(struct slice text, struct slice literal)
{
    size_t reach = literal.size - 1;
    if (text.size < reach + sizeof(block))
        return memmem(text.data, text.size, literal.data, literal.size) != NULL;
    int8_t head = (int8_t)literal.data[0];
    int8_t tail = (int8_t)literal.data[reach];
    size_t last = text.size - reach - sizeof(block);
    for (size_t at = 0;; at = MIN(at + sizeof(block), last)) {
        uint32_t hits = block_bits((block_load(text.data + at) == head) &
                                   (block_load(text.data + at + reach) == tail));
        for (; hits != 0; hits &= hits - 1)
            if (memcmp(text.data + at + __builtin_ctz(hits), literal.data, literal.size) == 0)
                return true;
        if (at == last)
            return false;
    }
}

bool pattern_matches(const struct pattern *pattern, struct slice text)
{
    if (text.data == NULL)
        text = slice_text("");
    bool possible = pattern->literals.count == 0;
    ARRAY_EACH (literal, pattern->literals)
        possible = possible || contains(text, buffer_slice(literal));
    if (!possible || pattern->only_literals)
        return possible;
    /* Unlike regexec(), this takes a length, and the text has no NUL at its end. */
    regoff_t size = (regoff_t)text.size;
    return re_search((regex_t *)&pattern->regex, (const char *)text.data, size, 0, size, NULL) >= 0;
}

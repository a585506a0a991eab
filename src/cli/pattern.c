#include "cli/pattern.h"

#include "base/clock.h"
#include "cli/block.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

/* PCRE2 gives up after so many steps back from one starting place. Its steps forward can be
 * quadratic too, so after each stretch of places it must have kept up with the C library. */
#define STEPS_MAX 10000
#define STRETCH_BYTES 256
#define SWEPT_BYTES_PER_MS (64 * KIB)

static const char marks[] = ".[]()*+?{}|^$\\";

static bool is_repeat(char mark)
{
    return mark && strchr("*+?{", mark);
}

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

static const char *skip_token(const char *at)
{
    return *at == '(' ? at + 1 : skip_special(at);
}

/* Finds the longest run of plain characters in one branch, and returns the branch's end. */
static const char *study_branch(struct pattern *pattern, const char *at, struct buffer *longest)
{
    struct buffer run = {0};
    while (*at && *at != '|') {
        bool escaped = at[0] == '\\' && strchr(marks, at[1]);
        const char *next = at + (escaped ? 2 : 1);
        bool plain = escaped || !strchr(marks, *at);
        if (plain && !is_repeat(*next)) {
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

/* Returns NULL, or what is wrong. As for grep, and unlike with regcomp(), a dot matches NUL. */
static const char *compile_posix(regex_t *regex, struct slice text)
{
    *regex = (regex_t){.fastmap = malloc(256)}; /* optional, and for regfree() to free */
    re_set_syntax((RE_SYNTAX_POSIX_EXTENDED & ~RE_DOT_NOT_NULL) | RE_NO_SUB);
    const char *why = re_compile_pattern((const char *)text.data, text.size, regex);
    regex->newline_anchor = false;
    if (why)
        regfree(regex);
    return why;
}

/* Spells out the bytes that an atom matches, by asking the C library about each. */
static void translate_set(struct slice atom, struct buffer *out)
{
    regex_t regex;
    if (compile_posix(&regex, atom))
        abort();
    buffer_put_byte(out, '[');
    for (int byte = 0; byte < 256; byte++)
        if (re_match(&regex, &(char){(char)byte}, 1, 0, NULL) == 1)
            buffer_printf(out, "\\x%02x", byte);
    buffer_put_byte(out, ']');
    regfree(&regex);
}

static void translate_token(struct slice token, struct buffer *out)
{
    static const char *const spellings[][2] = {
        {"(", "(?:"},   {"^", "\\A"},          {"$", "\\z"},
        {"\\`", "\\A"}, {"\\'", "\\z"},        {"\\b", "\\b"},
        {"\\B", "\\B"}, {"\\<", "\\b(?=\\w)"}, {"\\>", "\\b(?<=\\w)"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (slice_is(token, spellings[i][0])) {
            buffer_append(out, slice_text(spellings[i][1]));
            return;
        }
    if (token.data[0] == '{') /* PCRE2 has no {,N} */
        buffer_printf(out, "{0%.*s", SLICE_PRINT(slice_after(token, 1)));
    else if (token.size > 1)
        translate_set(token, out);
    else if (strchr(marks, token.data[0]))
        buffer_append(out, token);
    else
        buffer_printf(out, "\\x%02x", token.data[0]);
}

/* It declines repeats of repeats, which mean something else to PCRE2. */
static bool translate(const char *text, struct buffer *out)
{
    for (const char *at = text, *next; *at; at = next) {
        next = skip_token(at);
        if ((is_repeat(*at) && is_repeat(*next)) ||
            (*at == '{' && at + 1 + strspn(at + 1, "0123456789,") != next - 1))
            return false;
        translate_token(slice_make(at, (size_t)(next - at)), out);
    }
    return true;
}

static bool refers_back(const char *text)
{
    for (const char *at = text; *at; at = skip_token(at))
        if (at[0] == '\\' && strchr("123456789", at[1]))
            return true;
    return false;
}

/* Puts `lead` before each branch. Left as they are, a ^ or $ that is not at an end of the match
 * would hold beside any newline. */
static const char *compile_with_lead(regex_t *regex, const char *text, const char *lead)
{
    struct buffer source = {0};
    buffer_append(&source, slice_text(lead));
    int depth = 0;
    for (const char *at = text, *next; *at; at = next) {
        next = skip_token(at);
        depth += (*at == '(') - (*at == ')' && depth > 0);
        buffer_append(&source, *at == '^'   ? slice_text("\\`")
                               : *at == '$' ? slice_text("\\'")
                                            : slice_make(at, (size_t)(next - at)));
        if (*at == '|' && depth == 0)
            buffer_append(&source, slice_text(lead));
    }
    const char *why = compile_posix(regex, buffer_slice(&source));
    buffer_free(&source);
    return why;
}

static void compile_code(struct pattern *pattern, const char *text)
{
    struct buffer source = {0};
    if (translate(text, &source))
        pattern->code =
            pcre2_compile(buffer_slice(&source).data, source.size,
                          PCRE2_DOTALL | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_USE_OFFSET_LIMIT,
                          &(int){0}, &(size_t){0}, NULL);
    buffer_free(&source);
    if (pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE) != 0) {
        pcre2_code_free(pattern->code);
        pattern->code = NULL;
        return;
    }
    pattern->match = pcre2_match_data_create(1, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    if (pattern->match == NULL || pattern->limits == NULL)
        abort();
    pcre2_set_match_limit(pattern->limits, STEPS_MAX);
}

bool pattern_compile(struct pattern *pattern, const char *text, struct error *error)
{
    *pattern = (struct pattern){.only_literals = true};
    const char *why = compile_posix(&pattern->regex, slice_text(text));
    if (why == NULL) { /* only now is it safe to walk the text */
        regfree(&pattern->regex);
        why = compile_with_lead(&pattern->regex, text, "");
    }
    if (why)
        return error_set(error, ERROR_USAGE, "'%s' is not a regular expression: %s", text, why);
    pattern->sweeps = !refers_back(text) && compile_with_lead(&pattern->sweep, text, ".*") == NULL;
    if (pattern->sweeps)
        compile_code(pattern, text);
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
    regfree(&pattern->sweep);
    pcre2_code_free(pattern->code);
    pcre2_match_data_free(pattern->match);
    pcre2_match_context_free(pattern->limits);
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

/* re_search() starts anew at each place, where this tries them all in one pass. */
static bool run_sweep(const struct pattern *pattern, struct slice text)
{
    return re_match((regex_t *)&pattern->sweep, (const char *)text.data, (regoff_t)text.size, 0,
                    NULL) >= 0;
}

static bool run_code(const struct pattern *pattern, struct slice text)
{
    int64_t give_up_ms = text.size < STRETCH_BYTES
                             ? 0
                             : clock_steady_ms() + 1 + (int64_t)text.size / SWEPT_BYTES_PER_MS;
    for (size_t from = 0;;) {
        pcre2_set_offset_limit(pattern->limits, from + STRETCH_BYTES - 1);
        int found = pcre2_jit_match(pattern->code, text.data, text.size, from, 0, pattern->match,
                                    pattern->limits);
        from += STRETCH_BYTES;
        if (found >= 0 || (found == PCRE2_ERROR_NOMATCH && from > text.size))
            return found >= 0;
        if (found != PCRE2_ERROR_NOMATCH || clock_steady_ms() > give_up_ms)
            return run_sweep(pattern, text);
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
    if (pattern->code)
        return run_code(pattern, text);
    if (pattern->sweeps && text.size >= STRETCH_BYTES)
        return run_sweep(pattern, text);
    /* Unlike regexec(), this takes a length, and the text has no NUL at its end. */
    regoff_t size = (regoff_t)text.size;
    return re_search((regex_t *)&pattern->regex, (const char *)text.data, size, 0, size, NULL) >= 0;
}

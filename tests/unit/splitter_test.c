/* Cutting input into records, and the patterns that help. */
#include "cli/produce/splitter.h"
#include "unit/dice.h"
#include "unit/test.h"

static void add_letters(struct dice *dice, struct buffer *out, const char *alphabet, int64_t count)
{
    while (count-- > 0)
        buffer_put_byte(out, (uint8_t)alphabet[dice_below(dice, (int64_t)strlen(alphabet))]);
}

/* Writes each record as "LINE:bytes|", looking at all of the input at once. */
static void split_plainly(struct slice input, struct slice delimiter, bool multiline,
                          struct buffer *out)
{
    int line = 1;
    int first_line = 1;
    size_t start = 0;
    for (size_t at = 0; at + delimiter.size <= input.size;) {
        if (!slice_equal(slice_make(input.data + at, delimiter.size), delimiter)) {
            at++;
            continue;
        }
        line++;
        at += delimiter.size;
        if (multiline && at < input.size && input.data[at] != 'a')
            continue;
        buffer_printf(out, "%d:%.*s|", first_line, (int)(at - delimiter.size - start),
                      input.data + start);
        start = at;
        first_line = line;
    }
    if (start < input.size)
        buffer_printf(out, "%d:%.*s|", first_line, SLICE_PRINT(slice_after(input, start)));
}

static void drain(struct dice *dice, struct splitter *splitter, bool *continued, struct buffer *out)
{
    for (;;) {
        struct slice pieces[SPLITTER_MANY];
        size_t longest = (size_t)dice_below(dice, 300);
        size_t count = *continued ? 0 : splitter_next_many(splitter, pieces, longest);
        for (size_t i = 0; i < count; i++) {
            CHECK(pieces[i].size <= longest);
            buffer_printf(out, "%d:%.*s|", (int)(splitter->finished_count - count + i + 1),
                          SLICE_PRINT(pieces[i]));
        }
        enum splitter_result result = splitter_next(splitter, pieces);
        if (result == SPLITTER_NONE)
            return;
        CHECK(!*continued || pieces->size > 0);
        if (!*continued)
            buffer_printf(out, "%d:", (int)splitter_line(splitter, result));
        *continued = result == SPLITTER_PART;
        buffer_printf(out, "%.*s%s", SLICE_PRINT(*pieces), *continued ? "" : "|");
    }
}

SEEDED_TEST(records_and_their_lines_do_not_depend_on_how_the_bytes_arrive, 2000)
{
    struct dice dice = {seed};
    const char *delimiters[] = {"\n", "\n", "b\n", "aab"};
    struct slice delimiter = slice_text(delimiters[seed % 4]);
    struct error error;
    struct pattern first_line;
    CHECK_OK(pattern_compile(&first_line, "^a", &error));
    struct splitter splitter = {.delimiter = delimiter,
                                .first_line = seed % 4 == 1 ? &first_line : NULL,
                                .max_bytes = 1 + (size_t)dice_skewed(&dice, 200)};
    struct buffer input = {0};
    struct buffer expected = {0};
    struct buffer actual = {0};
    add_letters(&dice, &input, dice_one_in(&dice, 2) ? "ab\n" : "aaaaaaaaaaaabbbbbbbbbbbbbbbb\n",
                dice_skewed(&dice, 2000));
    split_plainly(buffer_slice(&input), delimiter, splitter.first_line, &expected);

    bool continued = false;
    for (struct slice rest = buffer_slice(&input); !splitter.ended;) {
        size_t size = (size_t)dice_skewed(&dice, (int64_t)rest.size);
        splitter.ended = rest.size == 0;
        buffer_append(splitter_buffer(&splitter), slice_make(rest.data, size));
        rest = slice_after(rest, size);
        drain(&dice, &splitter, &continued, &actual);
        if (splitter.first_line == NULL)
            CHECK(splitter_buffer(&splitter)->size <= splitter.max_bytes + delimiter.size);
    }
    CHECK_BYTES(buffer_slice(&actual), buffer_slice(&expected));
    buffer_free(&input);
    buffer_free(&expected);
    buffer_free(&actual);
    buffer_free(&splitter.bytes);
    pattern_free(&first_line);
}

TEST(cutting_off_keeps_the_whole_lines_of_a_multiline_record)
{
    struct error error;
    struct pattern first_line;
    CHECK_OK(pattern_compile(&first_line, "^a", &error));
    struct splitter splitter = {
        .delimiter = slice_text("\n"), .first_line = &first_line, .max_bytes = 100};
    struct slice piece;
    buffer_printf(splitter_buffer(&splitter), "a\nb\ncc");
    CHECK(splitter_next(&splitter, &piece) == SPLITTER_NONE);
    CHECK_EQUAL(splitter_cut_off(&splitter), 2);
    CHECK(splitter_next(&splitter, &piece) == SPLITTER_RECORD);
    CHECK_TEXT(piece, "a\nb");
    buffer_free(&splitter.bytes);
    pattern_free(&first_line);
}

SEEDED_TEST(a_pattern_matches_just_what_the_c_library_matches, 5000)
{
    static const char *const tokens[] = {
        "a",       "a",   "b",   "b",   "ab",  "|",   "*",     "+",    "?",     "{0,1}",
        "{2}",     ".",   "^",   "$",   "(",   ")",   "(a|b)", "[ab]", "[^]|]", "[[:alpha:](]",
        "[",       "]",   "\\.", "\\|", "\\w", "\\b", "\\\\",  "}",    "\\",    "{,2}",
        "{1,}",    "\\<", "\\>", "\\B", "\\W", "\\s", "\\d",   "\\1",  "[\\w]", "[a-]",
        "[[.-.]]", " ",   "\xe9"};
    struct dice dice = {seed};
    struct buffer source = {0};
    for (int64_t count = dice_below(&dice, 7); count > 0; count--)
        buffer_printf(&source, "%s", tokens[dice_below(&dice, COUNT_OF(tokens))]);
    struct error error;
    struct pattern pattern;
    if (pattern_compile(&pattern, buffer_text(&source), &error)) {
        struct buffer text = {0};
        for (int round = 0; round < 20; round++, text.size = 0) {
            add_letters(&dice, &text, "aaabb.|\\)]}--- dw\xe9", dice_skewed(&dice, 70));
            while (round == 0 && seed % 4 == 0 && text.size < 250) /* across two stretches */
                buffer_put_byte(&text, '-');
            add_letters(&dice, &text, "ab-", round == 0 ? dice_below(&dice, 12) : 0);
            bool expected = regexec(&pattern.regex, buffer_text(&text), 0, NULL, 0) == 0;
            if (pattern_matches(&pattern, buffer_slice(&text)) != expected ||
                (pattern.sweeps && (re_match(&pattern.sweep, buffer_text(&text),
                                             (regoff_t)text.size, 0, NULL) >= 0) != expected))
                FAIL("/%s/ on '%s'", buffer_text(&source), buffer_text(&text));
        }
        buffer_free(&text);
        pattern_free(&pattern);
    }
    buffer_free(&source);
}

static bool matches(const char *source, struct slice text)
{
    struct error error;
    struct pattern pattern;
    CHECK_OK(pattern_compile(&pattern, source, &error));
    bool found = pattern_matches(&pattern, text);
    pattern_free(&pattern);
    return found;
}

TEST(a_dot_matches_any_byte_and_anchors_only_the_ends_of_a_record)
{
    CHECK(matches("a..b", slice_make("a\0\nb", 4)));
    CHECK(matches("(a)..\\1", slice_make("a\0\na", 4)));
    CHECK(!matches("^b", slice_text("a\nb")));
    CHECK(!matches("(^ab)+c", slice_text("ababc")));
    CHECK(!matches("a$", slice_text("a\n")));
    CHECK(!matches("(a)\\1$", slice_text("aa\n")));
    CHECK(!matches("(a)\\1.^b", slice_text("aa\nb")));
    CHECK(!matches("(a$|c).*?b", slice_text("a\nb")));
}

TEST(a_set_that_holds_no_byte_matches_nothing)
{
    CHECK(!matches("[^[:print:][:cntrl:]\x80-\xff][ab]", slice_text("ab")));
}

TEST(a_pattern_that_defeats_backtracking_still_gets_its_answer)
{
    char text[202] = {0};
    memset(text, 'a', sizeof text - 1);
    text[200] = 'x';
    CHECK(!matches("^(a|aa)*[bc]", slice_text(text)));
    CHECK(matches("^((a|aa)*[bc]|a*x)", slice_text(text)));
}

/* Tried anew from each place, it would take hours. */
TEST(a_large_record_takes_one_pass)
{
    struct buffer text = {0};
    memset(buffer_extend(&text, 2 * MIB), '1', 2 * MIB);
    buffer_append(&text, slice_text("\nb"));
    CHECK(!matches("[0-9].*[#@]$|^b", buffer_slice(&text)));
    CHECK(!matches("[0-9][^#@]*[#@]", buffer_slice(&text)));
    CHECK(matches("[0-9][^#@]*[#@]|b$", buffer_slice(&text)));
    CHECK(!matches("[0-9].*?[#@]", buffer_slice(&text))); /* these two have no translation */
    CHECK(matches("[0-9].*[#@])|b", buffer_slice(&text)));
    buffer_free(&text);
}

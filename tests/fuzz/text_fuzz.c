/* All that is read as text, and the streams that are cut into pieces. An input's first byte picks
 * the parser. Those that need more around them are in text/. */
#include "fuzz/fuzz.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/admin/listed_positions.h"
#include "cli/admin/plan_file.h"
#include "cli/consume/intent.h"
#include "cli/consume/render.h"
#include "cli/escapes.h"
#include "cli/grant.h"
#include "cli/produce/intake.h"
#include "cli/settings.h"
#include "cli/ship/ship.h"
#include "cli/ship/tenure.h"
#include "cli/times.h"
#include "cli/units.h"
#include "cluster/config.h"
#include "cluster/replica_list.h"
#include "cluster/shippers.h"
#include "fuzz/text/parsers.h"
#include "net/address.h"
#include "net/scram.h"
#include "record/seal.h"

#include <ctype.h>
#include <sys/mman.h>
#include <unistd.h>

/* The C library takes exponential time over some expressions, which users do to themselves. */
#define PATTERN_MAX_BYTES 24

static struct error error;

static void try_word(struct slice text)
{
    char *word = slice_to_string(text);
    int64_t number;
    CHECK(!units_parse_duration(word, &number, &error) || number >= 0);
    CHECK(!units_parse_size(word, &number, &error) || number >= 0);
    times_parse(word, 1700000000000, &number, &error);
    times_parse_position(word, 1700000000000, &(struct position){0}, &error);
    struct address_list list = {0};
    address_parse_list(word, 9092, &list, &error);
    ARRAY_FREE(list.addresses);
    memory_free(word);

    struct buffer out = {0};
    escapes_expand(&out, text);
    for (enum datum_type type = DATUM_BYTES; type <= DATUM_BASE64; type++) {
        struct slice datum = text;
        CHECK_OK(!datum_parse(type, &datum, &out, &error) || datum_check(type, datum, &error));
    }
    out.size = 0;
    text_escape(&out, text);
    for (size_t i = 0; i < out.size; i++)
        CHECK(out.data[i] >= ' ' || out.data[i] == '\t');
    buffer_free(&out);
}

static void try_line(struct slice text, struct intake intake)
{
    void *line = memory_copy(text.data, text.size);
    struct record record = {0};
    if (intake_parse(&intake, slice_make(line, text.size), &record, &(struct intake_extras){0},
                     &error)) {
        struct cursor headers = cursor_over(record.headers);
        for (int32_t i = 0; i < record.header_count; i++)
            CHECK(record_header_next(&headers, &(struct record_header){0}));
        CHECK_EQUAL(cursor_left(&headers), 0);
    }
    intake_free(&intake);
    memory_free(line);
}

static void try_record(struct slice text)
{
    try_line(text, (struct intake){.json = true});
    try_line(text, (struct intake){.json = true, .key_type = DATUM_INT32, .value_type = DATUM_HEX});
    try_line(text, (struct intake){.key_field = 2});
    try_line(text, (struct intake){.key_separator = slice_text("\":")});
}

int make_file(struct slice text, struct path *path)
{
    int fd = memfd_create("text", 0);
    CHECK_EQUAL(write(fd, text.data, text.size), text.size);
    *path = path_format("/proc/self/fd/%d", fd);
    return fd;
}

static bool take_setting(void *owner, struct setting setting, struct error *why)
{
    settings_put_daemon(owner, slice_text(setting.key), slice_text(setting.value), why);
    return true;
}

static void try_settings(struct slice text)
{
    struct path path;
    int fd = make_file(text, &path);
    struct arena arena = {0};
    struct settings settings = {0};
    settings_read(path.text, &arena, take_setting, &settings, &error);
    struct config config = config_defaults();
    config_apply(&config, &settings);
    settings_free(&settings);
    arena_free(&arena);
    close(fd);
}

static void try_plan(struct slice text)
{
    struct plan plan = {0};
    if (plan_file_parse(text, &plan, &error))
        ARRAY_EACH (move, plan.moves)
            CHECK(kafka_topic_name_check(slice_text(move->topic), &error) && move->partition >= 0);
    plan_free(&plan);
}

/* A line for each message. A second line that begins with ',' goes on after the right nonce. */
static void try_server_login(struct slice text)
{
    struct scram scram = {.verifier = {.mechanism = SASL_SCRAM_SHA_256, .stored_key.size = 32}};
    struct buffer out = {0};
    struct buffer proof = {0};
    struct slice greeting;
    if (slice_split(&text, '\n', &greeting) && scram_server_read_greeting(&scram, greeting)) {
        scram_server_challenge(&scram, &out);
        if (text.size > 0 && text.data[0] == ',')
            buffer_printf(&proof, "c=biws,r=%s", buffer_text(&scram.nonce));
        buffer_append(&proof, text);
        CHECK(!scram_server_check(&scram, buffer_slice(&proof), &out));
    }
    scram_free(&scram);
    buffer_free(&proof);
    buffer_free(&out);
}

/* Hashing takes so long that only a challenge with the fewest rounds, or a bad one, is tried. */
static void try_client_login(struct slice text)
{
    struct scram scram = {0};
    struct buffer out = {0};
    struct buffer challenge = {0};
    scram_client_greet(&scram, SASL_SCRAM_SHA_256, "alice", &out);
    buffer_printf(&challenge, "r=%s", buffer_text(&scram.nonce));
    buffer_append(&challenge, text);
    if (!strstr(buffer_text(&challenge), ",i=") || text.size % 64 == 0)
        scram_client_prove(&scram, buffer_slice(&challenge), slice_text("pw"), &out, &error);
    CHECK(!scram_client_check(&scram, text, &error));
    scram_free(&scram);
    buffer_free(&challenge);
    buffer_free(&out);
}

static void try_positions(struct slice text)
{
    struct bookmarks bookmarks = {0};
    void *copy = memory_copy(text.data, text.size);
    listed_positions_parse(slice_make(copy, text.size), &bookmarks, &error);
    bookmarks_free(&bookmarks);
    memory_free(copy);
}

/* The short texts that are kept in a position, a rule, a setting or a key file. */
static void try_note(struct slice text)
{
    intent_parse(text, &(struct intent){0});
    grant_from_note(&(struct acl){.resource_type = ACL_TRANSACTIONAL_ID,
                                  .resource_name = text,
                                  .pattern_type = ACL_LITERAL,
                                  .operation = ACL_DESCRIBE},
                    &(struct grant){0});
    struct replica_list replicas = {0};
    replica_list_parse(&replicas, text);
    replica_list_free(&replicas);

    struct path path;
    int fd = make_file(text, &path);
    struct seal *seal;
    seal_load(path.text, &seal, &error);
    close(fd);
    seal_free(seal);

    static struct seal *known;
    if (known == NULL) {
        char hex[64];
        fd = make_file(slice_make(memset(hex, '1', sizeof hex), sizeof hex), &path);
        CHECK(seal_load(path.text, &known, &error));
        close(fd);
    }
    CHECK(!seal_open_record(known, &(struct record){.value = text}, &error));

    struct slice id;
    slice_split(&text, '\n', &id);
    shippers_id_owns(id, text);
}

static void try_format(struct slice text)
{
    char *format = slice_to_string(text);
    struct render render = {0};
    render_add_format(&render, format, &error);
    render_free(&render);
    memory_free(format);
}

/* An expression on a line, and then a text, of which the short cuts must say what regexec() does.
 */
static void try_pattern(struct slice text)
{
    struct slice line;
    slice_split(&text, '\n', &line);
    char *expression = slice_to_string(line);
    char *subject = slice_to_string(slice_make(text.data, MIN(text.size, 256)));
    bool quick = line.size <= PATTERN_MAX_BYTES;
    int repeats = 0;
    for (const char *at = expression; *at; at++) {
        quick = quick && !(isdigit(at[1]) && (at[0] == '\\' || isdigit(at[0])));
        repeats += *at == '{' ? 3 : *at == '*' || *at == '+';
    }
    struct pattern pattern;
    if (quick && repeats <= 4 && pattern_compile(&pattern, expression, &error)) {
        /* regexec() has anchors match beside a newline, and in each round of a repeated group. */
        if (!strchr(subject, '\n') && !(strchr(expression, '(') && strpbrk(expression, "^$\\") &&
                                        (strstr(expression, ")+") || strstr(expression, "){"))))
            CHECK_EQUAL(pattern_matches(&pattern, slice_text(subject)),
                        regexec(&pattern.regex, subject, 0, NULL, 0) == 0);
        pattern_free(&pattern);
    }
    memory_free(subject);
    memory_free(expression);
}

static void try_process_status(struct slice text)
{
    struct slice start = tenure_parse_start_time(text);
    CHECK(start.size == 0 || (start.size < text.size && !memchr(start.data, ' ', start.size)));
}

static void try_cursor_field(struct slice text)
{
    struct slice field = slice_text("\"c\"");
    struct buffer cursor = {0};
    if (ship_find_cursor(text, field, &cursor)) {
        CHECK(cursor.size > 0 && cursor.size < text.size);
        struct slice whole = slice_trim(text);
        CHECK(!ship_find_cursor(slice_make(whole.data, whole.size - 1), field, &cursor));
    }
    buffer_free(&cursor);
}

static const struct {
    void (*try)(struct slice text);
    const char *seeds; /* with '|' between */
} parsers[] = {
    {try_word, "1h30m|500ms|1.5G|64KiB|2024-02-29T12:30:45.123+05:30|2024-01-01 00:00Z|2024-12-31|"
               "yesterday|now|@1700000000.5|-2w|beginning|9223372036854775807|[::1]:9092,host:1|"
               "\\x41\\n\\0|-1.5e300|123e4567-e89b-12d3-a456-426614174000|AAEC/w==|00ff"},
    {try_record, "{\"key\":{\"base64\":\"AA==\"},\"headers\":[{\"name\":\"\\ud83d\\ude00\\n\","
                 "\"value\":null}],\"value\":[true,-0.5,10e-1,{}],\"partition\":1,\"timestamp\":5}|"
                 "{\"key\":7,\"value\":\"00ff\",\"headers\":{\"a\":\"b\"}}|one two three"},
    {try_settings, "\xef\xbb\xbf[Main]\r\nlog.retention.hours = 5 # why\r\n log.cleanup.policy: "
                   "'compact,delete'\n; note\nlog.cleaner.min.cleanable.ratio=0.5\n"
                   "auto.create.topics.enable=\"true\"\nlog.segment.bytes=1048576"},
    {try_plan, "\xef\xbb\xbf# why\r\nTOPIC PARTITION FROM TO\r\nlogs\t0\t1,2\t2,3\n\nt 1 3 1,2,4|"
               "{\"topic\":\"t\",\"partition\":0,\"from\":[1],\"to\":[2,3]}"},
    {try_server_login, "n,,n=a=2Cb,r=abc\n,p=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=|"
                       "y,a=bob,n=bob,r=x,e=1\nc=eSws,r=x,p=AA=="},
    {try_client_login, "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrst,s=c2FsdA==,i=4096|"
                       "x,s=,i=1|v=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="},
    {try_positions, "\xef\xbb\xbfTOPIC  PARTITION COMMITTED\r\nlogs 0 5\r\n# why\n\"t\";1;-|"
                    "{\"topic\":\"t\",\"partition\":0,\"committed\":null}\nt\t1\t2\t3"},
    {try_note, "mq-output inode=1 since=2 length=3 print=4 to=5 start=-6 size=7 sum=8 host=h|"
               "mq-auth/consume/logs-*/g|0:1, 1:2|*|mq-resume/web1/t\nt/1/web1|"
               "\0010123456789abcdef0123456789abcdef0123456789abcdef|"
               "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\r\n"},
    {try_format, "%t[%p]@%o %%\\t%k=%s\\x0a|%R%S%K%T%h"},
    {try_pattern,
     "^(ab)+c[^]x[:digit:]]\nababcy|err.r{2}\\.\nan error.|ERROR\nthe long line with ERROR in it"},
    {try_splitting, "\7\40\1\none\ntwo\n\nthree|\3\2\2\r\nsome lines\r\nthat are long\r\r\n"},
    {try_gzip, "some text, some text|\x1f\x8b\x08\x1f"},
    {try_frames, "\x15\x03\x03"},
    {try_zstd, "some text, some text|\x28\xb5\x2f\xfd\x24\x01\x09"},
    {try_lz4, "some text, some text|\x04\x22\x4d\x18\x64\x40\xa7"},
    {try_process_status, "7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 1599 5632 5|"
                         "7 (mq-produce) Z 1"},
    {try_cursor_field, "{\"a\":[1,{\"c\":2}],\"c\":\"s=\\u00e9\\n\",\"c\":3} |{\"c\":-1.5e3}"},
    {try_command_line, "-qb\nhost:1\nadd\n--count=3\n--wait\n1s\n-xa\nt\n--\n-f|add\n--help|--vers|"
                       "--complete\n--q\nadd\n--side=l|--complete\nadd\nt\n|--complete\nadd\n-|"
                       "--complete\n--broker\nh\na|--complete\nadd\n--size\n1K\n--from\nb"},
    {try_etcd_head, "1 0 5|1 7 4611686018427387902|2 0 5"},
    {try_etcd_answers,
     "{\"header\":{},\"token\":\"t\"}\n\n\n\n\n{\"header\":{},\"succeeded\":true,\"responses\":[{"
     "\"response_range\":{\"kvs\":[{\"value\":\"MSAwIDU=\"}]}}]}\n\n\n\n\n\n\n\n\n\n|"
     "\n{\"header\":{},\"kvs\":[{\"lease\":\"7\",\"value\":\"aDoxICh3cml0ZSAxKQ==\"}]}|"
     "\n\n{\"result\":{\"header\":{},\"ID\":\"7\",\"TTL\":\"3\"}}\n{\"message\":\"auth\"}\n\n\n"
     "{\"error\":{\"message\":\"no leader\"}}"},
};

void fuzz_one(struct slice input)
{
    world_begin(1);
    if (input.size > 0)
        parsers[input.data[0] % COUNT_OF(parsers)].try(slice_after(input, 1));
    world_end();
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    int64_t index = dice_below(&sample->dice, COUNT_OF(parsers));
    struct slice chosen = SLICE_NULL;
    int64_t count = 0;
    for (struct slice rest = slice_text(parsers[index].seeds), seed;
         slice_split(&rest, '|', &seed);)
        if (dice_one_in(&sample->dice, ++count))
            chosen = seed;
    buffer_put_byte(out, (uint8_t)index);
    buffer_append(out, chosen);
}

/*
 * Random patterns, options and text, held against GNU grep: lines, spans, warnings and errors.
 * MATCH_SEEDS="FIRST COUNT" runs other seeds.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "match_fixture.h"

#define LINES 40
#define PICK(list) ((list)[below(ARRAY_LEN(list))])

struct trial {
    struct matcher_spec spec;
    struct buf patterns, text;
};

static uint64_t first_seed = 1, seed_count = 400, random_state;

static size_t below(size_t limit)
{
    return fixture_random(&random_state) % limit;
}

/* Making trials */

static const char *const common[] = {"a", "a", "a", "b", "b", "c", " ", "-", "A", "é"};
static const char *const rare[] = {"B", "_", "1", "s", "S", "ſ", "É", "あ", "、", "😀", ",", "\t"};

static const char *random_letter(void)
{
    return below(5) ? PICK(common) : PICK(rare);
}

static void add_text(struct trial *trial)
{
    static const char *const odd[] = {"\xff", "\x80", "\xe3\x81", "\xc3", "\xf0\x9f\x98",
                                      "*",    "{",    "}",        ")",    "^",
                                      "$",    "\r",   ".",        "\\"};
    for (int line = 0; line < LINES; line++) {
        for (size_t count = below(below(8) ? 10 : 70); count; count--) {
            if (!below(60))
                buf_add_char(&trial->text, trial->spec.line_end ? '\0' : '\n');
            buf_add_string(&trial->text, below(14) ? random_letter() : PICK(odd));
        }
        buf_add_char(&trial->text, trial->spec.line_end);
    }
}

/* An operator, given in extended syntax. */
static void add_operator(struct trial *trial, const char *text)
{
    for (; *text; text++) {
        if (trial->spec.syntax == MATCH_BASIC && strchr("(){}|+?", *text))
            buf_add_char(&trial->patterns, '\\');
        buf_add_char(&trial->patterns, *text);
    }
}

static void add_expression(struct trial *trial, int depth)
{
    static const char *const sets[] = {
        ".",           ".",           "[ab]",        "[^a]",         "[a-c]",   "[^ -b]", "[]a-]",
        "[[:alpha:]]", "[[:upper:]]", "[[:punct:]]", "[^[:lower:]]", "[éあ]",   "[^é]",   "\\w",
        "\\W",         "\\s",         "\\S",         "[[=a=]]",      "[[.-.]]", "[0-9_]", "\\."};
    static const char *const assertions[] = {"^", "$", "\\b", "\\B", "\\<", "\\>", "\\`", "\\'"};
    static const char *const repeats[] = {"*",    "*",     "+",    "?",  "{2}",
                                          "{,2}", "{1,3}", "{2,}", "{0}"};
    for (size_t count = 1 + below(4); count; count--) {
        size_t choice = below(20);
        if (choice < 2 && !depth) {
            buf_add_string(&trial->patterns, PICK(assertions));
            continue;
        }
        if (choice < 4 && depth < 2) {
            add_operator(trial, "(");
            add_expression(trial, depth + 1);
            add_operator(trial, ")");
        } else {
            buf_add_string(&trial->patterns, choice < 9 ? PICK(sets) : random_letter());
        }
        if (!below(4))
            add_operator(trial, PICK(repeats));
        if (count > 1 && !below(6))
            add_operator(trial, "|");
    }
}

static void add_regular(struct trial *trial)
{
    bool refers_back = !below(12);
    if (refers_back)
        add_operator(trial, "([ab]+)");
    add_expression(trial, 0);
    if (refers_back)
        buf_add_string(&trial->patterns, "\\1");
}

static void add_nonsense(struct trial *trial)
{
    static const char *const operators[] = {"(", ")", "|", "*", "+", "?", "{", "}", "{1}", "{2,1}"};
    static const char *const pieces[] = {"a",         "a",     "b",   "^",    "$",       "[",
                                         "]",         "[",     "]",   "[^",   "-",       ",",
                                         "1",         "\\",    "\\1", "\\b",  "\\<",     ".",
                                         "{",         "(",     ")",   "|",    "[:",      ":]",
                                         "[:alpha:]", "[.a.]", "[=",  "\xff", "\x81",    "A-z",
                                         "[:x:]",     "a-Z",   "{,}", "{}",   "{99999}", "\\-"};
    for (size_t count = 1 + below(6); count; count--) {
        if (below(3))
            buf_add_string(&trial->patterns, PICK(pieces));
        else
            add_operator(trial, PICK(operators));
    }
}

static void add_string(struct trial *trial)
{
    bool empty = !below(300) && !(trial->spec.words && trial->spec.utf8);
    for (size_t count = empty ? 0 : 1 + below(3) + below(5); count; count--)
        buf_add_string(&trial->patterns, random_letter());
}

/* \D, \S and \W are in brackets, since GNU grep is wrong about the bare ones in UTF-8. */
static void add_perl_expression(struct trial *trial, int depth)
{
    static const char *const sets[] = {".",           ".",
                                       "[ab]",        "[^a]",
                                       "[a-c]",       "[^ -b]",
                                       "[]a-]",       "[[:alpha:]]",
                                       "[[:upper:]]", "[[:^lower:]]",
                                       "[éあ]",       "[^é]",
                                       "\\w",         "[\\W]",
                                       "\\s",         "[\\S]",
                                       "\\d",         "[\\D]",
                                       "\\h",         "\\V",
                                       "\\N",         "[^\\W_]",
                                       "[\\s\\S]",    "[\\D[:digit:]]",
                                       "[^sb]",       "\\x61",
                                       "\\x{e9}",     "\\t",
                                       "\\.",         "\\Qa.\\E",
                                       "\\Q*\\E",     "[\\w.-]",
                                       "\\n",         "[^\\x00-\\x7f]",
                                       "{",           "k"};
    static const char *const others[] = {"\\p{L}",   "[^\\p{Lu}a]", "\\R",        "\\X",
                                         "(a|b)\\1", "(a)(?1)",     "(*COMMIT)a", "(?x) a",
                                         "\\Ka",     "\\Ga",        "(?#)"};
    static const char *const assertions[] = {"^",    "$",    "\\b",    "\\b",   "\\B",
                                             "\\A",  "\\z",  "\\Z",    "(?i)",  "(?-i)",
                                             "(?s)", "(?m)", "(?<=a)", "(?<! )"};
    static const char *const groups[] = {
        "(", "(", "(", "(?:", "(?:", "(?i:", "(?<n>", "(?>", "(?=", "(?!"};
    static const char *const repeats[] = {"*",    "*",   "+",  "+",  "?",  "{2}", "{1,3}",
                                          "{2,}", "{0}", "*?", "+?", "??", "*+"};
    for (size_t count = 1 + below(4); count; count--) {
        size_t choice = below(40);
        if (choice < 5) {
            buf_add_string(&trial->patterns, PICK(assertions));
            continue;
        }
        if (choice < 10 && depth < 2) {
            buf_add_string(&trial->patterns, PICK(groups));
            add_perl_expression(trial, depth + 1);
            buf_add_char(&trial->patterns, ')');
        } else {
            buf_add_string(&trial->patterns, choice < 20   ? PICK(sets)
                                             : choice < 21 ? PICK(others)
                                                           : random_letter());
        }
        if (!below(4))
            buf_add_string(&trial->patterns, PICK(repeats));
        if (count > 1 && !below(6))
            buf_add_char(&trial->patterns, '|');
    }
}

static void add_perl(struct trial *trial)
{
    trial->spec.syntax = MATCH_PERL;
    add_perl_expression(trial, 0);
}

static void add_perl_nonsense(struct trial *trial)
{
    static const char *const pieces[] = {
        "a",   "a",   "b",   "(",   ")",     ")",       "(?",          "|",         "*",   "+",
        "?",   "{",   "}",   "{1}", "{2,1}", "{,2}",    "^",           "$",         "[",   "]",
        "[",   "]",   "[^",  "-",   "\\",    "\\1",     "\\b",         "\\d",       "\\Q", "\\E",
        "\\x", "\\0", "\\y", ".",   ":",     "[:",      ":]",          "[:alpha:]", "[.",  "\xff",
        "i",   "<",   ">",   "=",   "1",     "{70000}", "(ab){20000}", "\\x{100}",  "\\N", "(?i)"};
    trial->spec.syntax = MATCH_PERL;
    for (size_t count = 1 + below(6); count; count--)
        buf_add_string(&trial->patterns, PICK(pieces));
}

/* A gap that is too wide for a DFA, between two expressions. */
static void add_wide(struct trial *trial)
{
    static const char *const gaps[] = {".{14}", ".{9,17}", "[^c]{12}", "[^c]{11,}", "(.|ab){10}"};
    if (trial->spec.syntax == MATCH_BASIC) {
        trial->spec.syntax = MATCH_PERL;
        add_perl_expression(trial, 1);
        buf_printf(&trial->patterns, "a%s", PICK(gaps));
        add_perl_expression(trial, 1);
    } else {
        add_expression(trial, below(2) ? 0 : 2);
        buf_printf(&trial->patterns, "a%s", PICK(gaps));
        add_expression(trial, below(2) ? 0 : 2);
    }
}

static struct trial make_trial(void (*add_pattern)(struct trial *), size_t most)
{
    struct trial trial = {.spec = {.want_spans = true, .caller = &fixture_root}};
    struct matcher_spec *spec = &trial.spec;
    spec->syntax = (enum match_syntax)below(add_pattern == add_string ? 3 : 2);
    spec->invert = !below(6);
    spec->ignore_case = !below(3);
    spec->words = !below(4);
    spec->whole_lines = !spec->words && !below(6);
    spec->utf8 = below(2);
    /* Exceptions like this one avoid the differences that docs/internals/conformance.md lists. */
    if (add_pattern == add_nonsense && (spec->utf8 || spec->syntax == MATCH_EXTENDED))
        spec->words = spec->whole_lines = false;
    spec->line_end = below(8) ? '\n' : '\0';
    for (size_t count = below(2) ? 1 : 1 + below(most); count; count--) {
        add_pattern(&trial);
        buf_add_char(&trial.patterns, '\n');
    }
    spec->patterns = trial.patterns.data;
    spec->length = trial.patterns.length;
    add_text(&trial);
    return trial;
}

/* GNU grep's answers */

static int memory_file(const struct buf *contents)
{
    int fd = memfd_create("match", 0);
    assert_int_equal(pwrite(fd, buf_string(contents), contents->length, 0), contents->length);
    return fd;
}

static struct buf options_of(const struct matcher_spec *spec, bool spans)
{
    struct buf options = {0};
    buf_printf(&options, "-a%c%s%s%s%s%s", "GEFP"[spec->syntax], spec -> ignore_case ? "i" : "",
               spec->words ? "w" : "", spec->whole_lines ? "x" : "", spec->line_end ? "" : "z",
               spans          ? "ob"
               : spec->invert ? "vn"
                              : "n");
    return options;
}

/* Adds its messages and its output. */
static int run_gnu(const struct trial *trial, bool spans, struct buf *answer)
{
    struct buf options = options_of(&trial->spec, spans);
    char *patterns = strndup(trial->patterns.data, trial->patterns.length - 1);
    char *arguments[] = {"grep", options.data, "-e", patterns, NULL};
    char *environment[] = {trial->spec.utf8 ? "LC_ALL=C.UTF-8" : "LC_ALL=C",
                           "DEB_GREP_ENABLE_STRAY_BACKSLASH_WARN=1", NULL};
    int input = memory_file(&trial->text), output = memory_file(&(struct buf){0}), how;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    if (spans)
        posix_spawn_file_actions_addclose(&files, STDERR_FILENO);
    pid_t pid;
    assert_int_equal(posix_spawnp(&pid, "grep", &files, NULL, arguments, environment), 0);
    assert_int_equal(waitpid(pid, &how, 0), pid);
    size_t length = (size_t)lseek(output, 0, SEEK_END);
    assert_int_equal(pread(output, buf_extend(answer, length), length, 0), length);
    posix_spawn_file_actions_destroy(&files);
    close(input);
    close(output);
    free(patterns);
    buf_free(&options);
    return WIFEXITED(how) ? WEXITSTATUS(how) : -1;
}

/* Ours, in the same form */

static void print_piece(const struct trial *trial, size_t number, const char *text, size_t length,
                        struct buf *answer)
{
    buf_printf(answer, "%zu:", number);
    buf_add(answer, text, length);
    buf_add_char(answer, trial->spec.line_end);
}

static void search(const struct trial *trial, struct matcher *matcher, struct buf *answer)
{
    struct match_line lines[LINES];
    struct buf spans = {0};
    const char *at = trial->text.data;
    for (size_t i = 0; i < LINES; at += lines[i++].length + 1)
        lines[i] = (struct match_line){
            .text = at, .length = (size_t)((char *)rawmemchr(at, trial->spec.line_end) - at)};
    if (matcher_build(matcher, &error) || matcher_examine(matcher, lines, LINES, &spans, &error)) {
        buf_printf(answer, "grep: %s\n", error.text);
        return;
    }
    bool exact, selected[LINES];
    const struct automaton *automaton = matcher_automaton(matcher, &exact);
    for (size_t i = 0; i < LINES; i++) {
        selected[i] =
            automaton_selects(automaton, lines[i].text, lines[i].length, trial->spec.line_end);
        if (exact)
            assert_int_equal(selected[i], lines[i].selected);
        selected[i] &= lines[i].selected;
        if (selected[i])
            print_piece(trial, i + 1, lines[i].text, lines[i].length, answer);
    }
    for (const struct match_line *line = lines; line < lines + LINES; line++) {
        for (size_t i = 0; selected[line - lines] != trial->spec.invert && i < line->span_count;
             i++) {
            struct match_span span = BUF_ITEMS(&spans, struct match_span)[line->first_span + i];
            print_piece(trial, (size_t)(line->text - trial->text.data) + span.start,
                        line->text + span.start, span.end - span.start, answer);
        }
    }
    buf_free(&spans);
}

static void run_ours(const struct trial *trial, struct buf *answer)
{
    struct matcher *matcher;
    struct buf warnings = {0};
    if (matcher_create(&trial->spec, &matcher, &warnings, &error)) {
        buf_printf(answer, "grep: %s\n", error.text);
    } else {
        for (const char *line = buf_string(&warnings); *line; line = strchr(line, '\n') + 1)
            buf_printf(answer, "grep: %.*s\n", (int)strcspn(line, "\n"), line);
        search(trial, matcher, answer);
    }
    matcher_free(matcher);
    buf_free(&warnings);
}

/* Comparing */

static void show(const char *title, const struct buf *buf, size_t from)
{
    printf("# %s: ", title);
    for (size_t i = from; i < min_u64(buf->length, from + 60); i++)
        printf((uint8_t)buf->data[i] < ' ' ? "\\x%02x" : "%c", (uint8_t)buf->data[i]);
    printf("\n");
}

static bool agrees(const struct trial *trial, uint64_t seed)
{
    struct buf ours = {0}, theirs = {0}, options = options_of(&trial->spec, false);
    int exit_status = run_gnu(trial, false, &theirs);
    if (exit_status != 2)
        run_gnu(trial, true, &theirs);
    run_ours(trial, &ours);
    size_t same = 0, line = 0;
    while (same < min_u64(ours.length, theirs.length) && ours.data[same] == theirs.data[same])
        if (ours.data[same++] == trial->spec.line_end)
            line = same;
    /* Warnings may come before GNU grep's error. */
    bool agreed = exit_status == 2 ? ours.length && strstr(theirs.data, ours.data)
                                   : same == ours.length && same == theirs.length;
    if (!agreed) {
        printf("# seed %lu: %s %s\n", seed, trial->spec.utf8 ? "UTF-8" : "C", options.data);
        show("patterns", &trial->patterns, 0);
        show("ours", &ours, line);
        show("GNU's", &theirs, line);
    }
    buf_free(&ours);
    buf_free(&theirs);
    buf_free(&options);
    return agreed;
}

static void compare(void (*add_pattern)(struct trial *), size_t most)
{
    size_t differences = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        random_state = XXH3_64bits(&seed, sizeof seed);
        struct trial trial = make_trial(add_pattern, most);
        differences += !agrees(&trial, seed);
        buf_free(&trial.patterns);
        buf_free(&trial.text);
    }
    assert_int_equal(differences, 0);
}

static void regular_expressions_agree(void **state)
{
    (void)state;
    compare(add_regular, 3);
}

static void odd_and_bad_patterns_agree(void **state)
{
    (void)state;
    compare(add_nonsense, 1);
}

static void sets_of_strings_agree(void **state)
{
    (void)state;
    compare(add_string, 250);
}

static void perl_patterns_agree(void **state)
{
    (void)state;
    compare(add_perl, 1);
}

static void odd_and_bad_perl_patterns_agree(void **state)
{
    (void)state;
    compare(add_perl_nonsense, 1);
}

static void wide_patterns_agree(void **state)
{
    (void)state;
    compare(add_wide, 1);
}

int main(int argc, char *argv[])
{
    matcher_helper_main(argc, argv);
    char *seeds = getenv("MATCH_SEEDS");
    if (seeds) {
        first_seed = strtoull(seeds, &seeds, 10);
        seed_count = strtoull(seeds, NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regular_expressions_agree),
        cmocka_unit_test(odd_and_bad_patterns_agree),
        cmocka_unit_test(sets_of_strings_agree),
        cmocka_unit_test(perl_patterns_agree),
        cmocka_unit_test(odd_and_bad_perl_patterns_agree),
        cmocka_unit_test(wide_patterns_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

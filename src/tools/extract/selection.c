#include "tools/extract/selection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "format/tar_names.h"
#include "text/words.h"

/* One spelling of the name that has the number `index` among the rules' names. */
struct pattern {
    const char *text;
    size_t length, index;
};

static int compare_patterns(const void *a, const void *b)
{
    const struct pattern *x = a, *y = b;
    int order = memcmp(x->text, y->text, min_u64(x->length, y->length));
    return order ? order : (x->length > y->length) - (x->length < y->length);
}

static void add_pattern(struct selection *selection, char *text, size_t index)
{
    struct pattern pattern = {text, tar_name_length(text), index};
    text[pattern.length] = '\0';
    bool glob = selection->rules->settings.wildcards && strpbrk(text, "*?[\\");
    BUF_PUSH(glob ? &selection->globs : &selection->literals, pattern);
}

/* A name counts both as it is typed and with its escapes undone, as a listing has it. */
int selection_init(struct selection *selection, const struct selection_rules *rules,
                   struct error *error)
{
    *selection = (struct selection){.rules = rules, .error = error};
    size_t length = rules->names.length;
    if (!length)
        return 0;
    buf_add(&selection->text, rules->names.data, length);
    if (!buf_add(&selection->text, rules->names.data, length))
        return error_no_memory(error);
    for (size_t at = 0, index = 0; at < length; at += strlen(rules->names.data + at) + 1, index++) {
        char *typed = selection->text.data + at, *unescaped = typed + length;
        tar_name_unescape(unescaped);
        if (strcmp(typed, unescaped) != 0)
            add_pattern(selection, unescaped, index);
        add_pattern(selection, typed, index);
        buf_add_char(&selection->found, false);
    }
    if (selection->found.failed || selection->globs.failed || selection->literals.failed)
        return error_no_memory(error);
    if (selection->literals.length)
        qsort(selection->literals.data, BUF_COUNT(&selection->literals, struct pattern),
              sizeof(struct pattern), compare_patterns);
    return 0;
}

void selection_free(struct selection *selection)
{
    buf_free(&selection->records);
    buf_free(&selection->literals);
    buf_free(&selection->globs);
    buf_free(&selection->found);
    buf_free(&selection->text);
    buf_free(&selection->name);
}

/* Marks the literal names that equal `key`, and returns whether there is one. */
static bool find_literal(struct selection *selection, struct pattern key)
{
    const struct pattern *first = BUF_ITEMS(&selection->literals, struct pattern);
    size_t count = BUF_COUNT(&selection->literals, struct pattern);
    const struct pattern *at =
        count ? bsearch(&key, first, count, sizeof key, compare_patterns) : NULL;
    if (!at)
        return false;
    while (at > first && !compare_patterns(at - 1, &key))
        at--;
    for (; at < first + count && !compare_patterns(at, &key); at++)
        selection->found.data[at->index] = true;
    return true;
}

static bool is_named(struct selection *selection, const char *name, size_t length)
{
    bool named = false;
    for (size_t end = 1; end <= length; end++)
        if (end == length || name[end] == '/')
            named |= find_literal(selection, (struct pattern){.text = name, .length = end});
    for (size_t i = 0; i < BUF_COUNT(&selection->globs, struct pattern); i++) {
        const struct pattern *glob = &BUF_ITEMS(&selection->globs, struct pattern)[i];
        char *found = &selection->found.data[glob->index];
        if (!(named && *found) && tar_name_matches(glob->text, name)) {
            *found = true;
            named = true;
        }
    }
    return named;
}

int selection_choose(struct selection *selection, const struct member *member)
{
    const struct selection_rules *rules = selection->rules;
    const char *name = buf_string(&member->name);
    if (rules->names.length || rules->exclusions.length) {
        size_t length = min_u64(tar_name_length(name), SELECTION_NAME_BYTES);
        buf_truncate(&selection->name, 0);
        if (length && !buf_add(&selection->name, name, length))
            return error_no_memory(selection->error);
        const char *bare = buf_string(&selection->name);
        if ((rules->names.length && !is_named(selection, bare, length)) ||
            tar_exclusions_match(&rules->exclusions, bare))
            return 0;
    }
    return !selection_makes_files(rules) || tar_name_strip(name, rules->settings.strip);
}

static int add_record(struct selection *selection, struct record record, const char *name,
                      const char *link)
{
    if (strlen(name) > SELECTION_NAME_BYTES || strlen(link) > SELECTION_NAME_BYTES)
        return error_set(selection->error, -ENAMETOOLONG,
                         "a name or a link is too long to be printed (the limit is 64 KiB)");
    record.text_bytes = (uint32_t)(strlen(name) + strlen(link) + 2);
    BUF_PUSH(&selection->records, record);
    words_add(&selection->records, name);
    words_add(&selection->records, link);
    return selection->records.failed ? error_no_memory(selection->error) : 0;
}

int selection_note(struct selection *selection, const struct member *member)
{
    struct record record = {
        .size = member_has_body(member) ? member->size : 0,
        .rdev = member->rdev,
        .mtime = member->mtime.tv_nsec == UTIME_OMIT ? 0 : member->mtime.tv_sec,
        .kind = member->hard_link ? RECORD_HARD_LINK : RECORD_MEMBER,
        .mode = member->mode,
        .uid = member->uid,
        .gid = member->gid,
        .has_owner = member->has_owner,
    };
    selection->members++;
    selection->bytes += record.size;
    if (!selection->rules->settings.verbosity)
        return 0;
    memcpy(record.user, member->user, sizeof record.user);
    memcpy(record.group, member->group, sizeof record.group);
    /* tar prints a name as it is stored, but the target of a hard link as it is used. */
    const char *link = tar_name_strip(buf_string(&member->link),
                                      member->hard_link ? selection->rules->settings.strip : 0);
    return add_record(selection, record, buf_string(&member->name), link ? link : "");
}

int selection_note_exists(struct selection *selection, const struct member *member)
{
    const char *name = tar_name_strip(buf_string(&member->name), selection->rules->settings.strip);
    return add_record(selection, (struct record){.kind = RECORD_EXISTS}, name ? name : "", "");
}

int selection_check_found(struct selection *selection)
{
    const char *name = selection->rules->names.data;
    size_t missing = 0;
    bool like_glob = false;
    for (size_t i = 0; i < selection->found.length; i++, name += strlen(name) + 1) {
        if (selection->found.data[i])
            continue;
        int status = add_record(selection, (struct record){.kind = RECORD_NOT_FOUND}, name, "");
        if (status)
            return status;
        missing++;
        like_glob |= !selection->rules->settings.wildcards && strpbrk(name, "*?[");
    }
    return missing ? error_set(selection->error, -ENOENT, "%zu of the names matched no member%s",
                               missing, like_glob ? "; a pattern needs --wildcards" : "")
                   : 0;
}

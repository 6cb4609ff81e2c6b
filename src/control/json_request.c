#include "control/json_request.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "control/json_text.h"
#include "text/words.h"
#include "tools/table.h"

struct translation {
    const struct operation *operation;
    struct buf *words;
    bool has_pattern;
};

static int find_operation(const json_t *name, const struct operation **out, struct error *error)
{
    const char *wanted = json_is_string(name) ? json_string_value(name) : "";
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        *out = operations[i];
        if ((*out)->json_name &&
            (!strcmp(wanted, (*out)->json_name) || !strcmp(wanted, (*out)->name)))
            return 0;
    }
    struct buf choices = {0};
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        if (operations[i]->json_name)
            buf_printf(&choices, " %s",
                       operations[i]->json_direction ? operations[i]->name
                                                     : operations[i]->json_name);
    if (*wanted)
        error_format(error, "unknown operation '%.99s'; choose from:%s", wanted,
                     buf_string(&choices));
    else
        error_format(error, "\"op\" must name the operation, one of:%s", buf_string(&choices));
    buf_free(&choices);
    return -EINVAL;
}

static int follow_direction(const json_t *name, const struct operation **operation,
                            struct error *error)
{
    if (!(*operation)->json_direction || !name || json_is_null(name))
        return 0;
    struct buf choices = {0};
    const struct operation *found = NULL;
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        const struct operation *other = operations[i];
        /* "direction" may choose another operation only if "op" gave the name that they share. */
        if (other != *operation &&
            (!other->json_name || strcmp(other->json_name, (*operation)->name) != 0))
            continue;
        buf_printf(&choices, " %s", other->name);
        if (json_is_string(name) && !strcasecmp(json_string_value(name), other->name))
            found = other;
    }
    if (found)
        *operation = found;
    else
        error_format(error, "\"direction\" must be one of:%s", buf_string(&choices));
    buf_free(&choices);
    return found ? 0 : -EINVAL;
}

static const struct json_key *keys_of(const struct operation *operation)
{
    static const struct json_key usual[] = {{"paths", .list = true}, {0}};
    return operation->json_keys ? operation->json_keys : usual;
}

static const struct json_key *find_key(const struct operation *operation, const char *key)
{
    for (const struct json_key *own = keys_of(operation); own->key; own++)
        if (!strcmp(key, own->key))
            return own;
    return NULL;
}

static bool stands_for_option(const struct operation *operation, const char *key)
{
    const struct json_key *own = find_key(operation, key);
    if (own)
        return own->option;
    return strcmp(key, "op") != 0 && !(operation->json_direction && !strcmp(key, "direction"));
}

static bool names_option(const char *key, const char *option)
{
    for (; *key && (*key == '_' ? '-' : *key) == *option; key++)
        option++;
    return !*key && !*option;
}

static const struct option_spec *find_option(const struct operation *operation, const char *key)
{
    const struct json_key *own = find_key(operation, key);
    if (own && own->option)
        key = own->option;
    for (const struct option_spec *spec = operation->options; spec->key; spec++)
        if (spec->name && names_option(key, spec->name) && strcmp(key, "help") != 0)
            return spec;
    return NULL;
}

/* Returns an item of a list, or NULL past its end. A single value counts as a list of one. */
static const json_t *item_at(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : index ? NULL : value;
}

/* Returns false if the value is of the wrong type. */
static bool add_option(struct translation *translation, const struct option_spec *spec,
                       const json_t *value)
{
    struct buf *words = translation->words;
    if (spec->value ? !json_is_string(value) && !json_is_integer(value) : !json_is_true(value))
        return false;
    buf_printf(words, "--%s%s", spec->name, spec->value ? "=" : "");
    if (json_is_string(value))
        json_text_add_bytes(words, value);
    else if (json_is_integer(value))
        buf_printf(words, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    buf_add_char(words, '\0');
    if (!strcmp(spec->name, "regexp") || !strcmp(spec->name, "file"))
        translation->has_pattern = true;
    return true;
}

static int refuse_key(const struct operation *operation, const char *key, struct error *error)
{
    struct buf keys = {0};
    for (const struct json_key *own = keys_of(operation); own->key; own++)
        buf_printf(&keys, "%s\"%s\"", keys.length ? ", " : "", own->key);
    error_format(error, "unknown key \"%.99s\"; use %s and the long options of 'vramctl %s --help'",
                 key, buf_string(&keys), operation->name);
    buf_free(&keys);
    return -EINVAL;
}

static int add_key(struct translation *translation, const char *key, const json_t *value,
                   struct error *error)
{
    const struct option_spec *spec = find_option(translation->operation, key);
    if (!spec)
        return refuse_key(translation->operation, key, error);
    if (json_is_null(value) || json_is_false(value))
        return 0;
    const json_t *item;
    for (size_t i = 0; (item = item_at(value, i)); i++)
        if (!add_option(translation, spec, item))
            return error_set(error, -EINVAL, "\"%s\" takes %s", key,
                             spec->value ? "a string or a whole number, or a list of them"
                                         : "true or false");
    return 0;
}

static int add_operand(struct buf *words, const struct json_key *own, const json_t *value,
                       struct error *error)
{
    if (!value)
        return error_set(error, -EINVAL, "no \"%s\" was given", own->key);
    if (!item_at(value, 0))
        return error_set(error, -EINVAL, "\"%s\" is empty", own->key);
    const json_t *item;
    for (size_t i = 0; (item = item_at(value, i)); i++) {
        if (!json_is_string(item) || (i && !own->list))
            return error_set(error, -EINVAL, "\"%s\" takes a string%s", own->key,
                             own->list ? " or a list of strings" : "");
        json_text_add_bytes(words, item);
        buf_add_char(words, '\0');
    }
    return 0;
}

static int add_operands(struct translation *translation, const json_t *object, struct error *error)
{
    words_add(translation->words, "--");
    for (const struct json_key *own = keys_of(translation->operation); own->key; own++) {
        const json_t *value = json_object_get(object, own->key);
        /* If a list of paths is missing, the command applies its own default or reports it. */
        if (own->option || (own->list && !value))
            continue;
        int status = add_operand(translation->words, own, value, error);
        if (status)
            return status;
    }
    return translation->words->failed ? error_no_memory(error) : 0;
}

/*
 * A JSON request is recursive by default, except with "check": a list of digests names only files.
 */
static bool implies_recursion(const struct operation *operation, const json_t *object)
{
    return find_option(operation, "recursive") &&
           !json_is_false(json_object_get(object, "recursive")) &&
           !json_is_true(json_object_get(object, "check"));
}

static int translate(struct translation *translation, json_t *object, struct error *error)
{
    const struct operation *operation = translation->operation;
    words_add(translation->words, "--json");
    if (implies_recursion(operation, object))
        words_add(translation->words, "--recursive");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        bool option = stands_for_option(operation, key);
        int status = option ? add_key(translation, key, json_object_iter_value(at), error) : 0;
        if (status)
            return status;
    }
    /* Without a pattern option, the command would take its first path for the pattern. */
    if (find_option(operation, "pattern") && !translation->has_pattern)
        return error_set(error, -EINVAL, "no \"pattern\" was given");
    return add_operands(translation, object, error);
}

int json_request_parse(struct json_scanner *scanner, const struct buf *text,
                       const struct operation **operation, struct buf *words, struct error *error)
{
    json_t *object = NULL;
    int status = json_text_parse(scanner, text, &object, error);
    if (!status)
        status = find_operation(json_object_get(object, "op"), operation, error);
    if (!status)
        status = follow_direction(json_object_get(object, "direction"), operation, error);
    if (!status)
        status = translate(&(struct translation){*operation, words, false}, object, error);
    json_decref(object);
    return status;
}

/* What every request must keep, whether it came as a line, as JSON or in a message. */
#pragma once

#include <errno.h>

#include "fuzz.h"
#include "proto/protocol.h"
#include "text/words.h"
#include "tools/archive/options.h"
#include "tools/codec/options.h"
#include "tools/extract/options.h"
#include "tools/grep/options.h"
#include "tools/hash/options.h"
#include "tools/volume/options.h"

/* Every file but "missing" holds the attachment that is the context. */
static inline int load_attachment(void *context, const char *path, size_t limit, struct buf *out)
{
    const struct attachment *file = context;
    if (!strcmp(path, "missing"))
        return -ENOENT;
    return file->length > limit ? -EFBIG : buf_add(out, file->data, file->length) ? 0 : -ENOMEM;
}

static inline void check_color(struct grep_color color)
{
    REQUIRE(!color.length || strspn(color.text, "0123456789;") >= color.length);
}

static inline void check_grep(const struct grep_options *grep)
{
    const struct grep_colors *all = &grep->colors;
    const struct grep_color colors[] = {all->selected_match, all->context_match, all->selected_line,
                                        all->context_line,   all->name,          all->line_number,
                                        all->byte_offset,    all->separator};
    for (size_t i = 0; i < ARRAY_LEN(colors); i++)
        check_color(colors[i]);
    REQUIRE(grep->patterns.length && grep->patterns.data[grep->patterns.length - 1] == '\n');
    REQUIRE(grep->globs.length <= GREP_GLOBS_KIB * KIB);
    for (size_t at = 0; at < grep->globs.length; at += strlen(grep->globs.data + at) + 1)
        REQUIRE(grep->globs.data[at] && strchr("ixd", grep->globs.data[at]));
}

/* Writes the claims out as a list of the tagged kind, which must read back the same. */
static inline void check_claims(const struct request *request)
{
    const struct hash_options *hash = hash_options(request);
    struct hash_options again = {0};
    struct buf text = {0};
    struct error error;
    REQUIRE(BUF_COUNT(&hash->claims, struct hash_expected) == request->path_count);
    for (size_t i = 0; i < request->path_count; i++) {
        const struct hash_expected *claim = &BUF_ITEMS(&hash->claims, struct hash_expected)[i];
        enum hash_algorithm algorithm = hash_set_first(claim->algorithms);
        buf_printf(&text, "\\%s (", hash_algorithm_name(algorithm));
        for (const char *at = request->paths[i]; *at; at++) {
            const char *escape = *at == '\n' ? "\\n" : *at == '\\' ? "\\\\" : NULL;
            buf_add(&text, escape ? escape : at, escape ? 2 : 1);
        }
        buf_add_string(&text, ") = ");
        for (size_t j = 0; j < 2 * hash_digest_bytes(algorithm); j++)
            buf_add_char(&text, "0123456789abcdef"[claim->digest[j / 2] >> (j % 2 ? 0 : 4) & 15]);
        buf_add_char(&text, '\n');
    }
    REQUIRE(!hash_list_add(&again, "list", &text, &error));
    REQUIRE(again.claims.length == hash->claims.length && same_bytes(&again.names, &hash->names));
    for (size_t i = 0; i < request->path_count; i++) {
        const struct hash_expected *read = &BUF_ITEMS(&again.claims, struct hash_expected)[i];
        const struct hash_expected *claim = &BUF_ITEMS(&hash->claims, struct hash_expected)[i];
        REQUIRE(read->algorithms == HASH_BIT(hash_set_first(claim->algorithms)));
        REQUIRE(!memcmp(read->digest, claim->digest, sizeof claim->digest));
    }
    hash_options_free(&again);
    buf_free(&text);
}

static inline void check_parsed(const struct request *request)
{
    const struct operation *operation = request->operation;
    REQUIRE(request->path_count || request->needs_no_path);
    REQUIRE(request->path_count <= 1 || !operation->single_path);
    for (size_t i = 0; i < request->path_count; i++)
        REQUIRE(strlen(request->paths[i]) <= request->words.length + request->loaded_bytes);
    /* With -c, each claim must get exactly one entry of the view. */
    if (operation == &operation_hash && hash_options(request)->check)
        REQUIRE(!request->recursive && !request->follow);
    if (operation == &operation_grep)
        check_grep(grep_options(request));
    else if (operation == &operation_hash && hash_options(request)->check)
        check_claims(request);
    else if (operation == &operation_encode || operation == &operation_decode)
        REQUIRE(request->output && codec_options(request)->codec <= CODEC_HEX);
    else if (operation == &operation_archive)
        REQUIRE(request->output && archive_options(request)->format != ARCHIVE_UNKNOWN);
    else if (operation == &operation_extract)
        REQUIRE(selection_makes_files(&extract_options(request)->rules)
                    ? request->output && *request->output
                    : !request->output);
    else if (operation == &operation_resize)
        REQUIRE(!resize_size(request)->bytes != !resize_size(request)->millionths);
}

/* Returns whether the words were accepted. */
static inline bool check_request(const struct operation *operation, const struct buf *words,
                                 struct attachment file)
{
    struct request_loader loader = {load_attachment, &file};
    struct request request;
    struct error error = {""};
    int status = explained(request_parse(&request, operation, words, &loader, &error), &error);
    if (!status && !request.help)
        check_parsed(&request);
    request_free(&request);
    return !status;
}

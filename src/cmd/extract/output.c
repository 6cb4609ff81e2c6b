/*
 * Takes the members from the readers, leaves out those that are not chosen, and makes the others.
 *
 * A compressed stream may have its only checksum at its end, and no file may get its name before
 * that is known to be right. So members can be held: written but not named, until
 * output_release(). Directories are made at once, since files are made in them.
 */
#include <errno.h>
#include <string.h>

#include "cmd/extract/internal.h"

/* Each may take two descriptors, and a temporary name that a cancel must have time to remove. */
#define MOST_HELD 256
#define MOST_HELD_BYTES (16 * MIB)

struct held {
    struct member member;
    void *file; /* NULL if the member has no body */
};

/* Whether the member could be made only after a held one of its own or its directory's name. */
static bool depends_on_held(const struct output *output, const struct member *member)
{
    const char *name = buf_string(&member->name);
    for (size_t i = 0; i < BUF_COUNT(&output->held, struct held); i++) {
        const struct buf *other = &BUF_ITEMS(&output->held, struct held)[i].member.name;
        if (!strncmp(name, buf_string(other), other->length) &&
            (!name[other->length] || name[other->length] == '/'))
            return true;
    }
    return false;
}

/* Returns 1 if the member is to be made, 0 if not, or a negative errno. */
static int admit(struct output *output, const struct member *member)
{
    uint64_t number = output->taken++;
    output->wants_body = false;
    if (number < output->settled)
        return 0;
    int status = selection_choose(&output->selection, member);
    if (status <= 0)
        return status;
    if (BUF_COUNT(&output->held, struct held) >= MOST_HELD ||
        output->held_bytes >= MOST_HELD_BYTES || depends_on_held(output, member))
        return OUTPUT_FULL;
    output->wants_body = output->selection.rules->settings.tests;
    if (number >= output->noted && !output->notes_later) {
        output->noted = number + 1;
        if ((status = selection_note(&output->selection, member)))
            return status;
    }
    return selection_makes_files(output->selection.rules);
}

/* Takes over `file`, if any. */
static int hold(struct output *output, const struct member *member, void *file)
{
    struct held held = {.file = file};
    output->held_bytes += member->name.length + member->link.length + member->xattrs.length;
    if (!member_copy(&held.member, member) && BUF_PUSH(&output->held, held))
        return 0;
    member_free(&held.member);
    tree_discard(&output->tree, file);
    return error_no_memory(output->tree.error);
}

int output_add(struct output *output, const struct member *member)
{
    int status = admit(output, member);
    if (status <= 0)
        return status;
    return output->holds && (!S_ISDIR(member->mode) || member->hard_link)
               ? hold(output, member, NULL)
               : tree_add(&output->tree, member);
}

int output_create(struct output *output, const struct member *member, void **file)
{
    int status = admit(output, member);
    *file = NULL;
    if (status > 0 && !(status = tree_create(&output->tree, member, file)))
        output->wants_body = *file != NULL;
    return status;
}

int output_finish(struct output *output, const struct member *member, void *file, int status)
{
    if (!file)
        return status;
    int written = host_end_writes(file, member->size, !status);
    if (!status && written)
        status = tree_fail(&output->tree, member, written);
    if (status) {
        tree_discard(&output->tree, file);
        return status;
    }
    return output->holds ? hold(output, member, file) : tree_commit(&output->tree, member, file);
}

int output_release(struct output *output, int status)
{
    for (size_t i = 0; i < BUF_COUNT(&output->held, struct held); i++) {
        struct held *held = &BUF_ITEMS(&output->held, struct held)[i];
        if (status)
            tree_discard(&output->tree, held->file);
        else if (held->file)
            status = tree_commit(&output->tree, &held->member, held->file);
        else
            status = tree_add(&output->tree, &held->member);
        member_free(&held->member);
    }
    buf_free(&output->held);
    output->held_bytes = 0;
    output->holds = false;
    return status;
}

void output_resume(struct output *output)
{
    output->settled = sub_or_zero(output->taken, 1);
    output->taken = 0;
    output->tree.error->text[0] = '\0';
}

void output_start_over(struct output *output)
{
    /* Files that were made a moment ago would be taken for old ones. */
    bool keeps = output->tree.keep != KEEP_NOTHING;
    output->settled = keeps ? output->taken : 0;
    output->taken = 0;
    output->tree.error->text[0] = '\0';
    if (!keeps)
        tree_start_over(&output->tree);
}

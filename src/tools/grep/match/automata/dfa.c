#include "tools/grep/match/automata/dfa.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static size_t step_count(const struct dfa *dfa)
{
    return BUF_COUNT(&dfa->nfa.steps, struct nfa_step);
}

static int add_state(struct dfa *dfa, const uint32_t *key, size_t length)
{
    uint32_t count = dfa->states.count;
    int state = intern_add(&dfa->states, key, length);
    if (dfa->states.count == count)
        return state;
    size_t bytes = dfa->nfa.alphabet->count * sizeof(int);
    void *row = buf_extend(&dfa->rows, bytes);
    if (!row)
        return -ENOMEM;
    memset(row, 0xff, bytes);
    return state;
}

static int reset(struct dfa *dfa)
{
    intern_free(&dfa->states);
    buf_truncate(&dfa->rows, 0);
    memset(dfa->starts, 0, sizeof dfa->starts);
    dfa->open_state = -1;
    return add_state(dfa, &(uint32_t){KIND_EDGE}, 1);
}

int dfa_begin(struct dfa *dfa, enum dfa_mode mode, struct watch *watch)
{
    dfa->mode = mode;
    dfa->watch = watch;
    dfa->open = calloc(step_count(dfa), sizeof(uint32_t));
    dfa->marks = calloc(step_count(dfa), sizeof(uint32_t));
    dfa->work = calloc(step_count(dfa) + 1, sizeof(uint32_t));
    return dfa->open && dfa->marks && dfa->work ? reset(dfa) : -ENOMEM;
}

void dfa_free(struct dfa *dfa)
{
    nfa_free(&dfa->nfa);
    intern_free(&dfa->states);
    buf_free(&dfa->rows);
    free(dfa->open);
    free(dfa->marks);
    free(dfa->work);
    *dfa = (struct dfa){0};
}

int dfa_start(struct dfa *dfa, enum char_kind before)
{
    if (dfa->starts[before] <= 0)
        dfa->starts[before] = add_state(dfa, (uint32_t[]){before, dfa->nfa.start}, 2);
    return dfa->starts[before];
}

int dfa_keep_only(struct dfa *dfa, int state)
{
    size_t length;
    const uint32_t *key = intern_get(&dfa->states, (uint32_t)state, &length);
    memcpy(dfa->work, key, length * sizeof *key);
    int status = reset(dfa);
    return status ? status : add_state(dfa, dfa->work, length);
}

static void clear_marks(struct dfa *dfa)
{
    if (++dfa->mark)
        return;
    memset(dfa->marks, 0, step_count(dfa) * sizeof *dfa->marks);
    dfa->mark = 1;
}

/* Adds a step to the first `count` of `work` unless it is marked, and returns the new count. */
static size_t add_once(struct dfa *dfa, size_t count, uint32_t step)
{
    if (dfa->marks[step] == dfa->mark)
        return count;
    dfa->marks[step] = dfa->mark;
    dfa->work[count] = step;
    return count + 1;
}

/* Computes the epsilon closure of a state into `open`. Returns the number of steps visited. */
static size_t open_state(struct dfa *dfa, int state, enum char_kind after)
{
    size_t length, count = 0;
    const uint32_t *key = intern_get(&dfa->states, (uint32_t)state, &length);
    clear_marks(dfa);
    for (size_t i = 1; i < length; i++)
        count = add_once(dfa, count, key[i]);
    if (dfa->mode != DFA_ANCHORED)
        count = add_once(dfa, count, dfa->nfa.start);
    dfa->open_state = state;
    dfa->open_kind = after;
    dfa->open_accepts = false;
    dfa->open_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct nfa_step *step = &BUF_ITEMS(&dfa->nfa.steps, struct nfa_step)[dfa->work[i]];
        if (step->type == STEP_ACCEPT)
            dfa->open_accepts = true;
        else if (step->type == STEP_FORK)
            count = add_once(dfa, add_once(dfa, count, step->value), step->next);
        else if (step->type != STEP_ASSERT)
            dfa->open[dfa->open_count++] = dfa->work[i];
        else if (step->value & KIND_PAIR(key[0], after))
            count = add_once(dfa, count, step->next);
    }
    return count;
}

static int compare_steps(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static int read_class(struct dfa *dfa, uint32_t class_id)
{
    size_t length = 1;
    clear_marks(dfa);
    dfa->work[0] = dfa->open_kind;
    for (uint32_t i = 0; i < dfa->open_count; i++) {
        const struct nfa_step *step = &BUF_ITEMS(&dfa->nfa.steps, struct nfa_step)[dfa->open[i]];
        if (step->type == STEP_ANY || nfa_set_has(&dfa->nfa, step->value, class_id))
            length = add_once(dfa, length, step->next);
    }
    if (length == 1 && dfa->mode == DFA_ANCHORED)
        return 0;
    if (length > 2)
        qsort(dfa->work + 1, length - 1, sizeof *dfa->work, compare_steps);
    int status = watch_count(dfa->watch, dfa->open_count + length * 16);
    return status ? status : add_state(dfa, dfa->work, length);
}

int dfa_work_out(struct dfa *dfa, int state, uint32_t class_id)
{
    enum char_kind kind = alphabet_kind(dfa->nfa.alphabet, class_id);
    int next = 0;
    if (state != dfa->open_state || kind != dfa->open_kind)
        next = watch_count(dfa->watch, open_state(dfa, state, kind));
    if (!next && class_id != END_CLASS && !(dfa->open_accepts && dfa->mode == DFA_FIRST))
        next = read_class(dfa, class_id);
    if (next < 0)
        return next;
    int transition = next * 2 + (dfa->open_accepts ? DFA_ACCEPTS : 0);
    BUF_ITEMS(&dfa->rows, int)[(size_t)state * dfa->nfa.alphabet->count + class_id] = transition;
    return transition;
}

/* Running jobs with no mount, on files that are fragmented on purpose. */
#pragma once

#include <semaphore.h>
#include <string.h>

#include "fixture.h"
#include "job/runner.h"
#include "text/words.h"
#include "tools/table.h"

#define JOB_VOLUME_BYTES (32 * MIB)
#define JOB_SLAB_BYTES (128 * KIB) /* so that a file of a few MiB takes several launches */

struct job_fixture {
    struct fixture base;
    struct jobs *jobs;
};

static inline int job_fixture_open(void **state)
{
    static struct job_fixture fixture;
    fixture_open(&fixture.base, JOB_VOLUME_BYTES, JOB_SLAB_BYTES);
    fixture.jobs = jobs_create(fixture.base.fs, 0, job_type_of);
    *state = &fixture;
    return !fixture.jobs;
}

static inline int job_fixture_close(void **state)
{
    struct job_fixture *fixture = *state;
    jobs_destroy(fixture->jobs);
    fixture_close(&fixture->base);
    return 0;
}

/* Writes the chunks in a scattered order, and leaves out the zeros at the end of each. */
static inline void job_fixture_put(struct job_fixture *fixture, const char *name, const void *data,
                                   size_t length)
{
    struct inode *inode = fixture_file(&fixture->base, name);
    uint64_t chunks = div_up(length, CHUNK_BYTES);
    for (uint64_t i = 0; i < chunks; i++) {
        uint64_t start = i * 7919 % chunks * CHUNK_BYTES;
        const char *bytes = (const char *)data + start;
        size_t kept = min_u64(length - start, CHUNK_BYTES);
        while (kept && !bytes[kept - 1])
            kept--;
        if (kept)
            fixture_write(&fixture->base, inode, start, bytes, kept);
    }
    struct stat st = {.st_size = (off_t)length};
    assert_int_equal(fs_setattr(fixture->base.fs, inode, &fixture_root, FS_SET_SIZE, &st), 0);
    fs_forget(fixture->base.fs, inode, 1);
}

static inline void job_fixture_remove(struct job_fixture *fixture, const char *name)
{
    assert_int_equal(fs_remove(fixture->base.fs, fixture->base.root, name, NULL, false), 0);
}

/* Starts a job as a command file would, and returns what job_start() does. */
static inline int job_fixture_start(struct job_fixture *fixture, const char *operation,
                                    const char *line, struct job **job)
{
    struct buf words = {0};
    struct error error;
    assert_true(words_split(line, strlen(line), &words, &error) >= 0);
    struct job_order order = {operation_find(operation), &words, .caller = &fixture_root};
    int status = job_start(fixture->jobs, &order, job);
    assert_non_null(*job);
    buf_free(&words);
    return status;
}

struct job_reader {
    struct buf *text;
    ssize_t length;
    sem_t answered;
};

static inline void job_reader_reply(void *request, const void *data, ssize_t length)
{
    struct job_reader *reader = request;
    if (length > 0)
        buf_add(reader->text, data, (size_t)length);
    reader->length = length;
    sem_post(&reader->answered);
}

/* Reads the whole answer, and closes the job. */
static inline struct buf job_fixture_answer(struct job *job)
{
    struct buf text = {0};
    struct job_reader reader = {.text = &text};
    sem_init(&reader.answered, 0, 0);
    do {
        pipe_read(job_pipe(job), (struct pipe_read){&reader, 100000, job_reader_reply, NULL, 0});
        sem_wait(&reader.answered);
    } while (reader.length > 0);
    job_close(job);
    sem_destroy(&reader.answered);
    assert_int_equal(reader.length, 0);
    return text;
}

static inline void job_fixture_expect(struct job_fixture *fixture, const char *operation,
                                      const char *line, const char *expected, size_t length)
{
    struct job *job;
    job_fixture_start(fixture, operation, line, &job);
    struct buf answer = job_fixture_answer(job);
    size_t same = 0;
    while (same < min_u64(length, answer.length) && answer.data[same] == expected[same])
        same++;
    if (same != length || same != answer.length)
        fail_msg("%s %.200s: at byte %zu, got \"%.80s\" and expected \"%.80s\"", operation, line,
                 same, buf_string(&answer) + same, expected + same);
    buf_free(&answer);
}

static inline void job_fixture_expect_text(struct job_fixture *fixture, const char *operation,
                                           const char *line, const char *expected)
{
    job_fixture_expect(fixture, operation, line, expected, strlen(expected));
}

#include "job/registry.h"

#include <stdlib.h>

#include "job/workspace.h"

struct jobs *jobs_create(struct fs *fs, uid_t owner, job_type_finder *type_of)
{
    struct jobs *jobs = malloc(sizeof *jobs);
    struct workspaces *workspaces = jobs ? workspaces_create(fs_store(fs)) : NULL;
    if (!workspaces) {
        free(jobs);
        return NULL;
    }
    *jobs = (struct jobs){
        .fs = fs, .owner = owner, .manager = owner, .type_of = type_of, .workspaces = workspaces};
    quota_init(&jobs->quota);
    pthread_mutex_init(&jobs->lock, NULL);
    pthread_cond_init(&jobs->emptied, NULL);
    return jobs;
}

void jobs_await(struct jobs *jobs)
{
    pthread_mutex_lock(&jobs->lock);
    while (jobs->admitted)
        pthread_cond_wait(&jobs->emptied, &jobs->lock);
    pthread_mutex_unlock(&jobs->lock);
}

void jobs_destroy(struct jobs *jobs)
{
    jobs_await(jobs);
    workspaces_destroy(jobs->workspaces);
    quota_destroy(&jobs->quota);
    pthread_cond_destroy(&jobs->emptied);
    pthread_mutex_destroy(&jobs->lock);
    free(jobs);
}

void jobs_set_mountpoint(struct jobs *jobs, const char *path)
{
    jobs->mountpoint = path;
}

void jobs_set_manager(struct jobs *jobs, uid_t uid)
{
    jobs->manager = uid;
}

struct quota *jobs_quota(struct jobs *jobs)
{
    return &jobs->quota;
}

struct image *jobs_image(const struct jobs *jobs)
{
    return jobs->image;
}

void jobs_set_image(struct jobs *jobs, struct image *image)
{
    jobs->image = image;
}

void registry_visit(struct jobs *jobs, void (*visit)(const struct job *job, void *context),
                    void *context)
{
    pthread_mutex_lock(&jobs->lock);
    for (const struct job *job = jobs->admitted; job; job = job->next)
        visit(job, context);
    pthread_mutex_unlock(&jobs->lock);
}

void jobs_interrupt(struct jobs *jobs, void *request)
{
    pthread_mutex_lock(&jobs->lock);
    for (struct job *job = jobs->admitted; job; job = job->next)
        pipe_interrupt(&job->pipe, request);
    pthread_mutex_unlock(&jobs->lock);
}

/*
 * Returns the link that points to `job`, or for NULL the end of the list. The caller holds the
 * lock.
 */
static struct job **link_to(struct jobs *jobs, const struct job *job)
{
    struct job **link = &jobs->admitted;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

void registry_add(struct job *job)
{
    struct jobs *jobs = job->jobs;
    pthread_mutex_lock(&jobs->lock);
    *link_to(jobs, NULL) = job;
    pthread_mutex_unlock(&jobs->lock);
}

void registry_remove(struct job *job)
{
    struct jobs *jobs = job->jobs;
    pthread_mutex_lock(&jobs->lock);
    *link_to(jobs, job) = job->next;
    if (!jobs->admitted)
        pthread_cond_signal(&jobs->emptied);
    pthread_mutex_unlock(&jobs->lock);
}

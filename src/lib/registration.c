#include "lib/registration.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "lib/connection.h"

#define RETRY_DELAY SECOND /* for how long a refusal is remembered */

struct registration {
    dev_t volume;
    unsigned part;
    struct connection connection; /* has no socket after a refusal */
    uint64_t refused_until;
    struct share_answer answer;
};

static struct registration register_part(const struct vramfs_memory *memory, struct route route,
                                         const struct share_address *address)
{
    struct registration made = {route.volume, route.part, .connection.socket = -1};
    int fd = memory_export(memory, route.part, &made.answer.error);
    if (fd >= 0) {
        struct share_offer offer = {SHARE_VERSION, memory->kind,
                                    memory_part_bytes(memory, route.part), address->secret};
        made.connection = connection_open(route.fd, address, offer, fd, &made.answer);
        close(fd);
    }
    made.refused_until = clock_now() + RETRY_DELAY;
    return made;
}

static struct registration *find(const struct vramfs_memory *memory, struct route route)
{
    struct registration *list = BUF_ITEMS(&memory->registrations, struct registration);
    for (size_t i = 0; i < BUF_COUNT(&memory->registrations, struct registration); i++)
        if (list[i].volume == route.volume && list[i].part == route.part)
            return &list[i];
    return NULL;
}

static bool is_current(const struct registration *registration)
{
    return registration &&
           (registration->connection.socket >= 0 || clock_now() < registration->refused_until);
}

static bool renew(struct vramfs_memory *memory, struct route route, struct error *reason)
{
    struct share_address address;
    if (!connection_find_address(route.fd, &address, reason))
        return false;
    pthread_rwlock_wrlock(&memory->lock);
    struct registration *registration = find(memory, route);
    if (!is_current(registration)) {
        if (!registration)
            registration = buf_extend(&memory->registrations, sizeof *registration);
        memory->registrations.failed = false;
        if (registration)
            *registration = register_part(memory, route, &address);
    }
    pthread_rwlock_unlock(&memory->lock);
    return registration || error_set(reason, false, "out of host memory");
}

bool registration_begin(struct vramfs_memory *memory, struct route route, struct share_token *token,
                        struct error *reason)
{
    do {
        pthread_rwlock_rdlock(&memory->lock);
        const struct registration *registration = find(memory, route);
        if (registration && registration->connection.socket >= 0) {
            *token = registration->answer.token;
            return true;
        }
        bool refused = is_current(registration);
        if (refused)
            *reason = registration->answer.error;
        pthread_rwlock_unlock(&memory->lock);
        if (refused)
            return false;
    } while (renew(memory, route, reason));
    return false;
}

void registration_end(struct vramfs_memory *memory)
{
    pthread_rwlock_unlock(&memory->lock);
}

void registration_forget(struct vramfs_memory *memory, struct route route,
                         const struct share_token *token)
{
    pthread_rwlock_wrlock(&memory->lock);
    struct registration *registration = find(memory, route);
    if (registration && !memcmp(&registration->answer.token, token, sizeof *token)) {
        connection_close(&registration->connection);
        *registration = (struct registration){route.volume, route.part, .connection.socket = -1};
    }
    pthread_rwlock_unlock(&memory->lock);
}

void registration_forget_all(struct vramfs_memory *memory)
{
    pthread_rwlock_wrlock(&memory->lock);
    for (size_t i = 0; i < BUF_COUNT(&memory->registrations, struct registration); i++)
        connection_close(&BUF_ITEMS(&memory->registrations, struct registration)[i].connection);
    buf_free(&memory->registrations);
    pthread_rwlock_unlock(&memory->lock);
}

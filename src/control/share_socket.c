/*
 * Each connection has a thread, since pinning is slow and closing a stranger's descriptor can hang
 * for good. Such a thread holds nothing then but its place and a reference to the door.
 */
#include "control/share_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/local_socket.h"
#include "base/sync.h"
#include "control/registration.h"

#define GUESTS DEVICE_FOREIGN_SLOTS
#define OFFER_SECONDS 5
#define PAUSE_TIME (50 * MILLISECOND) /* after running out of descriptors or memory */

struct guest {
    struct door *door;
    int socket;
    struct claim place;
    struct offered offered;
    struct share_token token;
    bool registered, borrowed; /* under the door's lock */
};

struct door {
    struct device *device;
    struct quota quota;
    pthread_t porter;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    int listener; /* it and the description are fixed once it is open */
    struct share_door description;
    bool closing;
    unsigned references;
    struct guest *guests[GUESTS];
};

static int make_secret(struct share_secret *secret)
{
    return TEMP_FAILURE_RETRY(getrandom(secret, sizeof *secret, 0)) < 0 ? -errno : 0;
}

static bool secrets_equal(struct share_secret a, struct share_secret b)
{
    return !((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1]));
}

struct door *door_create(struct device *device)
{
    struct door *door = calloc(1, sizeof *door);
    if (!door)
        return NULL;
    door->device = device;
    door->listener = -1;
    door->references = 1;
    quota_init(&door->quota);
    sync_mutex_init_brief(&door->lock);
    pthread_cond_init(&door->changed, NULL);
    return door;
}

static void door_put(struct door *door)
{
    pthread_mutex_lock(&door->lock);
    bool last = !--door->references;
    pthread_mutex_unlock(&door->lock);
    if (!last)
        return;
    quota_destroy(&door->quota);
    pthread_cond_destroy(&door->changed);
    pthread_mutex_destroy(&door->lock);
    free(door);
}

/* A guest's thread */

static int take_offer(struct guest *guest, int *fd, struct error *error)
{
    struct door *door = guest->door;
    struct share_offer offer = {0};
    ssize_t length = local_socket_receive(guest->socket, &offer, sizeof offer, fd, OFFER_SECONDS);
    if (length >= (ssize_t)sizeof offer.version && offer.version != SHARE_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "the daemon speaks version %d of the protocol, and the library %" PRIu32,
                         SHARE_VERSION, offer.version);
    if (length != sizeof offer || *fd < 0)
        return error_set(error, -EBADMSG, "no whole offer with a descriptor arrived");
    if (!secrets_equal(offer.secret, door->description.secret))
        return error_set(error, -EACCES, "the offer lacks this mount's secret");
    if (make_secret(&guest->token.secret))
        return error_set(error, -EIO, "the daemon can get no random bytes");
    return offer_accept(&guest->offered, door->device, guest->place, offer, fd, error);
}

static void set_registered(struct guest *guest, bool registered)
{
    struct door *door = guest->door;
    pthread_mutex_lock(&door->lock);
    guest->registered = registered;
    while (guest->borrowed)
        pthread_cond_wait(&door->changed, &door->lock);
    pthread_mutex_unlock(&door->lock);
}

static void leave(struct guest *guest)
{
    struct door *door = guest->door;
    pthread_mutex_lock(&door->lock);
    door->guests[guest->token.slot] = NULL;
    pthread_cond_broadcast(&door->changed);
    pthread_mutex_unlock(&door->lock);
}

static void answer_with(int socket, struct share_answer *answer, int status)
{
    answer->status = status;
    answer->version = SHARE_VERSION;
    local_socket_send(socket, answer, sizeof *answer, -1); /* if it fails, the guest has left */
}

static void *attend(void *argument)
{
    struct guest *guest = argument;
    struct share_answer answer = {0};
    int fd = -1, status = take_offer(guest, &fd, &answer.error);
    if (!status) {
        answer.token = guest->token;
        set_registered(guest, true);
    }
    answer_with(guest->socket, &answer, status);
    if (!status) {
        local_socket_await(guest->socket);
        set_registered(guest, false);
        offer_release(&guest->offered, guest->door->device);
    }
    leave(guest);
    if (fd >= 0)
        close(fd);
    claim_drop(&guest->place);
    close(guest->socket);
    door_put(guest->door);
    free(guest);
    return NULL;
}

/* The porter's thread */

/* Under the lock. The quota keeps a slot free. */
static int seat(struct door *door, struct guest *guest)
{
    while (guest->token.slot < GUESTS && door->guests[guest->token.slot])
        guest->token.slot++;
    pthread_t thread;
    if (guest->token.slot == GUESTS || door->closing ||
        pthread_create(&thread, NULL, attend, guest))
        return -EBUSY;
    pthread_detach(thread);
    door->guests[guest->token.slot] = guest;
    door->references++;
    return 0;
}

static int admit(struct door *door, int socket, struct error *error)
{
    uid_t uid;
    if (local_socket_peer(socket, &uid))
        return error_set(error, -EACCES, "the daemon cannot tell who is calling");
    struct guest *guest = calloc(1, sizeof *guest);
    if (!guest)
        return error_no_memory(error);
    *guest = (struct guest){door, socket, .place = claim_begin(&door->quota, uid, QUOTA_MEMORIES)};
    int status = claim_set(&guest->place, 1, error);
    pthread_mutex_lock(&door->lock);
    if (!status && seat(door, guest))
        status = error_set(error, -EBUSY, "the daemon cannot start another thread");
    pthread_mutex_unlock(&door->lock);
    if (status) {
        claim_drop(&guest->place);
        free(guest);
    }
    return status;
}

static void *keep_door(void *argument)
{
    struct door *door = argument;
    for (;;) {
        int socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0 && errno == EINVAL) /* shut down */
            return NULL;
        struct share_answer answer = {0};
        int status = socket < 0 ? 0 : admit(door, socket, &answer.error);
        if (status) {
            answer_with(socket, &answer, status);
            close(socket);
        } else if (socket < 0) {
            clock_sleep(PAUSE_TIME);
        }
    }
}

/* Under the lock. */
static int open_door(struct door *door)
{
    struct share_door *description = &door->description;
    struct share_secret name;
    *description = (struct share_door){.version = SHARE_VERSION, .uid = geteuid()};
    if (make_secret(&name) || make_secret(&description->secret))
        return -EIO;
    snprintf(description->name, sizeof description->name, "vramfs-%016" PRIx64 "%016" PRIx64,
             name.words[0], name.words[1]);
    int listener = local_socket_listen(description->name);
    if (listener < 0)
        return listener;
    door->listener = listener;
    int failure = pthread_create(&door->porter, NULL, keep_door, door);
    if (failure) {
        close(listener);
        door->listener = -1;
    }
    return -failure;
}

int door_describe(struct door *door, struct share_door *description)
{
    pthread_mutex_lock(&door->lock);
    int status = door->listener < 0 ? open_door(door) : 0;
    *description = door->description;
    pthread_mutex_unlock(&door->lock);
    return status;
}

void door_destroy(struct door *door)
{
    if (!door)
        return;
    pthread_mutex_lock(&door->lock);
    door->closing = true;
    for (size_t i = 0; i < GUESTS; i++)
        if (door->guests[i])
            shutdown(door->guests[i]->socket, SHUT_RDWR);
    for (size_t i = 0; i < GUESTS; i++)
        while (door->guests[i])
            pthread_cond_wait(&door->changed, &door->lock);
    pthread_mutex_unlock(&door->lock);
    if (door->listener >= 0) {
        shutdown(door->listener, SHUT_RDWR);
        pthread_join(door->porter, NULL);
        close(door->listener);
    }
    door_put(door);
}

/* Transfers */

/* Under the lock. */
static struct guest *find(const struct door *door, const struct share_token *token)
{
    struct guest *guest = token->slot < GUESTS ? door->guests[token->slot] : NULL;
    return guest && guest->registered && secrets_equal(guest->token.secret, token->secret) ? guest
                                                                                           : NULL;
}

struct guest *door_borrow(struct door *door, const struct share_token *token)
{
    struct guest *guest;
    pthread_mutex_lock(&door->lock);
    while ((guest = find(door, token)) && guest->borrowed)
        pthread_cond_wait(&door->changed, &door->lock);
    if (guest)
        guest->borrowed = true;
    pthread_mutex_unlock(&door->lock);
    return guest;
}

const struct device_foreign *guest_memory(const struct guest *guest)
{
    return &guest->offered.memory;
}

void door_return(struct guest *guest)
{
    struct door *door = guest->door;
    pthread_mutex_lock(&door->lock);
    guest->borrowed = false;
    pthread_cond_broadcast(&door->changed);
    pthread_mutex_unlock(&door->lock);
}

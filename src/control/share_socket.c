/*
 * Each connection has its own thread, because pinning memory is slow and closing a client's
 * descriptor can hang for ever. A thread that hangs there has already freed its slot, so it holds
 * up no shutdown. It keeps only its connection, its claim on the quota and a reference to the share
 * socket.
 */
#include "control/share_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sync.h"
#include "control/mapping_connection.h"
#include "control/registration.h"
#include "os/local_socket.h"

#define REGISTRATIONS (DEVICE_FOREIGN_SLOTS + GPU_MAPPINGS_IN_ALL)
#define OFFER_SECONDS 5
#define PAUSE_TIME (50 * MILLISECOND) /* after running out of descriptors or memory */

struct registration {
    struct share_socket *share_socket;
    int socket;
    pid_t maker; /* of a socket that was taken from a client: who must have made it; else 0 */
    struct claim slot_claim;
    bool maps; /* it is a SHARE_MAPPING, and has `mapping` instead of `accepted` */
    struct registered_memory accepted;
    struct gpu_mapping *_Atomic mapping;
    struct share_token token;
    bool registered, borrowed; /* under the share socket's lock */
};

struct share_socket {
    struct fs *fs;
    struct device *device;
    struct quota quota;
    pthread_t acceptor;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    int listener; /* neither this nor `description` changes once the socket listens */
    struct share_address description;
    bool closing;
    unsigned references;
    struct registration *registrations[REGISTRATIONS];
};

static int make_secret(struct share_secret *secret)
{
    return TEMP_FAILURE_RETRY(getrandom(secret, sizeof *secret, 0)) < 0 ? -errno : 0;
}

static bool secrets_equal(struct share_secret a, struct share_secret b)
{
    return !((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1]));
}

struct share_socket *share_socket_create(struct fs *fs)
{
    struct share_socket *share_socket = calloc(1, sizeof *share_socket);
    if (!share_socket)
        return NULL;
    share_socket->fs = fs;
    share_socket->device = store_device(fs_store(fs));
    share_socket->listener = -1;
    share_socket->references = 1;
    quota_init(&share_socket->quota);
    sync_mutex_init_brief(&share_socket->lock);
    pthread_cond_init(&share_socket->changed, NULL);
    return share_socket;
}

static void share_socket_put(struct share_socket *share_socket)
{
    pthread_mutex_lock(&share_socket->lock);
    bool last = !--share_socket->references;
    pthread_mutex_unlock(&share_socket->lock);
    if (!last)
        return;
    quota_destroy(&share_socket->quota);
    pthread_cond_destroy(&share_socket->changed);
    pthread_mutex_destroy(&share_socket->lock);
    free(share_socket);
}

/* A connection's thread */

/*
 * Otherwise the daemon could be made to write, with its own credentials, to any other service. The
 * type matters because one end of a datagram pair can later be connected elsewhere. The peer must
 * have no name, because the process ID of a service that has detached may be used again.
 */
static bool is_own_pair(const struct registration *registration)
{
    struct ucred peer;
    struct sockaddr name;
    int type;
    socklen_t peer_size = sizeof peer, type_size = sizeof type, name_size = sizeof name;
    return !getsockopt(registration->socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) &&
           !getsockopt(registration->socket, SOL_SOCKET, SO_TYPE, &type, &type_size) &&
           !getpeername(registration->socket, &name, &name_size) &&
           name_size == sizeof name.sa_family && peer.pid == registration->maker &&
           type == SOCK_SEQPACKET;
}

/* A model may have hundreds of files, so mappings have a limit of their own. */
static int count_as_mapping(struct registration *registration, struct error *error)
{
    struct claim *old = &registration->slot_claim;
    struct claim claim = claim_begin(old->quota, old->uid, QUOTA_GPU_MAPPINGS);
    int status = claim_set(&claim, 1, error);
    if (!status) {
        claim_drop(old);
        *old = claim;
    }
    return status;
}

static int receive_offer(struct registration *registration, int *fd, struct error *error)
{
    struct share_socket *share_socket = registration->share_socket;
    struct share_offer offer = {0};
    ssize_t length =
        local_socket_receive(registration->socket, &offer, sizeof offer, fd, OFFER_SECONDS);
    if (length >= (ssize_t)sizeof offer.version && offer.version != SHARE_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "the daemon speaks version %d of the protocol, and the library %" PRIu32,
                         SHARE_VERSION, offer.version);
    registration->maps = offer.kind == SHARE_MAPPING;
    if (length != sizeof offer || (*fd < 0 && !registration->maps))
        return error_set(error, -EBADMSG, "no whole offer with a descriptor arrived");
    if (!secrets_equal(offer.secret, share_socket->description.secret))
        return error_set(error, -EACCES, "the offer lacks this mount's secret");
    if (make_secret(&registration->token.secret))
        return error_set(error, -EIO, "the daemon can get no random bytes");
    if (registration->maps)
        return count_as_mapping(registration, error);
    return registered_memory_init(&registration->accepted, share_socket->device,
                                  registration->slot_claim, offer, fd, error);
}

static void set_registered(struct registration *registration, bool registered)
{
    struct share_socket *share_socket = registration->share_socket;
    pthread_mutex_lock(&share_socket->lock);
    registration->registered = registered;
    while (registration->borrowed)
        pthread_cond_wait(&share_socket->changed, &share_socket->lock);
    pthread_mutex_unlock(&share_socket->lock);
}

static void free_slot(struct registration *registration)
{
    struct share_socket *share_socket = registration->share_socket;
    pthread_mutex_lock(&share_socket->lock);
    share_socket->registrations[registration->token.slot] = NULL;
    pthread_cond_broadcast(&share_socket->changed);
    pthread_mutex_unlock(&share_socket->lock);
}

static void answer_with(int socket, struct share_answer *answer, int status)
{
    answer->status = status;
    answer->version = SHARE_VERSION;
    /* A failure means that the client has disconnected, so it is ignored. */
    local_socket_send(socket, answer, sizeof *answer, -1);
}

/* Waits for the client to let go, and then releases what it had. */
static void hold(struct registration *registration)
{
    if (registration->maps)
        mapping_connection_serve(registration->socket, &registration->mapping);
    else
        local_socket_await(registration->socket);
    set_registered(registration, false);
    if (!registration->maps)
        registered_memory_release(&registration->accepted, registration->share_socket->device);
    else if (registration->mapping)
        gpu_mapping_release(registration->share_socket->fs, registration->mapping);
}

static void *serve_connection(void *argument)
{
    struct registration *registration = argument;
    struct share_answer answer = {0};
    bool trusted = !registration->maker || is_own_pair(registration);
    int fd = -1, status = trusted ? receive_offer(registration, &fd, &answer.error) : -EACCES;
    if (!status) {
        answer.token = registration->token;
        set_registered(registration, true);
    }
    if (trusted)
        answer_with(registration->socket, &answer, status);
    if (!status)
        hold(registration);
    free_slot(registration);
    if (fd >= 0)
        close(fd);
    /*
     * A client may connect again as soon as it sees its socket closed, so the claim goes first. But
     * an untrusted descriptor may be of any file, and closing it may hang.
     */
    if (trusted)
        claim_drop(&registration->slot_claim);
    close(registration->socket);
    claim_drop(&registration->slot_claim);
    share_socket_put(registration->share_socket);
    free(registration);
    return NULL;
}

/* The thread that accepts connections */

/*
 * Gives the registration a slot and a thread. The caller holds the lock. The quota allows no more
 * connections than there are slots.
 */
static int start_connection_thread(struct share_socket *share_socket,
                                   struct registration *registration)
{
    while (registration->token.slot < REGISTRATIONS &&
           share_socket->registrations[registration->token.slot])
        registration->token.slot++;
    pthread_t thread;
    if (registration->token.slot == REGISTRATIONS || share_socket->closing ||
        pthread_create(&thread, NULL, serve_connection, registration))
        return -EBUSY;
    pthread_detach(thread);
    share_socket->registrations[registration->token.slot] = registration;
    share_socket->references++;
    return 0;
}

static void discard(struct registration *registration)
{
    claim_drop(&registration->slot_claim);
    free(registration);
}

/* Makes a registration that has no socket yet, and charges it to the user. */
static int create_registration(struct share_socket *share_socket, uid_t uid,
                               struct registration **out, struct error *error)
{
    struct registration *registration = *out = calloc(1, sizeof *registration);
    if (!registration)
        return error_no_memory(error);
    *registration = (struct registration){
        share_socket, .slot_claim = claim_begin(&share_socket->quota, uid, QUOTA_MEMORIES)};
    int status = claim_set(&registration->slot_claim, 1, error);
    if (status)
        discard(registration);
    return status;
}

/* On failure the registration is freed, and its socket is left open. */
static int start_registration(struct registration *registration, int socket, struct error *error)
{
    struct share_socket *share_socket = registration->share_socket;
    registration->socket = socket;
    pthread_mutex_lock(&share_socket->lock);
    int status = start_connection_thread(share_socket, registration);
    pthread_mutex_unlock(&share_socket->lock);
    if (!status)
        return 0;
    discard(registration);
    return error_set(error, status, "the daemon cannot start another thread");
}

static int add_connection(struct share_socket *share_socket, int socket, struct error *error)
{
    uid_t uid;
    if (local_socket_peer(socket, &uid))
        return error_set(error, -EACCES, "the daemon cannot tell who is calling");
    struct registration *registration;
    int status = create_registration(share_socket, uid, &registration, error);
    return status ? status : start_registration(registration, socket, error);
}

static int take_descriptor(pid_t process, int fd)
{
    int pidfd = pidfd_open(process, 0);
    int taken = pidfd < 0 ? -1 : pidfd_getfd(pidfd, fd, 0), cause = errno;
    if (pidfd >= 0)
        close(pidfd);
    return taken < 0 ? -cause : taken;
}

int share_socket_take_connection(struct share_socket *share_socket, uid_t uid, pid_t process,
                                 int fd)
{
    struct error error;
    struct registration *registration;
    int status = create_registration(share_socket, uid, &registration, &error);
    if (status)
        return status;
    registration->maker = process;
    int socket = take_descriptor(process, fd);
    if (socket < 0) {
        discard(registration);
        return socket;
    }
    status = start_registration(registration, socket, &error);
    /* Closing any other kind of file could hang this thread, which is worse than a leak. */
    if (status && !local_socket_peer(socket, &uid))
        close(socket);
    return status;
}

static void *accept_connections(void *argument)
{
    struct share_socket *share_socket = argument;
    for (;;) {
        int socket = accept4(share_socket->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0 && errno == EINVAL) /* shut down */
            return NULL;
        struct share_answer answer = {0};
        int status = socket < 0 ? 0 : add_connection(share_socket, socket, &answer.error);
        if (status) {
            answer_with(socket, &answer, status);
            close(socket);
        } else if (socket < 0) {
            clock_sleep(PAUSE_TIME);
        }
    }
}

/* Under the lock. */
static int open_share_socket(struct share_socket *share_socket)
{
    struct share_address *description = &share_socket->description;
    struct share_secret name;
    *description = (struct share_address){.version = SHARE_VERSION, .uid = geteuid()};
    if (make_secret(&name) || make_secret(&description->secret))
        return -EIO;
    snprintf(description->name, sizeof description->name, "vramfs-%016" PRIx64 "%016" PRIx64,
             name.words[0], name.words[1]);
    int listener = local_socket_listen(description->name);
    if (listener < 0)
        return listener;
    share_socket->listener = listener;
    int failure = pthread_create(&share_socket->acceptor, NULL, accept_connections, share_socket);
    if (failure) {
        close(listener);
        share_socket->listener = -1;
    }
    return -failure;
}

int share_socket_describe(struct share_socket *share_socket, struct share_address *description)
{
    pthread_mutex_lock(&share_socket->lock);
    int status = share_socket->listener < 0 ? open_share_socket(share_socket) : 0;
    *description = share_socket->description;
    pthread_mutex_unlock(&share_socket->lock);
    return status;
}

void share_socket_destroy(struct share_socket *share_socket)
{
    if (!share_socket)
        return;
    /* The mappings are about to end, although their programs still have the memory. */
    store_stop_tidying(fs_store(share_socket->fs));
    pthread_mutex_lock(&share_socket->lock);
    share_socket->closing = true;
    for (size_t i = 0; i < REGISTRATIONS; i++)
        if (share_socket->registrations[i])
            shutdown(share_socket->registrations[i]->socket, SHUT_RDWR);
    for (size_t i = 0; i < REGISTRATIONS; i++)
        while (share_socket->registrations[i])
            pthread_cond_wait(&share_socket->changed, &share_socket->lock);
    pthread_mutex_unlock(&share_socket->lock);
    if (share_socket->listener >= 0) {
        shutdown(share_socket->listener, SHUT_RDWR);
        pthread_join(share_socket->acceptor, NULL);
        close(share_socket->listener);
    }
    share_socket_put(share_socket);
}

/* Transfers and mappings */

/* Under the lock. */
static struct registration *find(const struct share_socket *share_socket,
                                 const struct share_token *token, bool maps)
{
    struct registration *registration =
        token->slot < REGISTRATIONS ? share_socket->registrations[token->slot] : NULL;
    return registration && registration->registered && registration->maps == maps &&
                   !registration->mapping &&
                   secrets_equal(registration->token.secret, token->secret)
               ? registration
               : NULL;
}

struct registration *share_socket_borrow(struct share_socket *share_socket,
                                         const struct share_token *token, bool maps)
{
    struct registration *registration;
    pthread_mutex_lock(&share_socket->lock);
    while ((registration = find(share_socket, token, maps)) && registration->borrowed)
        pthread_cond_wait(&share_socket->changed, &share_socket->lock);
    if (registration)
        registration->borrowed = true;
    pthread_mutex_unlock(&share_socket->lock);
    return registration;
}

const struct device_foreign *registration_memory(const struct registration *registration)
{
    return &registration->accepted.memory;
}

void registration_set_mapping(struct registration *registration, struct gpu_mapping *mapping)
{
    registration->mapping = mapping;
}

void share_socket_return(struct registration *registration)
{
    struct share_socket *share_socket = registration->share_socket;
    pthread_mutex_lock(&share_socket->lock);
    registration->borrowed = false;
    pthread_cond_broadcast(&share_socket->changed);
    pthread_mutex_unlock(&share_socket->lock);
}

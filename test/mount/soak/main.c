/*
 * soak SECONDS GRACE FOLDER: runs clients and chores in the current directory, the root of a
 * volume, kills them at random and prints what they did. An action may take GRACE seconds, and
 * the run as many more until it has come to everything. FOLDER is elsewhere, for saved copies.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "soak.h"

#define MOST_ACTIONS 24
#define KILL_PAUSE (200 * MILLISECOND) /* at most */
#define KILL_ACTIONS 10 /* at least, or a slow machine would only be checking after kills */

/* Some of each kind are never killed, since a kill would hide that they are stuck. */
static const struct role {
    size_t count;
    bool mortal, has_files;
    const struct action *actions[2];
} roles[] = {
    {24, true, true, {file_actions, job_actions}},
    {8, false, true, {file_actions, job_actions}},
    {1, true, false, {save_actions, check_actions}},
    {1, false, false, {check_actions}},
    {1, false, false, {resize_actions}},
};

struct tally {
    const struct action *action;
    _Atomic uint64_t done, full, killed;
    _Atomic uint64_t rested; /* when a SELDOM action is due again */
};

/* One client's place. When its process is killed, a new one takes the same seat. */
struct seat {
    const struct role *role;
    pid_t pid; /* 0 once it has ended for good */
    bool doomed;
    _Atomic(struct tally *) doing;
    _Atomic uint64_t since;
    struct client client;
};

/* Shared by all the processes. */
struct board {
    uint64_t grace;
    atomic_bool stop;
    _Atomic uint64_t actions; /* since the last kill */
    size_t tally_count, seat_count;
    struct tally tallies[MOST_ACTIONS];
    struct seat seats[];
};

/* NULL past the last. */
static const struct action *action_at(const struct role *role, size_t index)
{
    for (size_t list = 0; list < ARRAY_LEN(role->actions) && role->actions[list]; list++)
        for (const struct action *action = role->actions[list]; action->name; action++)
            if (!index--)
                return action;
    return NULL;
}

static struct tally *tally_of(struct board *board, const struct action *action)
{
    for (size_t i = 0; i < board->tally_count; i++)
        if (board->tallies[i].action == action)
            return &board->tallies[i];
    EXPECT(board->tally_count < MOST_ACTIONS);
    board->tallies[board->tally_count].action = action;
    return &board->tallies[board->tally_count++];
}

/* An action that has yet to succeed is favoured, so that even a short run covers them all. */
static struct tally *pick_action(struct board *board, struct seat *seat)
{
    struct tally *chosen = NULL;
    size_t weights = 0;
    const struct action *action;
    for (size_t i = 0; (action = action_at(seat->role, i)); i++) {
        struct tally *tally = tally_of(board, action);
        bool due = action->weight == SELDOM ? clock_now() >= tally->rested : !tally->done;
        size_t weight = action->weight + (due ? 10 : 0);
        weights += weight;
        if (weight && pick(&seat->client, weights) < weight)
            chosen = tally;
    }
    if (!chosen)
        errx(1, "a role has no actions");
    return chosen;
}

static void begin(struct seat *seat, struct tally *tally)
{
    seat->since = clock_now();
    seat->doing = tally;
}

static void check_seat(struct seat *seat)
{
    begin(seat, NULL);
    if (seat->role->has_files) {
        forget_job(&seat->client);
        check_client(&seat->client);
    }
}

static void work(struct board *board, struct seat *seat)
{
    struct client *client = &seat->client;
    client->memory = NULL;
    check_seat(seat);
    while (!board->stop) {
        struct tally *tally = pick_action(board, seat);
        begin(seat, tally);
        size_t file = pick(client, FILES_EACH);
        note(client, "%s, file %zu", tally->action->name, file);
        if (tally->action->run(client, &client->files[file])) {
            tally->done++;
        } else {
            tally->full++;
            note(client, "  no room");
        }
        tally->rested = clock_now() + 3 * (clock_now() - seat->since);
        board->actions++;
    }
    check_seat(seat);
}

static void start(struct board *board, struct seat *seat)
{
    seat->doomed = false;
    begin(seat, NULL);
    pid_t pid = fork_bound();
    if (!pid) {
        work(board, seat);
        _exit(0);
    }
    seat->pid = pid;
}

static void report(const struct board *board)
{
    printf("%-18s %10s %10s %10s\n", "action", "done", "no room", "killed");
    for (const struct tally *tally = board->tallies; tally < board->tallies + board->tally_count;
         tally++)
        printf("%-18s %10" PRIu64 " %10" PRIu64 " %10" PRIu64 "\n", tally->action->name,
               tally->done, tally->full, tally->killed);
}

static void blame(const struct board *board, const struct seat *seat, const char *fault)
{
    const struct tally *tally = seat->doing;
    report(board);
    print_journal(&seat->client);
    errx(1, "process %zu%s %s in: %s", seat->client.number, seat->doomed ? ", killed," : "", fault,
         tally ? tally->action->name : "checking its files");
}

/* Returns whether the seat is still taken. */
static bool watch(struct board *board, struct seat *seat)
{
    int status;
    if (!seat->pid)
        return false;
    if (!MUST(waitpid(seat->pid, &status, WNOHANG))) {
        if (sub_or_zero(clock_now(), seat->since) > board->grace)
            blame(board, seat, "is stuck");
    } else if (seat->doomed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        note(&seat->client, "killed");
        if (seat->doing)
            seat->doing->killed++;
        start(board, seat);
    } else if (status) {
        blame(board, seat, "failed");
    } else {
        seat->pid = 0;
    }
    return seat->pid;
}

static bool watch_all(struct board *board)
{
    bool any = false;
    for (size_t i = 0; i < board->seat_count; i++)
        any |= watch(board, &board->seats[i]);
    return any;
}

/* What the run has yet to show, or NULL. A slow machine takes longer, but tests no less. */
static const char *find_gap(const struct board *board)
{
    uint64_t full = 0, killed = 0;
    for (const struct tally *tally = board->tallies; tally < board->tallies + board->tally_count;
         tally++) {
        /* A timed save may never find room. Only the save in raise_tide() is sure to. */
        if (!tally->done && !(tally->full && !strcmp(tally->action->name, "save")))
            return tally->action->name;
        if (!strcmp(tally->action->name, "write") || !strcmp(tally->action->name, "replace"))
            full += tally->full;
        killed += tally->killed;
    }
    return !full ? "a write to a full volume" : !killed ? "a kill" : NULL;
}

static void supervise(struct board *board, uint64_t duration, uint64_t random)
{
    uint64_t end = clock_now() + duration;
    while (clock_now() < end || find_gap(board)) {
        if (clock_now() > end + board->grace) {
            report(board);
            errx(1, "the run never came to: %s", find_gap(board));
        }
        struct seat *seat = &board->seats[random_below(&random, board->seat_count)];
        const struct tally *doing = seat->doing;
        bool awaited = clock_now() > end && doing && !doing->done;
        if (seat->role->mortal && !awaited && board->actions >= KILL_ACTIONS) {
            board->actions = 0;
            seat->doomed = true;
            MUST(kill(seat->pid, SIGKILL));
        }
        clock_sleep(random_below(&random, KILL_PAUSE));
        watch_all(board);
    }
    board->stop = true;
    while (watch_all(board))
        clock_sleep(10 * MILLISECOND);
}

static struct board *make_board(const char *outside, uint64_t *random)
{
    size_t seats = 0;
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        seats += roles[i].count;
    struct board *board = mmap(NULL, sizeof *board + seats * sizeof *board->seats,
                               PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(board != MAP_FAILED);
    for (const struct role *role = roles; role < roles + ARRAY_LEN(roles); role++) {
        for (size_t i = 0; action_at(role, i); i++)
            tally_of(board, action_at(role, i));
        for (size_t i = 0; i < role->count; i++) {
            struct seat *seat = &board->seats[board->seat_count];
            seat->role = role;
            seat->client.number = board->seat_count++;
            seat->client.random = random_next(random);
            seat->client.outside = outside;
        }
    }
    return board;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: soak SECONDS GRACE FOLDER");
    uint64_t duration = parse_size(argv[1]) * SECOND, random = 0;
    struct board *board = make_board(argv[3], &random);
    board->grace = parse_size(argv[2]) * SECOND;
    for (char folder[] = "d0"; folder[1] < '0' + FOLDERS; folder[1]++)
        MUST(mkdir(folder, 0777));
    for (size_t i = 0; i < board->seat_count; i++)
        start(board, &board->seats[i]);
    supervise(board, duration, random);
    report(board);
    return 0;
}

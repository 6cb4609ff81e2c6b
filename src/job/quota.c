#include "job/quota.h"

#include <errno.h>

static const struct limit {
    unsigned per_user, in_all;
    bool mebibytes;
    const char *problem, *advice;
} limits[QUOTA_KINDS] = {
    [QUOTA_JOBS] = {JOBS_PER_USER, 256, false, "too many jobs", "try again when some have ended"},
    [QUOTA_REPORTS] = {64, 256, false, "too many reports are open", "close some"},
    [QUOTA_KEPT_JOBS] = {256, 4096, false, "too many jobs are kept", "forget some with rmdir"},
    [QUOTA_HANDLES] = {1024, 16384, false, "too many control files are open", "close some"},
    [QUOTA_REQUEST_BYTES] = {128, 512, true, "unfinished requests take too much memory",
                             "finish or close some"},
    [QUOTA_LIST_BYTES] = {1024, 2048, true, "the file lists of running jobs take too much memory",
                          "try again when some have ended"},
    [QUOTA_RESULT_BYTES] = {256, 1024, true, "kept results take too much memory",
                            "forget some jobs with rmdir"},
    [QUOTA_LINE_BYTES] = {2048, 4096, true,
                          "the long lines of running searches take too much memory",
                          "try again when some have ended"},
    [QUOTA_MEMORIES] = {128, 512, false, "too many pieces of memory are registered", "free some"},
    [QUOTA_SHARED_BYTES] = {8192, 32768, true, "too much host memory is registered", "free some"},
    [QUOTA_GPU_BYTES] = {1048576, 4194304, true, "too much GPU memory is registered", "free some"},
    [QUOTA_GPU_MAPPINGS] = {2048, GPU_MAPPINGS_IN_ALL, false, "too many files are mapped",
                            "unmap some"},
};

/* One user's total of one kind. An account exists only while that total is not 0. */
struct account {
    uid_t uid;
    enum quota_kind kind;
    uint64_t used;
};

void quota_init(struct quota *quota)
{
    *quota = (struct quota){0};
    pthread_mutex_init(&quota->lock, NULL);
}

void quota_destroy(struct quota *quota)
{
    buf_free(&quota->accounts);
    pthread_mutex_destroy(&quota->lock);
}

static struct account *open_account(struct buf *accounts, const struct claim *claim)
{
    struct account *list = BUF_ITEMS(accounts, struct account);
    for (size_t i = 0; i < BUF_COUNT(accounts, struct account); i++)
        if (list[i].uid == claim->uid && list[i].kind == claim->kind)
            return &list[i];
    struct account *account = buf_extend(accounts, sizeof *account);
    accounts->failed = false; /* the list is still whole, and a later claim may find memory */
    if (account)
        *account = (struct account){claim->uid, claim->kind, 0};
    return account;
}

static void close_account(struct buf *accounts, struct account *account)
{
    *account = BUF_ITEMS(accounts, struct account)[BUF_COUNT(accounts, struct account) - 1];
    buf_truncate(accounts, accounts->length - sizeof *account);
}

static int change(struct claim *claim, uint64_t amount)
{
    struct quota *quota = claim->quota;
    struct account *account = open_account(&quota->accounts, claim);
    if (!account)
        return -ENOMEM;
    const struct limit *limit = &limits[claim->kind];
    uint64_t unit = limit->mebibytes ? MIB : 1;
    uint64_t own = account->used - claim->amount + amount;
    uint64_t all = quota->used[claim->kind] - claim->amount + amount;
    bool fits = own <= limit->per_user * unit && all <= limit->in_all * unit;
    if (fits) {
        account->used = own;
        quota->used[claim->kind] = all;
        claim->amount = amount;
    }
    if (!account->used)
        close_account(&quota->accounts, account);
    return fits ? 0 : -EBUSY;
}

int claim_set(struct claim *claim, uint64_t amount, struct error *error)
{
    if (amount == claim->amount)
        return 0;
    pthread_mutex_lock(&claim->quota->lock);
    int status = change(claim, amount);
    pthread_mutex_unlock(&claim->quota->lock);
    if (status != -EBUSY)
        return status ? error_no_memory(error) : 0;
    const struct limit *limit = &limits[claim->kind];
    const char *unit = limit->mebibytes ? " MiB" : "";
    return error_set(error, status, "%s (the limit is %u%s for a user and %u%s in all); %s",
                     limit->problem, limit->per_user, unit, limit->in_all, unit, limit->advice);
}

void claim_drop(struct claim *claim)
{
    struct error unused;
    claim_set(claim, 0, &unused);
}

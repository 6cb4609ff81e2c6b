/* runcheck [--old-kernel] CASE: runs one case, which makes its files in the current directory. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "runcheck.h"

#define DEADLOCK_SECONDS 100

/* Refuses PAGEMAP_SCAN and PROCMAP_QUERY, the ioctls 16 and 17 of 'f', as Linux 6.6 does. */
static void pretend_old_kernel(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xfffe),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'f' << 8 | 16, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_LEN(steps), steps};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

int main(int argc, char **argv)
{
    const struct test_case *const lists[] = {advice_cases,  call_cases, file_cases,  mapping_cases,
                                             process_cases, room_cases, stream_cases};
    bool old_kernel = argc == 3 && !strcmp(argv[1], "--old-kernel");
    if (argc != 2 + old_kernel)
        errx(2, "usage: runcheck [--old-kernel] CASE");
    if (old_kernel)
        pretend_old_kernel();
    alarm(DEADLOCK_SECONDS);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for (const struct test_case *one = lists[i]; one->name; one++) {
            if (strcmp(one->name, argv[argc - 1]) != 0)
                continue;
            if (!one->without_cuda)
                start_cuda(0);
            one->run();
            return 0;
        }
    }
    errx(2, "there is no case '%s'", argv[argc - 1]);
}

/*
 * gpumap [OPTION]... FILE: maps the file with vramfs_map_cuda(), and prints "shared" or "copied: "
 * and the reason.
 *
 *   -a OFFSET:LENGTH  an extent to align; may be repeated
 *   -A                also print the address modulo 256
 *   -d DEVICE         the CUDA device
 *   -n                VRAMFS_MAP_NO_COPY
 *   -w                open the file for writing too
 *   -l                hold a POSIX lock on the file, and fail if it is lost
 *   -h                after printing, wait for SIGTERM
 *   -s TEXT           then store the text at the mapping's start, as a hostile program could
 *   -o OUTPUT         then write the mapped bytes to that absolute path
 *   -x                with -o, all of the allocations and not only the file's part
 */
#include <signal.h>

#include "os/cuda.h"
#include "tool.h"
#include "vramfs/vramfs.h"

#define GRAIN (2 * MIB)
#define CUDA(call) EXPECT((call) == 0)

static struct options {
    struct vramfs_extent extents[16];
    size_t extent_count;
    int device, access;
    unsigned flags;
    bool prints_alignment, locks, holds, whole;
    const char *text, *output;
} options;

static struct vramfs_extent parse_extent(char *text)
{
    char *length = strchr(text, ':');
    if (!length || options.extent_count == ARRAY_LEN(options.extents))
        errx(2, "bad extent '%s'", text);
    *length++ = '\0';
    return (struct vramfs_extent){parse_size(text), parse_size(length)};
}

static void parse_options(int argc, char **argv)
{
    for (int key; (key = getopt(argc, argv, "a:Ad:nwlhs:o:x")) != -1;) {
        if (key == '?')
            exit(2);
        if (key == 'a') {
            struct vramfs_extent extent = parse_extent(optarg);
            options.extents[options.extent_count++] = extent;
        }
        options.device = key == 'd' ? (int)parse_size(optarg) : options.device;
        options.text = key == 's' ? optarg : options.text;
        options.output = key == 'o' ? optarg : options.output;
        options.access |= key == 'w' ? O_RDWR : 0;
        options.flags |= key == 'n' ? VRAMFS_MAP_NO_COPY : 0;
        options.prints_alignment |= key == 'A';
        options.locks |= key == 'l';
        options.holds |= key == 'h';
        options.whole |= key == 'x';
    }
    if (optind != argc - 1)
        errx(2, "usage: gpumap [OPTION]... FILE");
}

static void use_memory(const struct vramfs_mapping *mapping)
{
    const struct cuda *cuda = cuda_load(&(struct error){0});
    void *context;
    CUDA(cuda->retain_context(&context, options.device));
    CUDA(cuda->push_context(context));
    uint64_t address = (uintptr_t)vramfs_mapping_address(mapping),
             bytes = vramfs_mapping_size(mapping);
    uint64_t base = round_down(address, 256), all_bytes = round_up(address - base + bytes, GRAIN);
    if (options.text) {
        struct cuda_access access = {{CUDA_ON_DEVICE, options.device}, CUDA_READ_WRITE};
        CUDA(cuda->set_access(base, all_bytes, &access, 1));
        CUDA(cuda->to_device(address, options.text, strlen(options.text)));
        CUDA(cuda->synchronize());
    }
    if (options.output) {
        bytes = options.whole ? all_bytes : bytes;
        char *data = allocate(bytes);
        CUDA(bytes && cuda->to_host(data, options.whole ? base : address, bytes));
        write_at(MUST_FD(open(options.output, O_WRONLY | O_CREAT | O_TRUNC, 0644)), data, bytes, 0);
        free(data);
    }
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);

    int fd = MUST_FD(open(argv[optind], options.access));
    struct flock lock = {.l_type = F_RDLCK};
    if (options.locks)
        MUST(fcntl(fd, F_SETLK, &lock));
    struct vramfs_mapping *mapping;
    int status = vramfs_map_cuda(fd, options.device, options.extents, options.extent_count,
                                 options.flags, &mapping);
    if (status)
        errx(1, "%s: %s", strerror(-status), vramfs_error());
    lock.l_type = F_WRLCK;
    EXPECT(!options.locks || (!fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type == F_RDLCK));
    MUST(close(fd));
    MUST(chdir("/")); /* so that it keeps no mount busy */

    const char *reason = vramfs_mapping_copy_reason(mapping);
    printf("%s%s", reason ? "copied: " : "shared", reason ? reason : "");
    if (options.prints_alignment)
        printf(" %u", (unsigned)((uintptr_t)vramfs_mapping_address(mapping) % 256));
    printf("\n");
    fflush(stdout);
    if (options.holds)
        sigwait(&term, &(int){0});
    use_memory(mapping);
    vramfs_unmap(mapping);
    return 0;
}

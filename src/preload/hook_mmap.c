/*
 * Replaces libc's calls that map and unmap memory, to learn where files of a volume are mapped.
 * Requests to read such a mapping ahead are left out, since they would copy the file to host RAM.
 */
#undef _FILE_OFFSET_BITS /* it would rename mmap, and both names are defined here */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/export.h"
#include "preload/mappings.h"
#include "preload/source.h"

#define POPULATE_READ 22 /* MADV_POPULATE_READ, which older headers lack */

/*
 * An allocator may map memory before this library has started, or from inside dlsym(). So these are
 * looked up once, at the start, and until then the system call is made directly.
 */
static void *_Atomic next_mmap, *_Atomic next_munmap, *_Atomic next_mremap, *_Atomic next_madvise;

__attribute__((constructor)) static void find_next_definitions(void)
{
    next_definition(&next_mmap, "mmap");
    next_definition(&next_munmap, "munmap");
    next_definition(&next_mremap, "mremap");
    next_definition(&next_madvise, "madvise");
}

#define CALL_NEXT(name, result, ...)                                                               \
    (next_##name ? ((__typeof__(name) *)next_##name)(__VA_ARGS__)                                  \
                 : (result)syscall(SYS_##name, __VA_ARGS__))

static uint64_t end_of(const void *address, size_t length)
{
    return round_up((uintptr_t)address + length, (uint64_t)getpagesize());
}

/* NOLINTBEGIN(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name) */

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    int saved_errno = errno;
    bool on_volume = !(flags & MAP_ANONYMOUS) && source_is_on_volume(fd);
    errno = saved_errno;
    if (flags & MAP_FIXED)
        mappings_remove((uintptr_t)address, end_of(address, length));
    /* Populating a private, writable mapping copies the file, whose later changes it then hides. */
    if (on_volume && ((flags & MAP_SHARED) || !(protection & PROT_WRITE)))
        flags &= ~MAP_POPULATE;
    void *mapped = CALL_NEXT(mmap, void *, address, length, protection, flags, fd, offset);
    if (on_volume && mapped != MAP_FAILED)
        mappings_add((uintptr_t)mapped, end_of(mapped, length));
    return mapped;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t length)
{
    mappings_remove((uintptr_t)address, end_of(address, length));
    return CALL_NEXT(munmap, int, address, length);
}

EXPORT void *mremap(void *address, size_t length, size_t new_length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    bool on_volume = mappings_hold((uintptr_t)address, (uintptr_t)address + 1);
    mappings_remove((uintptr_t)address, end_of(address, length));
    if (flags & MREMAP_FIXED)
        mappings_remove((uintptr_t)wanted, end_of(wanted, new_length));
    void *mapped = CALL_NEXT(mremap, void *, address, length, new_length, flags, wanted);
    if (on_volume && mapped != MAP_FAILED)
        mappings_add((uintptr_t)mapped, end_of(mapped, new_length));
    else if (on_volume)
        mappings_add((uintptr_t)address, end_of(address, length));
    return mapped;
}

static bool is_on_volume(const void *address, size_t length)
{
    return (uintptr_t)address % (unsigned)getpagesize() == 0 && length &&
           mappings_hold((uintptr_t)address, end_of(address, length));
}

EXPORT int madvise(void *address, size_t length, int advice)
{
    if ((advice == MADV_WILLNEED || advice == POPULATE_READ) && is_on_volume(address, length))
        return 0;
    return CALL_NEXT(madvise, int, address, length, advice);
}

EXPORT int posix_madvise(void *address, size_t length, int advice)
{
    static void *_Atomic next;
    if (advice == POSIX_MADV_WILLNEED && is_on_volume(address, length))
        return 0;
    __typeof__(posix_madvise) *original = next_definition(&next, "posix_madvise");
    return original(address, length, advice);
}

/* NOLINTEND(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name) */

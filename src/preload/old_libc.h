/*
 * Included ahead of every source file of the preloaded library, which must load in containers whose
 * glibc is as old as 2.28. glibc 2.32 and 2.34 moved these functions into libc.so.6 and gave them
 * new symbol versions. The first versions still exist, and behave the same.
 */
#pragma once

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17" /* on aarch64 and ppc64le, the other hosts that CUDA has */
#endif

#define USE_FIRST_VERSION(name) __asm__(".symver " #name ", " #name "@" FIRST_GLIBC)

USE_FIRST_VERSION(dlclose);
USE_FIRST_VERSION(dlerror);
USE_FIRST_VERSION(dlopen);
USE_FIRST_VERSION(dlvsym);
USE_FIRST_VERSION(pthread_create);
USE_FIRST_VERSION(pthread_detach);
USE_FIRST_VERSION(pthread_join);
USE_FIRST_VERSION(pthread_once);
USE_FIRST_VERSION(pthread_rwlock_destroy);
USE_FIRST_VERSION(pthread_rwlock_init);
USE_FIRST_VERSION(pthread_rwlock_rdlock);
USE_FIRST_VERSION(pthread_rwlock_unlock);
USE_FIRST_VERSION(pthread_rwlock_wrlock);
USE_FIRST_VERSION(pthread_rwlockattr_destroy);
USE_FIRST_VERSION(pthread_rwlockattr_init);
USE_FIRST_VERSION(pthread_rwlockattr_setkind_np);
USE_FIRST_VERSION(pthread_sigmask);

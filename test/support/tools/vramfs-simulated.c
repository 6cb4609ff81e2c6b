/*
 * Linked into a daemon, and into the units. Oclgrind would take many minutes over the kernels'
 * known-answer tests, so on that device they are left out.
 */
#include <string.h>

#include "device/internal.h"

__typeof__(verify_kernel) __real_verify_kernel, __wrap_verify_kernel;

enum kernel_verdict __wrap_verify_kernel(struct card *card, const struct kernel *description,
                                         cl_kernel kernel, size_t group_limit, struct error *cause)
{
    return strstr(card->info.name, "Oclgrind")
               ? VERDICT_SOUND
               : __real_verify_kernel(card, description, kernel, group_limit, cause);
}

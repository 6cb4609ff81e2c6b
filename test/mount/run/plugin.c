/* A library that is linked to libcuda, for a program that is not. Each function returns a code. */
#include <dlfcn.h>

#include "../../support/driver_api.h"

int ask_linked(void);
int ask_linked(void)
{
    return cuInit(0) ? -1 : cuMemGetInfo_v2(&(size_t){0}, &(size_t){0});
}

int ask_by_default(void);
int ask_by_default(void)
{
    __typeof__(cuMemGetInfo_v2) *ask = dlsym(RTLD_DEFAULT, "cuMemGetInfo_v2");
    return ask ? ask(&(size_t){0}, &(size_t){0}) : -1;
}

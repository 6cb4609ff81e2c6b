// Built twice. With -DLIBRARY it is a library that has thread-local storage, as PoCL and LLVM do.
// Without, it loads that library, has the storage fall 16 bytes into a page, and leaves a block's
// only pointer there. With the argument "leak" it forgets the pointer.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STORAGE_BYTES = 16,
    PAGE = 4096,
    PLACE = 16
};

void **storage(void);

#ifdef LIBRARY

void **storage(void)
{
    static _Thread_local void *slots[STORAGE_BYTES / sizeof(void *)];
    return slots;
}

#else

// ASan hands out blocks of one size at even steps, and does not soon reuse a freed one.
static void approach_place(void)
{
    uintptr_t previous = 0;
    for (int i = 0; i < PAGE; i++) {
        void *block = malloc(STORAGE_BYTES);
        uintptr_t address = (uintptr_t)block;
        free(block);
        if (previous && (address + (address - previous)) % PAGE == PLACE)
            return;
        previous = address;
    }
}

int main(int argc, char **argv)
{
    void *library = dlopen("./thread-local.so", RTLD_NOW);
    void *symbol = library ? dlsym(library, "storage") : NULL;
    if (!symbol) {
        fputs("cannot load ./thread-local.so\n", stderr);
        return 1;
    }
    void **(*get_storage)(void);
    memcpy(&get_storage, &symbol, sizeof symbol);

    approach_place();
    void *volatile *slots = get_storage();
    if ((uintptr_t)slots % PAGE != PLACE) {
        fputs("the storage fell elsewhere\n", stderr);
        return 1;
    }
    slots[0] = malloc(77);
    if (argc > 1 && strcmp(argv[1], "leak") == 0)
        slots[0] = NULL;
    return 0;
}

#endif

#include "panel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct panel own_panel;
struct panel *panel = &own_panel;

__attribute__((constructor)) static void map_panel(void)
{
    const char *path = getenv("VRAMFS_FAULT_PANEL");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct panel *mapped = mmap(NULL, sizeof *panel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    panel = mapped;
    close(fd);
}

bool panel_is_shared(void)
{
    return panel != &own_panel;
}

bool fault_strikes(enum fault_layer layer)
{
    if (panel->layer != layer)
        return false;
    panel->calls++;
    int64_t left = panel->countdown;
    while (left > 0 && !atomic_compare_exchange_weak(&panel->countdown, &left, left - 1))
        continue;
    bool strikes = left == 1 || (left == 0 && panel->lasting);
    panel->fired += strikes;
    return strikes;
}

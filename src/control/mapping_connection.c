#include "control/mapping_connection.h"

#include <unistd.h>

#include "os/local_socket.h"
#include "proto/share.h"

static int send_piece(int socket, const struct gpu_mapping *mapping, uint64_t index)
{
    struct share_answer answer = {.version = SHARE_VERSION};
    int fd = device_export_descriptor(store_export_memory(mapping->export), index, &answer.error);
    answer.status = fd < 0 ? fd : 0;
    int status = local_socket_send(socket, &answer, sizeof answer, fd < 0 ? -1 : fd);
    if (fd >= 0)
        close(fd);
    return status;
}

void mapping_connection_serve(int socket, struct gpu_mapping *_Atomic *mapping)
{
    uint64_t index;
    while (local_socket_receive(socket, &index, sizeof index, NULL, -1) == sizeof index &&
           *mapping && !send_piece(socket, *mapping, index))
        continue;
}

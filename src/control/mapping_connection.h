/* A connection to the share socket that stands for a GPU mapping; see proto/share.h. */
#pragma once

#include "fs/gpu_mapping.h"

/*
 * Answers requests for the descriptors of the mapping's pieces, until the client hangs up or sends
 * anything else. `*mapping` is NULL until the client's SHARE_MAP has succeeded.
 */
void mapping_connection_serve(int socket, struct gpu_mapping *_Atomic *mapping);

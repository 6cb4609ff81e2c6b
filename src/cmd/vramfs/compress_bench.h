/* vramfs --bench-packing: the rates of the LZ4 kernels alone. */
#pragma once

#include <stdio.h>

#include "base/log.h"

/* Compresses and decompresses the start of the file at `path`, and checks what comes back. */
int compress_bench(const char *spec, const char *path, FILE *out, struct error *error);

/* What the server answers. Each table ends with all zeros. */
#pragma once

#include "cmd/web/exchange.h"

extern const struct route volume_routes[], file_routes[], upload_routes[], job_routes[],
    benchmark_routes[];

/* Answers with the page's file of that name, or fails with -ENOENT. */
int assets_answer(struct exchange *exchange, const char *name);

/* Frees an upload, and removes its file unless that was completed. It accepts NULL. */
void upload_free(struct upload *upload);

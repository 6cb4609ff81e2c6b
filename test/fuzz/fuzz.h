/* What the fuzz targets share. A broken property aborts, which libFuzzer reports with its input. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void __sanitizer_report_error_summary(const char *summary);

#define REQUIRE(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

/* Speaks through the sanitizer, since standard error is closed while a target runs. */
static inline _Noreturn void broken(const char *file, int line, const char *condition)
{
    char text[512];
    snprintf(text, sizeof text, "%s:%d: broken property: %s", file, line, condition);
    __sanitizer_report_error_summary(text);
    abort();
}

static inline bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && !memcmp(buf_string(a), buf_string(b), a->length);
}

/* With no byte to spare, so that ASan sees a read past the end. */
static inline void *exact_copy(const void *data, size_t length)
{
    void *copy = malloc(length); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    REQUIRE(copy);
    return length ? memcpy(copy, data, length) : copy;
}

/* Passes `status` on. A failure must have given a reason, which is then wiped for the next call. */
static inline int explained(int status, struct error *error)
{
    REQUIRE(status >= 0 || *error->text);
    *error->text = '\0';
    return status;
}

#include "image/header.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/size.h"

#define VERSION_KEY "VRAMFS.version"
#define SIZE_KEY "VRAMFS.size"
#define COMPRESS_KEY "VRAMFS.compress"
#define DEDUP_KEY "VRAMFS.dedup"
#define ELASTIC_KEY "VRAMFS.elastic"

struct image_settings image_settings_of(struct fs *fs)
{
    struct store_usage usage = store_usage(fs_store(fs));
    return (struct image_settings){usage.total_bytes, usage.features.compress, usage.features.dedup,
                                   device_sizing(store_device(fs_store(fs))).elastic};
}

static const char *on_or_off(bool on)
{
    return on ? "on" : "off";
}

void image_header_init(struct image_header *header, struct fs *fs)
{
    struct image_settings now = image_settings_of(fs);
    *header = (struct image_header){.records = {VERSION_KEY, header->version, SIZE_KEY,
                                                header->size, COMPRESS_KEY, on_or_off(now.compress),
                                                DEDUP_KEY, on_or_off(now.dedup), ELASTIC_KEY,
                                                on_or_off(now.elastic)}};
    snprintf(header->version, sizeof header->version, "%d", IMAGE_VERSION);
    snprintf(header->size, sizeof header->size, "%" PRIu64, now.size);
}

static bool is_on(const struct tar_reader *tar, const char *key)
{
    const char *text = tar_global(tar, key);
    return text && !strcmp(text, "on");
}

int image_header_read(const struct tar_reader *tar, struct image_settings *settings,
                      struct error *cause)
{
    const char *text = tar_global(tar, VERSION_KEY);
    uint64_t version;
    if (!text)
        return error_set(cause, -ENOTSUP, "it does not start with an image's header");
    if (!number_parse(text, 10, UINT64_MAX, &version) || !version)
        return error_set(cause, -EBADMSG, "its format version is no number from 1 up");
    if (version > IMAGE_VERSION)
        return error_set(cause, IMAGE_TOO_NEW, "format version %" PRIu64, version);

    *settings = (struct image_settings){0, is_on(tar, COMPRESS_KEY), is_on(tar, DEDUP_KEY),
                                        is_on(tar, ELASTIC_KEY)};
    text = tar_global(tar, SIZE_KEY);
    if (text && !number_parse(text, 10, INT64_MAX, &settings->size))
        return error_set(cause, -EBADMSG, "its volume's size is no number");
    return 0;
}

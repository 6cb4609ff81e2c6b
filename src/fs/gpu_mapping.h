/*
 * A *GPU mapping* is one program's use of a file's own device memory; see store/export/export.h. It
 * is a snapshot, and holds no reference to the inode.
 */
#pragma once

#include "fs/fs.h"
#include "store/export/export.h"

#define GPU_MAPPING_PROGRAM_BYTES 16

/* Who has a mapping. The program chose both of its names, so they are only for display. */
struct gpu_mapper {
    pid_t pid; /* 0 if the process is outside the daemon's PID namespace */
    uid_t uid;
    char program[GPU_MAPPING_PROGRAM_BYTES];
};

struct gpu_mapping {
    struct gpu_mapper mapper;
    uint64_t ino, version, size; /* of the file when it was mapped */
    struct store_export *export;
    struct gpu_mapping *next; /* private */
    char path[];              /* by which the program knew the file then */
};

struct gpu_mapping_request {
    struct gpu_mapper mapper;
    const char *path;
    const uint8_t *uuid;             /* of the GPU that the program uses */
    uint32_t shift, least_alignment; /* see struct store_export_request */
};

/*
 * Moves the file into an export, unless it is in one already. Whoever gets that memory can write to
 * it, so the caller must have checked that the mapper may change the file.
 */
int gpu_mapping_create(struct fs *fs, struct inode *inode,
                       const struct gpu_mapping_request *request,
                       const struct fs_cancel_check *cancel_check, struct gpu_mapping **out,
                       struct error *error);

/* The caller must hold no lock. */
void gpu_mapping_release(struct fs *fs, struct gpu_mapping *mapping);

/* Visits all mappings, the oldest first. None is made or released meanwhile. */
void gpu_mappings_visit(struct fs *fs,
                        void (*visit)(const struct gpu_mapping *mapping, void *context),
                        void *context);

/* What has become of the file: "current", "changed" or "deleted". */
const char *gpu_mapping_state(struct fs *fs, const struct gpu_mapping *mapping);

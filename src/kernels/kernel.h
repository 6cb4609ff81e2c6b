/* The kernels of cl/. Each has a host version (host.h) and samples (sample.h). */
#pragma once

/* Identifier, source file in cl/, and function. Programs are compiled in this order. */
#define DEVICE_KERNELS(X)                                                                          \
    X(LOOP, loop, long_loop)                                                                       \
    X(GREP_BODIES, grep_small, grep_bodies)                                                        \
    X(GREP_HEADS, grep_small, grep_heads)                                                          \
    X(GREP_LIST, grep_small, grep_list)                                                            \
    X(MOVE, move, move_pieces)                                                                     \
    X(XXH3_BLOCKS, xxh3, xxh3_blocks)                                                              \
    X(GREP_LARGE_BODIES, grep_large, grep_bodies)                                                  \
    X(GREP_LARGE_HEADS, grep_large, grep_heads)                                                    \
    X(GREP_LARGE_LIST, grep_large, grep_list)                                                      \
    X(BLAKE3, blake3, blake3_tiles)                                                                \
    X(CRC, crc, crc_tiles)                                                                         \
    X(ENCODE, encode, encode_text)                                                                 \
    X(DECODE_COUNT, decode, decode_count)                                                          \
    X(DECODE, decode, decode_text)                                                                 \
    X(SHA256, sha256, sha256_slices)                                                               \
    X(SHA1, sha1, sha1_slices)                                                                     \
    X(MD5, md5, md5_slices)                                                                        \
    X(FNV1A64, fnv1a64, fnv1a64_slices)                                                            \
    X(LZ4_COMPRESS, lz4_compress, lz4_compress)                                                    \
    X(LZ4_DECOMPRESS, lz4_decompress, lz4_decompress)                                              \
    X(DEFLATE_COMPRESS, deflate_compress, deflate_compress)                                        \
    X(DEFLATE_DECOMPRESS, deflate_decompress, deflate_decompress)                                  \
    X(XXH32, xxh32, xxh32_ranges)                                                                  \
    X(GATHER, gather, gather_spans)                                                                \
    X(TAR_HEADERS, tar_headers, tar_headers)                                                       \
    X(FINGERPRINT, fingerprint, fingerprint_tiles)                                                 \
    X(COMPARE, fingerprint, compare_tiles)

/* From this one on, a kernel is compiled only when it is first awaited. */
#define KERNEL_FIRST_ON_DEMAND KERNEL_GREP_LARGE_BODIES

#define DEVICE_KERNEL_ENUM(id, file, function) KERNEL_##id,
enum device_kernel {
    DEVICE_KERNELS(DEVICE_KERNEL_ENUM) KERNEL_COUNT
};
#undef DEVICE_KERNEL_ENUM

/* The index of pieces comes back as it was written, and no damage passes for one. */
#include <errno.h>
#include <string.h>

#include "fixture.h"
#include "format/piece_index.h"

static int read_buf(void *context, uint64_t offset, void *data, size_t length)
{
    const struct buf *file = context;
    assert_true(offset <= file->length && length <= file->length - offset);
    memcpy(data, file->data + offset, length);
    return 0;
}

static void add_filling(struct buf *file, size_t length)
{
    memset(buf_extend(file, length), 0, length);
}

/* Returns where the index starts. */
static size_t make_archive(struct buf *file, struct piece_index *index,
                           enum piece_container container, uint32_t count)
{
    bool lz4 = container == PIECES_IN_LZ4;
    buf_add(file, lz4 ? PIECE_LZ4_HEADER : PIECE_GZIP_HEADER,
            lz4 ? PIECE_LZ4_HEADER_BYTES : PIECE_GZIP_HEADER_BYTES);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = i % 13 + 1;
        piece_index_add(index, size | (lz4 && i % 2 ? PIECE_STORED : 0), PIECE_BYTES - !i);
        add_filling(file, size + (lz4 ? 8 : 0));
    }
    add_filling(file, lz4 ? PIECE_LZ4_TRAILER_BYTES : 10);
    size_t start = file->length;
    assert_int_equal(piece_index_write(index, container, file), 0);
    return start;
}

/* Returns false if there is no index. Any that is found must be the true one. */
static bool finds(struct buf *file, enum piece_container container, const struct piece_index *known,
                  size_t start)
{
    struct piece_index found;
    int status = piece_index_read(&found, container, file->length, read_buf, file);
    if (status != -ENODATA) {
        assert_int_equal(status, 0);
        assert_int_equal(found.start, start);
        assert_int_equal(found.plain_bytes, known->plain_bytes);
        assert_int_equal(piece_count(&found), piece_count(known));
        assert_memory_equal(found.sizes.data, known->sizes.data, known->sizes.length);
    }
    piece_index_free(&found);
    return !status;
}

static void tables_of_one_part_and_several_come_back(void **state)
{
    (void)state;
    static const uint32_t counts[] = {1, 8191, 8192, 8193, 20000};
    for (enum piece_container container = 0; container <= PIECES_IN_ZIP; container++) {
        for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
            struct buf file = {0};
            struct piece_index index = {0};
            size_t start = make_archive(&file, &index, container, counts[i]);
            assert_true(finds(&file, container, &index, start));
            piece_index_free(&index);
            buf_free(&file);
        }
    }
}

static void damaged_cut_and_joined_archives_have_none(void **state)
{
    (void)state;
    for (enum piece_container container = 0; container <= PIECES_IN_ZIP; container++) {
        struct buf file = {0}, twice = {0};
        struct piece_index index = {0};
        size_t start = make_archive(&file, &index, container, 5), refused = 0;
        for (size_t bit = 8 * start; bit < 8 * file.length; bit++) {
            ((uint8_t *)file.data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
            refused += !finds(&file, container, &index, start);
            ((uint8_t *)file.data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        assert_int_equal(refused, 8 * (5 * 4 + 32)); /* each bit of the table and the footer */
        for (size_t kept = 0; kept < file.length; kept++)
            assert_false(
                finds(&(struct buf){.data = file.data, .length = kept}, container, &index, 0));
        buf_add(&twice, file.data, file.length);
        buf_add(&twice, file.data, file.length);
        if (container != PIECES_IN_ZIP)
            assert_false(finds(&twice, container, &index, 0));
        piece_index_free(&index);
        buf_free(&file);
        buf_free(&twice);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_of_one_part_and_several_come_back),
        cmocka_unit_test(damaged_cut_and_joined_archives_have_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

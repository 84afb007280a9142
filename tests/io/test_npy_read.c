#include "io/folder.h"
#include "io/npy_fortran.h"
#include "support/allocations.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An array of `rows` by `height` by `width` elements. */
typedef struct layout {
    const char *descr;
    size_t size; /* of an element */
    bool fortran;
    size_t rows, height, width;
} layout;

static size_t row_bytes(const layout *array) {
    return array->height * array->width * array->size;
}

static blob file_of(const layout *array) {
    char shape[64];
    snprintf(shape, sizeof shape, "%zu, %zu, %zu", array->rows, array->height, array->width);
    return npy_array(array->descr, array->fortran, shape, array->rows * row_bytes(array));
}

static void assert_row(const layout *array, blob file, size_t row, const char *got) {
    size_t size = array->size, part = array->descr[1] == 'c' ? size / 2 : size;
    size_t flip = array->descr[0] == '>' ? part - 1 : 0, wrong = 0;
    for (size_t y = 0; y < array->height; y++) {
        for (size_t x = 0; x < array->width; x++) {
            size_t index = array->fortran ? row + array->rows * (y + array->height * x)
                                          : (row * array->height + y) * array->width + x;
            const char *stored = file.data + NPY_HEADER + index * size;
            for (size_t i = 0; i < size; i++)
                wrong += *got++ != (array->descr[1] == 'b' ? *stored != 0 : stored[i ^ flip]);
        }
    }
    assert_int_equal(wrong, 0);
}

/* Checks `count` rows, and returns what the read after them gives. */
static tq_status read_rows(const char *path, const layout *array, blob file, size_t count) {
    tq_npy_reader *reader;
    tq_tensor *row;
    assert_ok(tq_npy_reader_open(path, blocker.reactor, &reader));
    for (size_t i = 0; i < count; i++) {
        assert_ok(tq_blocking_read(&blocker, reader, &row));
        assert_true(row->rank == 2 && row->shape[1] == (int64_t)array->width);
        assert_true(tq_is_writable(row));
        assert_int_equal(tq_bytes_of(row), row_bytes(array));
        assert_row(array, file, i, row->data);
        tq_drop(row);
    }
    tq_status status = tq_blocking_read(&blocker, reader, &row);
    assert_status(tq_blocking_read(&blocker, reader, &row), status);
    tq_npy_reader_close(reader);
    return status;
}

static void *feed_fifo(void *context) {
    const blob *file = context;
    int fd = open("fifo", O_WRONLY | O_CLOEXEC);
    uint64_t seed = file->size;
    for (size_t at = 0, piece; at < file->size; at += piece) {
        piece = 1 + next_random(&seed) % (at < 200 ? 7 : 50000);
        piece = (size_t)write(fd, file->data + at, TQ_MIN(piece, file->size - at));
    }
    close(fd);
    return NULL;
}

/* From a file and through a pipe. */
static void check_reading(const layout *array, blob file, size_t rows, tq_status end,
                          const char *message) {
    save_blob("a.npy", file);
    assert_fails(read_rows("a.npy", array, file, rows), end, message);
    mkfifo("fifo", 0600);
    pthread_t feeder;
    assert_int_equal(pthread_create(&feeder, NULL, feed_fifo, &file), 0);
    assert_fails(read_rows("fifo", array, file, rows), end, message);
    pthread_join(feeder, NULL);
}

static const layout layouts[] = {
    {"<f4", 4, false, 25000, 2, 3}, {"|u1", 1, false, 70, 63, 65}, {"|i1", 1, false, 140, 64, 64},
    {"<i8", 8, false, 3, 200, 201}, {">i2", 2, false, 9, 5, 7},    {">f4", 4, false, 9, 40, 30},
    {">u8", 8, false, 9, 1, 1},     {">c8", 8, false, 9, 2, 3},    {"|b1", 1, false, 90, 4, 5},
    {"<f2", 2, true, 40000, 2, 2},  {">c16", 16, true, 33, 3, 5},  {"|u1", 1, true, 5, 300, 200},
    {"<f4", 4, true, 1, 4, 3},      {"<f8", 8, true, 17, 1, 2},    {"<f4", 4, false, 0, 2, 3},
    {"<f4", 4, false, 5, 0, 3},     {"<f4", 4, true, 5, 3, 0},
};

TEST(every_layout_is_read_by_rows_and_whole) {
    for (const layout *array = layouts; array < layouts + TQ_COUNT_OF(layouts); array++) {
        blob file = file_of(array);
        check_reading(array, file, array->rows, TQ_END, "");
        tq_tensor *whole;
        assert_ok(tq_npy_decode(file.data, file.size, &whole));
        assert_int_equal(whole->shape[0], array->rows);
        for (size_t i = 0; i < array->rows; i++)
            assert_row(array, file, i, (char *)whole->data + i * row_bytes(array));
        tq_drop(whole);
        free(file.data);
    }
}

TEST(a_truncated_array_gives_its_whole_rows_and_then_an_error) {
    for (const layout *array = layouts; array < layouts + TQ_COUNT_OF(layouts); array++) {
        if (array->rows < 3 || row_bytes(array) == 0)
            continue;
        blob file = file_of(array);
        file.size -= (array->fortran ? array->size : row_bytes(array)) + 1;
        char message[80];
        snprintf(message, sizeof message, "truncated: it has %zu whole rows of the %zu",
                 array->rows - 2, array->rows);
        check_reading(array, file, array->rows - 2, TQ_CORRUPT, message);
        tq_tensor *whole;
        assert_fails(tq_npy_decode(file.data, file.size, &whole), TQ_CORRUPT, message);
        free(file.data);
    }
}

TEST(a_header_cannot_ask_for_more_memory_than_the_file_has_bytes) {
    for (int fortran = 0; fortran < 2; fortran++) {
        blob file = npy_array("<f8", fortran, "9, 1000000, 1000000", 100);
        save_blob("a.npy", file);
        assert_fails(read_rows("a.npy", NULL, file, 0), TQ_CORRUPT, "a.npy: truncated: it has 0");
        free(file.data);
    }
}

TEST(fortran_order_is_gathered_in_blocks_over_small_and_large_gaps) {
    const layout arrays[] = {{"<i4", 4, true, 50, 70, 30}, {"<i8", 8, true, 1001, 3, 4}};
    for (const layout *array = arrays; array < arrays + 2; array++) {
        blob file = file_of(array);
        save_blob("a.npy", file);
        tq_npy_header header;
        tq_input input;
        tq_fortran *fortran;
        assert_ok(tq_npy_header_parse(file.data, file.size, &header));
        assert_ok(tq_input_open(&input, "a.npy", blocker.reactor));
        input.io.offset = NPY_HEADER;
        assert_ok(tq_fortran_new(&input, &header, 21 * row_bytes(array), &fortran));
        for (size_t i = 0; i < array->rows; i++) {
            tq_tensor *row;
            while (tq_fortran_next(fortran, &blocker.waker, &row) == TQ_PENDING)
                assert_ok(tq_blocker_sleep(&blocker));
            assert_row(array, file, i, row->data);
            tq_drop(row);
        }
        tq_fortran_free(fortran);
        tq_input_close(&input);
        free(file.data);
    }
}

TEST(a_row_that_has_arrived_is_not_held_back) {
    for (size_t width = 3; width < 10000; width *= 50) {
        layout array = {"|u1", 1, false, 1000, 1, width};
        blob file = file_of(&array);
        mkfifo("fifo", 0600);
        tq_npy_reader *reader;
        tq_tensor *row;
        assert_ok(tq_npy_reader_open("fifo", blocker.reactor, &reader));
        assert_status(tq_npy_read(reader, &blocker.waker, &row), TQ_PENDING);
        int fd = open("fifo", O_WRONLY | O_CLOEXEC);
        for (size_t i = 0, sent = 0; i < 5; i++) {
            size_t until = NPY_HEADER + (i + 1) * width + i % 2;
            sent += (size_t)write(fd, file.data + sent, until - sent);
            assert_ok(tq_blocking_read(&blocker, reader, &row));
            assert_row(&array, file, i, row->data);
            tq_drop(row);
            assert_status(tq_npy_read(reader, &blocker.waker, &row), TQ_PENDING);
        }
        tq_npy_reader_close(reader);
        close(fd);
        free(file.data);
    }
}

/* Takes the blob. Returns the rank of its first row in `*rank`. */
static tq_status read_first(blob file, int *rank) {
    save_blob("a.npy", file);
    free(file.data);
    tq_npy_reader *reader;
    tq_tensor *row;
    TQ_TRY(tq_npy_reader_open("a.npy", blocker.reactor, &reader));
    assert_ok(tq_blocking_read(&blocker, reader, &row));
    *rank = row->rank;
    tq_drop(row);
    tq_npy_reader_close(reader);
    return TQ_OK;
}

TEST(headers_of_every_version_and_spelling_are_read) {
    const struct {
        const char *dict;
        int rank;
    } cases[] = {
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (), }", 0},
        {"{'descr': '<f4', 'fortran_order': True, 'shape': (3,), }   ", 0},
        {"{'descr': '=u1', 'fortran_order': False, 'shape': (2L, 3L), }", 1},
        {" {\"shape\":(1,1,1,1,1,1,1,1,2),\"fortran_order\":True,\n\"descr\":\"i2\"}", 8},
    };
    for (int version = 1, rank; version <= 3; version++) {
        for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
            assert_ok(read_first(npy_blob(version, cases[i].dict, 12), &rank));
            assert_int_equal(rank, cases[i].rank);
        }
    }
}

static blob text_blob(const char *text) {
    return (blob){strdup(text), strlen(text)};
}

TEST(what_cannot_be_read_is_named) {
    const struct {
        blob file;
        tq_status status;
        const char *message;
    } cases[] = {
        {text_blob(""), TQ_CORRUPT, "a.npy: not a .npy file: it is empty"},
        {text_blob("1,2,3\n"), TQ_CORRUPT, "not a .npy file"},
        {text_blob("PK\3\4 and so on"), TQ_CORRUPT, ".npz"},
        {text_blob("\x93NUMPY\1"), TQ_CORRUPT, "ends inside its .npy header"},
        {npy_blob(4, "{}", 0), TQ_CORRUPT, "format 4.0"},
        {npy_array("|O", false, "1,", 8), TQ_TYPE, "Python objects"},
        {npy_array("<U5", false, "1,", 20), TQ_TYPE, "strings (dtype '<U5')"},
        {npy_array("<M8[ns]", false, "1,", 8), TQ_TYPE, "datetimes"},
        {npy_array("<V2", false, "1,", 2), TQ_TYPE, "bfloat16"},
        {npy_array("<f16", false, "1,", 16), TQ_TYPE, "extended precision"},
        {npy_blob(1, "{'descr': [('a', '<f4')], 'shape': (1,)}", 4), TQ_TYPE, "structured"},
        {npy_blob(1, "{'descr': '<f4', 'shape': (1,)}", 4), TQ_CORRUPT, "expected the keys"},
        {npy_array("<f4", false, "-1,", 4), TQ_CORRUPT, "expected a dimension"},
        {npy_array("<f4", false, "9223372036854775808,", 4), TQ_CORRUPT, "expected a dimension"},
        {npy_array("<f4", false, "4611686018427387904, 4", 4), TQ_CORRUPT, "overflows"},
        {npy_array("<f4", false, "1,1,1,1,1,1,1,1,1,1", 4), TQ_LIMIT, "more than 8 dimensions"},
    };
    int rank;
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++)
        assert_fails(read_first(cases[i].file, &rank), cases[i].status, cases[i].message);
    tq_npy_reader *reader;
    assert_fails(tq_npy_reader_open("none", blocker.reactor, &reader), TQ_NOT_FOUND, "none: ");
    assert_fails(tq_npy_reader_open(".", blocker.reactor, &reader), TQ_IO, "Is a directory");
}

TEST(damaged_bytes_give_an_array_or_an_error) {
    uint64_t seed = 3;
    size_t accepted = 0;
    blob file = npy_array(">i2", true, "4, 3, 2", 48);
    for (int round = 0; round < 5000; round++) {
        size_t size = round % 4 ? file.size : 1 + next_random(&seed) % file.size;
        char *copy = memcpy(malloc(size), file.data, size);
        for (int i = 0; i <= round % 3; i++)
            copy[next_random(&seed) % TQ_MIN(size, 80)] = "019(),' \0\xff"[next_random(&seed) % 10];
        tq_tensor *tensor;
        if (tq_npy_decode(copy, size, &tensor) == TQ_OK) {
            assert_true(tq_bytes_of(tensor) < size);
            tq_drop(tensor);
            accepted++;
        }
        free(copy);
    }
    assert_in_range(accepted, 1, 2500);
    free(file.data);
}

TEST(a_tensor_is_encoded_as_numpy_would) {
    const char *shapes[] = {"", "6,", "2, 3"};
    for (size_t i = 0; i < TQ_COUNT_OF(shapes); i++) {
        blob file = npy_array("<i2", false, shapes[i], 12);
        char header[TQ_NPY_HEADER_BYTES];
        tq_tensor *tensor;
        assert_ok(tq_npy_decode(file.data, file.size, &tensor));
        assert_ok(tq_npy_encode_header(tensor, header));
        assert_memory_equal(header, file.data, NPY_HEADER);
        tq_drop(tensor);
        free(file.data);
    }
}

static tq_status read_all(void *rows) {
    tq_npy_reader *reader;
    TQ_TRY(tq_npy_reader_open("a.npy", blocker.reactor, &reader));
    tq_status status;
    size_t count = 0;
    for (tq_tensor *row; (status = tq_blocking_read(&blocker, reader, &row)) == TQ_OK; count++)
        tq_drop(row);
    tq_npy_reader_close(reader);
    assert_true(status != TQ_END || count == *(size_t *)rows);
    return status == TQ_END ? TQ_OK : status;
}

TEST(any_allocation_may_fail) {
    layout arrays[] = {
        {"<f4", 4, false, 9, 2, 3}, {"<f4", 4, false, 9, 99, 99}, {"<f4", 4, true, 9, 2, 3}};
    for (size_t i = 0; i < TQ_COUNT_OF(arrays); i++) {
        blob file = file_of(&arrays[i]);
        save_blob("a.npy", file);
        fail_each_allocation(read_all, &arrays[i].rows);
        free(file.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_is_read_by_rows_and_whole),
        cmocka_unit_test(a_truncated_array_gives_its_whole_rows_and_then_an_error),
        cmocka_unit_test(a_header_cannot_ask_for_more_memory_than_the_file_has_bytes),
        cmocka_unit_test(fortran_order_is_gathered_in_blocks_over_small_and_large_gaps),
        cmocka_unit_test(a_row_that_has_arrived_is_not_held_back),
        cmocka_unit_test(headers_of_every_version_and_spelling_are_read),
        cmocka_unit_test(what_cannot_be_read_is_named),
        cmocka_unit_test(damaged_bytes_give_an_array_or_an_error),
        cmocka_unit_test(a_tensor_is_encoded_as_numpy_would),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return run_with_and_without_uring(tests, enter_folder, leave_folder);
}

#include "io/files.h"
#include "io/folder.h"
#include "support/allocations.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static blob bytes_array(size_t rows, size_t width) {
    char shape[64];
    snprintf(shape, sizeof shape, "%zu, %zu", rows, width);
    return npy_array("|u1", false, shape, rows * width);
}

static void assert_bytes_array(const char *path, size_t rows, size_t width) {
    blob expected = bytes_array(rows, width);
    assert_file_is(path, expected);
    free(expected.data);
}

/* Writes the rows from `first` to `end` of an array that is stored at `elements`. */
static tq_status write_rows(tq_npy_writer *writer, const char *elements, size_t width, size_t first,
                            size_t end) {
    for (size_t i = first; i < end; i++) {
        tq_tensor *row;
        TQ_TRY(
            tq_tensor_from(TQ_UINT8, 1, (int64_t[]){(int64_t)width}, elements + i * width, &row));
        tq_status status = tq_blocking_write(&blocker, writer, row);
        tq_drop(row);
        TQ_TRY(status);
    }
    return tq_blocking_write_flush(&blocker, writer);
}

static tq_status write_file(const char *path, tq_write_mode mode, const char *elements,
                            size_t width, size_t first, size_t end) {
    tq_npy_writer *writer;
    TQ_TRY(tq_npy_writer_open(path, mode, blocker.reactor, &writer));
    tq_status status = tq_npy_writer_begin(writer);
    if (status == TQ_OK)
        status = write_rows(writer, elements, width, first, end);
    tq_npy_writer_close(writer);
    return status;
}

static tq_npy_writer *begin(const char *path, tq_write_mode mode) {
    tq_npy_writer *writer;
    assert_ok(tq_npy_writer_open(path, mode, blocker.reactor, &writer));
    assert_ok(tq_npy_writer_begin(writer));
    return writer;
}

TEST(rows_of_every_size_make_the_file_that_numpy_would) {
    const size_t sizes[][2] = {{50000, 24}, {200, 16383}, {200, 16384}, {3, 1 << 20}, {7, 0}};
    for (size_t i = 0; i < TQ_COUNT_OF(sizes); i++) {
        size_t rows = sizes[i][0], width = sizes[i][1];
        blob array = bytes_array(rows, width);
        tq_npy_writer *writer = begin("a.npy", TQ_WRITE_OVERWRITE);
        assert_ok(write_rows(writer, array.data + NPY_HEADER, width, 0, 1));
        assert_bytes_array("a.npy", 1, width);
        assert_ok(write_rows(writer, array.data + NPY_HEADER, width, 1, rows - 1));
        tq_npy_writer_close(writer);
        assert_ok(
            write_file("a.npy", TQ_WRITE_APPEND, array.data + NPY_HEADER, width, rows - 1, rows));
        assert_file_is("a.npy", array);
        free(array.data);
    }
}

TEST(no_rows_leave_an_empty_array_that_takes_any_row_later) {
    blob empty = npy_array("<f8", false, "0,", 0), array = bytes_array(2, 3);
    assert_ok(write_file("empty.npy", TQ_WRITE_APPEND, NULL, 3, 0, 0));
    assert_file_is("empty.npy", empty);
    assert_ok(write_file("empty.npy", TQ_WRITE_APPEND, array.data + NPY_HEADER, 3, 0, 2));
    assert_file_is("empty.npy", array);
    assert_ok(write_file("empty.npy", TQ_WRITE_OVERWRITE, NULL, 3, 0, 0));
    assert_file_is("empty.npy", empty);
    free(empty.data);
    free(array.data);
}

TEST(the_longest_shape_fits_its_header) {
    int64_t shape[] = {0, 100, 100, 100, 100, 100, 100, 10000};
    tq_tensor *row;
    tq_npy_header header;
    assert_ok(tq_tensor_new(TQ_COMPLEX128, 8, shape, &row));
    tq_npy_writer *writer = begin("a.npy", TQ_WRITE_OVERWRITE);
    assert_ok(tq_blocking_write(&blocker, writer, row));
    assert_ok(tq_blocking_write_flush(&blocker, writer));
    blob file = load_blob("a.npy");
    assert_ok(tq_npy_header_parse(file.data, file.size, &header));
    assert_int_equal(header.rows, 1);
    header.rows = UINT64_MAX;
    assert_true(tq_npy_header_format(&header, NULL));
    assert_memory_equal(header.shape + 1, shape, sizeof shape);
    tq_npy_writer_close(writer);
    tq_drop(row);
    free(file.data);
}

static tq_status write_one(tq_npy_writer *writer, tq_dtype dtype, int64_t length) {
    tq_tensor *row;
    assert_ok(tq_tensor_from(dtype, 1, &length, "\1\2\3\4\5\6\7", &row));
    tq_status status = tq_blocking_write(&blocker, writer, row);
    tq_drop(row);
    return status == TQ_OK ? tq_blocking_write_flush(&blocker, writer) : status;
}

TEST(a_row_unlike_the_first_is_refused) {
    tq_npy_writer *writer = begin("a.npy", TQ_WRITE_OVERWRITE);
    assert_fails(write_one(writer, TQ_BFLOAT16, 2), TQ_TYPE, "no bfloat16");
    assert_ok(write_one(writer, TQ_INT16, 2));
    assert_fails(write_one(writer, TQ_INT16, 3), TQ_INVALID,
                 "a.npy: its rows are int16 [2], and this one is int16 [3]");
    assert_fails(write_one(writer, TQ_UINT16, 2), TQ_TYPE, "this one is uint16 [2]");
    tq_npy_writer_close(writer);
}

/* Takes `file`. Adds the row [0x0201, 0x0403], and returns how many rows it then has. */
static int64_t append_to(blob file) {
    save_blob("a.npy", file);
    free(file.data);
    tq_npy_writer *writer = begin("a.npy", TQ_WRITE_APPEND);
    assert_ok(write_one(writer, TQ_INT16, 2));
    tq_npy_writer_close(writer);
    tq_tensor *whole;
    file = load_blob("a.npy");
    assert_ok(tq_npy_decode(file.data, file.size, &whole));
    int64_t rows = whole->shape[0];
    assert_memory_equal((char *)whole->data + 4 * (rows - 1), "\1\2\3\4", 4);
    tq_drop(whole);
    free(file.data);
    return rows;
}

TEST(appending_works_on_files_that_others_wrote) {
    const char *unpadded = "{'descr': '<i2', 'fortran_order': False, 'shape': (9, 2), }";
    assert_int_equal(append_to(npy_blob(1, unpadded, 36)), 10);
    assert_int_equal(append_to(npy_blob(3, unpadded, 36)), 10);
    assert_int_equal(append_to(npy_array(">i2", false, "2, 2", 8)), 3);
    assert_int_equal(append_to(npy_array("<i2", false, "2, 2", 8 + 7)), 3);
    assert_int_equal(append_to((blob){0}), 1);
}

static void assert_no_append(blob file, tq_status status, const char *message) {
    save_blob("a.npy", file);
    assert_fails(write_file("a.npy", TQ_WRITE_APPEND, "a", 1, 0, 1), status, message);
    assert_file_is("a.npy", file);
    free(file.data);
}

TEST(a_file_that_cannot_be_appended_to_is_left_alone) {
    assert_no_append(npy_array("|u1", true, "2, 2", 4), TQ_INVALID, "Fortran order");
    assert_no_append(npy_array("|u1", false, "", 1), TQ_INVALID, "no dimensions");
    assert_no_append(npy_array("|u1", false, "2, 1", 1), TQ_CORRUPT, "append to it: truncated");
    assert_no_append(npy_array("|u1", false, "0, 2", 0), TQ_INVALID, "its rows are uint8 [2]");
    assert_no_append((blob){strdup("notes"), 5}, TQ_CORRUPT, "not a .npy file");
    assert_no_append(npy_blob(1, "{'descr':'|u1','fortran_order':False,'shape':(9,1)}", 9),
                     TQ_LIMIT, "no room");
    blob two = npy_array("|u1", false, "2, 1", 2 + NPY_HEADER);
    memcpy(two.data + NPY_HEADER + 2, two.data, NPY_HEADER);
    assert_no_append(two, TQ_INVALID, "a second array");
}

TEST(only_a_file_or_a_null_device_can_be_written) {
    mkfifo("fifo", 0600);
    assert_fails(write_file("fifo", TQ_WRITE_OVERWRITE, "a", 1, 0, 1), TQ_INVALID, "a pipe");
    assert_fails(write_file(".", TQ_WRITE_OVERWRITE, "a", 1, 0, 1), TQ_IO, "Is a directory");
    assert_fails(write_file("no/a.npy", TQ_WRITE_NEW, "a", 1, 0, 1), TQ_NOT_FOUND, "cannot create");
    assert_ok(write_file("/dev/null", TQ_WRITE_NEW, "a", 1, 0, 1));
    assert_fails(write_file("/dev/full", TQ_WRITE_NEW, "a", 1, 0, 1), TQ_IO, "No space left");
}

TEST(a_full_disk_keeps_the_rows_that_fitted) {
    struct rlimit unlimited, limit;
    getrlimit(RLIMIT_FSIZE, &unlimited);
    for (size_t width = 100; width <= 20000; width *= 200) {
        size_t rows = 3000000 / width, fit = rows / 3;
        blob array = bytes_array(rows, width);
        limit = (struct rlimit){NPY_HEADER + fit * width + 50, unlimited.rlim_max};
        setrlimit(RLIMIT_FSIZE, &limit);
        tq_status status =
            write_file("a.npy", TQ_WRITE_OVERWRITE, array.data + NPY_HEADER, width, 0, rows);
        setrlimit(RLIMIT_FSIZE, &unlimited);
        assert_fails(status, TQ_IO, "a.npy: cannot write to it: File too large");
        assert_bytes_array("a.npy", fit, width);
        free(array.data);
    }
}

enum { KILLED_ROWS = 2000, KILLED_WIDTH = 1000, ROWS_PER_FLUSH = 50 };

/* A new process, since a forked one may not start threads under TSan. It reports each flush. */
static int write_until_killed(void) {
    blob array = bytes_array(KILLED_ROWS, KILLED_WIDTH);
    assert_ok(tq_blocker_init(&blocker));
    assert_int_equal(write(STDOUT_FILENO, "", 1), 1);
    tq_npy_writer *writer = begin("a.npy", TQ_WRITE_OVERWRITE);
    for (size_t i = 0; i < KILLED_ROWS; i += ROWS_PER_FLUSH) {
        assert_ok(write_rows(writer, array.data + NPY_HEADER, KILLED_WIDTH, i, i + ROWS_PER_FLUSH));
        assert_int_equal(write(STDOUT_FILENO, "", 1), 1);
    }
    return pause();
}

TEST(a_kill_leaves_a_file_that_loads_and_has_every_flushed_row) {
    blob array = bytes_array(KILLED_ROWS, KILLED_WIDTH);
    uint64_t seed = 4;
    for (size_t round = 0; round < 12; round++) {
        save_blob("a.npy", array);
        int ends[2];
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        pid_t child = fork();
        if (child == 0) {
            dup2(ends[1], STDOUT_FILENO);
            _exit(execl("/proc/self/exe", "writer", "--until-killed", NULL));
        }
        close(ends[1]);
        size_t flushes = round / 2;
        for (size_t i = 0; i <= flushes; i++)
            assert_int_equal(read(ends[0], &(char){0}, 1), 1);
        if (flushes > 0)
            assert_fails(write_file("a.npy", TQ_WRITE_APPEND, "", 0, 0, 0), TQ_CONFLICT, "process");
        usleep((useconds_t)(next_random(&seed) % 500));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        close(ends[0]);

        blob file = load_blob("a.npy");
        tq_tensor *whole;
        assert_ok(tq_npy_decode(file.data, file.size, &whole));
        assert_true(whole->shape[0] >= (int64_t)(flushes * ROWS_PER_FLUSH));
        assert_int_equal(memcmp(whole->data, array.data + NPY_HEADER, tq_bytes_of(whole)), 0);
        assert_ok(write_file("a.npy", TQ_WRITE_APPEND, array.data + NPY_HEADER, KILLED_WIDTH,
                             (size_t)whole->shape[0], KILLED_ROWS));
        assert_file_is("a.npy", array);
        tq_drop(whole);
        free(file.data);
    }
    free(array.data);
}

static tq_files *files;

static tq_status use_to_write(size_t program, const char *path, tq_write_mode mode,
                              tq_file_use **use) {
    return tq_files_write(&files, blocker.reactor, program, path, mode, 0, use);
}

TEST(the_writes_of_one_program_share_a_file_however_it_is_spelt) {
    tq_file_use *first, *second, *refused;
    assert_int_equal(symlink(".", "here"), 0);
    assert_ok(use_to_write(0, "new.npy", TQ_WRITE_NEW, &first));
    assert_ok(use_to_write(0, "here/./new.npy", TQ_WRITE_NEW, &second));
    assert_ptr_equal(first->writer, second->writer);
    assert_fails(use_to_write(1, "here/new.npy", TQ_WRITE_NEW, &refused), TQ_CONFLICT,
                 "two programs");
    assert_fails(use_to_write(0, "new.npy", TQ_WRITE_APPEND, &refused), TQ_CONFLICT, "appends");
    tq_files_end_use(first);
    tq_files_end_use(second);
    assert_null(files);
    assert_int_equal(access("new.npy", F_OK), -1);
}

TEST(a_run_that_is_refused_harms_no_file) {
    blob array = bytes_array(2, 3);
    save_blob("a.npy", array);
    assert_int_equal(link("a.npy", "same.npy"), 0);
    tq_file_use *uses[3], *refused;
    assert_fails(use_to_write(0, "a.npy", TQ_WRITE_NEW, &refused), TQ_EXISTS, "--overwrite");
    assert_ok(tq_files_read(&files, blocker.reactor, "a.npy", (tq_read_options){0}, &uses[0]));
    assert_fails(use_to_write(0, "same.npy", TQ_WRITE_APPEND, &refused), TQ_CONFLICT,
                 "write it and read it");
    tq_files_end_use(uses[0]);

    assert_ok(use_to_write(0, "contested.npy", TQ_WRITE_OVERWRITE, &uses[0]));
    assert_ok(use_to_write(0, "created.npy", TQ_WRITE_OVERWRITE, &uses[1]));
    assert_ok(use_to_write(0, "a.npy", TQ_WRITE_OVERWRITE, &uses[2]));
    assert_fails(tq_files_read(&files, blocker.reactor, "same.npy", (tq_read_options){0}, &refused),
                 TQ_CONFLICT, "both");
    assert_ok(write_file("contested.npy", TQ_WRITE_NEW, array.data + NPY_HEADER, 3, 0, 2));
    assert_fails(tq_files_begin(files), TQ_CONFLICT, "contested.npy: another run");
    for (size_t i = 0; i < 3; i++)
        tq_files_end_use(uses[i]);
    assert_file_is("a.npy", array);
    assert_file_is("contested.npy", array);
    assert_int_equal(access("created.npy", F_OK), -1);
    free(array.data);
}

static tq_status write_through_files(void *elements) {
    tq_file_use *use;
    TQ_TRY(use_to_write(0, "a.npy", TQ_WRITE_OVERWRITE, &use));
    tq_status status = tq_files_begin(files);
    if (status == TQ_OK)
        status = write_rows(use->writer, elements, 10000, 0, 20);
    tq_files_end_use(use);
    return status;
}

TEST(any_allocation_may_fail) {
    blob array = bytes_array(20, 10000);
    fail_each_allocation(write_through_files, array.data + NPY_HEADER);
    assert_file_is("a.npy", array);
    free(array.data);
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "--until-killed") == 0)
        return write_until_killed();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_every_size_make_the_file_that_numpy_would),
        cmocka_unit_test(no_rows_leave_an_empty_array_that_takes_any_row_later),
        cmocka_unit_test(the_longest_shape_fits_its_header),
        cmocka_unit_test(a_row_unlike_the_first_is_refused),
        cmocka_unit_test(appending_works_on_files_that_others_wrote),
        cmocka_unit_test(a_file_that_cannot_be_appended_to_is_left_alone),
        cmocka_unit_test(only_a_file_or_a_null_device_can_be_written),
        cmocka_unit_test(a_full_disk_keeps_the_rows_that_fitted),
        cmocka_unit_test(a_kill_leaves_a_file_that_loads_and_has_every_flushed_row),
        cmocka_unit_test(the_writes_of_one_program_share_a_file_however_it_is_spelt),
        cmocka_unit_test(a_run_that_is_refused_harms_no_file),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return run_with_and_without_uring(tests, enter_folder, leave_folder);
}

/*
 * The file that a .npy writer fills: locked, and loadable from the moment that it has a name.
 * These calls block, and belong to the start and the end of a run. Errors do not name the file.
 */
#pragma once

#include "io/descriptor.h"
#include "io/npy_format.h"

/* A header is rewritten in one write to one page, which a kill cannot tear. */
#define TQ_NPY_REWRITABLE_BYTES 4096

typedef enum tq_write_mode {
    TQ_WRITE_NEW, /* refuses an existing file */
    TQ_WRITE_OVERWRITE,
    TQ_WRITE_APPEND,
} tq_write_mode;

typedef struct tq_npy_target {
    const char *path;
    int fd;
    bool raw;     /* it has rows and no header */
    bool device;  /* such as /dev/null: it is neither locked nor cut */
    bool missing; /* no file has the name yet; `fd` is a nameless one, or -1 */
    bool created; /* by us, and not yet begun */
    bool blank;   /* whatever it holds is to be replaced by an empty array */
} tq_npy_target;

/* Changes nothing. `header` is that of the file as it will be once it has begun. */
tq_status tq_npy_target_open(tq_npy_target *target, const char *path, tq_write_mode mode,
                             tq_npy_header *header);
/* The same for raw frames. `header` has no bytes, and says only how many frames there are. */
tq_status tq_npy_target_open_raw(tq_npy_target *target, const char *path, tq_write_mode mode,
                                 size_t frame_bytes, tq_npy_header *header);
/* Gives a missing file its name. Closing before it has begun takes that back. */
tq_status tq_npy_target_create(tq_npy_target *target);
/* Creates the file, replaces what it holds, or cuts off what a killed writer left. */
tq_status tq_npy_target_begin(tq_npy_target *target, const tq_npy_header *header);
/* Cuts the file after the rows of `header`. */
tq_status tq_npy_target_trim(const tq_npy_target *target, const tq_npy_header *header);
void tq_npy_target_close(tq_npy_target *target);

/* Whether it is that of numpy.array([]), which stands for no rows of a type not yet known. */
bool tq_npy_is_blank(const tq_npy_header *header);

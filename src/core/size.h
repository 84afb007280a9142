#pragma once

#include "core/error.h"

/* Reads a count of bytes such as "4096", "64K", "1.5G" or "2GiB". Units are powers of 1024. */
tq_status tq_size_parse(const char *text, size_t *bytes);

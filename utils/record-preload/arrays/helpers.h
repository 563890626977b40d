/* What the wrappers ask of GA. A build may lack any of it, and then the address is null. */
#pragma once
#include <stddef.h>

#include "operations.h"

#define HELPERS(X) X(pnga_verify_handle) X(pnga_inquire) X(pnga_inquire_name) X(pnga_type_f2c) X(ga_types)

/* The codes of types. Those that users register follow the built-in ones. */
enum { C_CHAR = 1000, C_INT, C_LONG, C_FLOAT, C_DBL, C_LDBL, C_SCPL, C_DCPL, C_LDCPL, F_INT = 1010, C_LONGLONG = 1016 };
enum { TYPES = 256 };

struct type {
    int is_active;
    size_t size;
};

/* These results are small, so their lower half will do. */
__attribute__((weak)) int pnga_verify_handle(word array);
__attribute__((weak)) int pnga_type_f2c(word type);
__attribute__((weak)) void pnga_inquire(word array, void *type, void *dimensions, void *extents);
__attribute__((weak)) void pnga_inquire_name(word array, const char **name);
__attribute__((weak)) extern const struct type ga_types[TYPES];

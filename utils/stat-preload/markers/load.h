/* What the files of libpapi-markers.so share. `papi stat` preloads that library into its command.
 *
 * Every process of the command pays for loading it, so it is a little C that only defines the markers'
 * symbols and converts their arguments. A libpapi of ours, or else the first marker, loads libpapi-stat.so, which
 * does the work. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "../mpi/hooks.h"

/* These three are the other side of src/highlevel/src/regions/redirect.rs. */
enum call { BEGIN, READ, END, STOP };
enum status { DONE, BUSY, NO_MEMORY, NOT_OPEN, NOT_COUNTING };
struct library {
    int (*initialize)(void);
    bool (*stop_rate)(void);
};

/* These two are the other side of src/likwid.rs and src/lib.rs. */
enum operation { REGISTER_REGION, START_REGION, STOP_REGION, RESET_REGION };
struct entries {
    enum status (*region)(enum call call, const char *name, size_t length);
    bool (*likwid)(enum operation operation, const char *name, size_t length);
    void (*likwid_results)(const char *name, size_t length, int *room, double *events, double *time, int *calls);
    int (*likwid_events)(void);
    const char *(*likwid_event_name)(int event);
    int (*likwid_write)(const char *path, size_t length);
    int (*roctx_push)(const char *name);
    int (*roctx_pop)(void);
    uint64_t (*roctx_start)(const char *name, uint64_t theirs);
    uint64_t (*roctx_stop)(uint64_t range);
    bool (*kokkos_has_tool)(void);
    int (*nvtx_initializes)(void *table_of);
    void (*cuda_initializes)(void);
    void (*sde_changes)(const void *libsde);
    void (*start_totals)(void);
    struct mpi_hooks mpi;
};

#pragma GCC visibility push(hidden)

extern const struct entries *_Atomic loaded;
extern atomic_bool has_begun_to_load;
/* The first libpapi of ours in the process, if there is any. */
extern const struct library *_Atomic libpapi;

const struct entries *load(void);
/* The definition of `name` that ours hides, globally or in a library whose file name contains `library`. */
void *hidden_definition(const char *library, const char *name);

#pragma GCC visibility pop

static inline bool is_ready(void) {
    return loaded || load();
}

/* For code that may run before a sanitizer, which intercepts libc's string functions, is ready for that.
 * Gives the rest of `text`, or NULL if that starts otherwise. */
static inline const char *after(const char *start, const char *text) {
    while (*start && *start == *text) start++, text++;
    return *start ? NULL : text;
}

static inline size_t c_length(const char *name) {
    return name ? strlen(name) : 0;
}

/* Fortran pads a name with blanks. Compilers pass its length as an int or a size_t; the low half serves for both. */
static inline size_t fortran_length(const char *name, int padded) {
    size_t length = name && padded > 0 ? strnlen(name, (size_t)padded) : 0;
    while (length > 0 && name[length - 1] == ' ') length--;
    return length;
}

/* Offers libpapi-stat.so as the tool of Kokkos and of ITT, when they ask the environment and that names none.
 *
 * Setting the variables would not do. Kokkos reads only KOKKOS_PROFILE_LIBRARY before 3.7. Later it warns of that
 * variable, and aborts if a script has put another tool there than KOKKOS_TOOLS_LIBS names. */
#include "load.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

static const char kokkos_new[] = "KOKKOS_TOOLS_LIBS", kokkos_old[] = "KOKKOS_PROFILE_LIBRARY";
static const char itt_tool[] = "INTEL_LIBITTNOTIFY64", itt_groups[] = "INTEL_ITTNOTIFY_GROUPS";

/* Finding libc's getenv may allocate, and allocators call this as they start. */
static char *in_environment(const char *name) {
    for (char **entry = environ; *name && entry && *entry; entry++) {
        const char *rest = after(name, *entry);
        if (rest && *rest == '=') return (char *)rest + 1;
    }
    return NULL;
}

static bool is(const char *known, const char *name) {
    const char *rest = after(known, name);
    return rest && !*rest;
}

struct segment {
    const char *inside, *start, *end;
};

static int find_segment(struct dl_phdr_info *object, size_t size, void *data) {
    struct segment *found = data;
    (void)size;
    for (const ElfW(Phdr) *header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum; header++) {
        found->start = (const char *)(object->dlpi_addr + header->p_vaddr);
        found->end = found->start + header->p_filesz;
        if (header->p_type == PT_LOAD && found->start <= found->inside && found->inside < found->end) return 1;
    }
    return 0;
}

/* `name` is a constant of the Kokkos that asks. One that knows the new variable has its name too, usually just behind. */
static bool is_old_kokkos(const char *name) {
    struct segment constants = {.inside = name};
    return dl_iterate_phdr(find_segment, &constants) &&
           !memmem(name, constants.end - name, kokkos_new, sizeof kokkos_new) &&
           !memmem(constants.start, name - constants.start, kokkos_new, sizeof kokkos_new);
}

static char *our_tool(void) {
    Dl_info tool;
    return is_ready() && dladdr(loaded, &tool) ? (char *)tool.dli_fname : NULL;
}

static char *our_kokkos_tool(const char *other_variable) {
    char *path = in_environment(other_variable) ? NULL : our_tool();
    /* Kokkos would split the path there. */
    return path && !strchr(path, ';') && !loaded->kokkos_has_tool() ? path : NULL;
}

static char *offer(const char *name) {
    if (is(kokkos_new, name)) return our_kokkos_tool(kokkos_old);
    if (is(kokkos_old, name)) return is_old_kokkos(name) ? our_kokkos_tool(kokkos_new) : NULL;
    if (is(itt_tool, name)) return our_tool();
    if (!is(itt_groups, name)) return NULL;
    const char *tool = in_environment(itt_tool);
    return tool && *tool ? NULL : "structure";
}

char *getenv(const char *name) {
    char *value = in_environment(name), *ours = value && *value ? NULL : offer(name);
    return ours ? ours : value;
}

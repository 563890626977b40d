/* Finds the function that a caller would have reached without this library. */

/* Every argument of MPI's is an integer or a pointer, and so has a register or a slot of this size. That is all that
 * must be known of a handle, which is an int in MPICH and a pointer in Open MPI. */
typedef intptr_t word;
typedef int (*target)(word, word, word, word, word, word, word, word, word, word, word, word, word);

/* The target for the callers at some addresses. */
struct binding {
    uintptr_t start, length;
    target function;
    struct binding *next;
};

struct symbol {
    const char *name;
    struct binding *_Atomic bindings;
};

/* A search for the file that holds `address`, or else for the file after `skipped` others. */
struct search {
    uintptr_t address, start, length;
    size_t skipped;
    const char *path;
};

static int visit(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    search->path = file->dlpi_name;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        search->start = file->dlpi_addr + part->p_vaddr, search->length = part->p_memsz;
        if (search->address && part->p_type == PT_LOAD && search->address - search->start < search->length) return 1;
    }
    return search->skipped-- == 0;
}

/* Looks in a loaded library and in those that it needs. */
static void *in_scope_of(const char *path, const char *name) {
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? dlsym(library, name) : NULL;
    if (library) dlclose(library);
    return found;
}

/* An MPI that came with RTLD_LOCAL, as Python's may, is found only through the libraries that need it. Two of them may
 * each have their own, since serial libraries bring stubs. The caller is not the one if it was left by a jump. */
__attribute__((noinline)) static target bind(struct symbol *symbol, uintptr_t caller) {
    int kept_errno = errno;
    struct binding binding = {0, UINTPTR_MAX, dlsym(RTLD_NEXT, symbol->name), NULL};
    if (!binding.function) {
        struct search search = {.address = caller, .skipped = SIZE_MAX};
        bool is_in_file = dl_iterate_phdr(visit, &search);
        binding.start = is_in_file ? search.start : caller, binding.length = is_in_file ? search.length : 1;
        if (is_in_file) binding.function = in_scope_of(search.path, symbol->name);
    }
    for (size_t skipped = 0; !binding.function; skipped++) {
        struct search search = {.skipped = skipped};
        if (!dl_iterate_phdr(visit, &search)) break;
        binding.function = in_scope_of(search.path, symbol->name);
    }
    /* Its library stays open, so that the address stays right. */
    Dl_info home;
    if (binding.function && dladdr(binding.function, &home)) dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    struct binding *kept = malloc(sizeof *kept);
    if (kept) {
        *kept = binding, kept->next = symbol->bindings;
        while (!atomic_compare_exchange_weak(&symbol->bindings, &kept->next, kept)) {}
    }
    dlerror();
    errno = kept_errno;
    return binding.function;
}

/* NULL if there is none. */
static inline target target_of(struct symbol *symbol, uintptr_t caller) {
    for (const struct binding *known = symbol->bindings; known; known = known->next)
        if (caller - known->start < known->length) return known->function;
    return bind(symbol, caller);
}

/* A program may learn from a weak reference whether it has an MPI. If it has none, such references that the loader has
 * bound to this library are made null again. */

static int clear_in(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size, (void)data;
    const ElfW(Dyn) *entry = NULL;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC) entry = (const void *)(file->dlpi_addr + part->p_vaddr);
    uintptr_t values[DT_NUM] = {0}, without_symbols = 0;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_RELACOUNT) without_symbols = entry->d_un.d_val;
        if (entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
    }
    /* The loader makes these addresses absolute, except in the vDSO. */
    if (!values[DT_RELA] || values[DT_RELA] < file->dlpi_addr) return 0;
    const ElfW(Rela) *references = (const void *)values[DT_RELA];
    uintptr_t page_size = getpagesize();
    for (size_t i = without_symbols; i < values[DT_RELASZ] / sizeof *references; i++) {
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)values[DT_SYMTAB] + ELF64_R_SYM(references[i].r_info);
        if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF) continue;
        const char *name = (const char *)values[DT_STRTAB] + symbol->st_name;
        uintptr_t place = file->dlpi_addr + references[i].r_offset;
        bool is_ours = !strncmp(name + (*name == 'P'), "MPI_", 4) && *(void **)place && !dlsym(RTLD_DEFAULT, name);
        if (is_ours && mprotect((void *)(place & -page_size), page_size, PROT_READ | PROT_WRITE) == 0) *(void **)place = NULL;
    }
    return 0;
}

__attribute__((constructor)) static void clear_weak_references(void) {
    int kept_errno = errno;
    if (!dlsym(RTLD_NEXT, "MPI_Init")) dl_iterate_phdr(clear_in, NULL);
    dlerror();
    errno = kept_errno;
}

// Finds the definition that the program would have used without the shim.
#include "shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *(*real_dlsym)(void *, const char *);

void find_real_dlsym(void) {
    // The first version of each architecture, which every later glibc keeps.
    real_dlsym = dlvsym(RTLD_NEXT, "dlsym", INTEGER_REGISTERS == 6 ? "GLIBC_2.2.5" : "GLIBC_2.17");
}

bool is_stub(const void *address) { return (uintptr_t)address - (uintptr_t)stubs < STUB_COUNT * STUB_BYTES; }

// Its address is remembered, so the library must stay loaded.
static void *kept_loaded(void *address) {
    Dl_info info;
    if (address && dladdr(address, &info)) dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    dlerror();  // the program must not see the errors of our searches
    return address;
}

void *find_global(const char *name) {
    if (!real_dlsym) find_real_dlsym();
    return kept_loaded(real_dlsym(RTLD_NEXT, name));
}

static void *find_in_file(const char *path, const char *name) {
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? real_dlsym(library, name) : NULL;
    if (library) dlclose(library);
    return kept_loaded(is_stub(found) ? NULL : found);
}

// A library that was loaded with RTLD_LOCAL, such as a Python extension, also sees its own dependencies.
void *find_in_scope_of(const void *address, const char *name) {
    Dl_info info;
    struct link_map *library;
    void *found = find_global(name);
    if (found || !dladdr1(address, &info, (void **)&library, RTLD_DL_LINKMAP)) return found;
    return find_in_file(library->l_name, name);
}

typedef struct { size_t to_skip; char path[PATH_MAX]; } LoadedFile;

static int copy_path(struct dl_phdr_info *info, size_t size, void *wanted) {
    (void)size;
    LoadedFile *file = wanted;
    if (file->to_skip--) return 0;
    snprintf(file->path, sizeof file->path, "%s", info->dlpi_name);
    return 1;
}

// After a tail call the return address is not in the library that made the call.
void *find_anywhere(const void *address, const char *name) {
    void *found = find_in_scope_of(address, name);
    for (size_t number = 0; !found; number++) {
        LoadedFile file = {.to_skip = number};
        if (!dl_iterate_phdr(copy_path, &file)) break;  // dlopen may deadlock inside the callback
        found = find_in_file(file.path, name);
    }
    return found;
}

// When torch_npu sees LD_PRELOAD, it warns and looks its functions up in another order. So it does not see ours.
__attribute__((visibility("default"))) char *getenv(const char *name) {
    char *value = secure_getenv(name);
    Dl_info caller;
    if (!value || name[0] != 'L' || strcmp(name, "LD_PRELOAD")) return value;
    if (!dladdr(__builtin_return_address(0), &caller) || !strstr(caller.dli_fname, "libtorch_npu")) return value;
    char *ours = strstr(value, SHIM_NAME);
    if (!ours || strcspn(value, ": ") < (size_t)(ours - value)) return value;
    char *others = ours + strlen(SHIM_NAME);
    return *others ? others + 1 : NULL;
}

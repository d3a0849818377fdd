// A linked program reaches a stub by its exported name. dlsym gives out a spare stub for each function that it finds.
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAMED(number, symbol) [number] = {.name = #symbol},
#define HANDLED(symbol, handler, codes) {#symbol, handler, codes, NULL},

static const Function handled[] = {HANDLED_FUNCTIONS(HANDLED)};
static Function functions[STUB_COUNT] = {{.name = "dlsym"}, EXPORTS(NAMED)};
static size_t used_stubs = 1 + EXPORT_COUNT;
static Table spare_stubs;     // by name and target
static Table local_targets;  // by stub and caller

// Any other name that starts with "aclnn" is taken for a phase 2.
static Function described(const char *name) {
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        if (!strcmp(name, handled[i].name)) return handled[i];
    if (strncmp(name, "aclnn", 5)) return (Function){0};
    size_t length = strlen(name), suffix = strlen(PHASE_1);
    bool is_phase_1 = length > suffix && !strcmp(name + length - suffix, PHASE_1);
    return (Function){name, is_phase_1 ? phase_1 : phase_2, codes_of(name, length - is_phase_1 * suffix), NULL};
}

static bool has_phase_1(void *library, const char *name) {
    char other[256];
    snprintf(other, sizeof other, "%s" PHASE_1, name);
    return real_dlsym(library, other);
}

static void *stub_for(Function function) {
    Word identity[] = {hash(function.name, strlen(function.name)), (Word)function.target};
    Word key = hash(identity, sizeof identity);
    lock();
    void *stub = table_get(&spare_stubs, key);
    if (!stub && used_stubs < STUB_COUNT && (function.name = strdup(function.name))) {
        functions[used_stubs] = function;
        stub = stubs + STUB_BYTES * used_stubs++;
        table_put(&spare_stubs, key, stub);
    }
    unlock();
    if (!stub) report_loss();
    return stub ? stub : function.target;
}

// Returns false to leave the lookup to the real dlsym, which then sees the program as its caller.
static bool look_up(Frame *frame) {
    void *library = (void *)frame->integers[0];
    const char *name = (const char *)frame->integers[1];
    // A sanitizer asks for RTLD_NEXT before its string functions work.
    if (library == RTLD_NEXT || (name[0] != 'a' && name[0] != 'P')) return false;
    Function function = described(name);
    if (!function.handler || (function.handler == phase_2 && !has_phase_1(library, name))) return false;
    function.target = real_dlsym(library, name);
    if (!function.target) return false;
    if (is_stub(function.target))
        function.target = library == RTLD_DEFAULT ? find_in_scope_of(frame->caller, name) : find_global(name);
    // If only the shim has the name, the last lookup fails too, and leaves its error for dlerror.
    frame->result = (Word)(function.target ? stub_for(function) : real_dlsym(RTLD_NEXT, name));
    return true;
}

// A global definition serves every caller. Without one, each library has its own.
static void *bind_export(Function *function, const char *caller) {
    Word site[] = {(Word)function, (Word)caller};
    Word key = hash(site, sizeof site);
    lock();
    void *target = table_get(&local_targets, key);
    unlock();
    if (target) return target;

    Function description = described(function->name);
    void *global = find_global(function->name);
    target = global ? global : find_anywhere(caller, function->name);
    if (!target) {  // as the dynamic linker would
        const char *program = program_invocation_name;
        dprintf(STDERR_FILENO, "%s: symbol lookup error: undefined symbol: %s\n", program, function->name);
        _exit(127);
    }
    lock();
    if (!function->handler) function->handler = description.handler, function->codes = description.codes;
    if (global) __atomic_store_n(&function->target, global, __ATOMIC_RELEASE);
    else table_put(&local_targets, key, target);
    unlock();
    return target;
}

__attribute__((used)) void *route(size_t stub, Frame *frame) {
    if (stub == 0) {
        if (!real_dlsym) find_real_dlsym();
        return look_up(frame) ? NULL : real_dlsym;
    }
    frame->error_number = errno;
    Function *function = &functions[stub];
    void *target = __atomic_load_n(&function->target, __ATOMIC_ACQUIRE);
    if (!target) target = bind_export(function, frame->caller);
    // What the library calls by itself is not the program's call.
    bool is_forwarded = !is_in_library && function->handler(function, target, frame);
    errno = frame->error_number;
    return is_forwarded ? NULL : target;
}

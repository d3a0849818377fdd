// The shim is preloaded into the traced program. It copies bytes and counts; Python decodes them.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "generated.h"  // written by build.py

typedef uint64_t Word;

// entry.c: receives and forwards a call without knowing its prototype.
#if defined(__x86_64__)
#define INTEGER_REGISTERS 6
#elif defined(__aarch64__)
#define INTEGER_REGISTERS 8
#else
#error "The recorder supports x86-64 and aarch64."
#endif
#define FLOAT_REGISTERS 8
#define SMALLEST_PAGE 4096
#define STUB_BYTES 16
#define STUB_COUNT (1 + EXPORT_COUNT + 8192)  // dlsym, the exported names, and what dlsym hands out

typedef struct {  // the assembly in entry.c relies on this layout
    Word integers[8];
    union { double value; Word bits; } floats[FLOAT_REGISTERS];
    const Word *stack;
    char *caller;
    Word result;
    int error_number;
} Frame;

extern char stubs[] __attribute__((visibility("hidden")));
extern __thread bool is_in_library;
Word integer_argument(const Frame *frame, size_t position);
bool is_readable(Word address);
Word forward(void *target, Frame *frame);

// routing.c: which function a stub stands for.
typedef struct Function Function;
// Returns true if it has forwarded the call. Otherwise the stub jumps to the target, with nothing changed.
typedef bool Handler(const Function *function, void *target, Frame *frame);
struct Function {
    const char *name;
    Handler *handler;
    const char *codes;  // one letter for each parameter (see prototypes.py); null if they are not known
    void *target;
};
void *route(size_t stub, Frame *frame);

// symbols.c: finds what the program would have found without the shim.
extern void *(*real_dlsym)(void *, const char *);
void find_real_dlsym(void);
bool is_stub(const void *address);
void *find_global(const char *name);
void *find_in_scope_of(const void *address, const char *name);
void *find_anywhere(const void *address, const char *name);

// containers.c: one lock guards every table. It is never held while other code runs.
typedef struct { char *bytes; size_t size, capacity; bool is_broken; } Buffer;
typedef struct Entry { struct Entry *next; Word key; void *value; } Entry;
typedef struct { Entry **buckets; size_t capacity, count; } Table;
void lock(void);
void unlock(void);
void append(Buffer *buffer, const void *bytes, size_t size);
void append_word(Buffer *buffer, Word word);
void append_sized(Buffer *buffer, const void *bytes, size_t size);
Word hash(const void *bytes, size_t size);
void *table_get(const Table *table, Word key);
void *table_put(Table *table, Word key, void *value);  // returns the value that is now unused, if any
void *table_take(Table *table, Word key);
Word table_any_key(const Table *table);  // of a table that is not empty

// records.c: the files that records.py reads.
enum { CALL = 1, UNDECODED, FAILURE, PYTHON_STACK, CODE_ADDRESS };
typedef struct {
    uint32_t size;  // of the payload; written last, so a reader never sees half a record
    uint32_t type;
    Word key;
    Word where;  // the key of a PYTHON_STACK or CODE_ADDRESS, or 0
    Word count;
    uint32_t running;  // how many threads are inside the call
    int32_t status;
} Record;  // the payload follows
Record *find_record(Word key);
Record *add_record(Record header, const Buffer *payload);
void report_loss(void);
const char *codes_of(const char *api, size_t length);

// arguments.c: what each handle was made from, and a call's arguments as bytes.
Handler create_tensor, init_tensor, read_shape, create_scalar, create_array, create_list, destroy_handle;
bool append_string(Buffer *buffer, Word address);
bool append_arguments(Buffer *buffer, const char *codes, const Frame *frame, Word *executor_address);
void mark_rearranged(const char *codes, const Frame *frame, Word call_key);

// calls.c: the two phases, and the executors between them.
Handler phase_1, phase_2, run_aclop, find_cached_by_hash, find_cached_by_bytes, keep_executor, destroy_executor;

// failures.c: what becomes of a call: its status, the library's message, or a crash.
Handler read_message;
void enter_call(Record *call, const void *library);
void leave_call(void);
void record_failure(Record *call, int status, const void *library);

// streams.c: a kernel's fault, which shows only at a synchronize.
Handler synchronize_stream, synchronize_device;
void note_launch(Word stream, Record *call);

// where.c
Word record_where(const Frame *frame);

// Counts each call, and follows its executor from phase 1 to phase 2.
#include "shim.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_CACHE_KEY 8192
#define ACLOP_STREAM 11  // its position among the arguments

typedef struct { Record *call; bool is_repeatable, has_run; } Executor;

static Table executors;
static Table cached_calls;        // by the key of torch_npu's executor cache
static __thread Word missed_key;  // the thread's next phase 1 fills the cache under this key

static void count(Record *call) { __atomic_add_fetch(&call->count, 1, __ATOMIC_RELAXED); }

// Frees the payload.
static Record *counted(uint32_t type, Buffer *payload, const Frame *frame) {
    Word key = hash(payload->bytes, payload->size) + type;
    Record *call = payload->is_broken ? NULL : find_record(key);
    if (!call) {
        Word where = type == CALL ? record_where(frame) : 0;
        call = add_record((Record){.type = type, .key = key, .where = where}, payload);
    }
    if (call) count(call);
    free(payload->bytes);
    return call;
}

static int run(Record *call, void *target, Frame *frame) {
    enter_call(call, target);
    int status = forward(target, frame);
    leave_call();
    if (status) record_failure(call, status, target);
    return status;
}

static void keep_call_of(Word handle, Record *call) {
    Executor *executor = malloc(sizeof *executor);
    if (executor) *executor = (Executor){.call = call};
    lock();
    free(table_put(&executors, handle, executor));
    unlock();
}

bool phase_1(const Function *function, void *target, Frame *frame) {
    Buffer payload = {0};
    Word executor_address = 0;
    append_sized(&payload, function->name, strlen(function->name));
    size_t name_size = payload.size;
    bool is_decoded = function->codes && append_arguments(&payload, function->codes, frame, &executor_address);
    if (!is_decoded) payload.size = name_size;
    Record *call = counted(is_decoded ? CALL : UNDECODED, &payload, frame);
    if (missed_key) {
        lock();
        table_put(&cached_calls, missed_key, call);
        unlock();
        missed_key = 0;
    }
    if (!call || !is_decoded) return false;
    if (run(call, target, frame) == 0) {
        Word executor;
        memcpy(&executor, (const void *)executor_address, sizeof executor);
        keep_call_of(executor, call);
        mark_rearranged(function->codes, frame, call->key);
    }
    return true;
}

static bool is_call_of(const Record *call, const char *api) {
    const Word *name_size = (const Word *)(call + 1);  // the name of phase 1 comes first in the payload
    size_t length = strlen(api);
    return call->type == CALL && *name_size == length + strlen(PHASE_1) && !memcmp(name_size + 1, api, length);
}

bool phase_2(const Function *function, void *target, Frame *frame) {
    Word handle = frame->integers[2], stream = frame->integers[3];
    lock();
    Executor *executor = table_get(&executors, handle);
    Record *call = executor && function->codes ? executor->call : NULL;
    if (call && executor->has_run) count(call);
    if (executor && executor->is_repeatable) executor->has_run = true;
    else free(table_take(&executors, handle));
    unlock();
    // An executor that was never run leaves its entry behind, and one of another API may get its address.
    if (call && !is_call_of(call, function->name)) call = NULL;
    note_launch(stream, call);
    if (call) run(call, target, frame);
    return call;
}

bool keep_executor(const Function *function, void *target, Frame *frame) {
    if ((int)forward(target, frame)) return true;
    lock();
    Executor *executor = table_get(&executors, frame->integers[0]);
    if (executor) executor->is_repeatable = true;
    unlock();
    return true;
}

bool destroy_executor(const Function *function, void *target, Frame *frame) {
    lock();
    free(table_take(&executors, frame->integers[0]));
    unlock();
    return false;
}

// On a hit torch_npu skips phase 1. The cache stays on, so that the program runs as it does without the shim.
static bool find_cached(Word key, void *target, Frame *frame) {
    Word executor = forward(target, frame);
    missed_key = executor ? 0 : key;
    if (!executor) return true;
    lock();
    Record *call = table_get(&cached_calls, key);
    unlock();
    if (call) count(call);
    keep_call_of(executor, call);
    return true;
}

bool find_cached_by_hash(const Function *function, void *target, Frame *frame) {
    return find_cached(frame->integers[0], target, frame);
}

bool find_cached_by_bytes(const Function *function, void *target, Frame *frame) {
    // torch_npu marks a key that overflowed its buffer with a size that is larger than the buffer.
    bool is_key = frame->integers[0] && frame->integers[1] <= LONGEST_CACHE_KEY;
    return find_cached(is_key ? hash((const void *)frame->integers[0], frame->integers[1]) : 0, target, frame);
}

bool run_aclop(const Function *function, void *target, Frame *frame) {
    Buffer payload = {0};
    if (frame->integers[0] && append_string(&payload, frame->integers[0])) counted(UNDECODED, &payload, frame);
    note_launch(integer_argument(frame, ACLOP_STREAM), NULL);
    forward(target, frame);
    return true;
}

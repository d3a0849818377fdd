// A kernel's fault shows only at a synchronize. It is given to a call only if no other call can have caused it.
#include "shim.h"

static Table unfinished;  // by stream: the one call that was launched since the last synchronize, or `several`
static Record several;
static Word launches;
static bool has_faulted;  // a device repeats its first fault from then on

// `call` is null for work whose arguments were not recorded.
void note_launch(Word stream, Record *call) {
    lock();
    Record *earlier = table_get(&unfinished, stream);
    table_put(&unfinished, stream, call && (!earlier || earlier == call) ? call : &several);
    launches++;
    unlock();
}

// A timeout says only that the program chose to wait no longer.
static bool is_device_fault(int status) { return status / 1000 == 507 && status != STREAM_SYNC_TIMEOUT; }

// With work on several streams, a fault of one may show on another, and not all of them need be on this device.
static bool synchronize(const Word *given_stream, void *target, Frame *frame) {
    lock();
    bool is_alone = unfinished.count == 1;
    Word stream = given_stream ? *given_stream : is_alone ? table_any_key(&unfinished) : 0, launches_before = launches;
    Record *call = is_alone && !has_faulted ? table_get(&unfinished, stream) : NULL;
    unlock();
    if (call == &several) call = NULL;

    if (call) enter_call(call, target);
    int status = forward(target, frame);
    leave_call();

    lock();
    bool was_quiet = launches == launches_before;
    if (!status && was_quiet && (given_stream || is_alone)) table_take(&unfinished, stream);
    has_faulted |= is_device_fault(status);
    unlock();
    if (call && was_quiet && is_device_fault(status)) record_failure(call, status, target);
    return true;
}

bool synchronize_stream(const Function *function, void *target, Frame *frame) {
    return synchronize(&frame->integers[0], target, frame);
}

bool synchronize_device(const Function *function, void *target, Frame *frame) {
    return synchronize(NULL, target, frame);
}

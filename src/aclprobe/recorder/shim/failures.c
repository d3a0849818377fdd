// Records a call's first failure, with the library's message.
#include "shim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// Reading a message clears it in the library. So the shim holds it until the thread asks for it.
typedef struct { Buffer unread; char *last_read; } Messages;

static pthread_key_t messages_key;

static void release(void *held) {
    Messages *messages = held;
    free(messages->unread.bytes), free(messages->last_read), free(messages);
}

static void make_key(void) { pthread_key_create(&messages_key, release); }

static Messages *messages_of_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    Messages *messages = pthread_getspecific(messages_key);
    if (!messages) pthread_setspecific(messages_key, messages = calloc(1, sizeof *messages));
    return messages;
}

static void hold(Messages *messages, const char *text) {
    if (!text || !*text) return;
    if (messages->unread.size) append(&messages->unread, "\n", 1);
    append(&messages->unread, text, strlen(text));
}

bool read_message(const Function *function, void *target, Frame *frame) {
    const char *newer = (const char *)forward(target, frame);
    Messages *messages = messages_of_thread();
    if (!messages || !messages->unread.size) return true;
    hold(messages, newer);
    append(&messages->unread, "", 1);
    free(messages->last_read);
    messages->last_read = messages->unread.bytes;
    if (!messages->unread.is_broken) frame->result = (Word)messages->last_read;
    messages->unread = (Buffer){0};
    return true;
}

void record_failure(Record *call, int status, const void *library) {
    int32_t none = 0;
    if (!__atomic_compare_exchange_n(&call->status, &none, status, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
    const char *(*take_message)(void) = find_anywhere(library, "aclGetRecentErrMsg");
    Messages *messages = messages_of_thread();
    is_in_library = true;
    const char *text = take_message && messages ? take_message() : NULL;
    is_in_library = false;
    hold(messages, text);
    Buffer payload = {0};
    append_word(&payload, call->key);
    append_sized(&payload, text, text ? strlen(text) : 0);
    add_record((Record){.type = FAILURE, .key = ~call->key, .status = status}, &payload);
    free(payload.bytes);
}

// A kernel's fault shows only when its stream is synchronized. It is given to a call if no other can have caused it.
static Table unfinished;  // by stream: the one call that was launched since the last synchronize, or `several`
static Record several;
static bool has_faulted;  // a device repeats its first fault from then on

void note_launch(Word stream, Record *call) {
    lock();
    Record *earlier = table_get(&unfinished, stream);
    table_put(&unfinished, stream, call && (!earlier || earlier == call) ? call : &several);
    unlock();
}

// With work on several streams, a fault of one may show on another, and a device may have only some of them.
static bool synchronize(const Word *stream, void *target, Frame *frame) {
    lock();
    bool is_alone = unfinished.count == 1;
    Word key = stream ? *stream : is_alone ? table_any_key(&unfinished) : 0;
    Record *call = stream || is_alone ? table_take(&unfinished, key) : NULL;
    unlock();
    int status = forward(target, frame);
    if (!status) return true;
    bool is_first = !__atomic_exchange_n(&has_faulted, true, __ATOMIC_RELAXED);
    if (is_first && is_alone && call && call != &several) record_failure(call, status, target);
    return true;
}

bool synchronize_stream(const Function *function, void *target, Frame *frame) {
    return synchronize(&frame->integers[0], target, frame);
}

bool synchronize_device(const Function *function, void *target, Frame *frame) { return synchronize(NULL, target, frame); }

// Records a call's first failure, with the library's message.
#include "shim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MOST_HELD_BYTES (1 << 20)

// Reading a message clears it in the library. So the shim holds it until the thread asks for it.
typedef struct { Buffer unread; char *last_read; } Messages;

static pthread_key_t messages_key;
static __thread bool library_has_message;  // of a call that failed again, which is not worth the time to read
static __thread Record *running_call;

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
    if (!text || !*text || messages->unread.size > MOST_HELD_BYTES) return;
    if (messages->unread.size) append(&messages->unread, "\n", 1);
    append(&messages->unread, text, strlen(text));
}

bool read_message(const Function *function, void *target, Frame *frame) {
    const char *newer = (const char *)forward(target, frame);
    library_has_message = false;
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

static const char *take_message(const void *library) {
    const char *(*get_message)(void) = find_anywhere(library, "aclGetRecentErrMsg");
    Messages *messages = messages_of_thread();
    is_in_library = true;
    const char *text = get_message && messages ? get_message() : NULL;
    is_in_library = library_has_message = false;
    hold(messages, text);
    return text;
}

// If the process dies in the library, `running` stays above 0.
void enter_call(Record *call, const void *library) {
    // The library adds messages up, and an older one must not be taken for this call's.
    if (library_has_message && !__atomic_load_n(&call->status, __ATOMIC_RELAXED)) take_message(library);
    __atomic_add_fetch(&(running_call = call)->running, 1, __ATOMIC_RELAXED);
}

void leave_call(void) {
    if (running_call) __atomic_sub_fetch(&running_call->running, 1, __ATOMIC_RELAXED);
    running_call = NULL;
}

void record_failure(Record *call, int status, const void *library) {
    int32_t none = 0;
    library_has_message = true;
    if (!__atomic_compare_exchange_n(&call->status, &none, status, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
    const char *text = take_message(library);
    Buffer payload = {0};
    append_word(&payload, call->key);
    append_sized(&payload, text, text ? strlen(text) : 0);
    add_record((Record){.type = FAILURE, .key = ~call->key, .status = status}, &payload);
    free(payload.bytes);
}

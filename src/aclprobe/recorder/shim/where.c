// Records where a new call comes from: Python's stack, or the caller's address. where.py picks the line.
#include "shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MOST_FRAMES 200
#define WAIT_NANOSECONDS 500000000
#define MOST_TIMEOUTS 4  // in a row; after that the program is not held up again

// Python's C API, from 3.9 on. The shim is not linked to it.
#define PYTHON_FUNCTIONS(X)                                 \
    X(int, Py_IsInitialized, void)                          \
    X(int, PyGILState_Ensure, void)                         \
    X(void, PyGILState_Release, int)                        \
    X(void *, PyGILState_GetThisThreadState, void)          \
    X(void *, PyInterpreterState_Main, void)                \
    X(void *, PyInterpreterState_ThreadHead, void *)        \
    X(void *, PyThreadState_Next, void *)                   \
    X(void *, PyThreadState_GetFrame, void *)               \
    X(void *, PyFrame_GetBack, void *)                      \
    X(void *, PyFrame_GetCode, void *)                      \
    X(int, PyFrame_GetLineNumber, void *)                   \
    X(void *, PyObject_GetAttrString, void *, const char *) \
    X(void *, PyUnicode_EncodeFSDefault, void *)            \
    X(char *, PyBytes_AsString, void *)                     \
    X(void, Py_DecRef, void *)                              \
    X(void, PyErr_Fetch, void **, void **, void **)         \
    X(void, PyErr_Restore, void *, void *, void *)
#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
#define FIND(result, name, ...) has_python = has_python && (name = real_dlsym(RTLD_DEFAULT, #name));
PYTHON_FUNCTIONS(DECLARE)
static int (*PyGC_Disable)(void), (*PyGC_Enable)(void);  // from 3.10 on
static void *(*thread_with_gil)(void);  // PyGILState_Check always says yes once there are subinterpreters
static bool has_python;

static void find_python(void) {
    has_python = true;
    PYTHON_FUNCTIONS(FIND)
    PyGC_Disable = real_dlsym(RTLD_DEFAULT, "PyGC_Disable");
    PyGC_Enable = real_dlsym(RTLD_DEFAULT, "PyGC_Enable");
    thread_with_gil = real_dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");  // its name from 3.13 on
    if (!thread_with_gil) thread_with_gil = real_dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    has_python = has_python && thread_with_gil;
    dlerror();
}

typedef struct {
    void *thread;  // the caller's PyThreadState, if it has one
    bool adds_main_thread;
    Buffer stack;
    enum { WAITING, READING, ABANDONED } state;
} Request;

static void append_frames(Buffer *stack, void *thread) {
    void *frame = PyThreadState_GetFrame(thread);
    for (int depth = 0; frame && depth < MOST_FRAMES; depth++) {
        void *code = PyFrame_GetCode(frame);
        void *name = PyObject_GetAttrString(code, "co_filename");
        void *encoded = name ? PyUnicode_EncodeFSDefault(name) : NULL;
        if (encoded) {
            append_sized(stack, PyBytes_AsString(encoded), strlen(PyBytes_AsString(encoded)));
            append_word(stack, PyFrame_GetLineNumber(frame));
        }
        void *outer = encoded ? PyFrame_GetBack(frame) : NULL;
        Py_DecRef(encoded), Py_DecRef(name), Py_DecRef(code), Py_DecRef(frame);
        frame = outer;
    }
    Py_DecRef(frame);
}

// Needs the GIL. It runs no Python code: the garbage collector, which could, is off meanwhile.
static void read_stack(Request *request) {
    void *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    bool was_collecting = PyGC_Disable && PyGC_Disable();
    if (request->thread) append_frames(&request->stack, request->thread);
    if (request->adds_main_thread) {
        void *oldest = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
        for (void *next; (next = PyThreadState_Next(oldest));) oldest = next;
        append_frames(&request->stack, oldest);
    }
    if (was_collecting) PyGC_Enable();
    PyErr_Restore(type, value, traceback);
}

static bool leave_waiting(Request *request, unsigned state) {
    __typeof__(request->state) waiting = WAITING;
    return __atomic_compare_exchange_n(&request->state, &waiting, state, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void *serve(void *request) {
    int gil = PyGILState_Ensure();
    if (leave_waiting(request, READING)) read_stack(request);
    else free(request);
    PyGILState_Release(gil);
    return NULL;
}

// The thread that holds the GIL may be waiting for this call. So another thread takes the GIL, and this one gives up
// if that takes too long.
static Buffer stack_from_another_thread(Request wanted) {
    static int timeouts;
    Request *request = __atomic_load_n(&timeouts, __ATOMIC_RELAXED) < MOST_TIMEOUTS ? malloc(sizeof *request) : NULL;
    if (!request) return (Buffer){0};
    *request = wanted;
    pthread_t reader;
    sigset_t all, before;  // the program's signals must go to its own threads
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&reader, NULL, serve, request);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_nsec += WAIT_NANOSECONDS;
    limit.tv_sec += limit.tv_nsec / 1000000000, limit.tv_nsec %= 1000000000;
    if (!error && pthread_timedjoin_np(reader, NULL, &limit)) {
        if (leave_waiting(request, ABANDONED)) {
            pthread_detach(reader);
            __atomic_add_fetch(&timeouts, 1, __ATOMIC_RELAXED);
            return (Buffer){0};
        }
        pthread_join(reader, NULL);  // it has the GIL by now
    }
    __atomic_store_n(&timeouts, 0, __ATOMIC_RELAXED);
    Buffer stack = request->stack;
    free(request);
    return stack;
}

// Autograd's threads work while the main thread waits in backward(). Any other thread, such as that of torch_npu's task
// queue, runs behind the main thread, whose line would then be a wrong one.
static Buffer python_stack(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    Request request = {PyGILState_GetThisThreadState(), .adds_main_thread = strstr(name, "pt_autograd")};
    if (!request.thread && !request.adds_main_thread) return (Buffer){0};
    if (!request.thread || thread_with_gil() != request.thread) return stack_from_another_thread(request);
    read_stack(&request);
    return request.stack;
}

static Buffer code_address(const char *caller) {
    Buffer place = {0};
    Dl_info info;
    struct link_map *library;
    char path[PATH_MAX];
    if (!dladdr1(caller, &info, (void **)&library, RTLD_DL_LINKMAP)) return place;
    if (!realpath(*library->l_name ? library->l_name : "/proc/self/exe", path)) return place;
    append_sized(&place, path, strlen(path));
    append_word(&place, (Word)caller - 1 - library->l_addr);  // the return address may be on the next line
    return place;
}

Word record_where(const Frame *frame) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    uint32_t type = has_python && Py_IsInitialized() ? PYTHON_STACK : CODE_ADDRESS;
    Buffer place = type == PYTHON_STACK ? python_stack() : code_address(frame->caller);
    Word key = place.size ? hash(place.bytes, place.size) + type : 0;
    if (key) add_record((Record){.type = type, .key = key}, &place);
    free(place.bytes);
    return key;
}

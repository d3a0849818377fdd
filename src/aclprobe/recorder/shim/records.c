// The recording's folder. Records go into mapped files, so what was written outlives a crash.
#include "shim.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FILE_BYTES (256 << 10)

static Table records;
static char *free_space;
static size_t free_bytes;
static char folder[PATH_MAX - 64];
static char *prototypes;  // lines of "name codes", with a null in place of each line's end
static size_t prototypes_size;

// A forked child goes on counting in its parent's records, but adds new ones to a file of its own.
static void leave_file(void) { free_bytes = 0; }

// Called at load, since the program may clear its environment. Another library's constructor may need it sooner.
static bool has_folder(void) {
    const char *given = *folder ? NULL : getenv(FOLDER_VARIABLE);
    if (given) snprintf(folder, sizeof folder, "%s", given);
    return *folder;
}

__attribute__((constructor)) static void start(void) {
    has_folder();
    pthread_atfork(NULL, NULL, leave_file);
}

static char *path_of(const char *name, char path[PATH_MAX]) {
    *path = 0;
    if (has_folder()) snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

// Removing a file works even on a full disk.
void report_loss(void) { unlink(path_of(COMPLETE_FILE, (char[PATH_MAX]){0})); }

static void read_prototypes(void) {
    int file = open(path_of(PROTOTYPES_FILE, (char[PATH_MAX]){0}), O_RDONLY | O_CLOEXEC);
    off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
    if (size > 0 && (prototypes = malloc(size)) && pread(file, prototypes, size, 0) == size) prototypes_size = size;
    else report_loss();
    if (file >= 0) close(file);
}

const char *codes_of(const char *api, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_prototypes);
    for (char *line = prototypes; line < prototypes + prototypes_size; line += strlen(line) + 1)
        if (!strncmp(line, api, length) && line[length] == ' ') return line + length + 1;
    return NULL;
}

static bool open_file(size_t size) {
    char name[60], path[PATH_MAX];
    struct timespec now;  // sorted by name, the files give the calls in order
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(name, sizeof name, RECORDS_PREFIX "%010ld%09ld-XXXXXX", now.tv_sec, now.tv_nsec);
    int file = mkostemp(path_of(name, path), O_CLOEXEC);
    if (file < 0) return false;
    // The blocks are taken now, because writing to a hole on a full disk would raise SIGBUS.
    bool has_room = posix_fallocate(file, 0, size) == 0;
    void *mapped = has_room ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    if (mapped == MAP_FAILED) return unlink(path), false;
    free_space = mapped, free_bytes = size;
    return true;
}

Record *find_record(Word key) {
    lock();
    Record *record = table_get(&records, key);
    unlock();
    return record;
}

// Returns the record with this key if there is one already, and null if it cannot be written.
Record *add_record(Record header, const Buffer *payload) {
    size_t size = (sizeof(Record) + payload->size + 7) / 8 * 8;
    lock();
    Record *record = table_get(&records, header.key);
    if (!record && !payload->is_broken && (size <= free_bytes || open_file(size > FILE_BYTES ? size : FILE_BYTES))) {
        record = (Record *)free_space;
        free_space += size, free_bytes -= size;
        *record = header;
        memcpy(record + 1, payload->bytes, payload->size);
        __atomic_store_n(&record->size, payload->size, __ATOMIC_RELEASE);
        table_put(&records, header.key, record);
    }
    unlock();
    if (!record) report_loss();
    return record;
}

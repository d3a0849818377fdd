// A growing buffer, a hash table, and their lock. A lack of memory loses records, and never stops the program.
#include "shim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void survive_fork(void) { pthread_atfork(lock, unlock, unlock); }

void append(Buffer *buffer, const void *bytes, size_t size) {
    if (buffer->is_broken || !size) return;
    if (size > buffer->capacity - buffer->size) {
        size_t capacity = 2 * (buffer->size + size) + 256;
        char *larger = realloc(buffer->bytes, capacity);
        if (!larger) {
            buffer->is_broken = true;
            return;
        }
        buffer->bytes = larger, buffer->capacity = capacity;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

void append_word(Buffer *buffer, Word word) { append(buffer, &word, sizeof word); }

// The size comes first. It is -1 for a null pointer.
void append_sized(Buffer *buffer, const void *bytes, size_t size) {
    append_word(buffer, bytes ? size : (Word)-1);
    if (bytes) append(buffer, bytes, size);
}

static Word mixed(Word word) {
    unsigned __int128 product = (unsigned __int128)(word ^ 0x243f6a8885a308d3) * 0x9e3779b97f4a7c15;
    return (Word)product ^ (Word)(product >> 64);
}

Word hash(const void *bytes, size_t size) {
    Word state = mixed(size), word;
    const char *next = bytes;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        state = mixed(state ^ word);
    }
    word = 0;
    if (size) memcpy(&word, next, size);
    return mixed(state ^ word);
}

static Entry **link_to(const Table *table, Word key) {
    Entry **link = &table->buckets[mixed(key) & (table->capacity - 1)];
    while (*link && (*link)->key != key) link = &(*link)->next;
    return link;
}

static void grow(Table *table) {
    Table larger = {.capacity = table->capacity ? 4 * table->capacity : 64, .count = table->count};
    if (!(larger.buckets = calloc(larger.capacity, sizeof(Entry *)))) return;
    for (size_t i = 0; i < table->capacity; i++)
        for (Entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next, entry->next = NULL;
            *link_to(&larger, entry->key) = entry;
        }
    free(table->buckets);
    *table = larger;
}

void *table_get(const Table *table, Word key) {
    Entry *entry = table->count ? *link_to(table, key) : NULL;
    return entry ? entry->value : NULL;
}

void *table_put(Table *table, Word key, void *value) {
    if (table->count >= table->capacity) grow(table);
    if (!table->capacity) return value;
    Entry **link = link_to(table, key);
    if (!*link) {
        if (!(*link = calloc(1, sizeof(Entry)))) return value;
        (*link)->key = key, table->count++;
    }
    void *replaced = (*link)->value;
    (*link)->value = value;
    return replaced;
}

void *table_take(Table *table, Word key) {
    Entry **link = table->count ? link_to(table, key) : NULL;
    if (!link || !*link) return NULL;
    Entry *entry = *link;
    void *value = entry->value;
    *link = entry->next, table->count--;
    free(entry);
    return value;
}

Word table_any_key(const Table *table) {
    Entry **bucket = table->buckets;
    while (!*bucket) bucket++;
    return (*bucket)->key;
}

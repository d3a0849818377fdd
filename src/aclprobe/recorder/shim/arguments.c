// ACL has no getters for scalars and arrays, so each handle's description is kept from when it was made.
// arguments.py reads what is appended here.
#include "shim.h"

#include <stdlib.h>
#include <string.h>

#define MOST_MEMBERS (1 << 24)

typedef struct { char code; Buffer bytes; } Description;  // a list's bytes are its members' handles

// A tensor's description starts with this. Its shape, strides and storage shape follow.
typedef struct {
    Word dtype, format, offset;
    Word rearranged_by, position;  // the key of a call that may have changed its format, and its place there
} TensorHeader;

static Table descriptions;

static char member_code(char code) { return code == 'T' ? 't' : code == 'S' ? 's' : 0; }

static void release(Description *description) {
    if (description) free(description->bytes.bytes);
    free(description);
}

static void keep(Word handle, char code, Buffer bytes) {
    Description *description = bytes.is_broken ? NULL : malloc(sizeof *description);
    if (description) *description = (Description){code, bytes};
    else free(bytes.bytes);
    lock();
    release(table_put(&descriptions, handle, description));
    unlock();
}

static void append_members(Buffer *buffer, Word address, Word count, size_t member_bytes) {
    if (address && count > MOST_MEMBERS) buffer->is_broken = true;
    append_sized(buffer, (const void *)address, count * member_bytes);
}

// `first` is the position of viewDims among the arguments.
static void keep_tensor(Word handle, const Frame *frame, size_t first) {
    enum { DIMS, RANK, DTYPE, STRIDES, OFFSET, FORMAT, STORAGE_DIMS, STORAGE_RANK, COUNT };
    Word given[COUNT];
    for (size_t i = 0; i < COUNT; i++) given[i] = integer_argument(frame, first + i);
    Buffer bytes = {0};
    TensorHeader header = {.dtype = (int32_t)given[DTYPE], .format = (int32_t)given[FORMAT], .offset = given[OFFSET]};
    append(&bytes, &header, sizeof header);
    append_members(&bytes, given[DIMS], given[RANK], sizeof(int64_t));
    append_members(&bytes, given[STRIDES], given[RANK], sizeof(int64_t));
    append_members(&bytes, given[STORAGE_DIMS], given[STORAGE_RANK], sizeof(int64_t));
    keep(handle, 't', bytes);
}

bool create_tensor(const Function *function, void *target, Frame *frame) {
    if (forward(target, frame)) keep_tensor(frame->result, frame, 0);
    return true;
}

bool init_tensor(const Function *function, void *target, Frame *frame) {
    if ((int)forward(target, frame) == 0) keep_tensor(frame->integers[0], frame, 1);
    return true;
}

static TensorHeader *tensor_header(Word handle) {
    Description *description = table_get(&descriptions, handle);
    return description && description->code == 't' ? (TensorHeader *)description->bytes.bytes : NULL;
}

// An output whose shape depends on its data has a new shape after its call. The shim learns it when the program does.
bool read_shape(const Function *function, void *target, Frame *frame) {
    if ((int)forward(target, frame)) return true;
    const int64_t *dims = *(const int64_t **)frame->integers[1];
    Word size = *(const Word *)frame->integers[2] * sizeof *dims;
    Buffer bytes = {0};
    lock();
    const TensorHeader *header = tensor_header(frame->integers[0]);
    const Word *shape = header ? (const Word *)(header + 1) : NULL;  // its size in bytes comes first
    if (shape && size && (*shape != size || memcmp(shape + 1, dims, size))) append(&bytes, header, sizeof *header);
    unlock();
    if (!bytes.size) return true;
    append_sized(&bytes, dims, size), append_sized(&bytes, NULL, 0), append_sized(&bytes, NULL, 0);
    keep(frame->integers[0], 't', bytes);
    return true;
}

bool create_scalar(const Function *function, void *target, Frame *frame) {
    static const uint8_t sizes[] = SCALAR_BYTES;
    if (!forward(target, frame)) return true;
    uint32_t dtype = frame->integers[1];
    Buffer bytes = {.is_broken = dtype >= sizeof sizes || !sizes[dtype] || !frame->integers[0]};
    append_word(&bytes, dtype);
    if (!bytes.is_broken) append_sized(&bytes, (const void *)frame->integers[0], sizes[dtype]);
    keep(frame->result, 's', bytes);
    return true;
}

bool create_array(const Function *function, void *target, Frame *frame) {
    if (!forward(target, frame)) return true;
    char code = *function->codes;
    Buffer bytes = {0};
    append_members(&bytes, frame->integers[0], frame->integers[1], code == 'I' ? 8 : code == 'F' ? 4 : 1);
    keep(frame->result, code, bytes);
    return true;
}

bool create_list(const Function *function, void *target, Frame *frame) {
    if (!forward(target, frame)) return true;
    Buffer bytes = {.is_broken = frame->integers[1] > MOST_MEMBERS};
    if (frame->integers[0]) append(&bytes, (const void *)frame->integers[0], frame->integers[1] * sizeof(Word));
    keep(frame->result, *function->codes, bytes);
    return true;
}

// Forgets the handle first: once it is destroyed, another thread may get the same address.
bool destroy_handle(const Function *function, void *target, Frame *frame) {
    lock();
    Description *description = table_take(&descriptions, frame->integers[0]);
    if (description && member_code(description->code)) {  // a list destroys its members
        const Word *members = (const Word *)description->bytes.bytes;
        size_t count = description->bytes.size / sizeof(Word);
        for (size_t i = 0; i < count; i++) release(table_take(&descriptions, members[i]));
    }
    unlock();
    release(description);
    return false;
}

// Where the prototypes differ, the "string" may be any number.
bool append_string(Buffer *buffer, Word address) {
    for (Word end = address; address; end = (end | (SMALLEST_PAGE - 1)) + 1) {
        if (!is_readable(end)) return false;
        if (memchr((const void *)end, 0, SMALLEST_PAGE - end % SMALLEST_PAGE)) break;
    }
    append_sized(buffer, (const char *)address, address ? strlen((const char *)address) : 0);
    return true;
}

static bool append_handle(Buffer *buffer, char code, Word handle) {
    append_word(buffer, handle != 0);
    if (!handle) return true;
    const Description *description = table_get(&descriptions, handle);
    if (!description || description->code != code) return false;
    if (!member_code(code)) return append(buffer, description->bytes.bytes, description->bytes.size), true;
    size_t count = description->bytes.size / sizeof(Word);
    append_word(buffer, count);
    for (size_t i = 0; i < count; i++)
        if (!append_handle(buffer, member_code(code), ((const Word *)description->bytes.bytes)[i])) return false;
    return true;
}

typedef struct { const Frame *frame; size_t integers, floats, stack; } Cursor;

static Word next_argument(Cursor *at, char code) {
    bool is_float = code == 'f' || code == 'd';
    if (is_float && at->floats < FLOAT_REGISTERS) return at->frame->floats[at->floats++].bits;
    if (!is_float && at->integers < INTEGER_REGISTERS) return at->frame->integers[at->integers++];
    return at->frame->stack[at->stack++];
}

// Returns false if the arguments do not fit the codes.
bool append_arguments(Buffer *buffer, const char *codes, const Frame *frame, Word *executor_address) {
    Cursor at = {.frame = frame};
    bool fits = true;
    for (const char *code = codes; *code && fits; code++) {
        Word value = next_argument(&at, *code);
        switch (*code) {  // a register's bytes above a narrow value are undefined
        case '1': append(buffer, &value, 1); break;
        case '4': case 'f': append(buffer, &value, 4); break;
        case '8': case 'd': append(buffer, &value, 8); break;
        case 'z': fits = append_string(buffer, value); break;
        default:
            lock();
            fits = append_handle(buffer, *code == 'r' ? 't' : *code, value);
            unlock();
        }
    }
    Word size_address = next_argument(&at, '8');
    *executor_address = next_argument(&at, '8');
    return fits && size_address >= SMALLEST_PAGE && is_readable(*executor_address);
}

// No getter tells a tensor's new format, so Python works it out from the call. Only the first such call is noted, or
// a loop over one tensor would make a new call each time.
void mark_rearranged(const char *codes, const Frame *frame, Word call_key) {
    if (!strchr(codes, 'r')) return;
    Cursor at = {.frame = frame};
    lock();
    for (size_t position = 0; codes[position]; position++) {
        Word value = next_argument(&at, codes[position]);
        TensorHeader *header = codes[position] == 'r' ? tensor_header(value) : NULL;
        if (header && !header->rearranged_by) header->rearranged_by = call_key, header->position = position;
    }
    unlock();
}

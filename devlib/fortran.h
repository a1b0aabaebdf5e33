/* Flang's array descriptors. */
#pragma once

#include "devlib.h"

typedef struct {
    int64_t lower, extent, byte_stride;
} Dimension;

typedef struct {
    char *base;
    size_t element_bytes;
    int version;
    unsigned char rank;
    signed char type;
    unsigned char attribute, extra;
    Dimension dimensions[];
} Descriptor;

enum { MAX_RANK = 15, ALLOCATABLE = 2, HAS_ADDENDUM = 1 };

/* Values of Descriptor.type. The logical kinds borrow the codes of C's int_least types. */
enum {
    TYPE_LAST_INTEGER = 11, TYPE_LAST_LOGICAL = 15, TYPE_FLOAT = 27, TYPE_DOUBLE = 28, TYPE_FLOAT_COMPLEX = 34,
    TYPE_DOUBLE_COMPLEX = 35, TYPE_BOOL = 39, TYPE_CHARACTER = 40, TYPE_DERIVED = 42,
};

/* The linker puts a number in place of the address of a derived type's description, with these facts in its lowest
 * bits. A real address has none of them. */
enum { COPIED_BYTEWISE = 1, STARTS_UNDEFINED = 2 };
/* Gives the number for a host address too, where the type is known. */
uintptr_t type_number(uintptr_t description) __asm__("gw.type_number");

typedef enum { INITIALISE, DESTROY, ASSIGN_IN_PLACE, ASSIGN } Step;
/* Does it to one value, and says whether it could. */
bool type_step(uintptr_t type, Step step, char *to, const char *from) __asm__("gw.type_step");

static inline int64_t element_count(const Descriptor *array) {
    int64_t count = 1;
    for (int d = 0; d < array->rank; d++) count *= array->dimensions[d].extent;
    return count;
}

/* The element at `index` in array element order. A scalar is its own element at every index. */
static inline char *element(const Descriptor *array, int64_t index) {
    char *address = array->base;
    for (int d = 0; d < array->rank; d++) {
        const Dimension *dimension = &array->dimensions[d];
        int64_t outer = d + 1 < array->rank ? index / dimension->extent : 0;
        address += (index - outer * dimension->extent) * dimension->byte_stride;
        index = outer;
    }
    return address;
}

static inline int64_t read_integer(const void *address, size_t bytes) {
    return bytes == 1 ? *(const int8_t *)address : bytes == 2 ? *(const int16_t *)address
         : bytes == 4 ? *(const int32_t *)address : *(const int64_t *)address;
}

static inline int64_t integer_element(const Descriptor *array, int64_t index) {
    return read_integer(element(array, index), array->element_bytes);
}

static inline double real_element(const Descriptor *array, int64_t index) {
    const void *address = element(array, index);
    return array->type == TYPE_FLOAT ? *(const float *)address : array->type == TYPE_DOUBLE ? *(const double *)address
                                                                : read_integer(address, array->element_bytes);
}

static inline bool is_selected(const Descriptor *mask, int64_t index) { return !mask || integer_element(mask, index); }

/* Gives an array whose extents are set the strides of contiguous storage, and returns its size in bytes. */
static inline size_t make_contiguous(Descriptor *array) {
    size_t bytes = array->element_bytes;
    for (int d = 0; d < array->rank; d++) {
        array->dimensions[d].byte_stride = bytes;
        bytes *= array->dimensions[d].extent;
    }
    return bytes;
}

/* Makes `result` a new array like `model`, but for its rank. The caller sets the extents and allocates. */
static inline void start_result(Descriptor *result, const Descriptor *model, int rank) {
    *result = *model;
    result->rank = rank;
    result->attribute = ALLOCATABLE;
    result->extra = 0;
    for (int d = 0; d < rank; d++) result->dimensions[d].lower = 1;
}

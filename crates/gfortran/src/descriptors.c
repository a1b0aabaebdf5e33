/* Converts Flang's array descriptors to gfortran's, for the length of one call. */
#include <flang/ISO_Fortran_binding.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* gfortran's descriptor, whose strides count steps of `span` bytes, and then a field of our own. */
typedef struct {
    char *address;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, category;
    short attribute;
    ptrdiff_t span;
    struct { ptrdiff_t stride, lower, upper; } dimensions[CFI_MAX_RANK];
    /* A copy of the elements, where their distances are not multiples of their size. */
    char *packed;
} Converted;
_Static_assert(sizeof(Converted) == 51 * 8, "thunks.rs sets this much aside");

enum { INTEGER = 1, LOGICAL, REAL, COMPLEX, DERIVED, CHARACTER };

static int category(CFI_type_t type)
{
    /* Flang gives logicals the codes of `int_leastN_t`. */
    if (type == CFI_type_Bool || (type >= CFI_type_int_least8_t && type <= CFI_type_int_least64_t))
        return LOGICAL;
    if (type == CFI_type_char || type == CFI_type_char32_t)
        return CHARACTER;
    if (type < CFI_type_signed_char || type > CFI_type_float128_Complex)
        return DERIVED;
    return type < CFI_type_half_float ? INTEGER : type < CFI_type_half_float_Complex ? REAL : COMPLEX;
}

/* Of numbers, logicals and derived types. */
static CFI_type_t type_code(int category, size_t bytes)
{
    int doublings = bytes ? __builtin_ctzl(bytes) : 0;
    switch (category) {
    case INTEGER: return CFI_type_int8_t + doublings;
    case LOGICAL: return doublings ? CFI_type_int_least8_t + doublings : CFI_type_Bool;
    case REAL: return CFI_type_float + doublings - 2;
    case COMPLEX: return CFI_type_float_Complex + doublings - 3;
    default: return CFI_type_struct;
    }
}

static size_t count_elements(const CFI_cdesc_t *array)
{
    size_t count = 1;
    for (int i = 0; i < array->rank; i++)
        count *= array->dim[i].extent;
    return count;
}

static char *element(const CFI_cdesc_t *array, size_t index)
{
    char *address = array->base_addr;
    for (int i = 0; i < array->rank; index /= array->dim[i++].extent)
        address += (ptrdiff_t)(index % array->dim[i].extent) * array->dim[i].sm;
    return address;
}

static void pack(const CFI_cdesc_t *array, Converted *to)
{
    size_t count = count_elements(array), bytes = array->elem_len;
    to->address = to->packed = malloc(count * bytes + 1);
    if (!to->packed) {
        fprintf(stderr, "gangway: error: out of memory for copying an argument of a library\n");
        exit(1);
    }
    for (size_t i = 0; i < count; i++)
        memcpy(to->packed + i * bytes, element(array, i), bytes);
}

static ptrdiff_t common_divisor(ptrdiff_t a, ptrdiff_t b) { return b ? common_divisor(b, a % b) : labs(a); }

/* An absent argument stays absent. */
Converted *__gw_to_gfortran(const CFI_cdesc_t *array, Converted *to, int is_deferred)
{
    if (!array)
        return NULL;
    ptrdiff_t bytes = array->elem_len, span = bytes, packed_stride = 1;
    *to = (Converted){array->base_addr, 0, bytes, .rank = array->rank, .category = category(array->type), .span = bytes};
    if (!to->address && is_deferred)
        return to;
    for (int i = 0; i < array->rank; i++)
        span = common_divisor(span, array->dim[i].sm);
    /* gfortran looks at the span only through a pointer. */
    if (is_deferred)
        to->span = span;
    else if (span != bytes)
        pack(array, to);
    for (int i = 0; i < array->rank; packed_stride *= array->dim[i++].extent) {
        ptrdiff_t stride = to->packed || !span ? packed_stride : array->dim[i].sm / span;
        ptrdiff_t lower = is_deferred ? array->dim[i].lower_bound : 1;
        to->dimensions[i].stride = stride;
        to->dimensions[i].lower = lower;
        to->dimensions[i].upper = lower + array->dim[i].extent - 1;
        to->offset -= lower * stride;
    }
    return to;
}

void __gw_from_gfortran(CFI_cdesc_t *array, Converted *from, int is_deferred)
{
    if (!array)
        return;
    if (from->packed) {
        /* What the callee left alone may be a constant. */
        for (size_t i = 0, count = count_elements(array), bytes = array->elem_len; i < count; i++)
            if (memcmp(element(array, i), from->packed + i * bytes, bytes))
                memcpy(element(array, i), from->packed + i * bytes, bytes);
        free(from->packed);
    } else if (is_deferred) {
        ptrdiff_t span = array->attribute == CFI_attribute_pointer ? from->span : (ptrdiff_t)array->elem_len;
        array->base_addr = from->address;
        for (int i = 0; from->address && i < array->rank; i++) {
            ptrdiff_t extent = from->dimensions[i].upper - from->dimensions[i].lower + 1;
            array->dim[i] = (CFI_dim_t){from->dimensions[i].lower, extent > 0 ? extent : 0, from->dimensions[i].stride * span};
        }
    }
}

void __gw_result_from_gfortran(CFI_cdesc_t *result, Converted *from, int rank, int is_pointer)
{
    *result = (CFI_cdesc_t){.elem_len = from->element_bytes, .version = CFI_VERSION, .rank = rank,
                            .type = type_code(from->category, from->element_bytes),
                            .attribute = is_pointer ? CFI_attribute_pointer : CFI_attribute_allocatable};
    __gw_from_gfortran(result, from, 1);
}

/* Where a function is to put a result of rank 1. It works out the extent itself. Null is for one that it allocates. */
Converted *__gw_gfortran_vector(char *address, Converted *to)
{
    *to = (Converted){address, .rank = 1, .dimensions[0].stride = 1};
    return to;
}

size_t __gw_string_length(const CFI_cdesc_t *strings)
{
    return strings ? strings->elem_len / (strings->type == CFI_type_char32_t ? 4 : 1) : 0;
}

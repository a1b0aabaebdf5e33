/* Array assignment, copy-in and copy-out, and inquiry, under the names that Flang calls. */
#include "fortran.h"

static uintptr_t *derived_type(const Descriptor *array) { return (uintptr_t *)&array->dimensions[array->rank]; }

static bool is_derived(const Descriptor *array) { return array->type == TYPE_DERIVED && array->extra & HAS_ADDENDUM; }

static bool type_is(const Descriptor *array, int fact) {
    return !is_derived(array) || type_number(*derived_type(array)) & fact;
}

static void require_plain_type(const char *where, const Descriptor *array) {
    if (!type_is(array, COPIED_BYTEWISE))
        fail(where, "device code cannot do this to a value that has allocatable components or a final procedure; ",
             "handle its elements one by one");
}

static void take_step(const char *where, Step step, const Descriptor *to, const Descriptor *from) {
    uintptr_t type = type_number(*derived_type(to));
    for (int64_t i = 0, count = element_count(to); i < count; i++) {
        if (type_step(type, step, element(to, i), element(from, i))) continue;
        if (step == ASSIGN_IN_PLACE)
            fail(where, "device code cannot assign this value: its allocatable components have other shapes than the ",
                 "left side's, which is not private, or its type has a final procedure or a defined assignment");
        fail(where, "device code cannot make, copy or destroy a value of this type, which holds itself, is an extension ",
             "or has a final procedure or a defined assignment; handle its components one by one");
    }
}

void AT(_FortranAInitialize)(const char *where, const Descriptor *array, const char *file, int line) {
    if (!type_is(array, STARTS_UNDEFINED)) take_step(where, INITIALISE, array, array);
}

void AT(_FortranADestroy)(const char *where, const Descriptor *array) {
    if (array->base && !type_is(array, COPIED_BYTEWISE)) take_step(where, DESTROY, array, array);
}

void AT(_FortranADestroyWithoutFinalization)(const char *where, const Descriptor *array) {
    AT(_FortranADestroy)(where, array);
}

/* Only character elements can differ in size. */
static void copy_element(char *to, size_t to_bytes, const char *from, size_t from_bytes) {
    if (to_bytes == from_bytes && ((uintptr_t)to | (uintptr_t)from | to_bytes) % 4 == 0) {
        typedef uint32_t __attribute__((may_alias)) Word;
        for (size_t i = 0; i < to_bytes / 4; i++) ((Word *)to)[i] = ((const Word *)from)[i];
        return;
    }
    for (size_t i = 0; i < to_bytes; i++) to[i] = i < from_bytes ? from[i] : ' ';
}

static void copy_elements(const Descriptor *to, const Descriptor *from) {
    for (int64_t i = 0, count = element_count(to); i < count; i++)
        copy_element(element(to, i), to->element_bytes, element(from, i), from->element_bytes);
}

typedef struct {
    const char *first, *end;
} Bounds;

static Bounds bounds(const Descriptor *array) {
    Bounds range = {array->base, array->base + array->element_bytes};
    for (int d = 0; d < array->rank; d++) {
        int64_t reach = (array->dimensions[d].extent - 1) * array->dimensions[d].byte_stride;
        if (reach < 0) range.first += reach;
        else range.end += reach;
    }
    return range;
}

static bool may_overlap(const Descriptor *a, const Descriptor *b) {
    Bounds left = bounds(a), right = bounds(b);
    return left.first < right.end && right.first < left.end;
}

static void copy_through_temporary(const char *where, const Descriptor *to, const Descriptor *from) {
    _Alignas(16) char room[ROOM_BYTES];
    size_t size = from->element_bytes;
    int64_t count = element_count(from);
    char *saved = count * size <= ROOM_BYTES ? room : allocate_or_fail(where, count * size);
    for (int64_t i = 0; i < count; i++) copy_element(saved + i * size, size, element(from, i), size);
    for (int64_t i = 0, end = element_count(to); i < end; i++)
        copy_element(element(to, i), to->element_bytes, saved + (from->rank ? i * size : 0), size);
    if (saved != room) release(saved);
}

static bool conforms(const Descriptor *to, const Descriptor *from) {
    for (int d = 0; d < from->rank; d++)
        if (to->dimensions[d].extent != from->dimensions[d].extent) return false;
    return true;
}

static void assign_deeply(const char *where, Step step, Descriptor *to, const Descriptor *from) {
    if (to->attribute == ALLOCATABLE && !(to->base && conforms(to, from))) {
        if (step == ASSIGN_IN_PLACE || to->rank != from->rank) require_plain_type(where, to);
        if (to->base && may_overlap(to, from)) require_plain_type(where, to);
        AT(_FortranADestroy)(where, to);
        release(to->base);
        for (int d = 0; d < from->rank; d++) to->dimensions[d] = from->dimensions[d];
        to->base = allocate_or_fail(where, make_contiguous(to));
        take_step(where, INITIALISE, to, to);
    } else if (to->base != from->base && from->rank && may_overlap(to, from)) {
        require_plain_type(where, to);
    }
    take_step(where, step, to, from);
}

static void assign(const char *where, Step step, Descriptor *to, const Descriptor *from, size_t element_bytes) {
    if (!type_is(to, COPIED_BYTEWISE)) {
        assign_deeply(where, step, to, from);
    } else if (to->attribute == ALLOCATABLE && !(to->base && conforms(to, from) && to->element_bytes == element_bytes)) {
        if (!to->base && to->rank != from->rank) fail(where, "a scalar is assigned to an unallocated array", "");
        char *old = to->base;
        for (int d = 0; d < from->rank; d++) to->dimensions[d] = from->dimensions[d];
        to->element_bytes = element_bytes;
        to->base = allocate_or_fail(where, make_contiguous(to));
        copy_elements(to, from);
        release(old);
    } else if (from->rank && element_count(to) != element_count(from)) {
        fail(where, "the two sides of an array assignment differ in size", "");
    } else if (may_overlap(to, from)) {
        copy_through_temporary(where, to, from);
    } else {
        copy_elements(to, from);
    }
}

void AT(_FortranAAssign)(const char *where, Descriptor *to, const Descriptor *from, const char *file, int line) {
    assign(where, ASSIGN_IN_PLACE, to, from, from->element_bytes);
}

/* The left side is a variable that device code has made. */
void AT(_FortranAAssignOwn)(const char *where, Descriptor *to, const Descriptor *from, const char *file, int line) {
    assign(where, ASSIGN, to, from, from->element_bytes);
}

void AT(_FortranAAssignTemporary)(const char *where, Descriptor *to, const Descriptor *from, const char *file,
                                  int line) {
    if (to->base && !type_is(to, COPIED_BYTEWISE)) take_step(where, INITIALISE, to, to);
    assign(where, ASSIGN, to, from, from->element_bytes);
}

void AT(_FortranAAssignExplicitLengthCharacter)(const char *where, Descriptor *to, const Descriptor *from,
                                                const char *file, int line) {
    assign(where, ASSIGN, to, from, to->element_bytes);
}

void _FortranAShallowCopyDirect(const Descriptor *to, const Descriptor *from, const char *file, int line) {
    copy_elements(to, from);
}

/* The copy is an allocatable if it is on the heap. */
static void copy_in(const char *where, char *room, Descriptor *copy, const Descriptor *array) {
    *copy = *array;
    for (int d = 0; d < array->rank; d++) copy->dimensions[d] = array->dimensions[d];
    if (array->extra & HAS_ADDENDUM) *derived_type(copy) = *derived_type(array);
    size_t bytes = make_contiguous(copy);
    bool fits = room && bytes <= ROOM_BYTES;
    copy->attribute = fits ? 0 : ALLOCATABLE;
    copy->base = fits ? room : allocate_or_fail(where, bytes);
    copy_elements(copy, array);
}

void ROOM(_FortranACopyInAssign)(const char *where, char *room, Descriptor *copy, const Descriptor *array,
                                 const char *file, int line) {
    copy_in(where, room, copy, array);
}

/* Called by one lane for a team, whose other lanes cannot reach its stack. */
void AT(_FortranACopyInAssignForTeam)(const char *where, Descriptor *copy, const Descriptor *array, const char *file,
                                      int line) {
    copy_in(where, NULL, copy, array);
}

void _FortranACopyOutAssign(const Descriptor *array, Descriptor *copy, const char *file, int line) {
    if (array) copy_elements(array, copy);
    if (copy->attribute == ALLOCATABLE) release(copy->base);
}

bool _FortranAIsContiguous(const Descriptor *array) {
    int64_t stride = array->element_bytes;
    bool is_dense = true;
    for (int d = 0; d < array->rank; d++) {
        is_dense &= array->dimensions[d].extent == 1 || array->dimensions[d].byte_stride == stride;
        stride *= array->dimensions[d].extent;
    }
    return is_dense || stride == 0;
}

static const Dimension *dimension_of(const char *where, const Descriptor *array, int dim) {
    if (dim < 1 || dim > array->rank) fail(where, "DIM is outside the rank of the array", "");
    return &array->dimensions[dim - 1];
}

int64_t _FortranASize(const Descriptor *array, const char *file, int line) { return element_count(array); }

int64_t AT(_FortranASizeDim)(const char *where, const Descriptor *array, int dim, const char *file, int line) {
    return dimension_of(where, array, dim)->extent;
}

int64_t AT(_FortranALboundDim)(const char *where, const Descriptor *array, int dim, const char *file, int line) {
    const Dimension *dimension = dimension_of(where, array, dim);
    return dimension->extent ? dimension->lower : 1;
}

bool _FortranAPointerIsAssociated(const Descriptor *pointer) { return pointer->base; }

bool _FortranAPointerIsAssociatedWith(const Descriptor *pointer, const Descriptor *target) {
    if (!target) return pointer->base;
    if (!target->base || pointer->base != target->base || pointer->rank != target->rank) return false;
    for (int d = 0; d < pointer->rank; d++) {
        const Dimension *a = &pointer->dimensions[d], *b = &target->dimensions[d];
        if (!a->extent || a->extent != b->extent || (a->extent > 1 && a->byte_stride != b->byte_stride)) return false;
    }
    return pointer->element_bytes == target->element_bytes;
}

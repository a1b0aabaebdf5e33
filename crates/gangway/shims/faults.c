/* Where the host's checks of -Mbounds and -Ktrap end. Each `report` is a place, a zero byte and a text. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FATAL __attribute__((weak, visibility("hidden"))) _Noreturn

FATAL void __gw_fault_of_subscript(const char *report, long subscript, long lower, long extent)
{
    char upper[24] = "*";
    if (extent >= 0) snprintf(upper, sizeof upper, "%ld", lower + extent - 1);
    fprintf(stderr, "%s: error: %s is %ld, outside %ld:%s\n", report, strchr(report, 0) + 1, subscript, lower, upper);
    exit(1);
}

FATAL void __gw_fault_of_arithmetic(const char *report)
{
    fprintf(stderr, "%s: error: %s\n", report, strchr(report, 0) + 1);
    exit(1);
}

/* Clang's records for -fsanitize=array-bounds. An integer's `info` is twice log2 of its bits, plus 1 if it is signed. */
typedef struct { uint16_t kind, info; char name[]; } Type;
typedef struct { const char *file; uint32_t line, column; const Type *array, *subscript; } Access;

FATAL void __ubsan_handle_out_of_bounds_abort(const Access *access, uint64_t bits)
{
    int unused = access->subscript->info & 1 ? 64 - (1 << (access->subscript->info >> 1)) : 0;
    long subscript = unused > 0 ? (long)(bits << unused) >> unused : (long)bits;
    fprintf(stderr, "%s:%u: error: subscript %ld is outside %s\n", access->file, access->line, subscript,
            access->array->name);
    exit(1);
}

/* Where the checks of -Mbounds and -Ktrap end. Each `report` is a place, a zero byte and a text. */

static const char *text_of(const char *report) {
    while (*report++) {}
    return report;
}

static char *append_number(char *end, const char *before, int64_t number) {
    while (*before) *end++ = *before++;
    if (number < 0) *end++ = '-';
    return end + write_digits(end, number < 0 ? -(uint64_t)number : number);
}

_Noreturn void __gw_fault_of_subscript(const char *report, int64_t subscript, int64_t lower, int64_t extent) {
    char detail[96];
    char *end = append_number(append_number(detail, " is ", subscript), ", outside ", lower);
    if (extent < 0) __builtin_memcpy(end, ":*", 3);
    else append_number(end, ":", lower + extent - 1);
    fail(report, text_of(report), detail);
}

_Noreturn void __gw_fault_of_arithmetic(const char *report) { fail(report, text_of(report), ""); }

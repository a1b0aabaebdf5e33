/* Launches and waits are put off across any call, so each clock must ask for them first.
   CLOCKS has a WRAP for each that the program uses. None has more than six integers and pointers for its arguments. */
void __gw_clock(void);

#define WRAP(name)                                                                                                   \
    long __real_##name(long, long, long, long, long, long);                                                          \
    __attribute__((visibility("hidden"))) long __wrap_##name(long a, long b, long c, long d, long e, long f)         \
    {                                                                                                                \
        __gw_clock();                                                                                                \
        /* A jump leaves the result where it is, whatever its type. */                                               \
        __attribute__((musttail)) return __real_##name(a, b, c, d, e, f);                                            \
    }

CLOCKS

#ifdef CLOCKS_ASK
void CLOCKS_ASK(const void *, const void *);
extern const char __executable_start[], _end[];

__attribute__((constructor)) static void let_waits_lag(void) { CLOCKS_ASK(__executable_start, _end); }
#endif

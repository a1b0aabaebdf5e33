// `-Mdefaultunit`. Flang's `*` is unit 5 or 6, so it is the standard input or output only until that unit is opened.
#include <stdio.h>
#include <stdlib.h>

void *__real__FortranAioBeginOpenUnit(int unit, const char *file, int line);

__attribute__((weak)) void *__wrap__FortranAioBeginOpenUnit(int unit, const char *file, int line) {
    if (unit == 5 || unit == 6) {
        fprintf(stderr, "%s:%d: error: Gangway cannot keep `*` apart from unit %d, as `-Mdefaultunit` asks\n", file, line, unit);
        exit(1);
    }
    return __real__FortranAioBeginOpenUnit(unit, file, line);
}

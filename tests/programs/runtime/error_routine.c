// A program's own routine hears of a failure before the program ends.
// expect: run line=22 word=heard
#include <openacc.h>
#include <stdio.h>
#include <string.h>

static void on_error(char *message)
{
    if (strstr(message, "not present")) fprintf(stderr, "%s, and it was heard\n", strtok(message, "\n"));
}

int main(void)
{
    float a[8] = {0};
    acc_set_error_routine(on_error);
    acc_copyin(a, sizeof a);
    if (acc_bytesalloc() != sizeof a) return 2;
    acc_delete(a, sizeof a);
    acc_clear_freelists();
    if (acc_bytesalloc() != 0) return 2;

#pragma acc update self(a)
}

// Runs the cells, or the one whose name is the argument, and prints a line for each: `cell NAME OUTCOME`.
// They run in a child process, so that one that stops the program hides no other.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXTENT = 48, SECONDS_FOR_A_CELL = 20 };

// The table ends with an empty entry.
extern const struct cell {
    const char *name;
    void (*run)(int n, int *r, int *after);
} cells[];

static unsigned checksum(const int *values) {
    unsigned sum = 0;
    for (int k = 0; k < EXTENT; k++) sum = sum * 31 + values[k];
    return sum;
}

static void run(const struct cell *cell) {
    int r[EXTENT] = {0}, after[EXTENT] = {0};
    alarm(SECONDS_FOR_A_CELL);
    cell->run(EXTENT, r, after);
    printf("cell %s read %u, left %u\n", cell->name, checksum(r), checksum(after));
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IONBF, 0);
    const struct cell **next = mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (count > 1) {
        for (*next = cells; (*next)->name; ++*next)
            if (!strcmp((*next)->name, arguments[1])) return run(*next), 0;
        return fprintf(stderr, "this program has no cell %s\n", arguments[1]), 2;
    }
    for (*next = cells; (*next)->name; ++*next) {
        pid_t child = fork();
        if (child == 0) {
            for (; (*next)->name; ++*next) run(*next);
            exit(0);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0) return perror("fork"), 2;
        if (!(*next)->name) return status != 0;
        printf("cell %s stopped with %s\n", (*next)->name, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an error");
    }
}

// What a program sees is what it would see if every clause made its copies.
// unchecked: it reads what it has not copied back
// devices: emu nvidia
// info: Copies of alias stay in the loop: the construct may change them, and does not copy them out
#include <assert.h>
#include <openacc.h>
#include <setjmp.h>
#include <stdlib.h>

enum { N = 32, ROUNDS = 4 };
#define EACH(i, n) for (int i = 0; i < (n); i++)

static void changes_to_copyin_are_lost(void)
{
    int a[N] = {0}, seen[N];
    EACH(round, ROUNDS) {
        #pragma acc parallel loop copy(a)
        EACH(i, N) a[i] += 1;
        #pragma acc parallel loop copyin(a) copyout(seen)
        EACH(i, N) seen[i] = a[i] += 100;
        #pragma acc parallel loop create(a)
        EACH(i, N) a[i] = -1;
        #pragma acc data copyin(a)
        {
            #pragma acc parallel loop
            EACH(i, N) a[i] = -2;
        }
    }
    assert(a[3] == ROUNDS && seen[3] == ROUNDS + 100);
}

static void changes_through_an_alias_are_lost(int *a, int *alias)
{
    EACH(round, ROUNDS) {
        #pragma acc parallel loop copy(a[:N])
        EACH(i, N) a[i] += 1;
        #pragma acc parallel loop copyin(a[:N], alias[:N])
        EACH(i, N) alias[i] = a[i] + 100;
    }
    assert(a[3] == ROUNDS);
}

static void sections_slide_and_grow(int *a)
{
    EACH(round, ROUNDS) {
        int *window = a + 4 * round;
        #pragma acc parallel loop copy(window[:8])
        EACH(i, 8) window[i] += 1;
        #pragma acc parallel loop copy(a[:16 + round])
        EACH(i, 16 + round) a[i] *= 2;
    }
    assert(a[0] == 16 && a[4] == 24 && a[8] == 12 && a[16] == 2 && a[18] == 2 && a[19] == 1 && a[20] == 0);
}

static void conditions_and_queues(void)
{
    int a[N] = {0};
    EACH(round, ROUNDS) {
        #pragma acc parallel loop copy(a) if(round % 2)
        EACH(i, N) a[i] += 1;
        #pragma acc parallel loop copy(a)
        EACH(i, N) a[i] += 10;
        #pragma acc parallel loop copy(a) async(1)
        EACH(i, N) a[i] += 100;
        #pragma acc wait
        #pragma acc parallel loop copy(a)
        EACH(i, N) a[i] += 1000;
    }
    assert(a[7] == 1111 * ROUNDS);
}

static void nothing_seems_present(void)
{
    int a[N] = {0};
    EACH(round, ROUNDS) {
        #pragma acc parallel loop
        EACH(i, N) a[i] += 1;
        if (round == 1) assert(!acc_is_present(a, sizeof a));
        #pragma acc update device(a) if_present
        #pragma acc exit data delete(a)
        if (round == 2) {
            #pragma acc enter data copyin(a)
        }
    }
    assert(a[7] == 3 && !acc_is_present(a, sizeof a));
}

static void the_host_keeps_its_copy_inside_a_data_region(void)
{
    int a[N] = {0}, in[N] = {0}, sum = 0;
    EACH(round, ROUNDS) {
        #pragma acc data copy(a) copyin(in)
        {
            #pragma acc parallel loop
            EACH(i, N) a[i] += 1 + in[i];
            sum += a[0];
            in[1] += 10;
        }
    }
    assert(sum == 0 + 1 + 2 + 3 && a[1] == ROUNDS + 60);
}

static jmp_buf escape;

static int leave_early(int *a, int how)
{
    for (int round = 1;; round++) {
        #pragma acc parallel loop copy(a[:N])
        EACH(i, N) a[i] += 1;
        if (round == 2 && how == 0) return round;
        if (round == 3) longjmp(escape, 1);
    }
}

static int through_a_local(int start)
{
    int local[N];
    #pragma acc parallel loop copyout(local)
    EACH(i, N) local[i] = start + i;
    int sum = 0;
    #pragma acc parallel loop copy(local) reduction(+:sum)
    EACH(i, N) sum += local[i]++;
    return sum;
}

static void storage_dies(void)
{
    int total = 0;
    EACH(round, ROUNDS) {
        int *fresh = calloc(N, sizeof *fresh), sized[N + round];
        #pragma acc parallel loop copy(fresh[:N]) copyout(sized) reduction(+:total)
        EACH(i, N) total += sized[i] = ++fresh[i];
        free(fresh);
    }
    EACH(round, ROUNDS) total += through_a_local(round);
    assert(total == ROUNDS * N + ROUNDS * N * (N - 1) / 2 + 6 * N);
}

static void rows_behind_pointers(void)
{
    int *rows[3];
    EACH(j, 3) rows[j] = calloc(N, sizeof(int));
    EACH(round, ROUNDS) {
        #pragma acc parallel loop copy(rows[:3][:N])
        EACH(j, 3) EACH(i, N) rows[j][i] += j + 1;
        #pragma acc parallel loop copyin(rows[:3][:N])
        EACH(j, 3) rows[j][0] = -1;
        int *first = rows[0];
        rows[0] = rows[1], rows[1] = first;
    }
    assert(rows[0][0] == 6 && rows[1][5] == 6 && rows[2][0] == 12);
}

int main(void)
{
    static int a[N], b[N], c[N];
    changes_to_copyin_are_lost();
    changes_through_an_alias_are_lost(a, a);
    sections_slide_and_grow(b);
    conditions_and_queues();
    nothing_seems_present();
    the_host_keeps_its_copy_inside_a_data_region();
    assert(leave_early(c, 0) == 2 && c[1] == 2);
    if (!setjmp(escape)) leave_early(c, 1);
    assert(c[1] == 5);
    storage_dies();
    rows_behind_pointers();
}

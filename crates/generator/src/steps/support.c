/* The arrays of a time loop, and all that may look at them in its middle. Cells hold numbers below 2^20. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef _OPENACC
#include <openacc.h>
#endif

enum { TABLE = 512, NEVER = 1 << 20, FEWEST_CELLS = 4, USUAL_CELLS = 30, FURTHEST_SHIFT = 200 };
enum { SMALLEST_BLOCK = 1 << 12, MOST_BLOCKS = 256, RESERVE = 64 << 20 };

static int *pool, *table, slabs, words, width, is_one_copy, variant = -1, end_variant = 1;
static void *blocks[MOST_BLOCKS];
static int block_count;
static unsigned long state, digest;

int draw(int limit)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

/* Something happens once in so many steps, in one run out of `odds`. */
int period(int odds) { return draw(odds) ? NEVER : 1 + draw(12); }

int extent(int most)
{
    int least = draw(16) ? USUAL_CELLS : FEWEST_CELLS;
    return least + draw(most - least + 1);
}

int shrunk(int cells) { return cells - draw(2) * (cells > FEWEST_CELLS); }
int shift(void) { return draw(draw(2) ? 3 : FURTHEST_SHIFT); }

/* Goes on to the next of VARIANTS=FIRST..END. Gives 0 after the last. */
int next_variant(void)
{
    if (variant++ < 0 && getenv("VARIANTS")) sscanf(getenv("VARIANTS"), "%d..%d", &variant, &end_variant);
    return variant < end_variant;
}

void note(int value) { digest = (digest ^ (unsigned)value) * 1099511628211u; }
void *slab(int number, int cells) { return pool + number * words + cells * width; }
void *coefficients(void) { return table; }

static void note_all(const int *a, int count)
{
    for (int k = 0; k < count; k++) note(a[k]);
}

static void enter(void)
{
    for (int k = 0, n = is_one_copy ? slabs * words : words; k < slabs * words; k += n) {
        int *a = pool + k;
        #pragma acc enter data copyin(a[0:n])
    }
}

static void leave(void)
{
    #pragma acc wait
    for (int k = 0, n = is_one_copy ? slabs * words : words; k < slabs * words; k += n) {
        int *a = pool + k;
        #pragma acc exit data copyout(a[0:n])
    }
}

/* Takes all the device's memory but for so many bytes. */
static void crowd(size_t spare)
{
#ifdef _OPENACC
    acc_device_t device = acc_get_device_type();
    for (size_t bytes = 1ul << 40; bytes >= SMALLEST_BLOCK && device != acc_device_host; bytes /= 2)
        while (block_count < MOST_BLOCKS && acc_get_property(0, device, acc_property_free_memory) >= spare + bytes
               && (blocks[block_count] = acc_malloc(bytes)))
            block_count++;
#endif
}

/* Gives back all of that but what a later loop cannot need. */
static void make_room(void)
{
#ifdef _OPENACC
    while (block_count > 0 && acc_get_property(0, acc_get_device_type(), acc_property_free_memory) < RESERVE)
        acc_free(blocks[--block_count]);
#endif
}

/* Whether to run a seed's program: all, or the one that is the argument. */
int begin(int seed, int wanted, int count, int cells, int cell_words)
{
    if (wanted >= 0 && wanted != seed) return 0;
    state = seed + ((unsigned long)variant << 32), digest = 0;
    slabs = count, width = cell_words, words = (cells + FURTHEST_SHIFT) * width;
    pool = calloc(slabs * words, sizeof *pool), table = malloc(TABLE * sizeof *table), is_one_copy = draw(4) == 0;
    for (int k = 0; k < slabs * words; k += width) pool[k] = draw(1 << 20);
    for (int k = 0; k < TABLE; k++) table[k] = draw(999);
    #pragma acc enter data copyin(table[0:TABLE])
    enter();
    /* One of the observers needs as much again as the arrays. */
    if (getenv("SPARE_BYTES")) crowd(RESERVE), crowd(atol(getenv("SPARE_BYTES")) + slabs * words * sizeof *pool);
    return 1;
}

void finish(int seed)
{
    leave();
    #pragma acc exit data delete(table[0:TABLE])
    note_all(pool, slabs * words);
    printf("%d %d %lu\n", seed, variant, digest);
    make_room();
    free(pool), free(table);
}

/* `queue` is the loop's, and negative if that is synchronous. Arrays stay where they are if something points to them. */
void observe(int queue, int may_move)
{
    int *a = slab(draw(slabs), 0), n = words, w = width, p = draw(n / w) * w, part = draw(n - p), sum = 0, *c = table;
    switch (draw(12)) {
    case 0:
        #pragma acc update self(a[0:n]) async(queue)
        #pragma acc wait
        note_all(a, n);
        break;
    case 1:
        #pragma acc wait
        #pragma acc update self(a[p:part])
        note_all(a + p, part);
        break;
    case 2:
        #pragma acc wait
        a[p] = 5;
        #pragma acc update device(a[p:1])
        break;
    case 3:
        #pragma acc parallel loop present(a[0:n]) async(queue)
        for (int k = 0; k < n; k += 7 * w) a[k] ^= 9;
        break;
    case 4:
        #pragma acc wait
        #pragma acc parallel loop present(a[0:n]) reduction(^:sum)
        for (int k = 0; k < n; k += 3 * w) sum ^= a[k];
        note(sum);
        break;
    case 5:
        #pragma acc parallel loop present(c[0:TABLE]) async(queue)
        for (int k = 0; k < TABLE; k++) c[k] ^= 5;
        break;
    case 6:
        #pragma acc wait
        #pragma acc serial present(a[0:n]) async(7)
        a[p] ^= 3;
        #pragma acc wait(7)
        break;
    case 7:
        if (may_move) leave(), enter();
        break;
    case 8: {
        int *b = malloc(slabs * n * sizeof *b);
        #pragma acc wait
        #pragma acc parallel loop present(a[0:n]) create(b[0:slabs * n]) copy(sum)
        for (int k = 0; k < 9; k++)
            if (b[k] = a[p], k == 8) sum = b[k];
        note(sum), free(b);
        break;
    }
    case 9:
        #pragma acc wait
        /* A program that has had a device address stays on its guard, and so would the variants after this one. */
        if (variant + 1 == end_variant) {
            #pragma acc host_data use_device(a)
            {
                int *d = a;
                #pragma acc serial deviceptr(d) copy(sum)
                sum = d[p];
            }
        } else {
            #pragma acc serial present(a[0:n]) copy(sum)
            sum = a[p];
        }
        note(sum);
        break;
    case 10:
        #pragma acc wait
        break;
    default:
        clock();
    }
}

// Additions at places that the data decide are parallel, unless anything else may see the array.
// info: Generating implicit atomic updates of `bins`
// info: if `bins` and `weight` do not overlap
// info: Loop is sequential: `seen` is written
// info: Loop is sequential: `twice` is written
enum { N = 3000, BINS = 50 };
static long pool[2][N + BINS];
static int key[N];

static void add(long *bins, const long *weight, int on_device)
{
    if (!on_device) {
        for (int i = 0; i < N; i++) bins[key[i]] += weight[i], bins[key[i] / 2] -= 2 * weight[i];
        return;
    }
#pragma acc kernels present(bins[:BINS], weight[:N])
    for (int i = 0; i < N; i++) bins[key[i]] += weight[i], bins[key[i] / 2] -= 2 * weight[i];
}

static int ranks(void)
{
    int seen[BINS] = {0}, twice[BINS] = {0}, rank[N];
    int want[BINS] = {0};
    for (int i = 0; i < N; i++) rank[i] = -1;
#pragma acc kernels
    {
        // The first sees its counts, and the second loses one of two updates of the same element.
        for (int i = 0; i < N; i++)
            rank[i] = seen[key[i]]++;
        for (int i = 1; i < N; i++) {
            int left = twice[key[i - 1] / 9], right = twice[key[i] / 9];
            twice[key[i - 1] / 9] = left + 1, twice[key[i] / 9] = right + 1;
        }
    }
    for (int i = 0; i < N; i++)
        if (rank[i] != want[key[i]]++) return 0;
    for (int i = 1; i < N; i++) twice[key[i] / 9]--, twice[key[i - 1] / 9] -= key[i] / 9 != key[i - 1] / 9;
    return !twice[0] && !twice[1];
}

int main(void)
{
    for (int i = 0; i < N; i++) key[i] = i * i % BINS;
    for (int offset = BINS; offset >= 0; offset -= BINS - 1) {
        for (int i = 0; i < N + BINS; i++) pool[0][i] = pool[1][i] = i % 5;
        add(pool[0], pool[0] + offset, 0);
#pragma acc data copy(pool[1:1])
        add(pool[1], pool[1] + offset, 1);
        for (int i = 0; i < N + BINS; i++)
            if (pool[0][i] != pool[1][i]) return 1;
    }
    return !ranks();
}

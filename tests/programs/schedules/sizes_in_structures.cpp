// Versions rest on the host's copy of a structure's sizes, and must be right where the device's copy has others.
// flags: -O2
// info: Versions are taken for the likely lengths
// info: Loop is cut into parts
// info: Loop transposes
#include <cassert>
#include <cstdlib>
#include <initializer_list>
constexpr int ROWS = 40, LENGTH = 300;

struct Grid {
    int rows, length, reach;
    long a[ROWS * LENGTH], b[ROWS * LENGTH], sums[ROWS];

    long smooth(int y, int x) const
    {
        long sum = 0;
        for (int d = -reach; d <= reach; d++)
            if (x + d >= 0 && x + d < length) sum += a[y * length + x + d];
        return sum;
    }
};
static Grid grid;

static void run(const Grid &g, const long *restrict a, long *restrict b, long *restrict sums)
{
    #pragma acc parallel loop collapse(2) present(g, a, b)
    for (int y = 0; y < g.rows; y++)
        for (int x = 0; x < g.length; x++) {
            long sum = 0;
            for (int d = -g.reach; d <= g.reach; d++)
                if (x + d >= 0 && x + d < g.length) sum += a[y * g.length + x + d];
            b[y * g.length + x] = sum;
        }
    #pragma acc parallel loop present(g, b)
    for (int y = 0; y < g.rows; y++)
        for (int x = 1; x < g.length; x++) b[y * g.length + x] += b[y * g.length + x - 1];
    #pragma acc parallel loop present(g, b, sums)
    for (int y = 0; y < g.rows; y++) {
        long sum = 0;
        #pragma acc loop reduction(+:sum)
        for (int x = 0; x < g.length; x++) sum += b[y * g.length + x];
        sums[y] = sum;
    }
}

// Its stores of `int` might reach the sizes.
struct Classes {
    int count, features, kinds;

    long label(const int *points, int *labels) const
    {
        long total = 0;
        #pragma acc parallel loop present(this[:1], points, labels) reduction(+:total)
        for (int i = 0; i < count; i++) {
            int scores[2000];
            for (int kind = 0; kind < kinds; kind++) {
                scores[kind] = 0;
                for (int f = 0; f < features; f++) scores[kind] += points[i * features + f] * (kind + f);
            }
            labels[i] = scores[i % kinds];
            for (int f = 0; f < features; f++) total += labels[i] + f;
        }
        return total;
    }
};

static void check_classes()
{
    int points[LENGTH], labels[ROWS];
    for (int i = 0; i < LENGTH; i++) points[i] = i % 7;
    Classes classes{ROWS, 4, 3};
    #pragma acc data copyin(classes, points) create(labels)
    {
        for (int features : {4, 5}) {
            long right = 0;
            for (int i = 0; i < ROWS; i++)
                for (int f = 0; f < features; f++) right += features * points[i * features + f] * (i % 3 + f) + f;
            assert(classes.label(points, labels) == right);
            #pragma acc serial present(classes)
            classes.features++;
        }
        // A lone iteration may change what it reads: here `features` becomes 0 * 0 + 1 * 1 + 2 * 2.
        classes = {1, 3, 1};
        #pragma acc update device(classes)
        assert(classes.label(points, &classes.features) == 5 * 5 + 0 + 1 + 2 + 3 + 4);
    }
}

static void check()
{
    #pragma acc update self(grid)
    for (int y = 0; y < grid.rows; y++) {
        long running = 0, sum = 0;
        for (int x = 0; x < grid.length; x++) {
            sum += running += grid.smooth(y, x);
            assert(grid.b[y * grid.length + x] == running);
        }
        assert(grid.sums[y] == sum);
    }
}

int main()
{
    grid.rows = ROWS, grid.length = LENGTH, grid.reach = 2;
    for (long &each : grid.a) each = rand() % 100;
    #pragma acc enter data copyin(grid)
    run(grid, grid.a, grid.b, grid.sums);
    check();

    #pragma acc serial present(grid)
    grid.rows /= 2, grid.length += 7, grid.reach -= 1;
    run(grid, grid.a, grid.b, grid.sums);
    check();
    check_classes();
}

// A temporary that a data clause names does not keep an inner loop sequential, and ends with its last value.
// info: 14, Loop is parallelizable
enum { ROWS = 1, COLUMNS = 700 };
static double a[ROWS][COLUMNS];

int main(int argc, char **argv)
{
    double t = 0;
    int rows = argc;
#pragma acc data copy(a, t)
    {
#pragma acc parallel loop
        for (int j = 0; j < rows; j++)
            for (int i = 0; i < COLUMNS; i++) {
                t = i + j;
                a[j][i] = t * t;
            }
    }
    return t != COLUMNS - 1 || a[0][9] != 81;
}

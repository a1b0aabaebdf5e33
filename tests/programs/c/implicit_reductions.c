// A scalar that parallel loops only accumulate into is reduced, though no clause says so.
// env: GW_CHECK=noreduction
// info: Generating implicit reduction(max:most)
int main(void)
{
    enum { ROWS = 300, COLUMNS = 77 };
    static int a[ROWS][COLUMNS];
    long sum = 1, named_inside = 0;
    int most = -1, large = 2, rows = 0;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) a[i][j] = j;

#pragma acc parallel loop copy(rows)
    for (int i = 0; i < ROWS; i++) {
        rows += 1;
#pragma acc loop reduction(+:named_inside)
        for (int j = 0; j < COLUMNS; j++) {
            sum += a[i][j];
            named_inside += 2;
            if (a[i][j] > most) most = a[i][j];
            if (a[i][j] >= 70) large++;
        }
    }

    return !(sum == 1 + ROWS * COLUMNS * (COLUMNS - 1) / 2 && named_inside == 2 * ROWS * COLUMNS &&
             most == COLUMNS - 1 && large == 2 + 7 * ROWS && rows == ROWS);
}

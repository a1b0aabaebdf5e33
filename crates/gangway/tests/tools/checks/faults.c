#include <math.h>
#include <stdlib.h>

int main(int count, char **words) {
    int fault = atoi(words[1]);
    double a[4][5] = {{0}}, sum = 0;
#pragma acc parallel loop copy(a) reduction(+:sum)
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 5; j++)
            a[i][j + (fault == 1)] = i;
        sum += 1 / (a[i][1] + (fault != 2));
        if (a[i][1] != 0) sum += 1 / a[i][1];
    }
    double not_trapped = sqrt(a[1][fault == 3 ? -1 : 0] - 2);
    return !(isnan(not_trapped) && fabs(sum - 10. / 3) < 1e-12);
}

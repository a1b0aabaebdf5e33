// Nests of short loops over an element's points are shared out where each element's record is long, and not otherwise.
// info: gang, vector(256) collapse(4)
// info: #pragma acc loop vector collapse(3)
// info: it is too short to gain from more threads
#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { N = 5, ELEMENTS = 1301 };
typedef struct { double u[N][N][N], flux[N][N][N], metric[2][2]; int colour; } Element;

#define POINTS for (int k = 0; k < N; k++) for (int j = 0; j < N; j++) for (int i = 0; i < N; i++)
#define DERIVATIVE(x) \
    POINTS { double sum = 0; for (int l = 0; l < N; l++) sum += (l - i) * x.u[k][j][l]; x.flux[k][j][i] = sum; }
#define TURN(x) POINTS x.u[k][j][i] += x.flux[i][k][j];
#define SCAN(x) POINTS if (i > 0) x.u[k][j][i] += x.u[k][j][i - 1];
#define EDGES(x) POINTS x.flux[0][j][i] += x.u[k][j][i];

int main(void)
{
    int n = ELEMENTS;
    double total = 0;
    Element *mesh = calloc(n, sizeof *mesh), *serial = calloc(n, sizeof *serial);
    double (*stress)[2][2] = calloc(n, sizeof *stress);
    for (int e = 0; e < n; e++) POINTS mesh[e].u[k][j][i] = (e + 3 * k + j * i) % 7;
    memcpy(serial, mesh, n * sizeof *mesh);
#pragma acc data copy(mesh[0:n], stress[0:n])
    {
#pragma acc parallel loop
        for (int e = 0; e < n; e++) DERIVATIVE(mesh[e])
#pragma acc kernels
        for (int e = 0; e < n; e++) { TURN(mesh[e]) DERIVATIVE(mesh[e]) mesh[e].colour++; }
#pragma acc parallel loop
        for (int e = 0; e < n; e++) { SCAN(mesh[e]) EDGES(mesh[e]) TURN(mesh[e]) mesh[e].colour++; }
#pragma acc parallel loop reduction(+:total)
        for (int e = 0; e < n; e++) POINTS total += mesh[e].u[k][j][i];
#pragma acc parallel loop
        for (int e = 0; e < n; e++) { double sum = 0; POINTS sum += mesh[e].flux[k][j][i]; mesh[e].metric[0][0] = sum; }
#pragma acc kernels
        for (int e = 0; e < n; e++)
            for (int j = 0; j < 2; j++)
                for (int i = 0; i < 2; i++) stress[e][j][i] = e + 2 * j + i;
    }
    for (int e = 0; e < n; e++) {
        DERIVATIVE(serial[e]) TURN(serial[e]) DERIVATIVE(serial[e]) SCAN(serial[e]) EDGES(serial[e]) TURN(serial[e])
        POINTS assert(mesh[e].u[k][j][i] == serial[e].u[k][j][i] && mesh[e].flux[k][j][i] == serial[e].flux[k][j][i]);
        POINTS total -= serial[e].u[k][j][i], mesh[e].metric[0][0] -= serial[e].flux[k][j][i];
        assert(mesh[e].colour == 2 && stress[e][1][0] == e + 2 && mesh[e].metric[0][0] == 0);
    }
    assert(total == 0);
}

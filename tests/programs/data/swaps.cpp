// Pointers that a construct assigns have their new values after it: variables, members, vectors and rows.
#include <cassert>
#include <utility>
#include <vector>

const int n = 40;
double *front, *back;

struct Field {
    double *now, *next;
    void step() {
        #pragma acc kernels
        {
            for (int i = 0; i < n; i++) next[i] = now[i] + 1;
            std::swap(now, next);
        }
    }
};

static double *advance(double *cursor, double *&last) {
    #pragma acc kernels copy(cursor[0:n]) async(2)
    {
        for (int i = 0; i < n; i++) cursor[i] = i;
        last = cursor + n;
        cursor += 3;
    }
    #pragma acc wait
    return cursor;
}

int main() {
    double a[n] = {}, b[n] = {}, *last = nullptr;
    front = a, back = b;
    #pragma acc kernels copy(front[0:n], back[0:n])
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < n; i++) back[i] = front[i] + 1;
        std::swap(front, back);
    }
    assert(front == b && back == a && b[7] == 3);

    Field field = {b, a};
    #pragma acc data copy(a, b)
    for (int step = 0; step < 3; step++) field.step();
    assert(field.now == a && a[7] == 6);
    #pragma acc data copy(field, field.now[0:n], field.next[0:n])
    for (int step = 0; step < 3; step++) field.step();
    assert(field.now == b && field.next == a && b[7] == 9);

    assert(advance(a, last) == a + 3 && last == a + n);

    std::vector<double> u(n, 1), v(n + 5, 0);
    u.reserve(100);
    for (int step = 0; step < 3; step++) {
        #pragma acc kernels
        {
            for (int i = 0; i < n; i++) v[i] = 2 * u[i];
            u.swap(v);
        }
    }
    assert(u[3] == 8 && v[3] == 4 && u.size() == n + 5 && v.capacity() == 100);

    double *rows[2] = {a, b};
    #pragma acc serial copy(rows[0:2][0:n])
    {
        std::swap(rows[0], rows[1]);
        rows[0][0] = -1;
    }
    assert(rows[0] == b && b[0] == -1);

    double *p = a, *q = b;
    auto flip = [&] { std::swap(p, q); };
    struct { double *cursor, cells[4]; } buffer = {};
    #pragma acc kernels copy(a, b)
    {
        flip();
        p[1] = -2;
        buffer.cursor = &buffer.cells[2];
    }
    assert(p == b && b[1] == -2 && buffer.cursor == buffer.cells + 2);

    // Outside `kernels` a pointer is firstprivate, unless a clause names the pointer itself.
    double *best = nullptr, *ignored = a, got = 0;
    #pragma acc data copyin(a) copyout(best)
    {
        #pragma acc serial
        best = ignored = &a[9];
        #pragma acc serial copyout(got)
        got = best[1];
    }
    assert(got == 10 && ignored == a);
}

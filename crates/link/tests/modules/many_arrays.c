typedef struct { long levels, pitch, column; double *a[12]; } Parameters;

void kernel(const Parameters *p) {
    double *a = p->a[0], *b = p->a[1], *c = p->a[2], *d = p->a[3], *e = p->a[4], *f = p->a[5];
    double *g = p->a[6], *h = p->a[7], *i = p->a[8], *j = p->a[9], *k = p->a[10], *l = p->a[11];
    for (long level = 0, n = p->levels, pitch = p->pitch, column = p->column; level < n; level++) {
        long x = level * pitch + column;
        a[x] = b[x] * c[x] + d[x] * e[x] + f[x] * g[x];
        h[x] = i[x] * j[x] + k[x] * l[x];
    }
}

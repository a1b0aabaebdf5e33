// A private C++ object is constructed and destroyed, and a vector has elements of its own.
// flags: -mp=gpu
#include <cassert>
#include <complex>
#include <vector>

struct Weighted { double value, weight = 2; };
struct Buffer {
    double *data;
    Buffer() : data(new double[4]) {}
    Buffer(const Buffer &) = delete;
    ~Buffer() { delete[] data; }
};
struct Copied {
    int generation = 0;
    Copied() = default;
    Copied(const Copied &other) : generation(other.generation + 1) {}
};
struct Workspace {
    int width;
    std::vector<double> row;
    explicit Workspace(int width) : width(width), row(width, 1) {}
};
struct Owner {
    double before;
    struct { int tag = 3, row[48]; } member;
    void last(int n, double *out) {
        #pragma omp target teams distribute parallel for lastprivate(member) map(from: out[0:n])
        for (int i = 0; i < n; i++) {
            for (int k = 0; k < n; k++) member.row[k] = i + k;
            out[i] = member.row[i % 5] + member.tag;
        }
    }
};

template <class T> void scaled(int n, std::vector<double> &r) {
    T item, items[3];
    double sized_at_run_time[n];
    #pragma acc parallel loop private(item, items, sized_at_run_time)
    for (int i = 0; i < n; i++) {
        sized_at_run_time[i] = item.value = i;
        r[i] = sized_at_run_time[i] * item.weight + items[i % 3].weight;
    }
}

int main() {
    const int n = 200;
    std::vector<double> r(n), scratch(8), start(3, 5);
    scaled<Weighted>(n, r);
    assert(r[9] == 20);

    Buffer buffer;
    Workspace space(5);
    std::complex<double> z;
    #pragma acc parallel loop private(scratch, buffer, space, z) copyout(r)
    for (int i = 0; i < n; i++) {
        for (std::size_t k = 0; k < scratch.size(); k++) scratch[k] = i + k;
        for (int k = 0; k < space.width; k++) space.row[k] = i;
        buffer.data[i % 4] = i, z = i;
        r[i] = scratch[i % 8] + buffer.data[i % 4] + space.row[i % 5] + z.real();
    }
    assert(r.size() == n && scratch[1] == 0 && space.row[1] == 1);
    for (int i = 0; i < n; i++) assert(r[i] == 4 * i + i % 8);

    Copied copied;
    #pragma acc parallel loop gang firstprivate(start, copied) private(scratch)
    for (int i = 0; i < n; i++) {
        start[0] = i;
        scratch.clear();
        for (int k = 0; k < 20; k++) scratch.push_back(k);
        r[i] = start[0] + start[2] + copied.generation + scratch.size();
    }
    assert(start[0] == 5);
    for (int i = 0; i < n; i++) assert(r[i] == i + 26);

    double *out = r.data();
    Weighted weighted;
    #pragma omp target teams distribute parallel for private(scratch, weighted) firstprivate(start) map(from: out[0:n])
    for (int i = 0; i < n; i++) {
        start[1] = i;
        out[i] = scratch.size() + weighted.weight + start[1] + start[2];
    }
    for (int i = 0; i < n; i++) assert(r[i] == i + 7);

    weighted.weight = 9;
    #pragma omp target teams distribute parallel for lastprivate(weighted)
    for (int i = 0; i < n; i++) weighted.value = i * weighted.weight;
    assert(weighted.value == 2 * (n - 1));

    Owner owner;
    owner.last(48, out);
    assert(owner.member.row[1] == 48);
    for (int i = 0; i < 48; i++) assert(r[i] == i + i % 5 + 3);
}

// A construct gets all of an object that it knows by a base class, or whose base class alone is present. The pointers in
// lambdas and in `firstprivate` structures lead to device data.
// flags: -mp=gpu
#include <cassert>
#include <vector>

constexpr int n = 8;

template <class E> struct Expression {
    double operator[](int i) const { return static_cast<const E &>(*this).at(i); }
};

struct Constant : Expression<Constant> {
    double value = 4;
    double at(int) const { return value; }
};

struct Values : Expression<Values> {
    std::vector<double> all = std::vector<double>(n, 1);
    double at(int i) const { return all[i]; }
};

template <class E> void add(double *x, const Expression<E> &term) {
    #pragma acc parallel loop present(x[0:n])
    for (int i = 0; i < n; i++) x[i] += term[i];
}

struct Placed {
    int count = n;
    void place() {
        #pragma acc enter data copyin(this)
    }
    virtual double term() const { return 0; }
    void add_term(double *x) {
        #pragma acc parallel loop present(this, x[0:n])
        for (int i = 0; i < count; i++) x[i] += term();
    }
    ~Placed() {
        #pragma acc exit data delete(this)
    }
};

struct Table {
    char steps[2] = {1, 1};
};

struct Second : Placed, Table, Expression<Second> {
    Second() { place(); }
    double value = 8;
    double term() const override { return value; }
    void add_to(double *x) {
        #pragma acc parallel loop present(x[0:n])
        for (int i = 0; i < count; i++) x[i] += value * steps[i % 2];
    }
};

template <class D> struct Stepper {
    int count = n;
    void add_to(double *x) {
        #pragma acc parallel loop present(x[0:n])
        for (int i = 0; i < count; i++) x[i] += static_cast<D *>(this)->value;
    }
};

struct Late : Table, Stepper<Late> {
    double value = 32;
};

template <class F> void copied(F f) {
    #pragma acc parallel loop copyin(f)
    for (int i = 0; i < n; i++) f(i);
}

template <class F> void made_private(const F &f) {
    #pragma omp target teams distribute parallel for firstprivate(f)
    for (int i = 0; i < n; i++) f(i);
}

struct Adder {
    double *x, term;
    void operator()(int i) const { x[i] += term; }
};

int main(int count, char **) {
    double storage[n] = {}, *x = storage;
    void *untyped = x;
    #pragma acc data copy(((double *)untyped)[0:n])
    {
        add(x, Values());
        add(x, Constant());
        Second().add_to(x);
        Second().add_term(x);
        Late().add_to(x);
        copied([=](int i) { x[i] += 64; });
        copied([=](int i) __attribute__((noinline)) { x[i] += 128; });
        made_private([=](int i) { x[i] += 256; });
        made_private(Adder{x, 512});
    }
    assert(x[0] == 1013 && x[n - 1] == 1013);

    std::vector<double> even(n), odd(n);
    #pragma acc parallel loop
    for (int i = 0; i < n; i++) (i % 2 == count ? odd : even)[i] = i;
    assert(even[2] == 2 && even[3] == 0 && odd[3] == 3);
}

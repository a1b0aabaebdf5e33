// Virtual functions, function pointers and `std::function` in kernels, on objects that the host made.
#include <cassert>
#include <fstream>
#include <functional>

struct Named { virtual int id() const { return 0; } };
struct Shape {
    virtual double area(double side) const = 0;
    virtual ~Shape() = default;
};
struct Square : Shape {
    double scale = 2;
    double area(double side) const override { return scale * side * side; }
};
struct Line : Named, virtual Shape {
    int id() const override { return 5; }
    double area(double side) const override { return id() + side; }
};
struct FromFile : Shape {
    double area(double side) const override { return std::ifstream("areas") >> side, side; }
};

static double twice(double x) { return 2 * x; }
static double negated(double x) { return -x; }
struct Rule { double (*apply)(double); };

int main(int count, char **) {
    Square square;
    Line line;
    FromFile unused;
    Shape *first = &square, *second = count > 5 ? static_cast<Shape *>(&unused) : &line;
    double (*chosen)(double) = count > 5 ? negated : twice, r[20], offset = 100;
    Rule rule = {negated};
    std::function<double(double)> shifted = [offset](double x) { return x + offset; };
    #pragma acc parallel loop copyin(square, line, rule, shifted) copyout(r)
    for (int i = 0; i < 20; i++) r[i] = (i % 2 ? first : second)->area(chosen(i)) + rule.apply(1) + shifted(0);
    assert(r[3] == 171 && r[4] == 112);
}

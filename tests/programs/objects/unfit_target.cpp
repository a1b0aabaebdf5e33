// A virtual function that cannot run on the device is named if a kernel calls it.
// expect: run line=17 word=FromFile::area
#include <fstream>

struct Shape {
    virtual double area(double side) const { return side; }
};
struct FromFile : Shape {
    double area(double side) const override { return std::ifstream("areas") >> side, side; }
};

int main() {
    FromFile file;
    Shape *shape = &file;
    double r[20];
    #pragma acc parallel loop copyin(file) copyout(r)
    for (int i = 0; i < 20; i++) r[i] = shape->area(i);
}

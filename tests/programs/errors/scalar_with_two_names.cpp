// A scalar that `kernels` takes by value cannot have a second name that the compiler does not see.
// expect: run line=5 word=variable
// devices: emu nvidia
void add(double &total, const double &step) {
    #pragma acc kernels
    for (int i = 0; i < 4; i++) total += step;
}

int main() {
    void (*volatile unseen)(double &, const double &) = add;
    double total = 0, step = 1;
    unseen(total, step);
    if (total == 4) unseen(total, total);
}

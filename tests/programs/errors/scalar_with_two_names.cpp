// A scalar that `kernels` takes by value cannot have a second name that the compiler does not see.
// expect: run line=5 word=variable
// devices: emu nvidia
void add(double &total, const double *steps) {
    #pragma acc kernels
    for (int i = 0; i < 4; i++) total += steps[i];
}

int main() {
    void (*volatile unseen)(double &, const double *) = add;
    double values[5] = {1, 1, 1, 1, 0};
    unseen(values[4], values);
    if (values[4] == 4) unseen(values[2], values);
}

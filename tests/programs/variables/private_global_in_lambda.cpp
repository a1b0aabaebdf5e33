// A lambda captures no global, so it would miss the private copy.
// expect: compile line=7 word=lambda
int counter;

int main() {
    int r[48];
    #pragma acc parallel loop private(counter) copyout(r)
    for (int i = 0; i < 48; i++) {
        counter = i;
        [] { counter++; }();
        r[i] = counter;
    }
    return r[5] != 6;
}

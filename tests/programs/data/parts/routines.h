#include <vector>

struct Samples { int count; std::vector<int> values, marks; };
extern int offset, table[8];
#pragma acc routine seq
int shifted(int i);
#pragma acc routine seq
void record(int i);
#pragma acc routine seq
void mark(Samples &samples, int i);

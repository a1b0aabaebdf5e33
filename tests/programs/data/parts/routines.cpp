#include "routines.h"

int offset, table[8];
int shifted(int i) { return i + offset; }
void record(int i) { table[i] += i; }
void mark(Samples &samples, int i) { samples.values[i]++, samples.marks[i] = i; }

// A vector that a construct reads by its name and writes through a pointer comes back, though no clause names its elements.
#include <cassert>
#include <vector>

struct Owner { double weight; std::vector<double> values; };

int main()
{
    const int n = 50;
    Owner owner{1, std::vector<double>(n, 2)};
    std::vector<double> *alias = &owner.values;
    #pragma acc enter data create(owner.values)
    #pragma acc update device(owner.values)
    #pragma acc kernels loop default(present)
    for (int i = 0; i < n; i++) (*alias)[i] = owner.values[i] + i;
    #pragma acc update self(owner.values)
    #pragma acc exit data delete(owner.values)
    for (int i = 0; i < n; i++) assert(owner.values[i] == 2 + i);
}

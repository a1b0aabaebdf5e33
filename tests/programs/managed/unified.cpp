// Under `requires unified_shared_memory`, kernels follow any pointer: to the heap, the stack or a global.
// flags: -mp=gpu -acc
// devices: emu multicore host
// unchecked: the checker keeps separate copies of locals and globals
#include <cassert>
#include <omp.h>
#include <vector>
#pragma omp requires unified_shared_memory

static int counter[2];
struct Node { int *value; Node *next; };

__attribute__((noinline)) static void count(int by) { counter[1] += by; }

int main() {
    int local = 1;
    std::vector<int> heap(1, 2);
    Node last{counter, nullptr}, middle{heap.data(), &last}, *first = new Node{&local, &middle};
#pragma omp target map(to: last)
    for (Node *node = first; node; node = node->next) {
        count(*node->value);
        *node->value += 10;
    }
    assert(local == 11 && heap[0] == 12 && counter[0] == 10 && counter[1] == 3);
    assert(omp_target_is_accessible(&local, sizeof local, omp_get_default_device()));

    int sizes[2] = {0, 0}, a[8] = {};
#pragma acc kernels
    {
        for (int i = 0; i < 2; i++) sizes[i] = 4 * (i + 1);
        for (int i = 0; i < sizes[1]; i++) a[i] = i;
    }
    assert(a[7] == 7);
    delete first;
}

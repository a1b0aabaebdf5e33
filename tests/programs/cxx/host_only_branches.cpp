// The branch that only the host takes may hold what device code cannot.
#include <cassert>
#include <string>

static thread_local int calls;

static int twice(int x) {
    if (!__builtin_is_device_code()) return calls += x < 0, std::stoi(std::to_string(2 * x));
    return 2 * x;
}

int main() {
    int sum = 0;
    #pragma acc parallel loop reduction(+:sum)
    for (int i = 0; i < 10; i++) sum += twice(i);
    assert(sum == 90 && twice(-1) == -2 && calls == 1);
}

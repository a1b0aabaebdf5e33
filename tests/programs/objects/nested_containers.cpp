// Containers map themselves at any depth, and only as far as the construct follows them.
// flags: -std=c++20
// info: Generating implicit copyin(in[:])
#include <array>
#include <cassert>
#include <memory>
#include <span>
#include <string>
#include <valarray>
#include <vector>

struct Material { double density; std::vector<double> table; };
struct Cell { std::string name; std::vector<int> neighbours, unused; std::unique_ptr<Material> material; };
struct Tree { int value; std::vector<Tree> children; };

struct Mesh {
    std::vector<Cell> cells;
    std::array<std::vector<double>, 2> fields;
    void step(int from) {
#pragma acc parallel loop
        for (size_t i = 0; i < cells.size(); i++) {
            double sum = cells[i].material ? cells[i].material->table.back() : 0;
            for (int k : cells[i].neighbours) sum += fields[from][k];
            fields[1 - from][i] = sum;
        }
    }
};

static int total(const Tree &tree) {
    int sum = tree.value;
    for (const Tree &child : tree.children) sum += total(child);
    return sum;
}

template <class F> void each(int n, F f) {
#pragma acc parallel loop
    for (int i = 0; i < n; i++) f(i);
}

int main() {
    std::vector<std::vector<std::vector<float>>> cube(3, std::vector<std::vector<float>>(40, std::vector<float>(5, 1)));
    cube[1][2].clear();
#pragma acc parallel loop collapse(2)
    for (int k = 0; k < 3; k++)
        for (int j = 0; j < 40; j++)
            for (float &x : cube[k][j]) x += k * j;
    assert(cube[2][39][4] == 79 && cube[1][2].empty());

    Mesh mesh{std::vector<Cell>(100), {std::vector<double>(100, 1), std::vector<double>(100)}};
    for (int i = 0; i < 100; i++) mesh.cells[i].neighbours = {i, (i + 1) % 100};
    mesh.cells[9].material.reset(new Material{1, {5, 10}});
    mesh.step(0), mesh.step(1);
    assert(mesh.fields[0][9] == 24 && mesh.fields[0][8] == 14 && mesh.fields[0][50] == 4);

    Tree tree{1, {{2, {{3, {}}}}, {4, {}}}};
    int sum = 0;
#pragma acc serial copy(sum)
    sum = total(tree);
    assert(sum == 10);

    std::vector<int> order{3, 1, 2, 0};
    double plain[4] = {10, 11, 12, 13};
    std::span<const double> in(plain);
    auto out = std::make_unique<double[]>(4);
    std::valarray<double> scale(2.0, 4);
#pragma acc parallel loop
    for (size_t i = 0; i < in.size(); i++) out[i] = in[order[i]] * scale[i];
    assert(out[0] == 26 && out[3] == 20);

    each(4, [=, to = out.get()](int i) { to[i] = in[order[i]] + order.size(); });
    assert(out[0] == 17);
    each(40, [&](int j) { cube[0][j][0] = order.back() + j; });
    assert(cube[0][39][0] == 39);
}

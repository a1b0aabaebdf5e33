// The lambda would pass on the host's address.
// expect: compile line=12 word=lambda
struct Grid {
    double *v;
};
void send(double *);

void send_one(Grid *grids, int k) {
    #pragma acc host_data use_device(grids[k].v)
    {
        auto action = [&] {
            send(grids[k].v);
        };
        action();
    }
}

int main() {}

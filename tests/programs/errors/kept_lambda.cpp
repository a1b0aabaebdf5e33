// On the host this lambda must look up the device's address, and on the device it must not.
// expect: compile line=10 word=inlined
double table[8];
void send(const double *);

void send_first(double *out) {
    #pragma acc host_data use_device(table)
    {
        auto address = [](int i) __attribute__((noinline)) {
            return table + i;
        };
        send(address(0));
        #pragma acc parallel loop copyout(out[0:8])
        for (int i = 0; i < 8; i++) out[i] = *address(i);
    }
}

int main() {}

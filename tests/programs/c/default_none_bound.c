// expect: warning line=7 word=count
int main(int argc, char **argv)
{
    int a[100], count = 99 + argc;
    (void)argv;

#pragma acc parallel loop default(none) copyout(a)
    for (int i = 0; i < count; i++) a[i] = i * argc;
    return a[99] != 99;
}

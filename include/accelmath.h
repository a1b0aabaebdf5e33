/* NVIDIA's compilers once declared the maths functions of device code here. Kernels call those of math.h. */
#include <math.h>
#include <stdlib.h>

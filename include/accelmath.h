/* NVIDIA's compilers once declared the maths functions of device code here. Kernels call those of math.h. */
#ifdef __cplusplus
/* Unlike math.h, this leaves a program free to define `round(float)` and the other overloads. */
#include <cmath>
#else
#include <math.h>
#endif
#include <stdlib.h>

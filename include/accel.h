/* An older name of openacc.h, which NVIDIA's compilers keep. */
#include <openacc.h>

/* Where older toolkits have it. */
#include "nvtx3/nvToolsExt.h"

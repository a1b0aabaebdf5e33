/* The plain ranges of NVTX, for a machine that lacks NVIDIA's own header. The link step supplies the functions. */
#ifndef GANGWAY_NVTOOLSEXT_H
#define GANGWAY_NVTOOLSEXT_H

#ifdef __cplusplus
extern "C" {
#endif

int nvtxRangePushA(const char *message);
int nvtxRangePop(void);
#define nvtxRangePush nvtxRangePushA

#ifdef __cplusplus
}
#endif
#endif

/* The OpenACC 3.4 runtime API, for C and C++. */
#ifndef GANGWAY_OPENACC_H
#define GANGWAY_OPENACC_H

#include <stddef.h>

#ifdef __cplusplus
#define GW_NOTHROW __attribute__((__nothrow__))
extern "C" {
#else
#define GW_NOTHROW
#endif

typedef enum acc_device_t {
    acc_device_none = 0,
    acc_device_default = 1,
    acc_device_host = 2,
    acc_device_not_host = 3,
    acc_device_nvidia = 4,
    acc_device_radeon = 5, /* Known by name only: there are never any. */
    acc_device_multicore = 6,
    acc_device_emu = 7,
    acc_device_current = 10
} acc_device_t;

typedef enum acc_device_property_t {
    acc_property_memory = 1,
    acc_property_free_memory = 2,
    acc_property_shared_memory_support = 3,
    acc_property_name = 0x10001,
    acc_property_vendor = 0x10002,
    acc_property_driver = 0x10003
} acc_device_property_t;

enum { acc_async_noval = -1, acc_async_sync = -2, acc_async_default = -3 };

/* Devices */
int acc_get_num_devices(acc_device_t dev_type) GW_NOTHROW;
void acc_set_device_type(acc_device_t dev_type) GW_NOTHROW;
acc_device_t acc_get_device_type(void) GW_NOTHROW;
void acc_set_device_num(int dev_num, acc_device_t dev_type) GW_NOTHROW;
int acc_get_device_num(acc_device_t dev_type) GW_NOTHROW;
size_t acc_get_property(int dev_num, acc_device_t dev_type, acc_device_property_t property) GW_NOTHROW;
const char *acc_get_property_string(int dev_num, acc_device_t dev_type, acc_device_property_t property) GW_NOTHROW;
void acc_init(acc_device_t dev_type) GW_NOTHROW;
void acc_init_device(int dev_num, acc_device_t dev_type) GW_NOTHROW;
void acc_shutdown(acc_device_t dev_type) GW_NOTHROW;
void acc_shutdown_device(int dev_num, acc_device_t dev_type) GW_NOTHROW;
int acc_on_device(acc_device_t dev_type) GW_NOTHROW;

/* Queues */
int acc_async_test(int wait_arg) GW_NOTHROW;
int acc_async_test_device(int wait_arg, int dev_num) GW_NOTHROW;
int acc_async_test_all(void) GW_NOTHROW;
int acc_async_test_all_device(int dev_num) GW_NOTHROW;
void acc_wait(int wait_arg) GW_NOTHROW;
void acc_wait_device(int wait_arg, int dev_num) GW_NOTHROW;
void acc_wait_async(int wait_arg, int async_arg) GW_NOTHROW;
void acc_wait_device_async(int wait_arg, int async_arg, int dev_num) GW_NOTHROW;
void acc_wait_all(void) GW_NOTHROW;
void acc_wait_all_device(int dev_num) GW_NOTHROW;
void acc_wait_all_async(int async_arg) GW_NOTHROW;
void acc_wait_all_device_async(int async_arg, int dev_num) GW_NOTHROW;
int acc_wait_any(int count, int wait_arg[]) GW_NOTHROW;
int acc_wait_any_device(int count, int wait_arg[], int dev_num) GW_NOTHROW;
int acc_get_default_async(void) GW_NOTHROW;
void acc_set_default_async(int async_arg) GW_NOTHROW;

/* Device memory */
void *acc_malloc(size_t bytes) GW_NOTHROW;
void acc_free(void *data_dev) GW_NOTHROW;
void acc_map_data(void *data_arg, void *data_dev, size_t bytes) GW_NOTHROW;
void acc_unmap_data(void *data_arg) GW_NOTHROW;
void *acc_deviceptr(void *data_arg) GW_NOTHROW;
void *acc_hostptr(void *data_dev) GW_NOTHROW;
int acc_is_present(void *data_arg, size_t bytes) GW_NOTHROW;

/* The data directives as calls */
void *acc_copyin(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_copyin_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void *acc_create(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_create_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void acc_copyout(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_copyout_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void acc_copyout_finalize(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_copyout_finalize_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void acc_delete(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_delete_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void acc_delete_finalize(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_delete_finalize_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void acc_update_device(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_update_device_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;
void acc_update_self(void *data_arg, size_t bytes) GW_NOTHROW;
void acc_update_self_async(void *data_arg, size_t bytes, int async_arg) GW_NOTHROW;

/* These take the address of a pointer. The standard says `void **`, to which no other `T **` converts. */
void acc_attach(void *ptr_addr) GW_NOTHROW;
void acc_attach_async(void *ptr_addr, int async_arg) GW_NOTHROW;
void acc_detach(void *ptr_addr) GW_NOTHROW;
void acc_detach_async(void *ptr_addr, int async_arg) GW_NOTHROW;
void acc_detach_finalize(void *ptr_addr) GW_NOTHROW;
void acc_detach_finalize_async(void *ptr_addr, int async_arg) GW_NOTHROW;

/* Copies by address */
void acc_memcpy_to_device(void *data_dev_dest, const void *data_host_src, size_t bytes) GW_NOTHROW;
void acc_memcpy_to_device_async(void *data_dev_dest, const void *data_host_src, size_t bytes, int async_arg) GW_NOTHROW;
void acc_memcpy_from_device(void *data_host_dest, const void *data_dev_src, size_t bytes) GW_NOTHROW;
void acc_memcpy_from_device_async(void *data_host_dest, const void *data_dev_src, size_t bytes,
                                  int async_arg) GW_NOTHROW;
void acc_memcpy_device(void *data_dev_dest, const void *data_dev_src, size_t bytes) GW_NOTHROW;
void acc_memcpy_device_async(void *data_dev_dest, const void *data_dev_src, size_t bytes, int async_arg) GW_NOTHROW;
void acc_memcpy_d2d(void *data_arg_dest, void *data_arg_src, size_t bytes, int dev_num_dest,
                    int dev_num_src) GW_NOTHROW;
void acc_memcpy_d2d_async(void *data_arg_dest, void *data_arg_src, size_t bytes, int dev_num_dest, int dev_num_src,
                          int async_arg_src) GW_NOTHROW;

/* CUDA interoperation */
void *acc_get_current_cuda_device(void) GW_NOTHROW;
void *acc_get_current_cuda_context(void) GW_NOTHROW;
void *acc_get_cuda_stream(int async_arg) GW_NOTHROW;
int acc_set_cuda_stream(int async_arg, void *stream) GW_NOTHROW;

/* Spellings from earlier versions of the standard */
void acc_async_wait(int wait_arg) GW_NOTHROW;
void acc_async_wait_all(void) GW_NOTHROW;
void *acc_pcopyin(void *data_arg, size_t bytes) GW_NOTHROW;
void *acc_present_or_copyin(void *data_arg, size_t bytes) GW_NOTHROW;
void *acc_pcreate(void *data_arg, size_t bytes) GW_NOTHROW;
void *acc_present_or_create(void *data_arg, size_t bytes) GW_NOTHROW;

/* NVIDIA's extensions: the current device's memory, and a routine to call before a failure ends the program */
size_t acc_get_memory(void) GW_NOTHROW;
size_t acc_get_free_memory(void) GW_NOTHROW;
size_t acc_bytesalloc(void) GW_NOTHROW;
void acc_present_dump(void) GW_NOTHROW;
void acc_clear_freelists(void) GW_NOTHROW;
void acc_set_error_routine(void (*routine)(char *message)) GW_NOTHROW;

/* NVIDIA's extensions: where a lane of a kernel is running. An axis is 1, 2 or 3. */
int __pgi_gangidx(void);
int __pgi_workeridx(void);
int __pgi_vectoridx(void);
int __pgi_blockidx(int axis);
int __pgi_threadidx(int axis);

#ifdef __cplusplus
/* Libraries written for nvc++ print in device code with no other header. */
int (printf)(const char *__restrict, ...);
}

#include <gangway_atomics.h>

/* Programs keep device types in `int` variables, which C++ does not convert back. */
extern "C++" {
inline int acc_get_num_devices(int dev_type) { return acc_get_num_devices(acc_device_t(dev_type)); }
inline void acc_set_device_type(int dev_type) { acc_set_device_type(acc_device_t(dev_type)); }
inline void acc_set_device_num(int dev_num, int dev_type) { acc_set_device_num(dev_num, acc_device_t(dev_type)); }
inline int acc_get_device_num(int dev_type) { return acc_get_device_num(acc_device_t(dev_type)); }
inline void acc_init(int dev_type) { acc_init(acc_device_t(dev_type)); }
inline void acc_shutdown(int dev_type) { acc_shutdown(acc_device_t(dev_type)); }
inline int acc_on_device(int dev_type) { return acc_on_device(acc_device_t(dev_type)); }
}
#endif

#undef GW_NOTHROW
#endif

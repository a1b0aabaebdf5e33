! What codes written for nvfortran expect: its flags, __PGI, accel_lib, omp_lib.h, and device numbers that count round.
! flags: -mp -Mr8intrinsics -Mcray=pointer -Mpcast -Minit-real=snan -Munixlogical -gpu=gvmode,math_uniform,stacklimit:9,lto
program nvidia_extensions
  use accel_lib
  implicit none
  include 'omp_lib.h'
  integer :: devices
#ifndef __PGI
  error stop 'macro'
#endif
  if (omp_get_max_threads() < 1) error stop 'omp_lib.h'
  devices = acc_get_num_devices(acc_get_device_type())
  !$acc set device_num(3 * devices)
  if (acc_get_device_num(acc_get_device_type()) /= 0) error stop 'device number'
end program

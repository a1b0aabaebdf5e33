! What codes written for nvfortran expect: its flags, macros and routines, accel_lib, omp_lib.h, Cray pointers
! that the host has set, device numbers that count round, and lines that a backslash joins.
! flags: -mp -Mr8intrinsics -Mcray=pointer -Mpcast -Minit-real=snan -Munixlogical -gpu=gvmode,math_uniform,stacklimit:9,lto
! flags: -gpu=zeroinit
! no-info: incomplete
program nvidia_extensions
  use accel_lib
  implicit none
  include 'omp_lib.h'
  integer :: devices, i
  real(8) :: stack(40, 3), total
#if !defined(__PGI) || !defined(__NVCOMPILER_OPENACC_GPU) || _OPENMP != 202011
  error stop 'macro'
#endif
  if (omp_get_max_threads() < 1) error stop 'omp_lib.h'
  devices = acc_get_num_devices(acc_get_device_type())
  !$acc set device_num(3 * devices)
  if (acc_get_device_num(acc_get_device_type()) /= 0) error stop 'device number'

  stack = 0
  !$acc enter data create(stack)
  if (acc_get_device_type() /= acc_device_host .and. acc_bytesalloc() /= 8 * size(stack)) error stop 'bytes'
  call acc_present_dump()
\
  call use_stack(\
40)

  total = 0
  !$acc parallel loop reduction(+:total)
  do i = 1, 40
    total = total + stack(i, 1) + stack(i, 2) + stack(i, 3)
  end do
  !$acc exit data delete(stack)
  if (total /= 3 * 820) error stop 'stack'
  call acc_clear_freelists()
  if (acc_get_free_memory() <= 0 .or. acc_get_free_memory() > acc_get_memory()) error stop 'memory'
contains
  subroutine use_stack(n)
    integer :: n, i
    real(8) :: first(n), second(0:*)
    pointer (to_first, first), (to_second, second)
    to_first = loc(stack(1, 2))
    to_second = to_first + 8 * n
    !$acc parallel loop present(first)
    do i = 1, n
      first(i) = i
      second(i - 1) = 2 * first(i)
    end do
  end subroutine
end program

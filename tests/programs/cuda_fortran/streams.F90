! `-cuda` with `!@cuf` lines; `cudafor`; and `!$cuf kernel do` on streams that OpenACC's queues share.
! flags: -cuda
program streams
  !@cuf use cudafor
  use openacc
  implicit none
  integer, parameter :: n = 64
  real, allocatable :: a(:, :), h(:, :)
  !@cuf attributes(device) :: a
  !@cuf attributes(pinned) :: h
  real, device, pointer :: raw(:)
  real, device :: least
  real :: total, most, time, back(n)
  integer(cuda_stream_kind) :: stream(2)
  integer :: i, j, devices
  type(cudaEvent) :: start, done
  type(cudaDeviceProp) :: properties
  type(c_devptr) :: block
#ifndef _CUDA
  error stop 1
#endif
  call check(cudaGetDeviceCount(devices))
  call check(cudaSetDevice(0))
  call check(cudaGetDeviceProperties(properties, 0))
  if (properties%warpSize /= 32 .or. properties%maxThreadsDim(3) /= 64 .or. len_trim(properties%name) == 0) error stop 2
  if (cudaGetErrorString(cudaSetDevice(devices)) /= 'invalid device ordinal') error stop 3

  allocate(a(n, 2), h(n, 2))
  h = reshape([(i, i = 1, 2 * n)], [n, 2])
  call check(cudaEventCreate(start) + cudaEventCreate(done))
  call check(cudaEventRecord(start, 0))
  call check(cudaStreamCreate(stream(1)) + cudaStreamCreateWithFlags(stream(2), cudaStreamNonBlocking))
  call check(cudaMemcpyAsync(a, h, size(h), stream(1)))
  call check(cudaEventRecord(done, stream(1)))
  call check(cudaStreamWaitEvent(stream(2), done, 0))
  !$cuf kernel do <<<*, 32, 0, stream(2)>>>
  do i = 1, n
    a(i, 2) = -a(i, 2)
  end do
  call check(cudaMemcpyAsync(h(1, 2), a(1, 2), n, cudaMemcpyDeviceToHost, stream(2)))
  call check(cudaStreamSynchronize(stream(2)))
  call check(cudaEventSynchronize(done))
  call check(cudaEventElapsedTime(time, start, done))
  if (h(n, 2) /= -2 * n .or. time < 0) error stop 4

  !$acc parallel loop async(3)
  do i = 1, n
    a(i, 1) = 1
  end do
  total = 0; most = -huge(most); least = 0
  !$cuf kernel do(2) <<<(*, *), (32, 4), stream=acc_get_cuda_stream(3)>>> &
  !$cuf reduce(max:most)
  do j = 1, 2
    do i = 1, n
      total = total + a(i, j)
      if (a(i, j) > most) most = a(i, j)
      least = min(a(i, j), least)
    end do
  end do
  time = least
  if (total /= n + sum(h(:, 2)) .or. most /= 1 .or. time /= -2 * n) error stop 5

  call check(cudaMalloc(block, 4 * n))
  call c_f_pointer(block, raw, [n])
  call check(cudaMemsetAsync(raw, 2.5, n, stream(1)))
  call check(cudaMemcpy(block, c_devloc(a), 8))
  call check(cudaMemcpy2D(raw(5), 2, a(1, 2), 3, 1, 2))
  back = raw
  if (any(back(:8) /= [1.0, 1.0, 2.5, 2.5, -n - 1.0, 2.5, -n - 4.0, 2.5])) error stop 6
  call acc_map_data(back, raw, 4 * n)
  !$acc serial
  back(3) = 9
  !$acc end serial
  call acc_unmap_data(back)
  time = raw(3)
  if (time /= 9) error stop 7
  call check(cudaFree(block%cptr) + cudaMalloc(raw, 3))
  raw = 2
  i = 3
  if (i) call check(nint(sum(raw)) - 6)
  call check(cudaFree(raw) + cudaStreamDestroy(stream(1)) + cudaEventDestroy(done))
contains
  subroutine check(status)
    integer, intent(in) :: status
    if (status /= cudaSuccess) error stop cudaGetErrorString(status)
  end subroutine
end program

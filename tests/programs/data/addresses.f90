! An address is the device's inside `host_data` and compute constructs and the host's outside, wherever it was first taken.
! flags: -mp=gpu
module m
  use iso_c_binding
  use openacc
  implicit none
  real(8), target :: global(10)
contains
  subroutine check(x, y)
    real(8), target :: x(10), y(:)
    real(8), target :: local(10)
    type(c_ptr) :: raw
    integer(8) :: host(4), device(4), again(4), inside(4)
    !$acc data create(x, y, local, global)
    host = [transfer(c_loc(x), 0_8), loc(y(2)), loc(local), loc(global(3))]
    !$acc host_data use_device(x, y, local, global)
    device = [transfer(c_loc(x), 0_8), loc(y(2)), loc(local), loc(global(3))]
    !$acc end host_data
    again = [transfer(c_loc(x), 0_8), loc(y(2)), loc(local), loc(global(3))]
    !$acc serial
    inside(1) = loc(x)
    inside(2) = loc(y(2))
    inside(3) = loc(local)
    inside(4) = loc(global(3))
    !$acc end serial
    if (any(again /= host) .or. any(inside /= device)) error stop 1
    if (acc_get_device_type() /= acc_device_host .and. any(device == host)) error stop 2
    raw = c_loc(x)
    !$omp target data use_device_ptr(raw)
    if (transfer(raw, 0_8) /= device(1)) error stop 3
    !$omp end target data
    if (transfer(raw, 0_8) /= host(1)) error stop 4
    !$acc end data
  end subroutine
end module

program main
  use m
  real(8), target :: x(10), y(10)
  call check(x, y)
end program

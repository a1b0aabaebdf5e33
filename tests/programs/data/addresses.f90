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
    real(8), pointer :: view(:)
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
    call c_f_pointer(transfer(device(1), raw), view, [10])
    !$acc kernels
    view = 6
    !$acc end kernels
    !$acc update self(x)
    if (any(x /= 6)) error stop 6
    !$acc end data
  end subroutine

  subroutine check_elements(k)
    type halo
      real(8), allocatable :: buffer(:, :)
      real(8) :: corner(4)
    end type
    type(halo), allocatable, target :: sides(:)
    integer :: k
    integer(8) :: device(3), inside(2)
    allocate (sides(3))
    allocate (sides(k)%buffer(4, 3), sides(1)%buffer(1, 1))
    call enter(sides(k)%buffer, 12, inside(1))
    call enter(sides(k)%corner, 4, inside(2))
    !$acc host_data use_device(sides(k)%buffer, sides(k)%corner)
    device = [loc(sides(k)%buffer(1, 2)), loc(sides(k)%corner), loc(sides(k - 1)%buffer)]
    !$acc end host_data
    if (any(device /= [inside(1) + 32, inside(2), loc(sides(1)%buffer)])) error stop 5
    !$acc exit data delete(sides(k)%buffer, sides(k)%corner)
  end subroutine

  subroutine enter(x, n, address)
    integer :: n
    real(8) :: x(n)
    integer(8) :: address
    !$acc enter data create(x)
    !$acc host_data use_device(x)
    address = loc(x)
    !$acc end host_data
  end subroutine
end module

program main
  use m
  real(8), target :: x(10), y(10)
  call check(x, y)
  call check_elements(2)
end program

! `associate` in a construct names what is outside it, and `use_device` finds a component of a polymorphic argument.
module m
  use openacc
  implicit none
  type owner
    real(8) :: before, v, w(4)
  end type
contains
  subroutine work(g, plain, v)
    class(owner), target :: g
    type(owner) :: plain
    integer :: v(0:, :), i
    integer(8) :: device
    g%v = 1
    plain%v = 1
    v(1, 1) = 0
    !$acc parallel loop
    do i = 1, 2
      associate (p => g%v, r => plain%v, q => v)
        if (i == 1) p = p + 1
        if (i == 2) r = r + 2
        q(1, i) = 3
      end associate
    end do
    if (g%v /= 2 .or. plain%v /= 3 .or. v(1, 2) /= 3) error stop 1
    !$acc data create(g%w)
    !$acc host_data use_device(g%w)
    device = loc(g%w)
    !$acc end host_data
    if (acc_get_device_type() /= acc_device_host .eqv. device == loc(g%w)) error stop 2
    !$acc end data
  end subroutine
end module

program main
  use m
  type(owner) :: a, b
  integer :: v(2, 4)
  call work(a, b, v(:, ::2))
end program

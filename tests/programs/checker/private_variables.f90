! Faults in the private variables of a construct and of a routine that it inlines.
! expect: check line=32 word=private copy of `total`
! expect: check line=36 word=private copy of `state`
! expect: check line=42 word=private copy of `factor`
! expect: check line=47 word=writes outside its own `work`
! expect: check line=52 word=each iteration replaces `mass`
module columns
  implicit none
  type cell
    real(8) :: density, energy
  end type
contains
  real(8) function flux(x)
    !$acc routine seq
    real(8), intent(in) :: x
    real(8) :: total
    integer :: k
    do k = 1, int(x)
      total = total + k * x
    end do
    flux = total
  end function

  subroutine step(a, n, levels)
    integer, intent(in) :: n, levels
    real(8) :: a(n), out(n), work(levels), factor, mass
    type(cell) :: state
    integer :: i, k
    state = cell(1, 2); factor = 3; mass = 0
    !$acc parallel loop
    do i = 1, n
      out(i) = flux(a(i))
    end do
    !$acc parallel loop private(state)
    do i = 1, n
      state%density = a(i); out(i) = state%density * state%energy
    end do
    !$acc parallel private(factor)
    !$acc loop
    do i = 1, n
      if (levels > 9) factor = a(i)
      out(i) = a(i) * factor
    end do
    !$acc end parallel
    !$acc parallel loop private(work)
    do i = 1, n
      do k = 1, levels + 1; work(k) = a(i) * k; end do
      out(i) = sum(work)
    end do
    !$acc parallel loop reduction(+:mass)
    do i = 1, n
      mass = 0
      do k = 1, levels; mass = mass + a(i) * k; end do
    end do
    print *, mass, out(1)
  end subroutine
end module

program private_variables
  use columns
  real(8) :: a(40) = 2
  call step(a, 40, 5)
end program

! Names that a block gives to data: two associate names that are spelt alike, `select rank` and `select type`, and the
! variables that one internal procedure hands on to another.
module scoped
  type :: base
    real(8), allocatable :: u(:)
  end type
  type, extends(base) :: extension
    real(8), allocatable :: v(:)
  end type
contains
  subroutine double_both(short, long, m, n)
    real(8) :: short(m), long(n)
    associate (twice => 2 * short)
      !$acc kernels
      short = twice
      !$acc end kernels
    end associate
    associate (twice => 2 * long)
      !$acc kernels
      long = twice
      !$acc end kernels
    end associate
  end subroutine

  subroutine negate(a)
    real(8), contiguous :: a(..)
    select rank (a)
    rank (1)
      !$acc kernels
      a = -a
      !$acc end kernels
    rank (2)
      !$acc kernels
      a = -a
      !$acc end kernels
    end select
  end subroutine

  subroutine accumulate(to, from)
    class(base) :: to
    class(*) :: from
    select type (to)
    class is (extension)
      select type (from)
      type is (extension)
        !$acc parallel loop
        do i = 1, 4
          to%v(i) = to%v(i) + from%v(i)
        end do
      end select
    end select
  end subroutine

  subroutine fill(a, n, text)
    real(8) :: a(:), work(0:n), total
    character(*) :: text
    work = 2
    total = 0
    call run
    a(1) = total
  contains
    subroutine run
      !$acc parallel loop reduction(+:total)
      do i = 1, n
        call visit(i)
      end do
    end subroutine

    subroutine visit(k)
      a(k) = work(k - 1) + index(text, 'c')
      total = total + a(k)
    end subroutine
  end subroutine
end module

program main
  use scoped
  real(8) :: a(2) = 1, b(4, 5) = 3
  type(extension) :: x, y
  call double_both(a, b, 2, 20)
  call negate(a)
  call negate(b)
  if (any(a /= -2) .or. any(b /= -6)) error stop 1
  allocate (x%u(4), x%v(4), y%u(4), y%v(4), source=1d0)
  call accumulate(x, y)
  if (any(x%v /= 2)) error stop 2
  call fill(b(2, :), 5, 'abc')
  if (any(b(2, :) /= [25, 5, 5, 5, 5])) error stop 3
end program

module shapes
  implicit none
  type, abstract :: shape
    real(8) :: scale = 1
  contains
    procedure(measure), deferred :: area
  end type
  abstract interface
    real(8) function measure(self, side)
      import
      class(shape), intent(in) :: self
      real(8), intent(in) :: side
    end function
    real(8) function curve(x)
      real(8), intent(in) :: x
    end function
  end interface
contains
  ! This file knows no extension and no curve.
  subroutine tabulate(any_shape, f, r)
    class(shape), intent(in) :: any_shape
    procedure(curve) :: f
    real(8), intent(out) :: r(:)
    integer :: i
    !$acc parallel loop copyin(any_shape)
    do i = 1, size(r)
      r(i) = any_shape%area(f(real(i, 8)))
    end do
  end subroutine
end module

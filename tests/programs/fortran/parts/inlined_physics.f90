module inlined_constants
  implicit none
  real(8) :: gravity
  real(8), allocatable :: weights(:)
  real(8), parameter :: table(3) = [1d0, 2d0, 4d0]
  !$acc declare create(gravity, weights)
contains
  subroutine set_constants(levels)
    integer, intent(in) :: levels
    integer :: k
    gravity = 3
    weights = [(k, k = 1, levels)]
    !$acc update device(gravity, weights)
    ! Kernels must still see the device's value.
    gravity = -1
  end subroutine

  pure real(8) function load(x, k)
    !$acc routine seq
    real(8), intent(in) :: x
    integer, intent(in) :: k
    load = gravity * x + weights(k) * table(mod(k, 3) + 1)
  end function
end module

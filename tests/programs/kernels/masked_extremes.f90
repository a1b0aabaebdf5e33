! `maxval` and `minval` under a mask are parallel, and give what the host does, also when nothing is chosen.
! no-info: Loop is sequential
program masked_extremes
  use ieee_arithmetic
  implicit none
  integer, parameter :: n = 301, m = 7
  real(8) :: a(n, m)
  logical :: chosen(n, m)
  integer :: i

  a = reshape([(mod(i * 37, 1009) - 500, i = 1, n * m)], [n, m])
  a(1, 1) = ieee_value(a(1, 1), ieee_quiet_nan)
  a(9, 3) = ieee_value(a(1, 1), ieee_negative_inf)
  chosen = reshape([(mod(i, 5) == 1, i = 1, n * m)], [n, m])
  call check(a, chosen)
  call check(a(2:n:3, :), chosen(2:n:3, :))
  call check(a(:, 1:0), chosen(:, 1:0))
  chosen = .false.
  call check(a, chosen)
  chosen(9, 3) = .true.
  ! Only one row finds an element, while the lanes of the others ask whether any has.
  do i = 1, 30
    call check(a, chosen)
  end do
contains
  subroutine check(a, chosen)
    real(8), intent(in) :: a(:, :)
    logical, intent(in) :: chosen(:, :)
    real(8) :: most, least
    real :: least_positive
    integer :: most_whole

    !$acc kernels
    most = maxval(a, mask=chosen)
    least = minval(a, chosen)
    least_positive = minval(real(a) / 4, a > 0)
    most_whole = maxval(int(max(a, -9d0)), chosen .and. a == a)
    !$acc end kernels
    if (most /= maxval(a, mask=chosen) .or. least /= minval(a, chosen)) error stop 1
    if (least_positive /= minval(real(a) / 4, a > 0)) error stop 2
    if (most_whole /= maxval(int(max(a, -9d0)), chosen .and. a == a)) error stop 3
  end subroutine
end program

! `maxval` of an expression is one kernel with no temporary, for any shape, the empty ones included.
! count: launch=10
! info: Loop fused with that of line 41
program extremes_of_expressions
  use ieee_arithmetic
  implicit none
  real(8) :: a(130, 21), b(130, 21), by_column(21), found
  integer :: i

  a = reshape([(mod(i * 37, 1009) - 500, i = 1, size(a))], shape(a))
  b = reshape([(mod(i * 11, 97), i = 1, size(b))], shape(b))
  a(1, :) = ieee_value(found, ieee_quiet_nan)
  call check(a, b)
  call check(a(2:130:3, :), b(129:1:-3, :))
  call check(a(:, 1:0), b(:, 1:0))
  call check(a(1:0, :), b(1:0, :))

  !$acc kernels
  found = minval(a * b)
  !$acc end kernels
  if (found /= minval(a * b)) error stop 1

  !$acc kernels
  do i = 1, 21
    by_column(i) = maxval(a(:, i))
  end do
  !$acc end kernels
  if (any(by_column /= maxval(a, 1))) error stop 2
contains
  subroutine check(a, b)
    real(8), intent(in) :: a(:, :), b(:, :)
    real(8) :: change
    integer :: last

    last = size(a, 1) - 1
    !$acc kernels
    change = maxval(abs(a - b))
    !$acc end kernels
    if (change /= maxval(abs(a - b))) error stop 3
    !$acc kernels
    change = minval(a(2:last, :) + b(1:last - 1, :))
    !$acc end kernels
    if (change /= minval(a(2:last, :) + b(1:last - 1, :))) error stop 4
  end subroutine
end program

! `maxval`, `minval` and a comparison pass over NaNs, however the loop is vectorised. Of nothing but NaNs,
! `maxval`, `minval` and `max` give a NaN.
! flags: -O2
program extremes_among_nans
  use ieee_arithmetic
  implicit none
  integer, parameter :: n = 30000
  real(8) :: a(n), most, least, largest, found
  integer :: i

  a = [(1 + mod(i, 7), i = 1, n)]
  a(1::37) = ieee_value(most, ieee_quiet_nan)
  a(n-50:) = a(1)
  a(100) = 99
  a(200) = -150
  found = 0
  !$acc kernels
  most = maxval(a)
  least = minval(a)
  largest = maxval(abs(a))
  do i = 1, n
    if (a(i) > found) found = a(i)
  end do
  !$acc end kernels
  if (any([most, least, largest, found] /= [99, -150, 150, 99])) error stop 1

  a = a(1)
  found = 0
  !$acc kernels
  most = maxval(abs(a))
  least = minval(a, mask=a /= 5)
  largest = maxval(a, mask=a == 5)
  !$acc end kernels
  !$acc parallel loop reduction(max:found)
  do i = 1, n
    found = max(found, abs(a(i)))
  end do
  if (.not. all(ieee_is_nan([most, least, found])) .or. largest /= -huge(a)) error stop 2

  a = ieee_value(most, ieee_negative_inf)
  !$acc kernels
  most = maxval(a)
  !$acc end kernels
  if (most /= a(1)) error stop 3
end program

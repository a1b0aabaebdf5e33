! `maxval`, `minval` and a comparison pass over NaNs, however the loop is vectorised.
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
end program

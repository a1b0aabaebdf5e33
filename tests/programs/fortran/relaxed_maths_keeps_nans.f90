! -Ofast keeps the tests for NaNs and infinities.
! flags: -Ofast
program relaxed_maths_keeps_nans
  use ieee_arithmetic
  implicit none
  real(8) :: a(64)
  character(7) :: text = 'NaN Inf'
  integer :: i, nans, infinities
  a = 1
  read (text, *) a(5), a(9)
  nans = 0
  infinities = 0
  !$acc parallel loop reduction(+: nans, infinities)
  do i = 1, 64
    if (a(i) /= a(i)) nans = nans + 1
    if (a(i) > huge(a)) infinities = infinities + 1
  end do
  if (nans /= 1 .or. infinities /= 1) error stop 'kernel'
  if (count(a /= a) /= 1 .or. .not. isnan(a(5)) .or. ieee_is_finite(a(9))) error stop 'host'
end program

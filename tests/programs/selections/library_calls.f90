! What Flang leaves to its runtime is parallel too: findloc, norm2, and maxloc and minloc from the back.
! info: Generating implicit reduction(min:<value and position>)
! no-info: Loop is sequential: line
! no-info: Loop is sequential: only some
! no-info: Loop is sequential: an iteration
program library_calls
  use ieee_arithmetic
  implicit none
  real(8) :: a(67, 45)
  integer :: k(67, 45), i
  k = reshape([(mod(i * i + 7 * i, 23) - 11, i = 1, size(k))], shape(k))
  a = k
  call check(a, a(:, 2), k, .true.)
  call check(a * 1d300, a(60:3:-2, 5) * 1d-300, k(::2, :), .false.)
  call check(a(1:0, :), a(1:0, 1), k(1:0, :), .true.)
  a(1::2, :) = ieee_value(1d0, ieee_quiet_nan)
  call check(a, a(1::2, 1), k, .true.)
contains
  subroutine check(a, v, k, back)
    real(8), intent(in) :: a(:, :), v(:)
    integer, intent(in) :: k(:, :)
    logical, intent(in) :: back
    integer :: two(2, 3), columns(size(k, 2)), p, q
    real(8) :: whole, one, rows(size(a, 1))
    !$acc kernels
    p = maxloc(v, 1, back=back)
    q = findloc(v, 7d0, 1)
    two(:, 1) = minloc(a, back=.true.)
    two(:, 2) = maxloc(k, mask=k < 5, back=.true.)
    two(:, 3) = findloc(k, 7, back=back)
    columns(:) = findloc(k, -3, dim=1)
    whole = norm2(a)
    one = norm2(v)
    rows(:) = norm2(a, 2)
    !$acc end kernels
    if (p /= maxloc(v, 1, back=back) .or. q /= findloc(v, 7d0, 1)) stop 1
    if (any(two(:, 1) /= minloc(a, back=.true.)) .or. any(two(:, 2) /= maxloc(k, mask=k < 5, back=.true.))) stop 2
    if (any(two(:, 3) /= findloc(k, 7, back=back)) .or. any(columns /= findloc(k, -3, dim=1))) stop 3
    if (differs(whole, norm2(a)) .or. differs(one, norm2(v)) .or. any(differs(rows, norm2(a, 2)))) stop 4
  end subroutine

  elemental logical function differs(got, want)
    real(8), intent(in) :: got, want
    differs = abs(got - want) > 1d-12 * want .or. (ieee_is_nan(got) .neqv. ieee_is_nan(want))
  end function
end program

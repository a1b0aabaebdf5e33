! maxloc and minloc are parallel reductions, and give what the host does for ties, NaNs and empty arrays.
! info: collapse(3)
! no-info: Loop is sequential: only some
! no-info: Loop is sequential: an iteration
program intrinsics
  use ieee_arithmetic
  implicit none
  real(8) :: a(67, 5, 9)
  integer :: k(67, 45), i
  k = reshape([(mod(i * i + 7 * i, 23) - 11, i = 1, size(k))], shape(k))
  a = reshape(k, shape(a))
  call check(a, a(:, 2, 3), k)
  call check(a(:, 1:0, :), a(1:0, 1, 1), k(1:0, :))
  a(1::2, :, :) = ieee_value(1d0, ieee_quiet_nan)
  call check(a, a(:, 1, 1), k(60:3:-2, :))
  call check(a(1::2, :, :), a(1::2, 1, 1), k * 0 - huge(1) - 1)
  a(2::2, :, :) = ieee_value(1d0, ieee_negative_inf)
  call check(a, a(:, 1, 1), k * 0 + huge(1))
contains
  subroutine check(a, v, k)
    real(8), intent(in) :: a(:, :, :), v(:)
    integer, intent(in) :: k(:, :)
    integer :: one(3), two(2, 2), three(3, 2), columns(size(k, 2)), p, q, r, i, j, best, bi, bj
    best = -huge(1); bi = 0; bj = 0
    !$acc kernels
    p = maxloc(v, 1)
    q = minloc(abs(v - 3), dim=1)
    r = maxloc(v, 1, mask=v /= 11)
    two(:, 1) = maxloc(k)
    two(:, 2) = minloc(k, mask=mod(k, 2) /= 0)
    three(:, 1) = minloc(a)
    three(:, 2) = maxloc(a, mask=.not. a > 5)
    columns(:) = minloc(k, dim=1)
    do j = 1, size(k, 2)
      do i = 1, size(k, 1)
        if (k(i, j) >= best) then
          best = k(i, j); bi = i; bj = j
        end if
      end do
    end do
    !$acc end kernels
    one = [maxloc(v, 1), minloc(abs(v - 3), dim=1), maxloc(v, 1, mask=v /= 11)]
    if (any([p, q, r] /= one)) stop 1
    if (any(two(:, 1) /= maxloc(k)) .or. any(two(:, 2) /= minloc(k, mask=mod(k, 2) /= 0))) stop 2
    if (any(three(:, 1) /= minloc(a)) .or. any(three(:, 2) /= maxloc(a, mask=.not. a > 5))) stop 3
    if (any(columns /= minloc(k, dim=1))) stop 4
    if (any([bi, bj] /= maxloc(k, k >= -huge(1), back=.true.))) stop 5
  end subroutine
end program

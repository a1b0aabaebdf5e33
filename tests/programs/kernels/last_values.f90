! A scalar that only some iterations set does not keep a nest from running in parallel, and ends as in the serial loop.
! Nor do stores of one value to the same elements.
! info: Generating implicit atomic updates of `marked`
! no-info: which is read after the loop
! info: Generating implicit reduction(max:first,second)
module temporaries
  real :: first, second, third
  integer :: place
end module

program last_values
  use temporaries
  implicit none
  integer, parameter :: n = 70
  real :: a(n, n, 3), b(n, n, 3), right(4), unread
  logical :: marked(n, n)
  integer :: i, j, k, limit

  a = reshape([(mod(i * 37, 1001), i = 1, size(a))], shape(a))
  do limit = 0, 1200, 330
    first = -1; second = -2; third = -3; place = -4
    do k = 1, 3; do j = 1, n; do i = 1, n
      if (a(i, j, k) > limit) then
        first = a(i, j, k) * 2; second = first + j
        if (mod(i, 9) == 0) third = i
      else if (a(i, j, k) < limit - 900) then
        third = -j; place = i + n * j * k
      end if
    end do; end do; end do
    right = [first, second, third, real(place)]

    first = -1; second = -2; third = -3; place = -4; b = 0
    !$acc kernels
    do k = 1, 3; do j = 1, n; do i = 1, n
      if (a(i, j, k) > limit) then
        first = a(i, j, k) * 2; second = first + j; unread = second - j
        if (mod(i, 9) == 0) third = i
        b(i, j, k) = unread
      else if (a(i, j, k) < limit - 900) then
        third = -j; place = i + n * j * k
      end if
    end do; end do; end do
    !$acc end kernels
    if (any([first, second, third, real(place)] /= right)) error stop 'last values'

    first = -1
    !$acc kernels
    do j = 1, n; do i = 1, n
      if (a(i, j, 1) > limit) then
        first = j
        do k = 1, int(a(i, j, 2)) / 400
          if (a(i, j, k) > 500) first = i + 100 * k
        end do
      end if
    end do; end do
    !$acc end kernels
    second = -1
    do j = 1, n; do i = 1, n
      if (a(i, j, 1) <= limit) cycle
      second = j
      do k = 1, int(a(i, j, 2)) / 400
        if (a(i, j, k) > 500) second = i + 100 * k
      end do
    end do; end do
    if (first /= second) error stop 'inner loop'

    marked = .false.
    !$acc kernels
    do j = 3, n - 2; do i = 3, n - 2
      if (a(i, j, 1) > limit + 330) then
        marked(i + 2, j) = .true.; marked(i - 1, j + 2) = .true.
      end if
    end do; end do
    !$acc end kernels
    if (any(marked(5:n-3, 5:n-2) .neqv. (max(a(3:n-5, 5:n-2, 1), a(6:n-2, 3:n-4, 1)) > limit + 330))) error stop 'marks'

    !$acc parallel loop collapse(2) private(unread)
    do j = 1, n; do i = 1, n
      unread = b(i, j, 2); b(i, j, 2) = unread / 2
    end do; end do
    if (any(b(:, :, 2) /= merge(a(:, :, 2), 0.0, a(:, :, 2) > limit))) error stop 'elements'
  end do
end

! Few long reductions are cut into parts, array reductions use tables, and products use the matrix units.
! info: Loop is cut into parts for many gangs
! info: Each warp adds to a table of its own for counts
! info: multiplies them in the matrix units
program few_long_sums
  implicit none
  real(8), allocatable :: x(:, :), a(:, :), b(:, :), c(:, :), bins(:)
  real(8) :: sums(2), peaks(2), across(3), total, peak
  integer :: counts(0:99), n, i, j, k, m

  n = 20011 + command_argument_count()
  x = reshape([(mod(i * 31, 997), i = 1, 3 * n)], [n, 3])
  !$acc parallel loop copyin(x) copyout(sums, peaks)
  do j = 1, 2
    total = j
    peak = -1
    !$acc loop reduction(+: total) reduction(max: peak)
    do i = 2, n
      total = total + x(i, j)
      peak = max(peak, x(i, j) + i)
    end do
    sums(j) = total
    peaks(j) = peak
  end do
  if (any(sums /= sum(x(2:, :2), 1) + [1, 2])) error stop 1
  if (any(peaks /= [(maxval(x(:, j) + [(i, i = 1, n)]), j = 1, 2)])) error stop 2
  a = transpose(x)
  m = size(a, 1)
  !$acc parallel loop copyin(a) copyout(across)
  do j = 1, m
    total = 0
    !$acc loop reduction(+: total)
    do i = 1, n
      total = total + a(j, i)
    end do
    across(j) = total
  end do
  if (any(across /= sum(x, 1))) error stop 3

  do m = 37, 2037, 2000
    bins = [(1, i = 1, m)]
    counts = 2
    !$acc parallel loop copyin(x) reduction(+: counts, bins)
    do i = 1, 3000
      counts(mod(int(x(i, 1)), 100)) = counts(mod(int(x(i, 1)), 100)) + 1
      bins(1 + mod(7 * i, m)) = bins(1 + mod(7 * i, m)) - x(i, 2)
    end do
    do i = 1, 3000
      counts(mod(int(x(i, 1)), 100)) = counts(mod(int(x(i, 1)), 100)) - 1
      bins(1 + mod(7 * i, m)) = bins(1 + mod(7 * i, m)) + x(i, 2)
    end do
    if (any(counts /= 2) .or. any(bins /= 1)) error stop 4
  end do

  a = reshape(x(:19 * 131, 1), [19, 131])
  b = reshape(x(:19 * 70, 2), [19, 70])
  allocate(c(131, 70), source=1d0)
  !$acc parallel loop collapse(2) copyin(a, b) copy(c)
  do j = 1, size(c, 2)
    do i = 1, size(c, 1)
      do k = 1, size(a, 1)
        c(i, j) = c(i, j) + a(k, i) * b(k, j)
      end do
    end do
  end do
  if (any(c /= 1 + matmul(transpose(a), b))) error stop 5
end program

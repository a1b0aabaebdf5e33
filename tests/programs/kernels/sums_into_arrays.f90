! Products with the sum outermost, and scatters, take no launch for each term.
! info: changes places with the innermost
! info: Generating implicit atomic updates of `sums`
! info: Generating implicit atomic updates of `members`
! no-info: may overlap
program sums_into_arrays
  implicit none
  real(8) :: a(40, 30), b(30, 20), c(40, 20), y(40), z(40)
  integer :: sums(40, 4), want(40, 4), label(30), members(4), i
  a = reshape([(mod(i * i, 13), i = 1, size(a))], shape(a))
  b = reshape([(mod(i * 5, 7), i = 1, size(b))], shape(b))
  label = [(1 + mod(i * i, 4), i = 1, 30)]
  z = 1; sums = 0; members = 0; want = 0
  call run(a, b, c, y, z, sums)
  do i = 1, 30
    want(:, label(i)) = want(:, label(i)) + int(a(:, i))
  end do
  if (any(c /= matmul(a, b)) .or. any(y /= matmul(a, b(:, 1))) .or. any(z /= 1 - y)) stop 1
  if (any(sums /= want) .or. any(members /= [(count(label == i), i = 1, 4)])) stop 2
contains
  subroutine run(a, b, c, y, z, sums)
    real(8) :: a(:, :), b(:, :), c(:, :), y(:), z(:)
    integer :: sums(:, :), i, j
    !$acc kernels
    c = matmul(a, b)
    y = matmul(a, b(:, 1))
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        z(i) = z(i) - a(i, j) * b(j, 1)
      end do
    end do
    do i = 1, size(a, 2)
      sums(:, label(i)) = sums(:, label(i)) + int(a(:, i))
      members(label(i)) = members(label(i)) + 1
    end do
    !$acc end kernels
  end subroutine
end program

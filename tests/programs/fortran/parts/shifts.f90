! Has no directive, so Flang alone compiles it.
subroutine check_shifts(n, m, k)
  implicit none
  integer, intent(in) :: n, m, k
  real(8) :: a(48, 32), b(48, 32), c(-n:-1, -3:m - 4), d(n, m)
  integer :: i, j
  a = reshape([(sin(1d0 * i * i), i = 1, 48 * 32)], [48, 32])
  b = cshift(a, 1, 1) - cshift(a, -1, 1) + cshift(a, 1, 2) - cshift(a, -1, 2)
  do j = 1, 32
    do i = 1, 48
      b(i, j) = b(i, j) - a(modulo(i, 48) + 1, j) + a(modulo(i - 2, 48) + 1, j) &
        - a(i, modulo(j, 32) + 1) + a(i, modulo(j - 2, 32) + 1)
    end do
  end do
  if (.not. all(abs(b) < 1d-12)) error stop 'sum of shifts'
  c = a(:n, :m)
  d = cshift(c, k, 1) + eoshift(c, -k, 0d0, 2)
  do j = 1, m
    do i = 1, n
      d(i, j) = d(i, j) - a(modulo(i + k - 1, n) + 1, j)
      if (j > k) d(i, j) = d(i, j) - a(i, j - k)
    end do
  end do
  if (.not. all(abs(d) < 1d-12)) error stop 'negative lower bounds'
end subroutine

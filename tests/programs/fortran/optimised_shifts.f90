! cshift and eoshift are right at -O3, in files with directives and without.
! flags: -O3 -tp=x86-64-v3
! with: parts/shifts.f90
program optimised_shifts
  implicit none
  integer :: a(48, 32), b(48, 32), i, j
  a = reshape([(mod(i * i, 1009), i = 1, 48 * 32)], [48, 32])
  b = cshift(a, 1, 2) - cshift(a, -1, 2) + cshift(a, 1, 1)
  !$acc parallel loop collapse(2)
  do j = 1, 32
    do i = 1, 48
      b(i, j) = b(i, j) - a(i, modulo(j, 32) + 1) + a(i, modulo(j - 2, 32) + 1) - a(modulo(i, 48) + 1, j)
    end do
  end do
  if (any(b /= 0)) error stop 'beside a directive'
  call check_shifts(19, 7, 2)
end program
